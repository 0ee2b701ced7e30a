package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/parsers"
)

const listTimeout = 15 * time.Second

// A product is a kind of server.
type product struct {
	server     config.Server
	name       string
	owner      string // how owned_by begins in /v1/models
	parserFlag string
}

var (
	products = []product{
		{config.ServerTRTLLM, "TensorRT-LLM", "tensorrt_llm", "--tool_parser"},
		{config.ServerVLLM, "vLLM", "vllm", "--tool-call-parser"},
		{config.ServerSGLang, "SGLang", "sglang", "--tool-call-parser"},
		{config.ServerLlamaCpp, "llama.cpp", "llamacpp", ""},
	}
	generic = product{server: config.ServerGeneric, name: "another OpenAI-compatible server"}
)

// identify reads the list of models. A server without one is still examined if the model was named.
func (e *exam) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := e.client.Get(ctx, "/v1/models")
	if err != nil && status(err) != http.StatusNotFound {
		return e.explain(err)
	}
	list := gjson.GetBytes(body, "data").Array()
	if len(list) == 0 || list[0].Get("id").Str == "" {
		if e.model == "" {
			return fmt.Errorf("%s does not look like an LLM server: it lists no models at /v1/models (if it is one, pass --model)", e.upstream)
		}
		list = []gjson.Result{{}}
	}
	e.model = cmp.Or(e.model, list[0].Get("id").Str)
	e.models = len(list)

	e.product = generic
	for _, p := range products {
		if strings.HasPrefix(strings.ToLower(list[0].Get("owned_by").Str), p.owner) {
			e.product = p
		}
	}
	for _, m := range list {
		if m.Get("id").Str == e.model {
			e.family = parsers.Detect(m.Get("root").Str)
		}
	}
	e.family = cmp.Or(e.family, parsers.Detect(e.model))
	return nil
}

// status is the code with which the server refused, or 0.
func status(err error) int {
	if refusal, ok := errors.AsType[*naive.Error](err); ok {
		return refusal.Status
	}
	return 0
}

// explain words an error that ends the exam.
func (e *exam) explain(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s: %w", e.upstream, u.Err)
	}
	switch code := status(err); {
	case (code == http.StatusUnauthorized || code == http.StatusForbidden) && e.key == "":
		return fmt.Errorf("%s wants an API key (status %d): pass --api-key or set OPENAI_API_KEY", e.upstream, code)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%s refused the API key (status %d): check --api-key or OPENAI_API_KEY", e.upstream, code)
	case code == http.StatusServiceUnavailable:
		return fmt.Errorf("%s is not ready: %w", e.upstream, err)
	}
	return fmt.Errorf("%s does not answer as an LLM server should: %w", e.upstream, err)
}
