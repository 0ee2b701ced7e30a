//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolmend/toolmend/internal/standin"
)

const (
	vocabularySize = 150_000
	wordSpacing    = 25_000 // between the ids of the tokens that turns use
)

// prober answers all that toolmend asks of vLLM beside a generation.
func prober() http.Handler {
	vocabulary := make([]string, vocabularySize-standin.FirstWordID)
	for i := range vocabulary {
		vocabulary[i] = " w" + strconv.Itoa(i)
	}
	for i, token := range tokens {
		vocabulary[(i+1)*wordSpacing] = token
	}
	return standin.New(standin.Options{
		Kind: standin.VLLM, Format: standin.Qwen3Coder, Reply: standin.Raw("Hello."), ToolParser: true, Words: vocabulary,
	})
}

// idsOf gives one id for one of the tokens, and otherwise the stand-in's id for each byte.
func idsOf(text string, more ...int) string {
	var ids []int
	if i := slices.Index(tokens, text); i >= 0 {
		ids = []int{standin.FirstWordID + (i+1)*wordSpacing}
	} else {
		for _, b := range []byte(text) {
			ids = append(ids, int(b))
		}
	}
	return strings.ReplaceAll(fmt.Sprint(append(ids, more...)), " ", ",")
}

// idsTurn is parsedTurn as vLLM sends it under return_token_ids: each chunk also has the ids of its raw text.
func idsTurn(words []string) *turn {
	t, half := parsedTurn(words), len(words)/2
	t.byIDs = true
	insert := func(frame int, tail, member string) {
		t.frames[frame] = slices.Concat(bytes.TrimSuffix(t.frames[frame], []byte(tail)), []byte(member+tail))
	}
	insert(0, "}\n\n", `,"prompt_token_ids":`+idsOf("<assistant>"))
	texts := slices.Concat(words[:half], []string{rawOpener}, words[half:])
	for i, text := range texts {
		insert(1+i, "}]}\n\n", `,"token_ids":`+idsOf(text))
	}
	insert(1+len(texts), "}]}\n\n", `,"stop_reason":null,"token_ids":`+idsOf(rawCloser, standin.EndOfTurnID))
	return t
}

// withRecipe measures once toolmend has finished its probes, since it serves requests without a recipe until then.
func withRecipe(measure method) method {
	return func(ctx context.Context, r *rig) ([]float64, error) {
		first := &stream{api: chat, request: chat.body(shortPrompt), turn: idsTurn(words(10, 1))}
		first.turn.byIDs = false
		if err := r.receive(ctx, first); err != nil {
			return nil, err
		}
		if err := r.awaitProbes(ctx); err != nil {
			return nil, err
		}
		return measure(ctx, r)
	}
}

func (r *rig) awaitProbes(ctx context.Context) error {
	for {
		if routes, err := r.askAdmin(ctx, "/routes"); err != nil || !strings.Contains(routes, "probing") {
			return err
		}
		sleep(ctx, 50*time.Millisecond)
	}
}

const textModel = "by-text"

// bothWays leaves the default mode as it is, and has a second model's text reparsed.
var bothWays = []string{
	"TOOLMEND_ROUTE_0_MODEL=" + textModel, "TOOLMEND_ROUTE_0_MODE=reparse", "TOOLMEND_ROUTE_0_RECIPE=off", "TOOLMEND_ROUTE_0_PARSER=qwen3_coder",
}

// idsAndText sets one answer by ids against the same by text. They take turns in one process, so that the
// machine's drift falls on both alike.
func idsAndText(l load) method {
	byText := chat
	byText.model = textModel
	ways := []method{cpuPerChunk(l, chat, idsTurn), cpuPerChunk(l, byText, rawTurn)}
	return withRecipe(func(ctx context.Context, r *rig) ([]float64, error) {
		var means [2]float64
		for _, way := range []int{0, 1, 1, 0} {
			values, err := ways[way](ctx, r)
			if err != nil {
				return nil, err
			}
			means[way] += values[0] / 2
		}
		return []float64{means[0], means[1], means[0] / means[1]}, nil
	})
}
