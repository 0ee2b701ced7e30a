package rewrite

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A Reason is why a request failed. It is the code of toolmend's own errors, and a label in its metrics.
type Reason string

// The reasons.
const (
	BadRequest          Reason = "bad_request"
	TooLarge            Reason = "too_large"
	Overloaded          Reason = "overloaded"
	NoParser            Reason = "no_parser"
	UpstreamUnreachable Reason = "upstream_unreachable"
	UpstreamIdle        Reason = "upstream_idle"
	UpstreamCut         Reason = "upstream_cut"
	UpstreamError       Reason = "upstream_error"
	BrokenCall          Reason = "broken_call"
	LostArguments       Reason = "lost_arguments"
	StructuredOutput    Reason = "structured_output"
	ForcedCall          Reason = "forced_call"
	InvalidCall         Reason = "invalid_call"
	FormatWithTools     Reason = "format_with_tools"
	RecipeFailed        Reason = "recipe_failed"
	Limit               Reason = "limit"
	NotFound            Reason = "not_found"
	PreviousNotFound    Reason = "previous_response_not_found"
	StoreUnavailable    Reason = "store_unavailable"
	ClientLeft          Reason = "client_left"
	ClientStalled       Reason = "client_stalled"
	Shutdown            Reason = "shutdown"
	Panic               Reason = "panic"
)

// The reasons for which a request is asked again, and never fails.
const (
	EmptyTurn Reason = "empty_turn"
	Loop      Reason = "loop"
)

const statusClientLeft = 499 // as nginx logs it

var statuses = map[Reason]int{
	BadRequest:          http.StatusBadRequest,
	TooLarge:            http.StatusRequestEntityTooLarge,
	Overloaded:          http.StatusServiceUnavailable,
	NoParser:            http.StatusBadRequest,
	UpstreamUnreachable: http.StatusBadGateway,
	UpstreamIdle:        http.StatusGatewayTimeout,
	UpstreamCut:         http.StatusBadGateway,
	UpstreamError:       http.StatusBadGateway,
	BrokenCall:          http.StatusBadGateway,
	LostArguments:       http.StatusBadGateway,
	StructuredOutput:    http.StatusBadGateway,
	ForcedCall:          http.StatusBadGateway,
	InvalidCall:         http.StatusBadGateway,
	FormatWithTools:     http.StatusBadGateway,
	RecipeFailed:        http.StatusBadGateway,
	Limit:               http.StatusBadGateway,
	NotFound:            http.StatusNotFound,
	PreviousNotFound:    http.StatusBadRequest,
	StoreUnavailable:    http.StatusServiceUnavailable,
	ClientLeft:          statusClientLeft,
	ClientStalled:       http.StatusRequestTimeout,
	Shutdown:            http.StatusServiceUnavailable,
	Panic:               http.StatusInternalServerError,
}

// params are the fields that a reason is always about.
var params = map[Reason]string{PreviousNotFound: "previous_response_id"}

// Reasons lists all reasons.
func Reasons() []Reason { return slices.Sorted(maps.Keys(statuses)) }

// A Failure is what a client is told instead of an answer.
type Failure struct {
	Reason Reason
	// Detail says what happened, for the log: it quotes neither the request nor the upstream.
	Detail string
	err    *event.Error
	cause  error // the turn's, if the model's answer is at fault
}

// Failf returns one of toolmend's own failures.
func Failf(reason Reason, format string, args ...any) *Failure {
	detail := fmt.Sprintf(format, args...)
	e := &event.Error{Status: statuses[reason], Type: "server_error", Code: string(reason), Param: params[reason], Message: "toolmend: " + detail}
	if e.Status < http.StatusInternalServerError {
		e.Type = "invalid_request_error"
	}
	return &Failure{Reason: reason, Detail: detail, err: e}
}

// Status is the HTTP status to answer with, if none has gone out.
func (f *Failure) Status() int { return f.err.Status }

func upstreamFailure(e *event.Error) *Failure {
	return &Failure{Reason: UpstreamError, Detail: fmt.Sprintf("the upstream reported an error (%d)", e.Status), err: e}
}

const cannotTranslate = "the request cannot be translated to chat"

func untranslatable(e *event.Error) *Failure {
	if e == translate.ErrNoRoom {
		return Failf(Overloaded, "no memory is left to translate the request (TOOLMEND_MEMORY_BUDGET)")
	}
	return &Failure{Reason: BadRequest, Detail: cannotTranslate, err: e}
}

// turnReasons are those of a turn's errors, but for BrokenCall.
var turnReasons = map[error]Reason{
	mend.ErrLostArguments: LostArguments, mend.ErrCutAnswer: StructuredOutput, mend.ErrNotForced: ForcedCall, mend.ErrLimit: Limit,
	mend.ErrMismatch: InvalidCall, mend.ErrUnknownTool: InvalidCall, mend.ErrEmptyTurn: EmptyTurn, mend.ErrLoop: Loop,
}

func turnFailure(err error) *Failure {
	reason := BrokenCall
	for kind, r := range turnReasons {
		if errors.Is(err, kind) {
			reason = r
		}
	}
	f := Failf(reason, "%v", err)
	f.cause = err
	return f
}
