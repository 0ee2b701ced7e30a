// Package report turns the Outcome of a request into metrics, a log line and a capture.
package report

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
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
	RequestID   []byte // the client's or the upstream's, if either gave one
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

// Report counts a request. Unless it was healthy it gets one line, which holds no prompts, arguments or credentials.
func (r *Route) Report(o *Outcome) {
	if f := o.Failure; f != nil && f.Reason == rewrite.UpstreamError && f.Status() < 500 {
		o.Failure = nil // the upstream has refused the request, as it may
	}
	r.count(o)
	message, level := o.verdict()
	if message == "" || level == zap.DebugLevel && !r.reporter.log.Core().Enabled(level) {
		return
	}
	id := cmp.Or(clip(string(o.RequestID)), strconv.FormatInt(o.Began.Unix(), 36)+"-"+rand.Text()[:10])
	fields := o.appendFields([]zap.Field{zap.String("request_id", id), zap.String("route", r.name)})
	if o.Record != nil && (len(o.Repairs) > 0 || o.WouldFail != nil || level > zap.InfoLevel) {
		file, err := r.reporter.captures.Save(o.Record, id, o.Repairs, cmp.Or(o.Failure, o.WouldFail))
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
	if p := o.Plan; p != nil {
		var repairs []zap.Field
		for _, kind := range slices.Sorted(maps.Keys(o.Repairs)) {
			repairs = append(repairs, zap.Int(kind, o.Repairs[kind]))
		}
		fields = append(fields, zap.String("response_id", clip(o.ResponseID)), zap.String("mode", string(p.Mode)),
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

func clip(id string) string { return id[:min(len(id), 128)] }
