//go:build linux

package main

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/toolmend/toolmend/e2e/peers"
	"github.com/toolmend/toolmend/internal/standin"
)

func TestTimingsTellLiveFromHeld(t *testing.T) {
	var steps []peers.Step
	for i, text := range []string{peerProse, " <call> ", peerArgument, " </call>"} {
		steps = append(steps, peers.Step{Text: text, UnixNano: time.UnixMilli(int64(100 * i)).UnixNano()})
	}
	call := func(argument string) string {
		return fmt.Sprintf(`{"tool_calls":[{"function":{"name":%q,"arguments":%s}}]}`, toolName, standin.Quote(`{"content":"`+argument+`"}`))
	}
	type read struct {
		ms    int64
		delta string
	}
	for name, c := range map[string]struct {
		reads []read
		want  sample // nil for an error
	}{
		"live": {[]read{{2, content(peerProse)}, {203, call(peerArgument)}, {304, "{}"}},
			sample{liveText: 100, liveArguments: 100, wordDelay: 2, argumentDelay: 3, endDelay: 4}},
		"held, without the text": {[]read{{305, call(peerArgument)}},
			sample{liveText: 0, liveArguments: 0, argumentDelay: 105, endDelay: 5}},
		"wrong argument": {[]read{{305, call(strings.TrimSuffix(peerArgument, " ten"))}}, nil},
	} {
		var body []byte
		var watch stopwatch
		for _, r := range c.reads {
			body = fmt.Appendf(body, "data: {\"choices\":[{\"delta\":%s}]}\n\n", r.delta)
			watch.read, watch.sizes = append(watch.read, time.UnixMilli(r.ms)), append(watch.sizes, len(body))
		}
		got := timings{values: map[peerRow][]float64{}}
		if err := got.add(steps, body, &watch); (err != nil) != (c.want == nil) || !maps.Equal(got.medians(), c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got.medians(), err, c.want)
		}
	}
}
