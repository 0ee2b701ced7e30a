//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/toolmend/toolmend/internal/standin"
)

// A behaviour is what goes wrong with one request.
type behaviour string

const (
	healthy behaviour = "healthy"

	clientLeaves       behaviour = "client-leaves"
	clientStopsReading behaviour = "client-stops-reading"
	clientStopsSending behaviour = "client-stops-sending"

	upstreamCuts    behaviour = "upstream-cuts"    // drops the connection
	upstreamEnds    behaviour = "upstream-ends"    // ends the body cleanly, but early
	upstreamRubbish behaviour = "upstream-rubbish" // puts rubbish between two frames
	upstreamGarbles behaviour = "upstream-garbles" // sends half of one frame's JSON
)

// mix gives each behaviour's share in a thousand requests.
var mix = []struct {
	behaviour behaviour
	share     int
}{
	{healthy, 680}, {clientLeaves, 100}, {clientStopsReading, 5}, {clientStopsSending, 15},
	{upstreamCuts, 50}, {upstreamEnds, 50}, {upstreamRubbish, 50}, {upstreamGarbles, 50},
}

// A job is one request. Its prompt tells the upstream what to answer and how to misbehave.
type job struct {
	id        int64
	behaviour behaviour
	at        int // the frame at which it goes wrong
	backend   *backend
	api       api
}

const promptFormat = "job %d %s %d ."

func newJob(id int64, backends []*backend, random *rand.Rand) job {
	j := job{id: id, at: random.IntN(20), backend: backends[random.IntN(len(backends))], api: apis[random.IntN(len(apis))]}
	n := random.IntN(1000)
	for _, m := range mix {
		if n -= m.share; n < 0 {
			j.behaviour = m.behaviour
			break
		}
	}
	return j
}

func (j job) prompt() string { return fmt.Sprintf(promptFormat, j.id, j.behaviour, j.at) }

// jobIn finds the prompt in a text. Without one the job is zero, and its call is one that no client expects.
func jobIn(text string) (j job) {
	_, _ = fmt.Sscanf(text[max(strings.Index(text, "job "), 0):], promptFormat, &j.id, &j.behaviour, &j.at)
	return j
}

const (
	toolName   = "record"
	toolSchema = `{"type":"object","properties":{"id":{"type":"integer"},"note":{"type":"string"}},"required":["id","note"]}`
)

// turn is the job's own answer. The id runs through all of it, so bytes of another stream would show.
func (j job) turn() standin.Turn {
	note := strings.Repeat(fmt.Sprintf(`é \"%d\" <b>\n`, j.id), 2+int(j.id%5)) + "end"
	return standin.Turn{
		Reasoning: fmt.Sprintf("Number %d needs a record.", j.id),
		Calls:     []standin.Call{{Name: toolName, Arguments: fmt.Sprintf(`{"id": %d, "note": "%s"}`, j.id, note)}},
	}
}
