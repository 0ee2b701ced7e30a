// Package event is the vocabulary between the stages that read an answer and the encoders that write it
// in a client's protocol.
package event

// Kind says what an Event is.
type Kind uint8

// A choice's events come in this grammar:
//
//	Start (Reasoning | Text | CallStart Arguments+ (CallEnd | CallCut))* Refusal? Finish
//
// Failure may come at any point, also first or inside a call, and nothing follows it.
const (
	Start     Kind = iota // the answer begins; Head is set
	Reasoning             // Data is text
	Text                  // Data is text
	CallStart             // Call is set
	Arguments             // Data is the next bytes of the call's JSON object
	CallEnd               // the arguments are one valid JSON object
	CallCut               // the arguments stay unfinished; only in a live stream, and the finish is not "tool_calls"
	Refusal               // Data is why the model declines; only in a translated answer
	Finish                // End is set
	Failure               // Error is set
)

// An Event is one step of a choice. Data is never empty, ends between characters, and is valid only until the
// encoder returns.
type Event struct {
	Kind  Kind
	Data  []byte
	Head  *Head
	Call  *Call
	End   *End
	Error *Error
}

// Head identifies an answer. Its fields are never empty.
type Head struct {
	ID      string
	Model   string
	Created int64
}

// Call identifies a tool call.
type Call struct {
	Index int // counts the choice's calls from 0
	ID    string
	Name  string
	// Custom says that the call is a custom tool's, whose Arguments are free text and may be empty. Only chat has those.
	Custom bool

	// Extra and FunctionExtra are unknown members of the server's entries and of their "function" objects.
	// The encoder that writes them empties them.
	Extra, FunctionExtra []Member
}

// A Member is a key that toolmend does not know, with its JSON value.
type Member struct{ Key, Value []byte }

// The finish reasons that toolmend decides on. Others, such as "content_filter" and "abort", come from the upstream.
const (
	Stop      = "stop"
	Length    = "length"
	ToolCalls = "tool_calls"
)

// End says how a choice ended.
type End struct {
	Reason     string // a chat finish reason
	StopString string // the client's stop string that matched, if the upstream named it
	AtWindow   bool   // the only token limit was the model's window
	Usage      Usage  // zero if the upstream gave none
}

// Usage is a chat answer's token counts. Prompt includes Cached, and Completion includes Reasoning.
type Usage struct {
	Prompt, Cached, Completion, Reasoning int
}

// An Error is a failure as a client is told of it, in the terms of a chat error object.
type Error struct {
	Status  int // the HTTP status to use if none has gone out
	Type    string
	Code    string
	Param   string // the request field at fault, or ""
	Message string
	Object  []byte // the upstream's own error object, if the failure is the upstream's
}

func (e *Error) Error() string { return e.Message }

// An Encoder writes one choice in a client's protocol. Its methods append to dst and return it.
// For an unstreamed answer it writes nothing until Finish, and then the body; it gets no Failure or KeepAlive.
type Encoder interface {
	Event(dst []byte, e *Event) []byte
	// KeepAlive writes what keeps the client waiting. It may come before Start.
	KeepAlive(dst []byte) []byte
	// Held is the number of bytes that the encoder keeps for later events.
	Held() int
}
