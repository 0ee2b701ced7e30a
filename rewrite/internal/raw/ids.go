package raw

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
)

// promptTail is how many of a prompt's last tokens show whether it has opened reasoning.
const promptTail = 6

// IDs decodes the token ids that vLLM sends beside its parsed deltas. The deltas' text is dropped, and their tool
// entries stay, as a second view.
type IDs struct {
	Lexicon Lexicon
	Stops   []string // the client's stop strings, which the ids hold and the text must not
	Keep    bool     // the client has asked for the ids itself
	Counts  *mend.Counts
	// Prompt is given the end of the prompt, before any text.
	Prompt func(tail []byte)
	// StopTokens are those on which choices have ended.
	StopTokens []int

	prompted bool
	count    int // of all choices' ids
	lanes    []*lane
	frame    chat.Frame // the reader reuses its own for the next chunk
	ids      []int
	// steady is where the reader puts the ids of a chunk that repeats the last, if nothing else of it needs decoding.
	steady *[]byte
}

// A lane is the state of one choice.
type lane struct {
	speller        // its text is what may begin a stop string
	content []byte // the current delta's, as a JSON string
	extra   []event.Member
}

var (
	errNoIDs    = errors.New("text came without its token ids")
	errNoPrompt = errors.New("the answer came without the prompt's token ids")
)

// Decode implements Decoder.
func (d *IDs) Decode(f *chat.Frame) (*chat.Frame, error) {
	out := &d.frame
	if f.Repeats && d.steady != nil {
		return out, d.spell(&out.Choices[0], *d.steady)
	}
	d.steady = nil
	copyFrame(out, f, d.appendKept(out.Extra[:0], f.Extra, "prompt_token_ids", true))
	if !d.prompted && len(f.Choices) > 0 {
		if err := d.readPrompt(member(f.Extra, "prompt_token_ids")); err != nil {
			return nil, err
		}
	}
	for i := range out.Choices {
		if err := d.choice(&out.Choices[i]); err != nil {
			return nil, err
		}
	}
	if len(f.Choices) == 1 && f.Choices[0].Finish == nil && f.Choices[0].Logprobs == nil && !d.Keep {
		d.steady = place(f.Choices[0].Extra, "token_ids")
	}
	// Before vllm#29074, a step whose text the parser held was not sent, ids and all.
	if f.Usage != nil && (f.Whole || len(f.Choices) == 0) {
		if total := chat.ReadUsage(f.Usage).Completion; total != d.count {
			return nil, fmt.Errorf("%d token ids came of %d", d.count, total)
		}
	}
	return out, nil
}

// readPrompt also makes sure that the table still holds. Another model's prompt ends in other ids, so that
// its end is not among the runs that are remembered, and the server is asked.
func (d *IDs) readPrompt(list []byte) error {
	d.prompted = true
	ids := lastIDs(list, promptTail)
	if len(ids) == 0 {
		return errNoPrompt
	}
	var tail []byte
	for _, id := range ids {
		tail = append(tail, d.Lexicon.Token(id)...)
	}
	end, err := d.Lexicon.Run(ids[max(len(ids)-3, 0):])
	if err != nil {
		return err
	}
	if end == "" || !bytes.HasSuffix(tail, []byte(end)) && !bytes.Contains(tail, []byte(replacement)) {
		return errOtherVocabulary
	}
	d.Prompt(tail)
	return nil
}

func (d *IDs) choice(c *chat.Choice) error {
	for len(d.lanes) <= c.Index {
		d.lanes = append(d.lanes, new(lane))
	}
	l := d.lanes[c.Index]
	list := member(c.Extra, "token_ids")
	if list == nil && !c.Empty() {
		return errNoIDs
	}
	err := d.spell(c, list)
	l.extra = d.appendKept(l.extra[:0], c.Extra, "token_ids", c.Finish != nil)
	c.Reasoning, c.Extra, c.Irregular = nil, l.extra, false
	return err
}

// spell makes a list of ids the choice's content.
func (d *IDs) spell(c *chat.Choice, list []byte) error {
	l := d.lanes[c.Index]
	d.ids = appendIDs(d.ids[:0], list)
	d.count += len(d.ids)
	if c.Finish != nil {
		d.finish(c)
	}
	for _, id := range d.ids {
		if err := l.add(d.Lexicon, id); err != nil {
			return err
		}
	}
	if c.Finish != nil {
		if err := l.flush(d.Lexicon); err != nil {
			return err
		}
	}
	text, held := l.text, 0
	if c.Finish == nil {
		held = stopPrefix(text, d.Stops)
	} else if c.StopString != nil {
		text, _, _ = bytes.Cut(text, []byte(jsonx.Unquote(c.StopString)))
	}
	l.content = jsonx.AppendString(jsonx.Reuse(l.content), text[:len(text)-held])
	l.text = append(jsonx.Reuse(l.text), text[len(text)-held:]...)
	c.Content = l.content
	return nil
}

// finish drops the stop token from the last step's ids, and gives the true finish reason. Some versions say
// "tool_calls" also at the token limit (vllm#46303), and names what stopped the turn unless that is the model's own end.
func (d *IDs) finish(c *chat.Choice) {
	calls := jsonx.Holds(c.Finish, event.ToolCalls)
	if !calls && !jsonx.Holds(c.Finish, event.Stop) {
		return
	}
	c.Finish = []byte(`"stop"`)
	if c.StopString != nil || len(d.ids) == 0 {
		return
	}
	last, named := d.ids[len(d.ids)-1], member(c.Extra, "stop_reason") != nil
	if calls && !named && !slices.Contains(d.Lexicon.Ends(), last) {
		c.Finish = []byte(`"length"`)
		d.Counts.Once(mend.LengthHidden)
		return
	}
	d.StopTokens, d.ids = append(d.StopTokens, last), d.ids[:len(d.ids)-1]
}

// appendKept appends the members that the client is to see. Nulls are worth their cost only once.
func (d *IDs) appendKept(kept, members []event.Member, ids string, nulls bool) []event.Member {
	for _, m := range members {
		if (d.Keep || string(m.Key) != ids) && (nulls || !jsonx.IsNull(m.Value)) {
			kept = append(kept, m)
		}
	}
	return kept
}

// member returns the value under a key, or nil if that is absent or null.
func member(members []event.Member, key string) []byte {
	if value := place(members, key); value != nil {
		return *value
	}
	return nil
}

func place(members []event.Member, key string) *[]byte {
	for i := range members {
		if m := &members[i]; string(m.Key) == key && !jsonx.IsNull(m.Value) {
			return &m.Value
		}
	}
	return nil
}

// stopPrefix is the length of the longest end of the text that begins a stop string.
func stopPrefix(text []byte, stops []string) (longest int) {
	for _, stop := range stops {
		for n := min(len(stop), len(text)); n > longest; n-- {
			if strings.HasPrefix(stop, string(text[len(text)-n:])) {
				longest = n
			}
		}
	}
	return longest
}
