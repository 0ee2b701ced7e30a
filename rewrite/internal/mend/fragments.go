package mend

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// A reading is one way to join a call's fragments: the first JSON value in them, and what follows it.
type reading struct {
	text    []byte
	after   []byte
	json    jsonx.Stream
	invalid bool
	tooDeep bool
}

func (r *reading) add(p []byte) {
	if len(r.text) == 0 {
		p = jsonx.TrimLeft(p)
	}
	n := r.follow(p)
	r.text = append(r.text, p[:n]...)
	p = p[n:]
	if len(r.after) == 0 {
		p = jsonx.TrimLeft(p)
	}
	r.after = append(r.after, p...)
}

// follow returns how much of p belongs to the value.
func (r *reading) follow(p []byte) (n int) {
	for n < len(p) && !r.json.Done() && !r.invalid {
		size, token := r.json.Next(p[n:])
		n += size
		r.tooDeep = token == jsonx.TooDeep
		r.invalid = r.tooDeep || token == jsonx.Invalid
	}
	return n
}

// clean reports whether the reading is one JSON value, or the beginning of one.
func (r *reading) clean() bool { return !r.invalid && len(r.after) == 0 }

// body is a closed object without its closing brace and the blanks before that.
func (r *reading) body() []byte { return bytes.TrimRight(r.text[:len(r.text)-1], " \t\r\n") }

func (r *reading) emptyObject() bool { return r.json.Done() && string(r.body()) == "{" }

// cutJSONPrefix is bytes.CutPrefix, but for blanks between tokens: a server that sends arguments again
// often writes them anew.
func cutJSONPrefix(p, prefix []byte) (rest []byte, found bool) {
	rest, found = bytes.CutPrefix(p, prefix)
	if found {
		return rest, true
	}
	inString, escaped := false, false
	for _, c := range prefix {
		if !inString {
			if jsonx.IsBlank(c) {
				continue
			}
			p = jsonx.TrimLeft(p)
		}
		if len(p) == 0 || p[0] != c {
			return nil, false
		}
		p = p[1:]
		inString, escaped = inString != (c == '"' && !escaped), inString && c == '\\' && !escaped
	}
	return p, true
}

// fragments joins the argument fragments of a server-parsed call into one JSON value. Servers send them in
// order, as growing snapshots, again at the end, or with a stray {} or brace. Whatever joins as it came is right.
type fragments struct {
	reading
	tally *tally
	tool  *schema.Tool // nil if it is not declared

	taken     int      // how much of text has been handed on
	rival     *reading // the reading in which a fragment that restarts the text is a snapshot, while both hold
	snapshots bool     // this call's fragments have shown to be snapshots
	early     bool     // the object has closed, but looks unfinished: its brace waits
	fused     bool     // what follows the value belongs to another tool's call
	parted    bool     // more than blanks and commas has stood between the value and a later one
	restarts  int      // how often the text has been read anew
}

// maxRestarts keeps the time linear. A real server restarts once for each member at most.
const maxRestarts = 256

func (f *fragments) add(p []byte) {
	wasDone := f.json.Done()
	rest, restarts := cutJSONPrefix(p, f.text)
	restarts = restarts && !wasDone && len(f.text) > 0
	switch {
	case f.rival != nil:
		rest, restarts = cutJSONPrefix(p, f.rival.text)
		if !restarts {
			rest = p
		}
		f.rival.add(rest)
	case restarts && f.snapshots:
		p = rest
	case restarts:
		f.rival = &reading{text: bytes.Clone(f.text), json: f.json, invalid: f.invalid}
		f.rival.add(rest)
	}
	f.reading.add(p)
	if f.rival != nil && (f.rival.invalid || f.clean() && f.json.Done()) {
		f.rival = nil
	} else if f.rival != nil && !f.clean() {
		f.adoptRival()
	}
	if f.json.Done() && (!wasDone || f.early) {
		f.afterClose()
	}
}

// afterClose reads on past a value that has closed, for as long as its end has not been handed on.
func (f *fragments) afterClose() {
	if f.fused {
		return
	}
	f.early = f.early || f.unfinished()
	for f.json.Done() && f.restarts < maxRestarts && (f.dropNothing() || f.reopen()) {
		f.early = f.json.Done() && f.unfinished()
	}
}

// dropNothing starts over after a null or "", which stand for no arguments yet.
func (f *fragments) dropNothing() bool {
	if string(f.text) != "null" && string(f.text) != `""` {
		return false
	}
	rest := f.after
	f.reading = reading{}
	f.restarts++
	f.reading.add(rest)
	return true
}

