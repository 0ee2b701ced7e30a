package conversation

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
)

// Limits are what a server and a template together cannot take.
type Limits struct {
	parsers.Template
	IDs          *parsers.Family // whose form call ids need, if it has one
	ReasoningKey string          // the one name under which the server reads past reasoning, or "" for either
	Unreadable   Media
	MaxImages    int // in one request; 0 is no limit
}

// A pass mends one kind of thing.
type pass struct {
	kind mend.Kind
	// needed reports whether the request's own messages may give run anything to do. Once one pass is needed, all
	// run, since each can make work for those after it.
	needed func(*Outline, *Limits) bool
	run    func(*mender)
}

var passes = []pass{
	{mend.UnreadablePart, func(o *Outline, l *Limits) bool {
		return o.Past&l.Unreadable != 0 || l.MaxImages > 0 && o.Images > l.MaxImages
	}, (*mender).noteUnreadable},
	{mend.ResultOrder, func(o *Outline, _ *Limits) bool { return o.Traits&disordered != 0 }, (*mender).orderResults},
	{mend.HistoryIDs, foreignIDs, (*mender).renameCalls},
	{mend.BadHistory, func(o *Outline, l *Limits) bool {
		return o.Traits&(badArguments|when(l.NoEmptyMembers, emptyMember)) != 0
	}, (*mender).fillMembers},
	{mend.Roles, troubledRoles, (*mender).mendRoles},
	{mend.PastReasoning, func(o *Outline, l *Limits) bool { return o.Traits&l.unreadReasoning() != 0 }, (*mender).moveReasoning},
	{mend.PastReasoning, func(o *Outline, l *Limits) bool { return l.NeedsReasoning && o.Traits&NoReasoning != 0 }, (*mender).fillReasoning},
}

// A mender holds a conversation between passes.
type mender struct {
	*Limits
	outline  *Outline
	messages []message
	changed  bool // the current pass has changed something
}

// Meets reports whether the conversation surely needs no mending, or is too malformed for any.
func (o *Outline) Meets(l *Limits) bool {
	return o.Traits&malformed != 0 || !slices.ContainsFunc(passes, func(p pass) bool { return p.needed(o, l) })
}

// Mend returns the list of messages that o outlines, mended, in pieces that alias it; or nil if it needs no
// mending. It counts what it does. afterResult is AfterResult for what goes up.
func (o *Outline) Mend(list []byte, l *Limits, counts *mend.Counts) (pieces [][]byte, afterResult bool) {
	c := &mender{Limits: l, outline: o}
	r := reader{Scanner: jsonx.Scan(list), doc: list}
	for i := range r.Elements() {
		c.messages = append(c.messages, message{})
		r.read(&c.messages[i])
	}
	mended := false
	for _, p := range passes {
		c.changed = false
		p.run(c)
		if c.changed {
			mended = true
			counts.Once(p.kind)
		}
	}
	if !mended {
		return nil, o.AfterResult
	}
	return c.write(), c.last(tool) != nil
}

// edit says that a pass changes the message, and returns it.
func (c *mender) edit(m *message) *message {
	m.edited, c.changed = true, true
	return m
}

// remake replaces the messages with those that step adds for each, in turn.
func (c *mender) remake(step func(m *message)) {
	old := c.messages
	c.messages = make([]message, 0, len(old)+1)
	for i := range old {
		step(&old[i])
	}
}

func (c *mender) add(m *message) { c.messages = append(c.messages, *m) }

// last returns the last message so far, if it has this role.
func (c *mender) last(r role) *message {
	if n := len(c.messages); n > 0 && c.messages[n-1].role == r {
		return &c.messages[n-1]
	}
	return nil
}

// unreadReasoning is the keys that would keep past reasoning from the model, or be refused beside the right one.
func (l *Limits) unreadReasoning() Traits {
	return when(l.ReasoningKey == reasoningKey || l.ReasoningInContent, underReasoningContent) |
		when(l.ReasoningKey == reasoningContentKey || l.ReasoningInContent, underReasoning)
}

func (c *mender) moveReasoning() {
	for i := range c.messages {
		m := &c.messages[i]
		switch {
		case m.role != assistant || m.reasoning == nil:
			continue
		case c.ReasoningInContent && len(m.calls) > 0:
			c.edit(m).parts, m.reasoning = append(partsOf(m.reasoning), m.load()...), nil
		case c.ReasoningKey != "" && m.traits&c.keyTrait() != m.traits&(underReasoning|underReasoningContent):
			c.edit(m)
		}
	}
}

// fillReasoning comes last, since every other pass takes reasoning for a text that is not empty.
func (c *mender) fillReasoning() {
	for i := range c.messages {
		if m := &c.messages[i]; c.NeedsReasoning && m.role == assistant && m.reasoning == nil {
			c.edit(m).reasoning, m.traits = []byte(`""`), m.traits|underReasoningContent
		}
	}
}

func (l *Limits) keyTrait() Traits {
	return when(l.ReasoningKey == reasoningKey, underReasoning) | when(l.ReasoningKey == reasoningContentKey, underReasoningContent)
}
