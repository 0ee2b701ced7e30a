//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A figure is one measurement, which gives one or more rows of the table.
type figure struct {
	name     string
	rows     []string
	compared bool     // the baselines are measured too
	recipe   bool     // the upstream offers token ids; otherwise it refuses probes
	settings []string // toolmend's
	measure  method
	note     string // printed below the table
}

// A method returns a value for each row of its figure.
type method func(context.Context, *rig) ([]float64, error)

func (f figure) proxies() []proxy {
	if f.compared {
		return []proxy{toolmend, nginx, reverseProxy}
	}
	return []proxy{toolmend}
}

// A load is a number of like streams at once.
type load struct {
	streams, chunks int
	interval        time.Duration // between a stream's chunks
}

const tokenInterval = time.Second / 50

var (
	paced = load{streams: 200, chunks: 120, interval: tokenInterval}
	burst = load{streams: 8, chunks: 15_000}

	// Live arguments make toolmend write once for each chunk, as the baselines do.
	live    = []string{"TOOLMEND_ARGUMENTS=live"}
	reparse = slices.Concat(live, []string{"TOOLMEND_MODE=reparse", "TOOLMEND_PARSER=qwen3_coder"})
)

// figures lists every figure, for processes that may open so many descriptors.
func figures(descriptors int) []figure {
	compared := func(name string, m method, rows ...string) figure {
		return figure{name: name, rows: rows, compared: true, settings: reparse, measure: m}
	}
	alone := func(name string, settings []string, m method, rows ...string) figure {
		return figure{name: name, rows: rows, settings: settings, measure: m}
	}
	byIDs := func(name string, l load) figure {
		f := alone("default-"+name, bothWays, idsAndText(l), "CPU per chunk by token ids, default mode, "+name+", µs",
			"CPU per chunk by text, "+name+", µs", "Ids to text, "+name+", as a multiple")
		f.recipe = true
		return f
	}
	const goal = 10_000
	n := max(1, min(goal, (descriptors-spareDescriptors)/2))
	many := alone("held", reparse, heldStreams(n), fmt.Sprintf("RSS with %d streams open, MiB", n),
		fmt.Sprintf("Descriptors with %d streams open", n), fmt.Sprintf("CPU with %d silent streams, millicores", n))
	if n < goal {
		many.note = fmt.Sprintf("**Only %d streams were held, not %d:** the hard limit on descriptors (`ulimit -Hn`) is %d, and must be at least %d.",
			n, goal, descriptors, 2*goal+spareDescriptors)
	}
	return []figure{
		compared("cpu-paced", cpuPerChunk(paced, chat, rawTurn), "CPU per chunk, paced, µs"),
		compared("cpu-burst", cpuPerChunk(burst, chat, rawTurn), "CPU per chunk, burst, µs"),
		compared("delay", delay, "Upstream write to client read, median, µs", "Upstream write to client read, p99, µs"),
		compared("memory", memoryPerStream(inArgument), "Memory per open stream after a 100 KB prompt, KiB"),
		compared("idle", idleMemory, "RSS when idle, MiB"),
		compared("request", cpuPerRequest, "CPU per 400 KB agent request, µs"),
		byIDs("paced", paced),
		byIDs("burst", burst),
		{
			name: "default-memory", recipe: true, measure: withRecipe(memoryPerStream(inProse)),
			rows: []string{"Memory per open stream by token ids, default mode, with its 100 KB prompt kept, KiB"},
		},
		{name: "default-idle", recipe: true, measure: withRecipe(idleMemory), rows: []string{"RSS when idle, with all families and a vocabulary loaded, MiB"}},
		alone("repair-paced", live, cpuPerChunk(paced, chat, parsedTurn), "CPU per server-parsed chunk, no recipe, paced, µs"),
		alone("repair-burst", live, cpuPerChunk(burst, chat, parsedTurn), "CPU per server-parsed chunk, no recipe, burst, µs"),
		alone("messages-paced", reparse, cpuPerChunk(paced, messages, rawTurn), "CPU per chunk, Messages API, paced, µs"),
		alone("messages-burst", reparse, cpuPerChunk(burst, messages, rawTurn), "CPU per chunk, Messages API, burst, µs"),
		alone("responses-paced", reparse, cpuPerChunk(paced, responses, rawTurn), "CPU per chunk, Responses API, paced, µs"),
		alone("responses-burst", reparse, cpuPerChunk(burst, responses, rawTurn), "CPU per chunk, Responses API, burst, µs"),
		alone("growth", reparse, growth, "CPU for ten times the output, as a multiple"),
		many,
	}
}

