package rewrite

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/raw"
	"github.com/toolmend/toolmend/rewrite/internal/sse"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A generation is one answer of the upstream, as it is read.
type generation struct {
	status     int
	streamed   bool
	body       []byte // if it is not streamed
	events     sse.Reader
	frames     chat.Reader
	transcoder *transcoder // nil unless a recipe brings the events of another API
	decoder    raw.Decoder // nil unless a recipe brings the text in another form

	config mend.Config
	turns  []*mend.Turn // by choice; nil where the upstream skipped an index

	usage     event.Usage
	early     []byte // a chunk without choices that waits for the finish reasons, or for the stream's id
	settled   bool   // the turns have ended
	untouched bool   // body is for the client as it is
}

// Begin says that the upstream has answered with a status, and whether its body is an event stream.
func (s *Session) Begin(status int, streamed bool) {
	streamed = streamed && status == http.StatusOK
	s.generation = generation{status: status, streamed: streamed, config: s.turnConfig(streamed)}
	s.beginRecipe()
}

// Write takes the next bytes of the upstream's body. It does not keep p.
func (s *Session) Write(dst, p []byte) []byte {
	g := &s.generation
	if !g.streamed {
		g.body = append(g.body, p...)
		if len(g.body) > int(s.plan.Config.MaxRequestBytes) {
			return s.Fail(dst, Failf(Limit, "the upstream's answer is larger than %d bytes (TOOLMEND_MAX_REQUEST_BYTES)", s.plan.Config.MaxRequestBytes))
		}
		return dst
	}
	var e sse.Event
	for ok := true; ok && len(p) > 0 && s.state == Open; {
		p, ok = g.events.Next(p, &e)
		if limit := int(s.plan.Config.MaxEventBytes); g.events.Held() > limit || len(e.Raw) > limit {
			return s.Fail(dst, Failf(Limit, "an event of the upstream's stream is larger than %d bytes (TOOLMEND_MAX_EVENT_BYTES)", limit))
		}
		if ok {
			dst = s.event(dst, &e)
		}
		if ok && len(p) > 0 {
			dst, p = s.join(dst, p)
		}
	}
	return dst
}

// join takes the chunks that begin p as one frame, as far as they repeat the last and would not keep their bytes.
func (s *Session) join(dst, p []byte) (out, rest []byte) {
	g := &s.generation
	if s.state != Open || g.settled || g.transcoder != nil {
		return dst, p
	}
	if c := g.frames.Joinable(); c == nil || !s.turn(c.Index).Rewrites(c) {
		return dst, p
	}
	chunks := 0
	for ; ; chunks++ {
		data, size := g.events.Peek(p)
		if size == 0 || size > int(s.plan.Config.MaxEventBytes) || !g.frames.Join(data) {
			break
		}
		p = p[size:]
	}
	if chunks == 0 {
		return dst, p
	}
	s.gate.chunks += chunks - 1
	return s.frame(dst, g.frames.Joined(), nil), p
}

// End says that no more comes from the upstream: its body is complete, or else cut for the given cause.
// The session is not Open afterwards.
func (s *Session) End(dst []byte, cut *Failure) []byte {
	g := &s.generation
	switch {
	case s.state != Open:
		return dst
	case !g.streamed && cut != nil:
		return s.Fail(dst, cut)
	case s.api == CountTokens:
		return s.endCount(dst)
	case !g.streamed:
		return s.whole(dst)
	}
	// A last event without its blank line counts if it is whole, and otherwise shows that the stream was cut.
	var e sse.Event
	broken := cut != nil
	if g.events.End(&e) && e.HasData {
		if isDone(e.Data) || jsonx.Valid(e.Data) {
			dst = s.event(dst, &e)
		} else {
			broken = true
		}
	}
	if s.state != Open {
		return dst
	}
	lost := broken && (bytes.Contains(e.Data, []byte(`"delta"`)) || s.anyTurn(func(t *mend.Turn) bool { return !t.AtRest() }))
	if !g.settled && (lost || !s.allFinished()) {
		return s.cure(dst, cmp.Or(cut, Failf(UpstreamCut, "the upstream's stream ended before its answer did")))
	}
	s.counts.Once(mend.MissingEnd)
	return s.done(dst, nil)
}

