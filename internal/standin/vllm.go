package standin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// vLLM needs a vocabulary that is fixed beforehand. So the first ids stand for a byte each, an ordinary token of the
// engine has as many ids as bytes, and usage counts ids.
const (
	EndOfTurnID = 256 // the format's markers follow
	FirstWordID = 512 // of Options.Words
)

func (f *Format) addedTokens() []string {
	return append([]string{f.endOfTurn, thinkOpen, thinkClose}, f.markers...)
}

// encode makes one id of each of the added tokens that is among the words.
func (f *Format) encode(words ...string) []int {
	added, ids := f.addedTokens(), []int{}
	for _, w := range words {
		if i := slices.Index(added, w); i >= 0 {
			ids = append(ids, EndOfTurnID+i)
			continue
		}
		for _, b := range []byte(w) {
			ids = append(ids, int(b))
		}
	}
	return ids
}

func (f *Format) encodeText(text string) []int { return f.encode(tokenize(text, f.addedTokens())...) }

func (f *Format) idsOf(tokens []token) (ids []int) {
	for _, t := range tokens {
		ids = append(ids, f.encode(t.written)...)
	}
	return ids
}

func idList(ids []int) string {
	list, _ := json.Marshal(ids) // numbers always encode
	return string(list)
}

// tokenizeRoute takes a text, or a chat request without asking whether a tool parser runs.
func (s *Server) tokenizeRoute(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part is refused below
	text := gjson.GetBytes(body, "prompt").Str
	if text == "" {
		request, refusal := s.readRequest(string(body))
		if request == nil {
			s.fail(w, refusal)
			return
		}
		text = request.Rendered
	}
	ids := s.Format.encodeText(text)
	writeJSON(w, http.StatusOK, fmt.Sprintf(`{"count":%d,"max_model_len":%d,"tokens":%s}`, len(ids), window, idList(ids)))
}

// detokenizeRoute gives nothing for an id past the vocabulary, and U+FFFD for part of a character.
func (s *Server) detokenizeRoute(w http.ResponseWriter, r *http.Request) {
	var request struct{ Tokens []int }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		s.fail(w, badRequest(err.Error()))
		return
	}
	var text []byte
	added := s.Format.addedTokens()
	for _, id := range request.Tokens {
		switch {
		case id < EndOfTurnID:
			text = append(text, byte(id))
		case id < EndOfTurnID+len(added):
			text = append(text, added[id-EndOfTurnID]...)
		case id >= FirstWordID && id < FirstWordID+len(s.Words):
			text = append(text, s.Words[id-FirstWordID]...)
		}
	}
	writeJSON(w, http.StatusOK, `{"prompt":`+Quote(strings.ToValidUTF8(string(text), "\uFFFD"))+"}")
}

func (a *answer) wantsIDs() bool {
	return a.Kind == VLLM && a.request.body.Get("return_token_ids").Bool()
}

// promptIDs is the member that return_token_ids adds to a whole answer or to a stream's first chunk.
func (a *answer) promptIDs() string {
	if !a.wantsIDs() {
		return ""
	}
	return `,"prompt_token_ids":` + idList(a.Format.encodeText(a.request.Rendered))
}

// withIDs puts the tokens' ids into a choice's members, if the request has asked for them.
func (a *answer) withIDs(members string, tokens []token) string {
	if !a.wantsIDs() || len(tokens) == 0 {
		return members
	}
	return strings.Replace(members, `"token_ids":null`, `"token_ids":`+idList(a.Format.idsOf(tokens)), 1)
}
