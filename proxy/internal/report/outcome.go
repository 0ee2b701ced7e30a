// Package report turns the Outcome of a request into metrics, a log line and a capture.
package report

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite"
)

// An Outcome is what has become of one request. Its slices of bytes need last only until Report returns.
type Outcome struct {
	API         rewrite.API
	Began       time.Time
	RequestID   string
	UpstreamID  string  // the upstream's id of the request, if it gave one
	Model       string  // as it was asked of the upstream, if the request was read
	Access      *Access // nil without an access log
	Traceparent []byte
	Status      int
	Streamed    bool // the client got an event stream

	Plan        *rewrite.Plan    // of the last attempt, or nil if the answer was not read
	Recipe      config.Recipe    // by which that came, if any
	Retries     []rewrite.Reason // of the attempts that count as retries
	RetryTokens int              // the output of the generations that they gave up
	RetryDenied bool             // by the upstream's budget
	Checks      []string         // the result for each call of each generation
	ResponseID  string
	Answer      rewrite.Summary
	FirstToken  time.Duration // from Began, or 0 if none was streamed
	Repairs     map[string]int
	Routine     bool // the repairs are no more than the mode makes for every call
	// Hold is the longest time in which the upstream had sent bytes and the client had got none, for a stream
	// that toolmend wrote.
	Hold *time.Duration

	Failure *rewrite.Failure
	Cause   error  // of the failure, with addresses; for the log alone
	Stack   []byte // of a panic
	// WouldFail is the failure in which repair would have ended a request that observe has passed on.
	WouldFail *rewrite.Failure

	Record *capture.Record // nil if capture is off
}

// Access is what the access log adds to a line.
type Access struct{ Method, Path, Client, UserAgent string }

// Report counts a request. It gets one line, which holds no prompts, arguments or credentials; a healthy one only
// in the access log.
func (r *Route) Report(o *Outcome) {
	if f := o.Failure; f != nil && f.Reason == rewrite.UpstreamError && f.Status() < 500 {
		o.Failure = nil // the upstream has refused the request, as it may
	}
	r.count(o)
	message, level := o.verdict()
	notable := message != "" && (level > zap.DebugLevel || r.reporter.log.Core().Enabled(level))
	if o.Access != nil {
		message, level = cmp.Or(message, "request served"), max(level, zap.InfoLevel)
	} else if !notable {
		return
	}
	fields := o.appendFields([]zap.Field{zap.String("request_id", o.RequestID), zap.String("route", r.name)})
	if mended := len(o.Repairs) > 0 || o.WouldFail != nil; notable && o.Record != nil && (mended || level > zap.InfoLevel) {
		file, err := r.reporter.captures.Save(o.Record, o.RequestID, o.Repairs, cmp.Or(o.Failure, o.WouldFail))
		fields = append(fields, zap.String("capture", file), zap.NamedError("capture_error", err))
	}
	r.reporter.log.Log(level, message, fields...)
}

// ReportUnread reports a request whose head could not be read.
func (r *Route) ReportUnread(status int, f *rewrite.Failure) {
	r.countEnd(status, f)
	r.reporter.log.Warn("request failed", zap.String("route", r.name), zap.Int("status", status), zap.String("reason", string(f.Reason)), zap.String("detail", f.Detail))
}

// verdict returns the message and level of the request's line, or "" for a healthy request.
func (o *Outcome) verdict() (string, zapcore.Level) {
	switch {
	case o.Stack != nil:
		return "request failed", zap.ErrorLevel
	case o.Failure != nil && o.Failure.Reason == rewrite.ClientLeft:
		return "request failed", zap.InfoLevel
	case o.Failure != nil:
		return "request failed", zap.WarnLevel
	case len(o.Retries) > 0:
		return "request retried", zap.InfoLevel
	case o.WouldFail != nil:
		return "request would fail", zap.InfoLevel
	case o.invalid() && o.Plan.Mode != config.ModeObserve:
		return "invalid call passed on", zap.InfoLevel
	case len(o.Repairs) == 0:
		return "", zap.DebugLevel
	case o.Plan.Mode == config.ModeObserve:
		return "request would be repaired", zap.InfoLevel
	case o.Routine:
		return "request repaired", zap.DebugLevel
	}
	return "request repaired", zap.InfoLevel
}

