package raw

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/servers"
)

const (
	fetchBatch  = 8192
	maxTokens   = 1 << 20
	maxTableLen = 32 << 20
	// maxRun is the most ids whose joint text is remembered, and cachedRuns how many such runs are.
	maxRun     = 8
	cachedRuns = 4096
)

// A Vocabulary is a model's tokens as its server decodes them. It is safe for concurrent use once it is set up.
type Vocabulary struct {
	server *servers.Profile
	model  []byte // as a JSON string

	// ends are the tokens known to end a turn. The first is decoded before and between others, since
	// tokenizers strip the blank that begins a text.
	ends      []int
	separator string // its text

	text    []byte   // of all tokens, once fetched; parts of characters stand as U+FFFD
	offsets []uint32 // where each token's text begins, and the last one's ends
	runs    *lru.Cache[[maxRun]int32, string]
}

// NewVocabulary finds the ids of a family's end-of-turn tokens. It fails if the model has none of them.
func NewVocabulary(u Upstream, server *servers.Profile, model string, endsOfTurn []string) (*Vocabulary, error) {
	runs, _ := lru.New[[maxRun]int32, string](cachedRuns) // it refuses only a size of 0
	v := &Vocabulary{server: server, model: jsonx.AppendString(nil, model), runs: runs}
	for _, end := range endsOfTurn {
		ids, err := v.encode(u, end)
		if err != nil {
			return nil, err
		}
		if len(ids) != 1 {
			continue
		}
		if v.ends == nil {
			v.separator = end
		}
		v.ends = append(v.ends, ids[0])
	}
	if v.ends == nil {
		return nil, errors.New("the model's vocabulary has none of the family's end-of-turn tokens")
	}
	return v, nil
}

// AddEnds adds tokens on which the server has ended a turn, for a model that has others than its family.
func (v *Vocabulary) AddEnds(ids []int) { v.ends = append(v.ends, ids...) }

func (v *Vocabulary) encode(u Upstream, text string) ([]int, error) {
	answer, err := post(u, v.server.CountPath, fmt.Appendf(nil, `{"model":%s,"prompt":%s,"add_special_tokens":false}`, v.model, jsonx.AppendString(nil, text)))
	return appendIDs(nil, []byte(answer.Get("tokens").Raw)), err
}

func detokenize(u Upstream, server *servers.Profile, model []byte, ids []int) (string, error) {
	body := fmt.Appendf(nil, `{"model":%s,%s"tokens":[`, model, server.Detokenize.Options)
	for _, id := range ids {
		body = append(strconv.AppendInt(body, int64(id), 10), ',')
	}
	answer, err := post(u, server.Detokenize.Path, bytes.TrimSuffix(body, []byte(",")), []byte("]}"))
	return answer.Get(server.Detokenize.Text).Str, err
}

// Fetch makes the table of all tokens, and checks that it gives a text back to the byte.
func (v *Vocabulary) Fetch(u Upstream) error {
	v.offsets = []uint32{0}
	// Ids past the last token come back empty, or are refused. Smaller batches then find the last.
	for size := fetchBatch; size > 0; {
		before := len(v.text)
		switch err := v.fetchNext(u, size); {
		case errors.Is(err, ErrRefused) && (size > 1 || before > 0):
			size /= 2
		case err != nil:
			return err
		case len(v.offsets) > maxTokens || len(v.text) > maxTableLen:
			return fmt.Errorf("the vocabulary has more than %d tokens or %d bytes", maxTokens, maxTableLen)
		case len(v.text) == before:
			size = 0
		}
	}
	last := slices.Index(v.offsets, uint32(len(v.text)))
	v.text, v.offsets = bytes.Clone(v.text), slices.Clone(v.offsets[:last+1])
	return v.check(u)
}

func (v *Vocabulary) fetchNext(u Upstream, size int) error {
	first, separator := len(v.offsets)-1, v.ends[0]
	var ids []int
	for id := first; id < first+size; id++ {
		if id != separator {
			ids = append(ids, separator, id)
		}
	}
	text, err := detokenize(u, v.server, v.model, ids)
	if err != nil {
		return err
	}
	tokens := strings.Split(text, v.separator)[1:]
	if len(tokens) != len(ids)/2 {
		return fmt.Errorf("%s gave %d tokens for %d ids", v.server.Detokenize.Path, len(tokens), len(ids)/2)
	}
	if at := separator - first; at >= 0 && at < size {
		tokens = slices.Insert(tokens, at, v.separator)
	}
	for _, token := range tokens {
		v.text = append(v.text, token...)
		v.offsets = append(v.offsets, uint32(len(v.text)))
	}
	return nil
}

// sample has what tokenizers tidy up when they decode: blanks before punctuation, and around special tokens.
const sample = "cd ./a ; ls . , it 's n't ! ?\n\t  {\"a\": \"é 𓆝 ក\"}"

func (v *Vocabulary) check(u Upstream) error {
	want := v.separator + sample + v.separator
	ids, err := v.encode(u, want)
	if err != nil {
		return err
	}
	var s speller
	for _, id := range ids {
		if err = s.add(v.With(u), id); err != nil {
			return err
		}
	}
	// Some tokenizers put a blank before a text when they encode it.
	if !bytes.HasSuffix(s.text, []byte(want[len(v.separator):])) {
		return fmt.Errorf("%s does not give a text back as it was", v.server.Detokenize.Path)
	}
	return nil
}

// token returns a token's text from the table, which is empty for an unknown id.
func (v *Vocabulary) token(id int) []byte {
	if id < 0 || id >= len(v.offsets)-1 {
		return nil
	}
	return v.text[v.offsets[id]:v.offsets[id+1]]
}

// run returns the joint text of some ids, as the server decodes it now or did when last asked.
func (v *Vocabulary) run(u Upstream, ids []int) (string, error) {
	var key [maxRun]int32
	for i, id := range ids[:min(len(ids), maxRun)] {
		key[i] = int32(id) + 1
	}
	if text, ok := v.runs.Get(key); ok && len(ids) <= maxRun {
		return text, nil
	}
	text, err := detokenize(u, v.server, v.model, append([]int{v.ends[0]}, ids...))
	if err != nil {
		return "", err
	}
	text, ok := strings.CutPrefix(text, v.separator)
	if !ok {
		return "", errOtherVocabulary
	}
	if len(ids) <= maxRun {
		v.runs.Add(key, text)
	}
	return text, nil
}

var errOtherVocabulary = errors.New("the model's vocabulary is not the one that was fetched")

// appendIDs appends the numbers of a JSON list, or of the end of one. Anything but an id becomes -1.
func appendIDs(ids []int, list []byte) []int {
	id, inside := 0, false
	for _, c := range list {
		switch {
		case c >= '0' && c <= '9' && id >= 0 && id < maxTokens:
			id, inside = id*10+int(c-'0'), true
		case c == ',' || c == ']':
			if inside {
				ids = append(ids, id)
			}
			id, inside = 0, false
		case c != '[' && !jsonx.IsBlank(c):
			id, inside = -1, true
		}
	}
	return ids
}

// lastIDs returns up to n ids from the end of a JSON list.
func lastIDs(list []byte, n int) []int {
	start := len(list)
	for ; n > 0 && start > 0; n-- {
		start = max(bytes.LastIndexByte(list[:start], ','), 0)
	}
	return appendIDs(nil, list[start:])
}
