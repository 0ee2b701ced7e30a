package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/rewrite"
)

// A poster is a rewrite.Upstream.
type poster func(path string, body []byte) (status int, answer []byte, err error)

func (p poster) Post(path string, body [][]byte) (int, []byte, error) {
	return p(path, bytes.Join(body, nil))
}

// probe runs the proxy's own probes. If the model has written markup that the family found so does not read, the
// operator has to name the family, and they run again as they then would.
func (e *exam) probe(ctx context.Context) {
	client := *e.client
	client.Header = http.Header{"X-Toolmend-Probe": {"1"}}
	plan := rewrite.Plan{Config: e.cfg, Route: &e.route, Server: e.server.Kind}
	plan.Upstream = poster(func(path string, body []byte) (int, []byte, error) {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		return client.Post(ctx, path, body)
	})
	plan.Family, plan.Root = e.listing.Family(e.route.Catalog, e.model)
	run := func() {
		if e.route.Parser != config.ParserAuto {
			plan.Family = e.route.Catalog.Lookup(e.route.Parser)
		}
		e.findings = rewrite.Probe(plan, cmp.Or(e.listing.Base(e.model).ID, e.model))
	}
	run()
	if f := e.findings.Family; e.markup != "" && (f == nil || !readsCall(f, e.markup)) {
		e.route.Parser, e.byMarkup = e.route.Catalog.Recognize(e.markup).ID(), true
		run()
	}
	e.fatal = ctx.Err()
}

// pastCall follows oneCallPrompt. Mistral's templates take only such an id.
var pastCall = []json.RawMessage{
	[]byte(`{"role":"assistant","content":"","tool_calls":[{"id":"a1b2c3d4e","type":"function",` +
		`"function":{"name":"get_weather","arguments":"{\"city\": \"Paris\"}"}}]}`),
	[]byte(`{"role":"tool","tool_call_id":"a1b2c3d4e","content":"Sunny."}`),
}

// tryTemplate finds chat templates with which no tool loop can work, as are DeepSeek's own for V3.1 and R1.
func (e *exam) tryTemplate(ctx context.Context) {
	if e.tokensWithTools == 0 {
		return
	}
	if turn, err := e.ask(ctx, naive.Request{Prompt: oneCallPrompt, MaxTokens: 1}); err == nil && turn.PromptTokens >= e.tokensWithTools {
		e.found(toolsNotShown)
	}
	_, err := e.ask(ctx, naive.Request{Prompt: oneCallPrompt, Later: pastCall, Tools: json.RawMessage(tools), MaxTokens: 1})
	if code := status(err); code == http.StatusBadRequest || code == http.StatusInternalServerError {
		e.found(fault{symptom: "A conversation with a past call is refused, so a tool loop ends at its second step: " + printable(err.Error())})
	} else if err != nil {
		e.doubt("Whether a past call is taken: the question failed with %s.", printable(err.Error()))
	}
}
