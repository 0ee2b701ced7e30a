package conversation

import (
	"slices"
)

// filler is the content of the least turn that every template takes.
var filler = []byte(`" "`)

func troubledRoles(o *Outline, l *Limits) bool {
	reasons := o.Traits&(underReasoning|underReasoningContent) != 0
	return o.Traits&(lateDeveloper|when(!l.Developer, firstDeveloper)|when(l.LeadingSystemOnly, LateInstruction)|
		when(!l.ResultImages, resultImage)|when(l.Alternates, Unalternating|EmptyTurn)|when(l.NeedsUser, NoUser)|
		when(l.ErasesReasoning && reasons, textAfterResult)|when(l.OneCall, ManyCalls)|when(l.BareCalls, textBesideCalls)) != 0
}

func (c *mender) mendRoles() {
	c.mendInstructions()
	c.moveResultImages()
	c.joinResults()
	c.splitCalls()
	c.splitText()
	c.alternate()
	c.addUser()
}

// mendInstructions makes one system message of those before the first turn. A later one keeps its place, as the
// user's if need be, since moving it to the front would change the prompt's prefix.
func (c *mender) mendInstructions() {
	leading := 0
	for leading < len(c.messages) && c.messages[leading].role.instructs() {
		leading++
	}
	renamed := false
	for i := range leading {
		renamed = renamed || c.renames(i)
	}
	if leading > 1 && (renamed || c.LeadingSystemOnly) {
		for i := 1; i < leading; i++ {
			c.join(&c.messages[0], &c.messages[i])
		}
		c.messages, leading = slices.Delete(c.messages, 1, leading), 1
	}
	for i := range c.messages {
		switch m := &c.messages[i]; {
		case m.role.instructs() && i >= leading && c.LeadingSystemOnly:
			c.edit(m).role = user
		case c.renames(i):
			c.edit(m).role = system
		}
	}
}

// renames reports whether a message is a developer's that the template would not read.
func (c *mender) renames(i int) bool {
	return c.messages[i].role == developer && (i > 0 || !c.Developer)
}

// joinResults appends the user's text after a result to that result, where a message of its own would be refused,
// or would erase the reasoning of the turns since the user last spoke.
func (c *mender) joinResults() {
	if !c.Alternates && !c.ErasesReasoning {
		return
	}
	reasoned := false
	c.remake(func(m *message) {
		if result := c.last(tool); m.role == user && result != nil && m.onlyText() {
			if c.Alternates || reasoned {
				c.join(result, m)
				return
			}
		}
		reasoned = m.role != user && (reasoned || m.reasoning != nil)
		c.add(m)
	})
}

func (m *message) onlyText() bool {
	return !slices.ContainsFunc(m.load(), func(p part) bool { return !p.isText() })
}

// alternate makes the user and the assistant take turns, where turns with calls and their results do not count.
// It joins neighbours, and elsewhere adds a turn.
func (c *mender) alternate() {
	if !c.Alternates {
		return
	}
	usersTurn := false // the last turn that counts was the user's
	c.remake(func(m *message) {
		last := c.last(m.role)
		switch {
		case m.role == user && last != nil:
			c.join(last, m)
			return
		case m.role == assistant && last != nil && last.plainTurn():
			c.joinTurns(last, m)
			usersTurn = !last.plainTurn()
			return
		case m.role == user && usersTurn:
			c.add(c.edit(&message{role: assistant, content: filler}))
		case m.role == assistant && !usersTurn:
			c.add(c.edit(&message{role: user, content: filler}))
		}
		if m.role == user || m.role == assistant {
			usersTurn = !m.plainTurn()
		}
		c.add(m)
	})
	for i := range c.messages {
		if m := &c.messages[i]; m.plainTurn() && m.silent() {
			c.setParts(m, partsOf(filler))
		}
	}
}

// joinTurns appends an assistant's message to one that has no calls.
func (c *mender) joinTurns(to, from *message) {
	c.join(to, from)
	to.calls = from.calls
	to.traits |= from.traits
	switch {
	case to.reasoning == nil:
		to.reasoning = from.reasoning
	case from.reasoning != nil:
		if to.traits&ownsReasoning == 0 {
			to.reasoning, to.traits = slices.Clone(to.reasoning), to.traits|ownsReasoning
		}
		to.reasoning = append(append(to.reasoning[:len(to.reasoning)-1], paragraph...), from.reasoning[1:]...)
	}
}

// addUser opens a conversation in which the user never speaks with a turn of the user's.
func (c *mender) addUser() {
	if !c.NeedsUser || len(c.messages) == 0 || slices.ContainsFunc(c.messages, func(m message) bool { return m.role == user }) {
		return
	}
	at := slices.IndexFunc(c.messages, func(m message) bool { return !m.role.instructs() })
	if at < 0 {
		at = len(c.messages)
	}
	c.messages = slices.Insert(c.messages, at, *c.edit(&message{role: user, content: filler}))
}
