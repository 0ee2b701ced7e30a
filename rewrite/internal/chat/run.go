package chat

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A run is chunks that came in one read and repeat the one before them. One frame can stand for them all, so that a
// backlog costs less for each chunk the longer it is.
type run struct {
	text, ids []byte // the two values of the pattern, joined, each without its last byte
}

// Joinable returns the choice of the last chunk, if its repetitions would say no more one by one than joined; or nil.
func (r *Reader) Joinable() *Choice {
	f := &r.frame
	if !f.Repeats || len(f.Choices) != 1 {
		return nil
	}
	c := &f.Choices[0]
	perToken := func(m event.Member) bool {
		joined := r.pattern.ids != nil && string(m.Key) == "token_ids"
		return !joined && hasItems(m.Value)
	}
	listed := c.Logprobs != nil || slices.ContainsFunc(c.Extra, perToken) || slices.ContainsFunc(c.DeltaExtra, perToken)
	// A choice without a delta, as a completion's, has its text in a member that does not join.
	if listed || c.Irregular || c.HasRole || c.Finish != nil || !r.pattern.onlyText(c) {
		return nil
	}
	return c
}

// Join adds a chunk to the run, if it repeats the last one. Joined must follow before the next Chunk.
func (r *Reader) Join(data []byte) bool {
	p, run := &r.pattern, &r.run
	if !p.fill(data) {
		return false
	}
	if p.text != nil {
		run.text = append(run.text, (*p.text)[min(len(run.text), 1):len(*p.text)-1]...)
	}
	if p.ids != nil {
		at := len(run.ids)
		run.ids = append(run.ids, (*p.ids)[:len(*p.ids)-1]...)
		if at > 0 {
			run.ids[at] = ','
		}
	}
	return true
}

// Joined ends a run of one chunk or more, and returns its frame.
func (r *Reader) Joined() *Frame {
	p, f := &r.pattern, &r.frame
	if p.text != nil {
		r.run.text = append(r.run.text, '"')
		*p.text, r.run.text = r.run.text, jsonx.Reuse(r.run.text)
	}
	if p.ids != nil {
		r.run.ids = append(r.run.ids, ']')
		*p.ids, r.run.ids = r.run.ids, jsonx.Reuse(r.run.ids)
	}
	f.Raw, f.Joined = nil, true
	return f
}
