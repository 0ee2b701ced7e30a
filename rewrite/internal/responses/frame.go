package responses

import (
	"strconv"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

func (c *encoder) openFrame(dst []byte, name string) []byte {
	c.sequence++
	return translate.AppendInt(translate.OpenFrame(dst, name), "sequence_number", c.sequence-1)
}

func (c *encoder) itemFrame(dst []byte, name, status string) []byte {
	dst = translate.AppendInt(c.openFrame(dst, name), "output_index", c.index)
	return translate.CloseFrame(c.item.append(translate.Key(dst, "item"), status))
}

// openInnerFrame begins an event about a piece of the open item.
func (c *encoder) openInnerFrame(dst []byte, name string) []byte {
	dst = append(append(append(c.openFrame(dst, name), `,"item_id":"`...), c.item.id...), '"')
	dst = translate.AppendInt(dst, "output_index", c.index)
	if part := c.item.kind.part; part != nil {
		dst = translate.AppendInt(dst, part.indexKey, 0)
	}
	return dst
}

func (c *encoder) closeTextFrame(dst []byte, key string, text translate.Text) []byte {
	return translate.CloseFrame(append(translate.AppendText(translate.Key(dst, key), text), c.item.kind.extra...))
}

func (c *encoder) partFrame(dst []byte, name string) []byte {
	return translate.CloseFrame(c.item.appendPart(translate.Key(c.openInnerFrame(dst, name), "part")))
}

// An outcome is how a response stands.
type outcome struct {
	status string
	reason string // why it is incomplete
	err    *event.Error
	usage  *event.Usage
}

func (c *encoder) responseFrame(dst []byte, name string, o outcome) []byte {
	return translate.CloseFrame(c.appendResponse(translate.Key(c.openFrame(dst, name), "response"), o))
}

func (c *encoder) appendResponse(dst []byte, o outcome) []byte {
	dst = jsonx.AppendString(append(dst, `{"id":`...), translate.AnswerID("resp_", c.head))
	dst = strconv.AppendInt(append(dst, `,"object":"response","created_at":`...), c.head.Created, 10)
	dst = jsonx.AppendString(translate.Key(dst, "model"), c.head.Model)
	dst = jsonx.AppendString(translate.Key(dst, "status"), o.status)
	dst = append(append(append(dst, `,"output":[`...), c.output...), ']')
	dst = append(append(dst, ','), c.echo...)
	return append(o.append(dst), '}')
}

func (o outcome) append(dst []byte) []byte {
	if o.err == nil {
		dst = append(dst, `,"error":null`...)
	} else {
		dst = appendErrorObject(dst, o.err)
	}
	if o.reason == "" {
		dst = append(dst, `,"incomplete_details":null`...)
	} else {
		dst = append(jsonx.AppendString(append(dst, `,"incomplete_details":{"reason":`...), o.reason), '}')
	}
	if o.usage == nil {
		return append(dst, `,"usage":null`...)
	}
	dst = translate.AppendInt(append(dst, `,"usage":{`...), "input_tokens", o.usage.Prompt)
	dst = translate.AppendInt(append(dst, `,"input_tokens_details":{`...), "cached_tokens", o.usage.Cached)
	dst = translate.AppendInt(append(dst, `,"cache_write_tokens":0}`...), "output_tokens", o.usage.Completion)
	dst = translate.AppendInt(append(dst, `,"output_tokens_details":{`...), "reasoning_tokens", o.usage.Reasoning)
	return append(translate.AppendInt(append(dst, '}'), "total_tokens", o.usage.Prompt+o.usage.Completion), '}')
}
