//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
	"github.com/toolmend/toolmend/e2e/peers"
)

// peerStreams is as many streams at 50 tokens a second as a proxy in Python carries with room to spare.
const peerStreams = 8

// The turn that every stream plays. Each word is one token, so the call takes 7 s, which is longer than toolmend holds one.
var (
	peerProse    = strings.TrimSpace(strings.Repeat("we will now write the file that you asked for ", 5))
	peerArgument = strings.TrimSpace(strings.Repeat("one two three four five six seven eight nine ten ", 35))
	peerTurn     = fmt.Sprintf("%s\n<tool_call>\n{\"name\": %q, \"arguments\": {\"content\": %q}}\n</tool_call>", peerProse, toolName, peerArgument)
)

// A peerRow is a figure of the comparison.
type peerRow string

const (
	liveText      peerRow = "Text that came live, %"
	liveArguments peerRow = "Arguments that came live, %"
	wordDelay     peerRow = "Delay of a word of text, ms"
	argumentDelay peerRow = "Delay of the first argument, ms"
	endDelay      peerRow = "Delay of the end, ms"
	proxyCPU      peerRow = "CPU per token, µs"
	serverCPU     peerRow = "vLLM's CPU per token, µs"
	proxyMemory   peerRow = "Memory, MiB"
)

var sampleRows = []peerRow{liveText, liveArguments, wordDelay, argumentDelay, endDelay, proxyCPU, serverCPU, proxyMemory}

func (r peerRow) decimals() int {
	if strings.HasSuffix(string(r), " ms") {
		return 1
	}
	return 0
}

// A sample holds the figures of one round that apply to a contender.
type sample map[peerRow]float64

// A playback is a finished stream, with the times of its reads.
type playback struct {
	*stream
	script scripted.Script
	watch  stopwatch
}

// play runs the load once.
func (c *contender) play(ctx context.Context, m scripted.Model) ([]*playback, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("not done after %v", timeLimit))
	defer cancel()
	protocol := chat
	protocol.model = m.Name
	protocol.request = `{"chat_template_kwargs":{"enable_thinking":false},` + chat.request[1:]
	var played []*playback
	var streams []*stream
	for range peerStreams {
		script, err := m.Script(1, peerTurn)
		if err != nil {
			return nil, err
		}
		p := &playback{script: script}
		p.stream = &stream{api: protocol, request: protocol.body(shortPrompt + " " + script.Cue()), onRead: p.watch.afterRead}
		played, streams = append(played, p), append(streams, p.stream)
	}
	return played, c.rig.run(ctx, streams, tokenInterval)
}

// measure runs the load on a paced engine, and fails unless every stream brings the call.
func (c *contender) measure(ctx context.Context, m scripted.Model) (sample, error) {
	cpu := func() time.Duration {
		if c.direct {
			return 0
		}
		return c.rig.cpu()
	}
	before, errBefore := vllmOf(m).Worker()
	start := cpu()
	played, errPlay := c.play(ctx, m)
	spent := cpu() - start
	after, errAfter := vllmOf(m).Worker()
	if err := cmp.Or(errBefore, errPlay, errAfter); err != nil {
		return nil, err
	}
	t := timings{values: map[peerRow][]float64{}}
	for _, p := range played {
		steps, err := vllmOf(m).Said(p.script)
		if err != nil {
			return nil, err
		}
		if err := t.add(steps, p.body, &p.watch); err != nil {
			return nil, err
		}
	}
	s := t.medians()
	s[serverCPU] = microseconds(after.CPU-before.CPU) / float64(t.tokens)
	if !c.direct {
		s[proxyCPU], s[proxyMemory] = microseconds(spent)/float64(t.tokens), c.rig.rss()/1024
	}
	return s, c.rig.err
}

// A timeline is a growing text, with the time at which it reached each size.
type timeline struct {
	text  []byte
	sizes []int
	times []time.Time
}

func (l *timeline) grow(text []byte, at time.Time) {
	l.text, l.sizes, l.times = text, append(l.sizes, len(text)), append(l.times, at)
}

// words returns when each word of part was complete, or nil if the text lacks the part.
func (l *timeline) words(part string) (times []time.Time) {
	end := bytes.Index(l.text, []byte(part)) - 1
	if end < -1 {
		return nil
	}
	for word := range strings.SplitSeq(part, " ") {
		end += 1 + len(word)
		i, _ := slices.BinarySearch(l.sizes, end)
		times = append(times, l.times[i])
	}
	return times
}

// timings sets what clients read against what the engine said. A word is live if it was read before the engine's last step.
type timings struct {
	tokens int
	values map[peerRow][]float64
}

func (t *timings) add(steps []peers.Step, body []byte, watch *stopwatch) error {
	var said, text, arguments timeline
	for _, step := range steps {
		said.grow(append(said.text, step.Text...), time.Unix(0, step.UnixNano))
	}
	if n := bytes.Count(said.text, []byte(peerArgument)); n != 1 {
		return fmt.Errorf("the engine has played the turn %d times", n)
	}
	var a answer
	size := 0
	for line := range bytes.Lines(body) {
		size += len(line)
		if data, found := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: ")); found {
			if err := a.readChat(data); err != nil {
				return fmt.Errorf("event %.200q: %w", data, err)
			}
			text.grow(a.text, watch.reached(size))
			arguments.grow(a.arguments, watch.reached(size))
		}
	}
	var members map[string]string
	if !slices.Equal(a.calls, []string{toolName}) || json.Unmarshal(a.arguments, &members) != nil || members["content"] != peerArgument {
		return fmt.Errorf("the call is not what the model wrote: %q, with %.200q", a.calls, a.arguments)
	}
	finished, prose, argument := said.times[len(said.times)-1], text.words(peerProse), arguments.words(peerArgument)
	note := func(row peerRow, value float64) { t.values[row] = append(t.values[row], value) }
	t.tokens += len(steps)
	note(liveText, percentBefore(finished, prose))
	note(liveArguments, percentBefore(finished, argument))
	for i, sent := range said.words(peerProse)[:len(prose)] { // a proxy may drop the text beside a call
		note(wordDelay, milliseconds(prose[i].Sub(sent)))
	}
	note(argumentDelay, milliseconds(argument[0].Sub(said.words(peerArgument)[0])))
	note(endDelay, milliseconds(watch.reached(size).Sub(finished)))
	return nil
}

// medians leaves out the rows that have no value.
func (t *timings) medians() sample {
	s := sample{}
	for row, values := range t.values {
		s[row] = quantile(values, 0.5)
	}
	return s
}

func percentBefore(limit time.Time, times []time.Time) float64 {
	n, _ := slices.BinarySearchFunc(times, limit, time.Time.Compare)
	return 100 * float64(n) / float64(max(len(times), 1))
}

func milliseconds(d time.Duration) float64 { return microseconds(d) / 1000 }
