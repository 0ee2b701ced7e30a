package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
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
	e.listing, e.models = servers.Read(body), []model{}
	for _, m := range gjson.GetBytes(body, "data").Array() {
		e.model = cmp.Or(e.model, m.Get("id").Str)
		e.models = append(e.models, model{m.Get("id").Str, int(max(m.Get("max_model_len").Int(), 0))})
	}
	if e.model == "" {
		return fmt.Errorf("%s does not look like an LLM server: it lists no models at /v1/models (if it is one, pass --model)", e.upstream)
	}
	e.server = e.listing.Server(e.model)
	if e.route.Server != config.ServerAuto {
		e.server = servers.Of(e.route.Server)
	}
	if w := e.server.Window; w.Path != "" && len(e.models) == 1 {
		body, _ := e.client.Get(ctx, w.Path) // without it the window is not stated
		e.models[0].Window = int(max(gjson.GetBytes(body, w.Member).Int(), 0))
	}
	for i, m := range e.models {
		e.models[i].Window = cmp.Or(m.Window, e.window(m.ID))
	}
	return nil
}

// window is the one that the server states for a model or its base, or 0.
func (e *exam) window(name string) int {
	base := e.listing.Base(name).ID
	if i := slices.IndexFunc(e.models, func(m model) bool { return m.ID == base }); i >= 0 {
		return e.models[i].Window
	}
	return 0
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
