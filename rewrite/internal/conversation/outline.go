package conversation

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// Traits are a set of things in a conversation that some template or server cannot take. The lowest bits are Media.
type Traits uint32

// The traits.
const (
	LateInstruction Traits = 1 << (iota + mediaBits) // a system or developer message that is not the first message
	Unalternating                                    // the user's turns and the assistant's without calls do not take turns
	NoUser
	ManyCalls   // in one message
	EmptyTurn   // of the assistant, with neither text nor calls
	NoReasoning // in a message of the assistant's
	firstDeveloper
	lateDeveloper
	disordered // a result does not stand in its call's place
	textAfterResult
	resultImage
	emptyMember // an assistant's null content, or empty list of calls
	textBesideCalls
	underReasoning
	underReasoningContent
	badArguments
	malformed
	ownsReasoning // of a message: its reasoning is a copy, to which more may be appended

)

func when(holds bool, t Traits) Traits {
	if holds {
		return t
	}
	return 0
}

// An Outline is what one pass finds out about a conversation. It keeps no part of the request.
type Outline struct {
	Traits       Traits
	Past, Latest Media // the latter in the message that latestUser finds
	Images       int
	Entries      int // the number of messages, calls or parts, whichever is greatest
	BadArguments int // the number of calls whose arguments are no JSON object

	CallIDs, CallNames []string
	AfterResult        bool // the last message is a tool's
}

// Read consumes a request's messages, which s reads from doc.
func Read(s *jsonx.Scanner, doc []byte) Outline {
	o := outliner{reader: reader{Scanner: *s, doc: doc}}
	o.Traits = NoUser
	var m message
	for i := range o.Elements() {
		o.read(&m)
		o.noteRole(&m, i)
		o.noteCalls(&m)
		o.noteMedia(&m)
		o.Traits |= m.traits
		o.previous, o.Entries = m.role, i+1
	}
	*s = o.Scanner
	o.Entries, o.Images, o.AfterResult = max(o.Entries, o.calls, o.parts), o.images, o.previous == tool
	return o.Outline
}

type outliner struct {
	reader
	Outline
	previous  role
	usersTurn bool     // the last turn that counts for Unalternating was the user's
	awaited   [][]byte // the ids of the last message with calls, while only results have followed it
	answered  int      // of awaited
}

func (o *outliner) noteRole(m *message, i int) {
	o.Traits |= when(m.role == missing, malformed) | when(m.role.instructs() && i > 0, LateInstruction) |
		when(m.role == developer && i == 0, firstDeveloper) | when(m.role == developer && i > 0, lateDeveloper) |
		when(m.role == user && o.previous == tool, textAfterResult)
	switch m.role {
	case user:
		o.Traits = o.Traits&^NoUser | when(o.usersTurn, Unalternating)
		o.usersTurn = true
	case assistant:
		o.Traits |= when(!o.usersTurn, Unalternating)
		o.usersTurn = o.usersTurn && !m.plainTurn()
	}
}

func (o *outliner) noteCalls(m *message) {
	if m.role == tool {
		inPlace := o.answered < len(o.awaited) && bytes.Equal(o.awaited[o.answered], m.callID)
		o.Traits |= when(!inPlace, disordered)
		o.answered++
		return
	}
	o.awaited, o.answered = o.awaited[:0], 0
	for _, c := range m.calls {
		o.awaited = append(o.awaited, c.id)
		o.CallIDs, o.CallNames = append(o.CallIDs, jsonx.Unquote(c.id)), append(o.CallNames, jsonx.Unquote(c.name))
		if c.badArguments {
			o.BadArguments++
		}
	}
}

func (o *outliner) noteMedia(m *message) {
	media := Media(m.traits) & anyMedia
	o.Traits |= when(m.role == tool && media&Image != 0, resultImage)
	if m.role == user || m.role == assistant {
		o.Past, o.Latest = o.Past|o.Latest, 0
	}
	if m.role == user && o.previous != tool {
		o.Latest = media
	} else {
		o.Past |= media
	}
}
