package responses

import (
	"github.com/toolmend/toolmend/internal/jsonx"
)

// An unwrapper takes a custom tool's input out of the arguments {"input":"…"} as they arrive.
type unwrapper struct {
	json    jsonx.Stream
	decoder jsonx.Decoder
	state   unwrapState
	key     []byte // the latest key of the arguments themselves, escapes as written
	before  []byte // the arguments so far, while the input has not begun
}

type unwrapState uint8

const (
	seekingInput unwrapState = iota
	inInput
	afterInput
)

// append appends the input that the next piece of the arguments holds. It ends between characters.
func (u *unwrapper) append(dst, piece []byte) []byte {
	if u.state == seekingInput {
		u.before = append(u.before, piece...)
	}
	for len(piece) > 0 && u.state != afterInput {
		n, token := u.json.Next(piece)
		switch {
		case token >= jsonx.BadEscape:
			return dst
		case u.state == inInput && token == jsonx.StringEnd:
			dst, u.state = u.decoder.Flush(dst), afterInput
		case u.state == inInput:
			dst = u.decoder.Append(dst, piece[:n])
		case u.json.Depth() == 1:
			u.seek(token, piece[:n])
		}
		piece = piece[n:]
	}
	return dst
}

func (u *unwrapper) seek(token jsonx.Token, text []byte) {
	switch {
	case token == jsonx.KeyStart:
		u.key = append(u.key[:0], '"')
	case token == jsonx.KeyEnd, token == jsonx.Chars && u.json.InKey():
		u.key = append(u.key, text...)
	case token == jsonx.StringStart && jsonx.Unquote(u.key) == inputKey:
		u.state, u.before = inInput, nil
	}
}

// finish appends the input of whole arguments that did not follow the schema: their only string if the model
// just misnamed it, and otherwise all of them, so that the tool can tell the model what is wrong.
func (u *unwrapper) finish(dst []byte) []byte {
	if u.state != seekingInput {
		return dst
	}
	var last []byte
	members, s := 0, jsonx.Scan(u.before)
	for range s.Members() {
		members, last = members+1, s.Value()
	}
	if members == 1 && jsonx.IsString(last) {
		return append(dst, jsonx.Unquote(last)...)
	}
	return append(dst, u.before...)
}
