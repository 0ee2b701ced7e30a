package doctor

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
)

// A fault is something wrong that an answer showed.
type fault struct {
	symptom string
	// garbles says that the streaming parser destroys or invents information, so that mending its output is not enough.
	garbles bool
}

var (
	toolsRefused      = fault{symptom: "Requests with tools are refused."}
	toolsNotShown     = fault{symptom: "The prompt is no longer with tools than without: the server's chat template hides them from the model.\nNo proxy cures that; the server needs a template that prints tools."}
	markupInContent   = fault{symptom: "A call's markup reached the client as text."}
	repeatedIndex     = fault{symptom: "A chunk repeated a tool index, which breaks openai-python before 3.14."}
	emptyArguments    = fault{symptom: "A tool without parameters got empty arguments, which are not JSON."}
	stopWithCalls     = fault{symptom: "A turn with calls finished with stop, on which some agents halt."}
	structuredFailure = fault{symptom: "Structured output failed with 500 when the model was asked to reason about a call opener."}
	structuredCut     = fault{symptom: "A JSON answer was cut short when the model was asked to quote a call opener."}
	lostArguments     = fault{"A streamed call lost its arguments.", true}
	brokenArguments   = fault{"A streamed call's arguments were not one JSON object.", true}
	pollutedName      = fault{"A streamed call had markup in its name, or no name.", true}
	doubledCall       = fault{"A streamed call came twice.", true}
)

func (e *exam) found(faults ...fault) {
	for _, f := range faults {
		if !slices.Contains(e.faults, f) {
			e.faults = append(e.faults, f)
		}
	}
}

// streamFaults judges a streamed answer to a question with tools. Calls that may have been cut are not judged.
func (e *exam) streamFaults(turn naive.Turn, ended bool) []fault {
	calls, repeated := mergeByIndex(turn.Entries)
	var faults []fault
	if repeated {
		faults = append(faults, repeatedIndex)
	}
	if !ended || turn.Finish == "length" {
		return faults
	}
	if e.route.Catalog.Recognize(turn.Text) != nil {
		faults = append(faults, markupInContent)
	}
	if len(calls) > 0 && turn.Finish == "stop" {
		faults = append(faults, stopWithCalls)
	}
	for i, c := range calls {
		switch {
		case c.Name == "" || strings.ContainsAny(c.Name, "<>\"\n"):
			faults = append(faults, pollutedName)
		case c.Arguments == "" && c.Name == weatherTool:
			faults = append(faults, lostArguments)
		case c.Arguments == "":
			faults = append(faults, emptyArguments)
		case !gjson.Valid(c.Arguments) || !gjson.Parse(c.Arguments).IsObject():
			faults = append(faults, brokenArguments)
		case slices.ContainsFunc(calls[:i], c.Same):
			faults = append(faults, doubledCall)
		}
	}
	return faults
}

// mergeByIndex assembles calls as a careful client would, and reports whether a chunk repeated an index.
func mergeByIndex(chunks [][]naive.Entry) (calls []naive.Call, repeated bool) {
	position := map[int]int{}
	for _, chunk := range chunks {
		inChunk := map[int]bool{}
		for _, entry := range chunk {
			repeated = repeated || inChunk[entry.Index]
			inChunk[entry.Index] = true
			if at, known := position[entry.Index]; known {
				calls[at].Arguments += entry.Arguments
				continue
			}
			position[entry.Index] = len(calls)
			calls = append(calls, entry.Call)
		}
	}
	return calls, repeated
}