// Untouched returns the upstream's body, if the session has ended with an answer that it leaves as it is,
// status and all.
func (s *Session) Untouched() (body []byte, ok bool) {
	return s.generation.body, s.generation.untouched
}

func isDone(data []byte) bool {
	return len(data) < 32 && bytes.EqualFold(bytes.TrimSpace(data), []byte("[DONE]"))
}

func (s *Session) event(dst []byte, e *sse.Event) []byte {
	if s.generation.transcoder != nil && !e.Error {
		return s.transcode(dst, e)
	}
	return s.chatEvent(dst, e)
}

func (s *Session) chatEvent(dst []byte, e *sse.Event) []byte {
	switch {
	case !e.HasData:
		return s.writer.Pass(dst, e.Raw)
	case e.Error:
		return s.refused(dst, chat.ReadError(0, e.Data))
	case isDone(e.Data):
		return s.done(dst, e.Raw)
	case len(jsonx.TrimLeft(e.Data)) == 0: // every SDK fails on empty data
		s.counts.Once(mend.ChunkShape)
		return dst
	}
	f := s.generation.frames.Chunk(e.Raw, e.Data)
	switch {
	case f == nil:
		return s.unreadable(dst, e)
	case f.Error != nil:
		return s.refused(dst, chat.ReadError(0, e.Data))
	}
	return s.frame(dst, f, e.Data)
}

// unreadable passes on an event that is no chunk. If it looks like a damaged one, what it held is missing from
// any call under way, and from any answer that is not this very stream.
func (s *Session) unreadable(dst []byte, e *sse.Event) []byte {
	s.counts.Once(mend.UnreadableFrame)
	if !bytes.Contains(e.Data, []byte(`"choices"`)) && (jsonx.TrimLeft(e.Data)[0] != '{' || jsonx.Valid(e.Data)) {
		return s.writer.Pass(dst, e.Raw)
	}
	if s.byRecipe() {
		return s.recipeFailed(dst, errors.New("a chunk cannot be read"))
	}
	if s.api != Chat || !s.request.stream {
		return s.Fail(dst, Failf(UpstreamError, "a chunk of the upstream's stream cannot be read"))
	}
	dst = s.writer.Pass(dst, e.Raw)
	s.generation.config.Opaque = s.generation.config.Opaque || bytes.Contains(e.Data, []byte(`"tool_calls"`))
	if s.anyTurn((*mend.Turn).InCall) {
		return s.Fail(dst, Failf(BrokenCall, "a chunk inside a tool call cannot be read"))
	}
	return dst
}

func (s *Session) whole(dst []byte) []byte {
	g := &s.generation
	if g.status != http.StatusOK {
		g.untouched = s.api == Chat
		return s.refused(dst, chat.ReadError(g.status, g.body))
	}
	f := g.frames.Body(g.body)
	unreadable := f == nil || len(f.Choices) == 0
	switch {
	case f != nil && f.Error != nil:
		g.untouched = s.api == Chat && !s.request.stream
		return s.refused(dst, chat.ReadError(0, g.body))
	case unreadable && s.byRecipe():
		return s.recipeFailed(dst, errors.New("the answer is not a chat completion"))
	case unreadable && s.api == Chat && !s.request.stream:
		s.counts.Once(mend.UnreadableFrame)
		g.untouched, s.state = true, Done
		return dst
	case unreadable:
		return s.Fail(dst, Failf(UpstreamError, "the upstream's answer is not a chat completion"))
	}
	usage := f.Usage
	dst = s.frame(dst, f, nil)
	if s.state == Open {
		dst = s.settle(dst)
	}
	if s.state == Open && s.request.stream && s.request.wantsUsage && usage != nil {
		dst = s.write(dst, &chat.Frame{Usage: usage})
	}
	return s.done(dst, nil)
}

