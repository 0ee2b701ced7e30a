package responses

import (
	"regexp"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// The caller does the storing. Before translation it puts stored items in place of the ids that toolmend has made,
// so an id that is still there is another's.

// PreviousKey is previous_response_id once the input holds that response's conversation.
const PreviousKey = "toolmend_previous_response_id"

// idEnd is the end of a response's id, or of an item's with its index.
var idEnd = regexp.MustCompile(`_([A-Z2-7]{26})(?:_\d{1,7})?$`)

// Token returns the random part that the ids of a response and of its items share, or "".
func Token(id string) string {
	if m := idEnd.FindStringSubmatch(id[max(len(id)-40, 0):]); m != nil {
		return m[1]
	}
	return ""
}

// Final returns the finished response of an encoder of this package, if it is to be stored.
func Final(e event.Encoder) []byte {
	if c, ok := e.(*encoder); ok && c.stores && c.end != nil {
		return c.appendResponse(make([]byte, 0, len(c.output)+len(c.echo)+512), *c.end)
	}
	return nil
}

func refuseStoredState(request translate.Value) {
	if previous := request.Get("previous_response_id"); previous.Decoded() != "" {
		refuseID(previous)
	}
	for _, key := range []string{"conversation", "prompt"} {
		if field := request.Get(key); field.Exists() && string(field.Raw()) != `""` {
			field.Refuse("needs state that toolmend does not keep; send the whole conversation in `input`")
		}
	}
	if background := request.Get("background"); background.IsTrue() {
		background.Refuse("is not supported; leave it out, and stream the response or wait for it")
	}
}

func refuseID(field translate.Value) {
	field.Refuse("names nothing that toolmend has stored (TOOLMEND_STORE); set `store: false` and send the whole conversation in `input`")
}