// cpuPerChunk divides all that the proxy spends on the load, connections and requests included, by the chunks.
func cpuPerChunk(l load, protocol api, write func(words []string) *turn) method {
	return func(ctx context.Context, r *rig) ([]float64, error) {
		if err := r.warmUp(ctx, protocol, write); err != nil {
			return nil, err
		}
		t := write(words(l.chunks, 1))
		if l.interval > 0 {
			t.before = func(context.Context, int) { time.Sleep(l.interval) }
		}
		// Staggered starts keep the streams from ticking together.
		spent, err := r.cost(ctx, l.interval/20, repeat(l.streams, stream{api: protocol, request: protocol.body(shortPrompt), turn: t}))
		return []float64{microseconds(spent) / float64(l.streams*l.chunks)}, err
	}
}

// delay times every chunk of 50 paced streams. Each chunk is a numbered word, which is found again in the answer.
func delay(ctx context.Context, r *rig) ([]float64, error) {
	if err := r.warmUp(ctx, chat, rawTurn); err != nil {
		return nil, err
	}
	numbered := make([]string, 100)
	for i := range numbered {
		numbered[i] = fmt.Sprintf(" word%d;", i)
	}
	streams := repeat(50, stream{api: chat, request: chat.body(shortPrompt)})
	watches := make([]stopwatch, len(streams))
	for i, s := range streams {
		s.turn = rawTurn(numbered)
		s.turn.before, s.onRead = watches[i].beforeWrite, watches[i].afterRead
	}
	if _, err := r.cost(ctx, time.Millisecond, streams); err != nil {
		return nil, err
	}
	var delays []float64
	for i, s := range streams {
		for _, word := range numbered {
			at := bytes.Index(s.body, []byte(word))
			if at < 0 {
				return nil, fmt.Errorf("%q arrived in pieces, and cannot be timed", word)
			}
			delays = append(delays, microseconds(watches[i].between(s.turn.frameWith(word), at+len(word))))
		}
	}
	return []float64{quantile(delays, 0.5), quantile(delays, 0.99)}, nil
}

// A stopwatch paces one stream, and notes when its frames leave and its bytes arrive.
type stopwatch struct {
	mu            sync.Mutex
	written, read []time.Time
	sizes         []int // of the answer after each read
}

func (w *stopwatch) beforeWrite(context.Context, int) {
	time.Sleep(tokenInterval)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written = append(w.written, time.Now())
}

func (w *stopwatch) afterRead(body []byte) {
	w.read, w.sizes = append(w.read, time.Now()), append(w.sizes, len(body))
}

// between is the time from the frame's write to the read that brought the answer to size bytes.
func (w *stopwatch) between(frame, size int) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reached(size).Sub(w.written[frame])
}

// reached is the time of the read that brought the answer to size bytes.
func (w *stopwatch) reached(size int) time.Time {
	read, _ := slices.BinarySearch(w.sizes, size)
	return w.read[read]
}

// mark is the word after which a held stream waits.
const mark = " midway;"

// inArgument waits where a call has gone out, so the request is needed no more.
func inArgument() *turn { return rawTurn([]string{"Writing", " it.", mark, " done"}) }

// inProse waits before its call, so the request is kept for asking again. Its first chunk has the ids of a long prompt.
func inProse() *turn {
	t := idsTurn([]string{"Writing", mark, " it.", " done"})
	const key = `"prompt_token_ids":[`
	t.frames[0] = bytes.Replace(t.frames[0], []byte(key), []byte(key+strings.Repeat("31415,", 25_000)), 1)
	return t
}

func memoryPerStream(write func() *turn) method {
	const streams = 2000
	return func(ctx context.Context, r *rig) ([]float64, error) {
		if err := r.warmUp(ctx, chat, func([]string) *turn { return write() }); err != nil {
			return nil, err
		}
		before, during := r.rss(), 0.0
		err := hold(ctx, r, streams, strings.Repeat("some text ", 10_000), write(), func() { during = r.rss() })
		return []float64{(during - before) / streams}, err
	}
}