// frame takes a chunk or a whole answer. data is the chunk's JSON.
func (s *Session) frame(dst []byte, f *chat.Frame, data []byte) []byte {
	g := &s.generation
	if f.Usage != nil {
		g.usage = chat.ReadUsage(f.Usage)
	}
	if s.raw.Recipe != "" {
		decoded, err := s.decode(f)
		if err != nil {
			return s.recipeFailed(dst, err)
		}
		f = decoded
	}
	if g.settled || f.Usage != nil && s.allFinished() {
		// Some servers repeat an empty choice beside the usage.
		if !slices.ContainsFunc(f.Choices, func(c chat.Choice) bool { return !c.Empty() || c.Finish != nil && !g.settled }) {
			f.Irregular = f.Irregular || len(f.Choices) > 0
			f.Choices = f.Choices[:0]
		} else if g.settled {
			return s.Fail(dst, Failf(UpstreamError, "the upstream's answer went on after its finish reason and usage"))
		}
	}
	if s.head == nil && (len(f.Choices) > 0 || f.ID != nil && f.Model != nil) {
		dst = s.start(dst, f)
	}
	if !f.Repeats && g.decoder == nil {
		s.noteShape(f)
	}
	if len(f.Choices) == 0 {
		return s.choiceless(dst, f, data)
	}
	dst = s.releaseEarly(dst)
	var err error
	for i := range f.Choices {
		c := &f.Choices[i]
		s.hasToken = s.hasToken || !c.Empty()
		err = cmp.Or(err, s.turn(c.Index).Delta(c))
	}
	return s.afterFrame(s.write(dst, f), err)
}

func (s *Session) noteShape(f *chat.Frame) {
	firstStream := s.head != nil && !f.Whole && s.retries == 0
	if firstStream && (!f.Regular() || !jsonx.Holds(f.ID, s.head.ID)) {
		s.counts.Once(mend.ChunkShape)
	}
}

func (s *Session) start(dst []byte, f *chat.Frame) []byte {
	s.head = &event.Head{
		ID:      jsonx.Unquote(f.ID),
		Model:   cmp.Or(jsonx.Unquote(f.Model), s.request.Model, "unknown"),
		Created: cmp.Or(int64(integer(f.Created)), time.Now().Unix()),
	}
	if s.head.ID == "" {
		s.head.ID = "chatcmpl-" + rand.Text()
	}
	return s.writer.Start(dst, s.head)
}

func (s *Session) turn(choice int) *mend.Turn {
	g := &s.generation
	for len(g.turns) <= choice {
		g.turns = append(g.turns, nil)
	}
	if g.turns[choice] == nil {
		g.turns[choice] = mend.NewTurn(&g.config)
	}
	return g.turns[choice]
}

// choiceless takes a chunk without choices. Usage ends the turns, or waits for their end.
func (s *Session) choiceless(dst []byte, f *chat.Frame, data []byte) []byte {
	g := &s.generation
	if s.head != nil && (f.Usage == nil || g.settled) {
		return s.write(dst, f)
	}
	if !s.allFinished() {
		dst = s.releaseEarly(dst)
		g.early = bytes.Clone(data)
		return dst
	}
	if w, ok := s.writer.(*chat.StreamWriter); ok && s.hidesUsage() {
		w.Carry(f.Extra)
	}
	dst = s.settle(dst)
	if s.state != Open {
		return dst
	}
	return s.write(dst, f)
}

func (s *Session) releaseEarly(dst []byte) []byte {
	g := &s.generation
	if g.early == nil {
		return dst
	}
	if s.head == nil {
		dst = s.start(dst, new(chat.Frame))
	}
	f := new(chat.Reader).Chunk(slices.Concat([]byte("data: "), g.early, []byte("\n\n")), g.early)
	f.Irregular = f.Irregular || bytes.Contains(g.early, []byte("\n"))
	g.early = nil
	return s.write(dst, f)
}

// write writes a frame with the usage that the client is to see: that of all generations, or none.
func (s *Session) write(dst []byte, f *chat.Frame) []byte {
	if f.Usage == nil {
		return s.writer.Frame(dst, f)
	}
	if s.hidesUsage() {
		f.Usage, f.Irregular = nil, true
		if len(f.Choices) == 0 {
			return dst
		}
	} else if s.earlierTokens > 0 {
		f.Usage, f.Irregular = chat.AddCompletion(f.Usage, s.earlierTokens, s.raw.PrefixTokens), true
	}
	return s.writer.Frame(dst, f)
}