func (o *Outcome) appendFields(fields []zap.Field) []zap.Field {
	fields = append(fields, zap.String("api", string(o.API)), zap.Int("status", o.Status), zap.Duration("duration", time.Since(o.Began)))
	if trace := bytes.Split(o.Traceparent, []byte("-")); len(trace) == 4 && len(trace[1]) == 32 {
		fields = append(fields, zap.ByteString("trace_id", trace[1]))
	}
	if o.UpstreamID != "" && o.UpstreamID != o.RequestID {
		fields = append(fields, zap.String("upstream_request_id", Clip(o.UpstreamID)))
	}
	if a := o.Access; a != nil {
		fields = append(fields, zap.String("method", Clip(a.Method)), zap.String("path", Clip(a.Path)), zap.String("client", a.Client), zap.String("user_agent", Clip(a.UserAgent)))
	}
	fields = o.appendAnswer(fields)
	if p := o.Plan; p != nil {
		var repairs []zap.Field
		for _, kind := range slices.Sorted(maps.Keys(o.Repairs)) {
			repairs = append(repairs, zap.Int(kind, o.Repairs[kind]))
		}
		fields = append(fields, zap.String("response_id", Clip(o.ResponseID)), zap.String("mode", string(p.Mode)),
			zap.String("server", string(p.Server)), zap.String("family", FamilyID(p.Family)), zap.Dict("repairs", repairs...))
	}
	if o.Recipe != "" {
		fields = append(fields, zap.String("recipe", string(o.Recipe)))
	}
	if len(o.Retries) > 0 {
		fields = append(fields, zap.Any("retries", o.Retries), zap.Int("retry_tokens", o.RetryTokens))
	}
	if o.RetryDenied {
		fields = append(fields, zap.Bool("retry_denied", true))
	}
	if len(o.Checks) > 0 {
		fields = append(fields, zap.Dict("calls", o.callFields()...))
	}
	if f := cmp.Or(o.Failure, o.WouldFail); f != nil {
		fields = append(fields, zap.String("reason", string(f.Reason)), zap.String("detail", f.Detail), zap.NamedError("cause", o.Cause))
	}
	if o.Stack != nil {
		fields = append(fields, zap.ByteString("stack", o.Stack))
	}
	return fields
}

func (o *Outcome) appendAnswer(fields []zap.Field) []zap.Field {
	a := o.Answer
	if model := cmp.Or(a.Model, o.Model); model != "" {
		fields = append(fields, zap.String("model", Clip(model)))
	}
	if a.InputTokens > 0 || a.OutputTokens > 0 {
		fields = append(fields, zap.Dict("tokens", zap.Int("input", a.InputTokens), zap.Int("cached", a.CachedTokens), zap.Int("output", a.OutputTokens)))
	}
	if len(a.Finishes) > 0 {
		fields = append(fields, zap.Strings("finish", a.Finishes))
	}
	if o.FirstToken > 0 {
		fields = append(fields, zap.Duration("first_token", o.FirstToken))
	}
	return fields
}

// invalid reports whether a call was read and found wrong.
func (o *Outcome) invalid() bool {
	return slices.Contains(o.Checks, string(schema.Mismatch)) || slices.Contains(o.Checks, string(schema.UnknownTool))
}

func (o *Outcome) callFields() (fields []zap.Field) {
	calls := map[string]int{}
	for _, result := range o.Checks {
		calls[result]++
	}
	for _, result := range slices.Sorted(maps.Keys(calls)) {
		fields = append(fields, zap.Int(result, calls[result]))
	}
	return fields
}

// FamilyID names a family, or the lack of one.
func FamilyID(f *parsers.Family) string {
	if f == nil {
		return config.ParserNone
	}
	return f.ID()
}

// Clip bounds a client's or an upstream's words for the log. It keeps no hold on the rest.
func Clip(text string) string { return strings.Clone(text[:min(len(text), 128)]) }