func (f *fragments) adoptRival() {
	f.reading, f.rival, f.snapshots = *f.rival, nil, true
	f.tally.note(ResentArguments)
}

// unfinished reports whether a closed value is an object that is empty or lacks a required member.
func (f *fragments) unfinished() bool {
	if f.text[0] != '{' {
		return false
	}
	if f.emptyObject() || f.tool == nil {
		return f.emptyObject()
	}
	present := map[string]bool{}
	s := jsonx.Scan(f.text)
	for key := range s.Members() {
		if f.tool.Parameters.Requires(key) {
			present[string(key)] = true
		}
	}
	return len(present) < len(f.tool.Parameters.Required()) && s.Err() == nil
}

// reopen goes on with an object that closed early, if what follows is more of it, or a longer copy.
func (f *fragments) reopen() bool {
	body, empty := f.body(), f.emptyObject()
	if len(f.after) == 0 || f.text[0] != '{' {
		return false
	}
	rest, found := f.after, f.after[0] == ',' && !empty
	if next := jsonx.TrimLeft(rest[1:]); found && (len(next) == 0 || next[0] == '{') { // a second call may follow
		f.early = f.early || len(next) == 0
		return false
	}
	if !found && len(f.after) <= len(body) {
		return false
	}
	f.restarts++
	if !found {
		rest, found = cutJSONPrefix(f.after, body)
	}
	rest = jsonx.TrimLeft(rest)
	joins := len(rest) > 0 && (empty || rest[0] == ',' || rest[0] == '}')
	if !found || !joins {
		return false
	}
	if empty || f.after[0] == ',' {
		f.tally.note(StrayJSON)
	} else {
		f.tally.note(ResentArguments)
	}
	f.reading, f.taken = reading{}, min(f.taken, len(body))
	f.reading.add(body)
	f.reading.add(rest)
	return true
}

// take returns the bytes that are no longer in doubt and have not been taken.
func (f *fragments) take() []byte {
	end := len(f.text)
	switch {
	case f.rival != nil, f.early && f.emptyObject() && f.taken == 0, f.absent():
		return nil
	case f.early:
		end = max(f.taken, len(f.body()))
	}
	p := f.text[f.taken:end]
	f.taken = end
	return p
}

// absent reports whether the call has no arguments so far, in any spelling of none.
func (f *fragments) absent() bool {
	null := []byte("null")
	return !f.json.Done() && !f.invalid && (bytes.HasPrefix(null, f.text) || string(f.text) == `"`)
}

// settle ends all doubt, since no more fragments come. After a cut, an open reading stays open.
func (f *fragments) settle(cut bool) {
	if f.rival != nil && f.rival.json.Done() && f.rival.clean() && !cut {
		f.adoptRival()
	}
	f.rival, f.early = nil, false
}

// surplus drops what harmlessly follows the closed value: stray closers, {}, pieces of markup and copies of the
// value. It returns what is left, which says something else than the value does.
func (f *fragments) surplus() []byte {
	for len(f.after) > 0 {
		rest := bytes.TrimLeft(f.after, "}]),; \t\r\n")
		if len(rest) > 0 && bytes.IndexByte([]byte("<[`"), rest[0]) >= 0 {
			rest = bytes.TrimLeftFunc(rest, func(r rune) bool { return r != '{' })
		}
		f.parted = f.parted || len(rest) < len(bytes.TrimLeft(f.after, ", \t\r\n"))
		var next reading
		next.text = rest[:next.follow(rest)]
		_, repeats := cutJSONPrefix(f.text, next.text)
		switch {
		case len(rest) == 0 || next.emptyObject() || string(next.text) == "null":
			f.tally.note(StrayJSON)
		case next.invalid:
			return rest
		case repeats, sameValue(f.text, next.text):
			f.tally.note(ResentArguments)
		default:
			return rest
		}
		f.after = rest[len(next.text):]
	}
	return nil
}

// sameValue reports whether two texts are JSON that differs only in blanks, escapes and the order of members.
func sameValue(a, b []byte) bool {
	const longestEscape = 6 // so that many short values are not each compared with a long one
	if len(a) > longestEscape*len(b) || len(b) > longestEscape*len(a) {
		return false
	}
	var values [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

func (f *fragments) held() int {
	n := len(f.text) + len(f.after)
	if f.rival != nil {
		n += len(f.rival.text) + len(f.rival.after)
	}
	return n
}