// refused takes an error of the upstream's own, sent as a status or inside the stream.
func (s *Session) refused(dst []byte, e *event.Error) []byte {
	if _, overflow := translate.AsOverflow(e); overflow && s.api != Chat {
		e.Status = http.StatusBadRequest // some servers say 500, which SDKs would retry
	}
	f := upstreamFailure(e)
	if e.Status == http.StatusInternalServerError && s.risksMarker() && !s.generation.settled {
		f.Reason, dst = StructuredOutput, s.abort(dst)
	}
	return s.cure(dst, f)
}

func (s *Session) anyTurn(is func(*mend.Turn) bool) bool {
	return slices.ContainsFunc(s.generation.turns, func(t *mend.Turn) bool { return t != nil && is(t) })
}

func (s *Session) allFinished() bool {
	return len(s.generation.turns) >= s.request.n && !s.anyTurn(func(t *mend.Turn) bool { return !t.Finished() })
}

// settle ends every turn. No finish reason goes out unless all of them end well.
func (s *Session) settle(dst []byte) []byte {
	g, r := &s.generation, s.request
	ending := mend.Ending{StopStrings: r.stops}
	if r.maxTokens > 0 {
		ending.AtLimit, ending.MayBeAtLimit = g.usage.Completion/r.n >= r.maxTokens, g.usage.Completion >= r.maxTokens
	}
	if window := s.attempt.window; window > 0 {
		ending.AtLimit = g.usage.Prompt+g.usage.Completion/r.n >= window
	}
	g.settled = true
	var failure *Failure
	for i, t := range g.turns {
		if t == nil {
			continue
		}
		events, err := t.End(ending)
		if err != nil {
			failure = cmp.Or(failure, turnFailure(err))
		}
		dst = s.writer.Events(dst, i, events)
	}
	failure = cmp.Or(failure, s.unanswered(), s.abandoned())
	if failure == nil {
		failure = s.review()
	}
	if failure != nil {
		return s.cure(dst, failure)
	}
	usage := g.usage
	usage.Completion += s.earlierTokens
	usage.Prompt = max(usage.Prompt-s.raw.PrefixTokens, 0)
	usage.Cached = min(usage.Cached, usage.Prompt)
	for i, t := range g.turns {
		if t != nil && s.state == Open {
			events := s.finished(t.Finish(usage))
			events[len(events)-1].End.AtWindow = s.attempt.unlimited
			dst = s.writer.Events(dst, i, events)
		}
	}
	return dst
}

// unanswered fails a generation that has ended without an answer, or without the calls that it was for.
func (s *Session) unanswered() *Failure {
	passedOn := s.retries == 0 && s.api == Chat && s.request.stream && s.counts[mend.UnreadableFrame] > 0
	switch {
	case len(s.generation.turns) == 0 && !passedOn:
		return Failf(UpstreamError, "the upstream's answer has no choices")
	case s.attempt.forCalls && s.anyTurn(func(t *mend.Turn) bool { return t.Calls() == 0 }):
		return Failf(LostArguments, "%v, and made no call when asked again", mend.ErrLostArguments)
	}
	return nil
}

// abort writes the plain text that the turns hold.
func (s *Session) abort(dst []byte) []byte {
	g := &s.generation
	for i, t := range g.turns {
		if t != nil && !g.settled {
			dst = s.writer.Events(dst, i, t.Abort())
		}
	}
	g.settled = true
	return dst
}

// done ends an answer that the upstream has ended. last is its [DONE] event, if it sent one.
func (s *Session) done(dst, last []byte) []byte {
	g := &s.generation
	if s.state == Open && !g.settled {
		dst = s.settle(dst)
	}
	if s.state != Open {
		return dst
	}
	s.state = Done
	return s.writer.Done(s.releaseEarly(dst), last)
}
