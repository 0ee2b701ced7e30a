package proxy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	probeTimeout = 2 * time.Second
	// listingAge is when a listing is asked for again, off the request's path. Behind a Service, or between two
	// requests, a server can be replaced without any connection failing.
	listingAge = time.Minute
	maxBans    = 1024
)

// A listing is an upstream's answer to /v1/models. A nil one stands for no answer.
type listing struct {
	server config.Server
	models []listedModel
}

type listedModel struct{ id, root, parent string }

var owners = map[string]config.Server{
	"tensorrt_llm": config.ServerTRTLLM, "vllm": config.ServerVLLM, "vllm-frontend-rs": config.ServerVLLM,
	"sglang": config.ServerSGLang, "llamacpp": config.ServerLlamaCpp,
}

func readListing(body []byte) *listing {
	if !jsonx.Valid(body) || !gjson.GetBytes(body, "data").IsArray() {
		return nil
	}
	l := new(listing)
	for _, m := range gjson.GetBytes(body, "data").Array() {
		l.models = append(l.models, listedModel{m.Get("id").Str, m.Get("root").Str, m.Get("parent").Str})
		l.server = cmp.Or(l.server, owners[strings.ToLower(m.Get("owned_by").Str)])
	}
	return l
}

func (l *listing) serverKind() config.Server {
	if l == nil {
		return config.ServerGeneric
	}
	return cmp.Or(l.server, config.ServerGeneric)
}

func (l *listing) find(id string) listedModel {
	if i := slices.IndexFunc(l.models, func(m listedModel) bool { return m.id == id }); i >= 0 {
		return l.models[i]
	}
	return listedModel{}
}

// names lists what may give a model's family away, the most telling first. An adapter goes by its base model,
// and a server with one model serves it under any name.
func (l *listing) names(model string) []string {
	if l == nil {
		return []string{model}
	}
	m := l.find(model)
	if len(l.models) == 1 {
		m = l.models[0]
	}
	base := listedModel{}
	if m.parent != "" {
		base = l.find(m.parent)
	}
	return []string{base.root, m.root, model, base.id, m.id}
}

// knowledge is what has been found out about an upstream, as it concerns one model.
type knowledge struct {
	listing     *listing
	lacksParser bool
	refusesBan  bool
	needsBan    bool
}

func (u *upstream) knowledge(model string) knowledge {
	u.mu.Lock()
	defer u.mu.Unlock()
	k := u.known
	k.needsBan = u.bans[model]
	return k
}

func (k *knowledge) learn(lesson rewrite.Lesson) {
	k.lacksParser = k.lacksParser || lesson == rewrite.LacksParser
	k.refusesBan = k.refusesBan || lesson == rewrite.RefusesBan
	k.needsBan = k.needsBan || lesson == rewrite.NeedsBan
}

func (u *upstream) learn(lesson rewrite.Lesson, model string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if lesson != rewrite.NeedsBan {
		u.known.learn(lesson)
	} else if len(u.bans) < maxBans && len(model) < 1<<10 {
		u.bans[model] = true
	}
}

// forget is called on any sign that the upstream has restarted, perhaps with other flags or another model.
// The bans stay: one that is no longer needed does no harm.
func (u *upstream) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.known = knowledge{}
}

// detect returns the upstream's models, and asks for them if need be, with the client's headers for credentials.
// One probe runs at a time. Those who waited for it share its result, unless it failed for its credentials.
// After a failure the last listing serves for this request: a cut answer is not always a restart, and a restart
// seldom brings another server.
func (u *upstream) detect(client *fasthttp.RequestHeader) *listing {
	u.checkPool()
	arrived := time.Now()
	u.mu.Lock()
	listed, old := u.known.listing, arrived.Sub(u.probed) > listingAge
	if listed != nil && old {
		u.probed = arrived
	}
	u.mu.Unlock()
	if listed == nil {
		u.probe(u.modelsRequest(client), arrived)
		u.mu.Lock()
		defer u.mu.Unlock()
		return u.lastListing
	}
	if old {
		go func(request *fasthttp.Request) {
			defer logPanic(u.log)
			u.probe(request, arrived)
		}(u.modelsRequest(client))
	}
	return listed
}

func (u *upstream) modelsRequest(client *fasthttp.RequestHeader) *fasthttp.Request {
	request := u.newGet("/v1/models")
	for key, value := range requestHeaders(client, rewritten|translated) {
		if !strings.HasPrefix(string(key), "Content-") && string(key) != fasthttp.HeaderAccept {
			request.Header.AddBytesKV(key, value)
		}
	}
	return request
}

func (u *upstream) probe(request *fasthttp.Request, arrived time.Time) {
	defer fasthttp.ReleaseRequest(request)
	deadline := arrived.Add(probeTimeout)
	select {
	case u.probing <- struct{}{}:
		defer func() { <-u.probing }()
	case <-time.After(time.Until(deadline)):
		return
	}
	u.mu.Lock()
	answered := u.probed.After(arrived)
	u.mu.Unlock()
	if answered {
		return
	}
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	var found *listing
	err := u.pool.DoDeadline(request, response, deadline)
	switch status := response.StatusCode(); {
	case err == nil && status == fasthttp.StatusOK:
		found = readListing(response.Body())
	case status == fasthttp.StatusUnauthorized || status == fasthttp.StatusForbidden:
		return
	}
	u.note(found)
}

// note takes the result of a probe, which is nil if it failed.
func (u *upstream) note(found *listing) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.probed, u.lastListing = time.Now(), cmp.Or(found, u.lastListing)
	switch old := u.known.listing; {
	case found == nil:
	case old != nil && old.server == found.server && slices.Equal(old.models, found.models):
	case old != nil:
		u.known = knowledge{}
		fallthrough
	default:
		u.known.listing = found
		u.log.Info("server detected", zap.Stringer("upstream", u.address), zap.String("server", string(found.serverKind())), zap.Int("models", len(found.models)))
	}
}
