package messages

import (
	"cmp"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// stream writes an answer as server-sent events, and holds nothing back.
type stream struct {
	promptEstimate int        // stands in until the upstream counts: Claude Code's context meter breaks on 0
	open           event.Kind // Reasoning, Text or Arguments while such a block is open
	index          int        // of the open block, or of the next one
	last           event.Kind // see appendStop
}

func (s *stream) Event(dst []byte, e *event.Event) []byte {
	// A failure leaves its block open, since some clients run a call as soon as its block stops.
	if e.Kind != s.open && e.Kind != event.Failure {
		dst = s.stopBlock(dst)
	}
	switch e.Kind {
	case event.Start:
		dst = appendHead(translate.Key(translate.OpenFrame(dst, "message_start"), "message"), e.Head)
		dst = append(dst, `],"stop_reason":null,"stop_sequence":null`...)
		dst = translate.CloseFrame(append(appendUsage(dst, event.Usage{Prompt: s.promptEstimate}), '}'))
	case event.Reasoning:
		dst = s.text(dst, e, `{"type":"thinking","thinking":"","signature":""}`, `{"type":"thinking_delta","thinking":`)
	case event.Text:
		dst = s.text(dst, e, `{"type":"text","text":""}`, `{"type":"text_delta","text":`)
	case event.Refusal:
		dst = s.Event(dst, &event.Event{Kind: event.Text, Data: e.Data})
		s.last = e.Kind
	case event.CallStart:
		dst = translate.CloseFrame(append(appendCallHead(s.startBlock(dst, event.Arguments), e.Call), "{}}"...))
	case event.Arguments:
		dst = s.delta(dst, `{"type":"input_json_delta","partial_json":`, e.Data)
	case event.CallEnd, event.CallCut:
		s.last = e.Kind
	case event.Finish:
		dst = appendStop(append(translate.OpenFrame(dst, "message_delta"), `,"delta":{`...), e.End, s.last)
		usage := e.End.Usage
		usage.Prompt = cmp.Or(usage.Prompt, s.promptEstimate) // these counts overwrite the first
		dst = translate.CloseFrame(appendUsage(append(dst, '}'), usage))
		dst = translate.CloseFrame(translate.OpenFrame(dst, "message_stop"))
	case event.Failure:
		dst = append(AppendError(append(dst, "event: error\ndata: "...), e.Error), "\n\n"...)
	}
	return dst
}

func (s *stream) text(dst []byte, e *event.Event, emptyBlock, deltaOpening string) []byte {
	if s.open == noBlock {
		dst = translate.CloseFrame(append(s.startBlock(dst, e.Kind), emptyBlock...))
	}
	return s.delta(dst, deltaOpening, e.Data)
}

// startBlock writes a content_block_start up to its block.
func (s *stream) startBlock(dst []byte, kind event.Kind) []byte {
	s.open = kind
	return translate.Key(s.openFrame(dst, "content_block_start"), "content_block")
}

func (s *stream) delta(dst []byte, opening string, data []byte) []byte {
	dst = append(translate.Key(s.openFrame(dst, "content_block_delta"), "delta"), opening...)
	return translate.CloseFrame(append(jsonx.AppendString(dst, data), '}'))
}

func (s *stream) stopBlock(dst []byte) []byte {
	switch s.open {
	case noBlock:
		return dst
	case event.Reasoning:
		dst = s.delta(dst, `{"type":"signature_delta","signature":`, []byte(signature))
	}
	dst = translate.CloseFrame(s.openFrame(dst, "content_block_stop"))
	s.open = noBlock
	s.index++
	return dst
}

func (s *stream) openFrame(dst []byte, name string) []byte {
	return translate.AppendInt(translate.OpenFrame(dst, name), "index", s.index)
}

func (s *stream) KeepAlive(dst []byte) []byte {
	return translate.CloseFrame(translate.OpenFrame(dst, "ping"))
}

func (s *stream) Held() int { return 0 }
