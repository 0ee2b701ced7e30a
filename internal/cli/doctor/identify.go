package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/servers"
)

const listTimeout = 15 * time.Second

// identify reads the list of models. A server without one is still examined if the model was named.
func (e *exam) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := e.client.Get(ctx, "/v1/models")
	if err != nil && status(err) != http.StatusNotFound {
		return e.explain(err)
	}
	list := servers.Read(body)
	if list != nil && len(list.Models) > 0 {
		e.model, e.models = cmp.Or(e.model, list.Models[0].ID), len(list.Models)
	}
	if e.model == "" {
		return fmt.Errorf("%s does not look like an LLM server: it lists no models at /v1/models (if it is one, pass --model)", e.upstream)
	}
	e.server = list.Server(e.model)
	e.family, _ = list.Family(e.catalog, e.model)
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