// heldStreams watches silent streams for one default keep-alive interval, so that each gets one keep-alive.
func heldStreams(streams int) method {
	return func(ctx context.Context, r *rig) (values []float64, err error) {
		err = hold(ctx, r, streams, shortPrompt, inArgument(), func() {
			start, before := time.Now(), r.cpu()
			sleep(ctx, 15*time.Second)
			millicores := 1000 * float64(r.cpu()-before) / float64(time.Since(start))
			values = []float64{r.rss() / 1024, float64(r.descriptors()), millicores}
		})
		return values, err
	}
}

// hold stops n streams after their mark. Once every client has read that far it calls observe, and then
// lets them finish and checks them.
func hold(ctx context.Context, r *rig, n int, prompt string, t *turn, observe func()) error {
	if err := checkRoom(n); err != nil {
		return err
	}
	last, resume := t.frameWith(mark), make(chan struct{})
	t.before = func(ctx context.Context, frame int) {
		if frame == last+1 {
			select {
			case <-resume:
			case <-ctx.Done():
			}
		}
	}
	streams, reached := repeat(n, stream{api: chat, request: chat.body(prompt), turn: t}), make(chan struct{}, n)
	for _, s := range streams {
		s.onRead = func(body []byte) {
			if bytes.Contains(body, []byte(mark)) {
				s.onRead = nil
				reached <- struct{}{}
			}
		}
	}
	done := make(chan error, 1)
	gap := time.Duration(500+len(t.frames[0])/50) * time.Microsecond // so that no backlog is measured
	go func() { done <- r.run(ctx, streams, gap) }()
	for i := range n {
		select {
		case <-reached:
		case err := <-done: // at the latest when ctx ends
			return errors.Join(fmt.Errorf("only %d of %d clients saw the mark", i, n), err)
		}
	}
	sleep(ctx, 500*time.Millisecond)
	observe()
	close(resume)
	if err := <-done; err != nil {
		return err
	}
	return r.check(streams)
}

// idleMemory is the RSS of a proxy that has served nothing but, in toolmend's case, one scrape.
func idleMemory(ctx context.Context, r *rig) ([]float64, error) {
	if r.admin != "" {
		if _, err := r.askAdmin(ctx, "/metrics"); err != nil {
			return nil, err
		}
	}
	sleep(ctx, time.Second)
	return []float64{r.rss() / 1024}, nil
}

// cpuPerRequest sends large requests one after another. Each gets a short answer that calls a tool.
func cpuPerRequest(ctx context.Context, r *rig) ([]float64, error) {
	const warm, counted = 10, 200
	s := stream{api: chat, request: agentRequest(400_000, 50), turn: rawTurn(words(10, 1))}
	if _, err := r.cost(ctx, 0, batches(warm, 1, s)...); err != nil {
		return nil, err
	}
	spent, err := r.cost(ctx, 0, batches(counted, 1, s)...)
	return []float64{microseconds(spent) / counted}, err
}

// growth sets a turn with a megabyte in its argument against one of a tenth the length. The short one runs ten times as
// often, so that both are measured for equally long.
func growth(ctx context.Context, r *rig) ([]float64, error) {
	if err := r.warmUp(ctx, chat, rawTurn); err != nil {
		return nil, err
	}
	short := stream{api: chat, request: chat.body(shortPrompt), turn: rawTurn(words(4_000, 10))}
	long := stream{api: chat, request: short.request, turn: rawTurn(words(40_000, 10))}
	var multiples []float64
	for range 3 {
		tenShort, err := r.cost(ctx, 0, batches(10, 2, short)...)
		if err != nil {
			return nil, err
		}
		oneLong, err := r.cost(ctx, 0, repeat(2, long))
		if err != nil {
			return nil, err
		}
		multiples = append(multiples, 10*float64(oneLong)/float64(tenShort))
	}
	return []float64{quantile(multiples, 0.5)}, nil
}

func batches(n, size int, s stream) [][]*stream {
	return slices.Collect(slices.Chunk(repeat(n*size, s), size))
}
