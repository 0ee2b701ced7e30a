// Package responses serves OpenAI's Responses API through a chat endpoint: request.go,
// input.go, tools.go, client.go and names.go turn a request into a chat request, and encoder.go writes the answer, item by
// item (item.go).
package responses

import (
	"strconv"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A reader fills in a chat request, and notes what the answer will need to know of the client's.
type reader struct {
	chat     *translate.Chat
	names    names
	tools    map[string]tool // by the name that the model sees
	compacts bool            // the request asks for a summary to replace its history
}

// settings is what an encoder keeps of its request.
type settings struct {
	model         string
	streamed      bool
	stores        bool
	compacts      bool            // the text is a summary, for a compaction item
	sealReasoning bool            // reasoning items get an encrypted_content
	echo          []byte          // the members of a response that repeat the request
	tools         map[string]tool // those that are not plain functions, by the name that the model sees
}

// Translate turns a Responses request into a chat request, or says which field stands in the way.
func Translate(body []byte, t translate.Target) (translate.Result, *event.Error) {
	request := translate.Read(body, t.Memory)
	chat := translate.NewChat(request, t)
	r := reader{chat: chat, names: newNames(), tools: map[string]tool{}}
	refuseStoredState(request)
	r.readTools(request.Get("tools"), "")
	chat.System([]translate.Part{{Text: request.Get("instructions").Text()}})
	r.readInput(request.Get("input").Required())
	chat.RefuseLatestFile()
	r.readToolChoice(request.Get("tool_choice"))
	r.readFormat(request.Get("text").Get("format"))
	chat.ParallelCalls = request.Get("parallel_tool_calls").Bool()
	chat.MaxTokens = request.Get("max_output_tokens").Number()
	chat.SetEffort(request.Get("reasoning").Get("effort"))
	if r.compacts {
		chat.Tools, chat.Format = nil, translate.Format{}
	}
	s := r.settings(request, t.Stores)
	if err := request.Err(); err != nil {
		return translate.Result{}, err
	}
	body, _ = chat.Request()
	return translate.Result{Chat: body, NewEncoder: func() event.Encoder { return newEncoder(s) }, Losses: chat.Losses}, nil
}

func (r *reader) readFormat(format translate.Value) {
	if !format.Exists() {
		return
	}
	switch kind := format.Get("type"); kind.Word() {
	case "text":
	case "json_object":
		r.chat.Format.Type = "json_object"
	case "json_schema":
		r.chat.Format = translate.Format{
			Type:        "json_schema",
			Name:        format.Get("name").Decoded(),
			Description: format.Get("description").Text(),
			Schema:      format.Get("schema").Required().Object(),
			Strict:      format.Get("strict").Bool(),
		}
	default:
		kind.RefuseChoice("text, json_object or json_schema")
	}
}

func (r *reader) settings(request translate.Value, stores bool) *settings {
	s := &settings{
		model:    r.chat.Model,
		streamed: r.chat.Stream,
		compacts: r.compacts,
		echo:     echo(request, stores),
		stores:   stores,
		tools:    map[string]tool{},
	}
	for extra := range request.Get("include").Items() {
		s.sealReasoning = s.sealReasoning || extra.Word() == "reasoning.encrypted_content"
		r.chat.Lossy = r.chat.Lossy || extra.Word() == "message.output_text.logprobs"
	}
	for name, t := range r.tools {
		if t != (tool{toolName: toolName{name: name}}) {
			s.tools[name] = t
		}
	}
	return s
}

// echo writes the members that a response repeats, with their defaults.
func echo(request translate.Value, stores bool) []byte {
	members := strconv.AppendBool([]byte(`"store":`), stores)
	for _, m := range [][2]string{{"previous_response_id", PreviousKey}, {"metadata", "metadata"}} {
		if value := request.Get(m[1]).Raw(); value != nil {
			members = append(translate.Key(members, m[0]), value...)
		}
	}
	for _, m := range []struct{ key, absent string }{{"parallel_tool_calls", "true"}, {"tool_choice", `"auto"`}, {"tools", "[]"}} {
		value := request.Get(m.key).Raw()
		if value == nil {
			value = []byte(m.absent)
		}
		members = append(translate.Key(members, m.key), value...)
	}
	return withoutLineEnds(members)
}
