package conversation

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// paragraph stands between joined texts, as it is written inside a JSON string.
const paragraph = `\n\n`

func (c *mender) write() [][]byte {
	var w splice.Writer
	w.Open('[')
	for i := range c.messages {
		w.Item()
		if m := &c.messages[i]; m.edited {
			c.writeMessage(&w, m)
		} else {
			w.Write(m.raw)
		}
	}
	w.Close(']')
	return w.Pieces()
}

func (c *mender) writeMessage(w *splice.Writer, m *message) {
	w.Open('{')
	known := []string{"content", reasoningKey, reasoningContentKey, "tool_call_id", "tool_calls"}
	if m.role >= system {
		known = append(known, "role")
		w.Member("role", jsonx.AppendString(nil, roleNames[m.role]))
	}
	w.Member("tool_call_id", m.callID)
	w.Key("content")
	m.writeContent(w)
	for _, key := range []struct {
		name  string
		trait Traits
	}{{reasoningKey, underReasoning}, {reasoningContentKey, underReasoningContent}} {
		if c.ReasoningKey == key.name || c.ReasoningKey == "" && m.traits&key.trait != 0 {
			w.Member(key.name, m.reasoning)
		}
	}
	if len(m.calls) > 0 {
		w.Key("tool_calls")
		w.Open('[')
		for i := range m.calls {
			w.Item()
			m.calls[i].write(w)
		}
		w.Close(']')
	}
	w.Members(m.raw, func(key string, value []byte) []byte {
		if slices.Contains(known, key) {
			return nil
		}
		return value
	})
	w.Close('}')
}

// writeContent writes parts that are all text as one string, the only form of content that every template reads.
func (m *message) writeContent(w *splice.Writer) {
	switch {
	case m.parts == nil && !jsonx.IsNull(m.content):
		w.Write(m.content)
	case m.onlyText():
		w.WriteString(`"`)
		for i, p := range m.parts {
			if i > 0 {
				w.WriteString(paragraph)
			}
			w.Write(p.json[1 : len(p.json)-1])
		}
		w.WriteString(`"`)
	default:
		w.Open('[')
		for _, p := range m.parts {
			w.Item()
			if !p.isText() {
				w.Write(p.json)
				continue
			}
			w.WriteString(`{"type":"text","text":`)
			w.Write(p.json)
			w.WriteString("}")
		}
		w.Close(']')
	}
}

func (c *call) write(w *splice.Writer) {
	if !c.renamed && !c.badArguments {
		w.Write(c.raw)
		return
	}
	w.Open('{')
	w.Member("id", c.id)
	w.Members(c.raw, func(key string, value []byte) []byte {
		switch {
		case key == "id":
			return nil
		case key == "function" && c.badArguments:
			return withoutArguments(value)
		}
		return value
	})
	w.Close('}')
}

func withoutArguments(function []byte) []byte {
	var w splice.Writer
	w.Open('{')
	w.Members(function, func(key string, value []byte) []byte {
		if key == "arguments" {
			return nil
		}
		return value
	})
	w.Member("arguments", []byte(`"{}"`))
	w.Close('}')
	return w.Bytes()
}
