package tracing

import (
	"maps"
	"slices"

	"github.com/valyala/fasthttp"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// describe gives a request's span what its log line would hold, and so no prompts, arguments or credentials.
// Attempts have no gen_ai attributes, so that no backend counts tokens twice.
func (s *Span) describe(o *report.Outcome) {
	s.set(text("http.route", o.API), text("toolmend.request_id", o.RequestID), text("gen_ai.request.model", o.Model))
	if o.API != "" && o.API != rewrite.CountTokens && o.Model != "" {
		s.set(text("gen_ai.operation.name", "chat"))
	}
	if o.Plan != nil {
		s.describeAnswer(o)
		s.describeMending(o)
	}
	s.answered(o.Status, fasthttp.StatusInternalServerError)
	if o.Failure != nil {
		s.failed(o.Failure)
	}
}

// maxFinishes bounds a list whose length the client chooses, by n.
const maxFinishes = 16

func (s *Span) describeAnswer(o *report.Outcome) {
	a := o.Answer
	s.set(text("gen_ai.provider.name", o.Plan.Server), text("gen_ai.response.id", o.ResponseID), text("gen_ai.response.model", a.Model))
	if len(a.Finishes) > 0 {
		s.set(texts("gen_ai.response.finish_reasons", a.Finishes[:min(len(a.Finishes), maxFinishes)]))
	}
	if a.InputTokens > 0 || a.OutputTokens > 0 {
		s.set(number("gen_ai.usage.input_tokens", a.InputTokens), number("gen_ai.usage.output_tokens", a.OutputTokens),
			number("gen_ai.usage.cache_read.input_tokens", a.CachedTokens))
	}
	if o.FirstToken > 0 {
		s.set(seconds("gen_ai.response.time_to_first_chunk", o.FirstToken))
	}
}

func (s *Span) describeMending(o *report.Outcome) {
	s.set(text("toolmend.mode", o.Plan.Mode), text("toolmend.family", report.FamilyID(o.Plan.Family)), text("toolmend.recipe", o.Recipe),
		flag("toolmend.retry.denied", o.RetryDenied))
	if o.WouldFail != nil {
		s.set(text("toolmend.would_fail", o.WouldFail.Reason))
	}
	calls := map[string]int{}
	for _, result := range o.Checks {
		calls[result]++
	}
	for result, n := range calls {
		s.set(number("toolmend.calls."+result, n))
	}
	for _, kind := range slices.Sorted(maps.Keys(o.Repairs)) {
		s.data.Events = append(s.data.Events, &otlp.Span_Event{
			Name: "toolmend.repair", TimeUnixNano: now(),
			Attributes: []*common.KeyValue{text("toolmend.repair.kind", kind), number("toolmend.repair.count", o.Repairs[kind])},
		})
	}
}
