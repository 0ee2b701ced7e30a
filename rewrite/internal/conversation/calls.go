package conversation

import (
	"cmp"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A place is where a call stands: in which message, and where among its calls.
type place struct{ message, call int }

// pair calls visit for each result that answers a call: the latest one with its id, and of several in one message
// each in turn.
func (c *mender) pair(visit func(result int, answers place)) {
	open := map[string][]place{}
	for i := range c.messages {
		m := &c.messages[i]
		if m.role == tool {
			id := jsonx.Unquote(m.callID)
			if places := open[id]; len(places) > 0 {
				visit(i, places[0])
				open[id] = places[min(1, len(places)-1):]
			}
			continue
		}
		for j, call := range m.calls {
			id := jsonx.Unquote(call.id)
			if places := open[id]; len(places) > 0 && places[0].message != i {
				open[id] = nil
			}
			open[id] = append(open[id], place{i, j})
		}
	}
}

// orderResults puts each result directly after the turn that called it, in the order of the calls: most templates
// print no id, so the model pairs them by position.
func (c *mender) orderResults() {
	if c.outline.Traits&disordered == 0 {
		return
	}
	type entry struct {
		to   place
		from int
	}
	order := make([]entry, len(c.messages))
	for i := range order {
		order[i] = entry{place{i, -1}, i}
	}
	c.pair(func(result int, answers place) { order[result].to = answers })
	compare := func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.to.message, b.to.message), cmp.Compare(a.to.call, b.to.call), cmp.Compare(a.from, b.from))
	}
	if slices.IsSortedFunc(order, compare) {
		return
	}
	slices.SortFunc(order, compare)
	old := c.messages
	c.messages, c.changed = make([]message, len(old)), true
	for i, e := range order {
		c.messages[i] = old[e.from]
	}
}

func foreignIDs(o *Outline, l *Limits) bool {
	if !l.IDs.HasIDForm() {
		return false
	}
	seen := make(map[string]bool, len(o.CallIDs))
	for i, id := range o.CallIDs {
		if seen[id] || !l.IDs.TakesID(id, o.CallNames[i]) {
			return true
		}
		seen[id] = true
	}
	return false
}

// renameCalls gives each call an id of its own in the family's form, and its results the same.
func (c *mender) renameCalls() {
	if !foreignIDs(c.outline, c.Limits) {
		return
	}
	answers := map[int]place{}
	c.pair(func(result int, call place) { answers[result] = call })
	taken, n := map[string]bool{}, 0
	for i := range c.messages {
		m := &c.messages[i]
		for j := range m.calls {
			call := &m.calls[j]
			id, name := jsonx.Unquote(call.id), jsonx.Unquote(call.name)
			call.renamed = taken[id] || !c.IDs.TakesID(id, name)
			if call.renamed {
				for id = c.IDs.PastCallID(name, n); taken[id]; id = c.IDs.PastCallID(name, n) {
					n++
				}
				call.id = jsonx.AppendString(nil, id)
				c.edit(m)
			}
			taken[id] = true
			n++
		}
		if at, ok := answers[i]; ok && c.messages[at.message].calls[at.call].renamed {
			c.edit(m).callID = c.messages[at.message].calls[at.call].id
		}
	}
}

// fillMembers has a message written anew if the template would fail on it in every later turn: for arguments that
// are no JSON object (vllm#43995), a null content (vllm#54337), or an empty list of calls (vllm#30648).
func (c *mender) fillMembers() {
	for i := range c.messages {
		if m := &c.messages[i]; m.traits&(badArguments|when(c.NoEmptyMembers, emptyMember)) != 0 {
			c.edit(m)
		}
	}
}

// splitCalls gives each call a message of its own, followed by its results.
func (c *mender) splitCalls() {
	if !c.OneCall || c.outline.Traits&ManyCalls == 0 {
		return
	}
	answers := map[int]place{}
	c.pair(func(result int, call place) { answers[result] = call })
	var waiting []call // of the last turn, not yet added
	added, i := 0, 0
	addUpTo := func(last int) {
		for ; added <= last && len(waiting) > 0; added++ {
			c.add(&message{role: assistant, calls: waiting[:1], edited: true})
			waiting = waiting[1:]
		}
	}
	c.remake(func(m *message) {
		if at, ok := answers[i]; ok {
			addUpTo(at.call)
		} else {
			addUpTo(MaxEntries)
		}
		if m.role == assistant && len(m.calls) > 1 {
			c.edit(m).calls, waiting, added = m.calls[:1], m.calls[1:], 1
		}
		c.add(m)
		i++
	})
	addUpTo(MaxEntries)
}

// splitText gives the text beside calls a message of its own, before them.
func (c *mender) splitText() {
	if !c.BareCalls || c.outline.Traits&textBesideCalls == 0 {
		return
	}
	c.remake(func(m *message) {
		if m.traits&textBesideCalls != 0 {
			c.add(&message{role: assistant, content: m.content, parts: m.parts, edited: true})
			c.setParts(m, []part{})
		}
		c.add(m)
	})
}
