package proxy

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// mend is the handler that gives the client what a session makes of the answer, over one trip or several.
type mend struct {
	reading
	doneAt      time.Time // when the session ended, if the body has not
	heldUntil   time.Time // the session's Due, as the socket's deadline knows it
	heldSince   time.Time // the upstream has sent bytes since then, and the client has got none
	longestHold time.Duration
}

// afterDone is how long the end of the body is waited for after [DONE], for the connection's sake.
const afterDone = 200 * time.Millisecond

// wholeAnswerPatience is how many times IDLE_TIMEOUT an upstream may be silent that was asked for a whole answer, and
// so says nothing while it works.
const wholeAnswerPatience = 6

// send sends the session's next attempt, and keeps the body if another may follow.
func (m *mend) send() {
	x := m.x
	x.handler = m
	path, pieces := m.session.Shape(x.body.Bytes)
	request := http1.Request{Target: []byte(m.model.Prefix + path), Rewritten: true, Translated: x.api != rewrite.Chat}
	if !request.Translated && path == string(rewrite.Chat) {
		request.Target = http1.Target(x.ctx)
	}
	if m.session.Streamed() {
		x.idle = x.route.IdleTimeout
	}
	if !m.session.AsksStream() {
		x.idle *= wholeAnswerPatience
	}
	x.send(request, pieces)
	if m.session.NeedsBody() {
		x.body.Keep()
	} else {
		x.body.Free()
	}
}

func (m *mend) head(h *fasthttp.ResponseHeader) {
	x, s := m.x, m.session
	asAsked := x.api == rewrite.Chat && s.AsksStream() == s.Streamed() && s.Recipe() == ""
	if asAsked && !x.reply.Committed && http1.Compressed(h.ContentEncoding()) {
		x.body.Free()
		x.handler = relay{x}
		x.handler.head(h)
	} else if m.begin(h) && h.StatusCode() == fasthttp.StatusOK && s.Streamed() {
		m.commitStream()
	}
}

// commitStream begins the client's stream, perhaps before the upstream has answered.
func (m *mend) commitStream() {
	if m.x.reply.Committed {
		return
	}
	h := &m.x.ctx.Response.Header
	h.SetStatusCode(fasthttp.StatusOK)
	if !http1.IsStream(h.ContentType(), false) {
		h.Set(fasthttp.HeaderCacheControl, "no-cache")
	}
	http1.DescribeBody(h, http1.StreamType)
	m.x.commit(http1.Chunked, true)
}

func (m *mend) body(p []byte, now time.Time) {
	m.x.reply.Put(m.write(m.x.reply.Buffer(), p))
	m.keep(m.session)
	m.noteHold(now)
}

// noteHold is called when the upstream's body has moved on, before the output is written.
func (m *mend) noteHold(now time.Time) {
	switch silent := len(m.x.reply.Pending()) == 0; {
	case silent && m.heldSince.IsZero():
		m.heldSince = now
	case !silent && !m.heldSince.IsZero():
		m.longestHold, m.heldSince = max(m.longestHold, now.Sub(m.heldSince)), time.Time{}
	}
}

func (m *mend) more(now time.Time) bool {
	if m.session.State() == rewrite.Open && !m.account() {
		m.x.cancel(noRoom())
		return false
	}
	if m.x.body.Kept() && !m.session.NeedsBody() {
		m.x.body.Free()
	}
	if m.session.State() == rewrite.Done && m.doneAt.IsZero() {
		m.doneAt = now
		return false
	}
	return !m.givenUp() && m.session.Due().Equal(m.heldUntil)
}

// givenUp reports whether the session wants no more of this generation.
func (m *mend) givenUp() bool {
	return m.session.State() == rewrite.Again || m.session.State() == rewrite.Failed
}

// keepAlive is the longest silence toward the client, or 0 for any.
func (m *mend) keepAlive() time.Duration {
	if m.session.Streamed() && m.doneAt.IsZero() {
		return m.x.route.KeepAlive
	}
	return 0
}

func (m *mend) due(latest time.Time) time.Time {
	if !m.doneAt.IsZero() {
		return m.doneAt.Add(afterDone)
	}
	m.heldUntil = m.session.Due()
	if !m.heldUntil.IsZero() && m.heldUntil.Before(latest) {
		latest = m.heldUntil
	}
	return earlier(latest, m.x.reply.SentAt, m.keepAlive())
}

func (m *mend) tick(now time.Time) {
	if due := m.session.Due(); !due.IsZero() && !now.Before(due) {
		m.x.reply.Put(m.session.Tick(m.x.reply.Buffer(), now))
		m.noteHold(now)
		m.x.flush(now)
		m.more(now)
	}
	switch x := m.x; {
	case m.givenUp(), !m.doneAt.IsZero() && now.Sub(m.doneAt) >= afterDone:
		x.ended(nil)
	case m.keepAlive() > 0 && now.Sub(x.reply.SentAt) >= m.keepAlive():
		m.commitStream()
		x.reply.Put(m.session.KeepAlive(x.reply.Buffer()))
		x.reply.SentAt = now
		x.flush(now)
	}
}

func (m *mend) end(cut *rewrite.Failure) {
	x, s := m.x, m.session
	x.reply.Put(s.End(x.reply.Buffer(), cut))
	hasBody := x.body.Take()
	m.answered(s)
	x.outcome.Record.NoteRecipe(s)
	if lesson := s.Lesson(); lesson != rewrite.NoLesson {
		m.learn(lesson)
	}
	switch {
	case s.State() != rewrite.Again:
		m.conclude(s.Failure())
	case hasBody:
		m.repeat()
	default: // the budget has taken the body
		m.fail(s.Failure())
	}
}

// repeat begins the next generation, under a plan that has taken in what the last one taught.
func (m *mend) repeat() {
	x, s := m.x, m.session
	x.flush(time.Now())
	m.replan()
	out, reason := s.Repeat(x.reply.Buffer(), m.plan)
	x.reply.Put(out)
	if reason != "" {
		x.outcome.Retries = append(x.outcome.Retries, reason)
	}
	if s.State() == rewrite.Failed {
		m.conclude(s.Failure())
	} else {
		m.send()
	}
}

func (m *mend) fail(f *rewrite.Failure) {
	m.x.reply.Put(m.session.Fail(m.x.reply.Buffer(), f))
	m.conclude(f)
}

// conclude finishes the exchange of a session that has ended. The failure counts unless the session is Done.
func (m *mend) conclude(f *rewrite.Failure) {
	x, s := m.x, m.session
	if s.State() == rewrite.Done {
		f = nil
		x.ctx.Response.SetStatusCode(fasthttp.StatusOK) // an earlier generation's turn may stand in for an error
	}
	m.keep(s)
	x.finish(f)
	m.noteHold(time.Now())
	switch body, untouched := s.Untouched(); {
	case x.reply.Committed:
		return
	case untouched:
		x.reply.Discard()
		x.reply.Append(body)
		x.commit(len(body), false)
	case s.Streamed() && f == nil:
		http1.DescribeBody(&x.ctx.Response.Header, http1.StreamType)
	default:
		http1.DescribeBody(&x.ctx.Response.Header, http1.JSONType)
	}
}

func (m *mend) describe(o *report.Outcome) {
	m.reading.describe(o)
	if m.session.Streamed() && (o.Streamed || o.Failure == nil) {
		o.Hold = &m.longestHold
	}
}
