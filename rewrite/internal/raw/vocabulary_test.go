package raw

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
)

// A wordList is a server with so many tokens: an end of turn, the sample, and then words of eight bytes.
type wordList int

func (n wordList) Post(path string, body [][]byte) (int, []byte, error) {
	request := gjson.ParseBytes(bytes.Join(body, nil))
	switch {
	case path == "/tokenize" && request.Get("prompt").Str == "</s>":
		return 200, []byte(`{"tokens":[0]}`), nil
	case path == "/tokenize":
		return 200, []byte(`{"tokens":[0,1,0]}`), nil
	}
	var text []byte
	for _, token := range request.Get("tokens").Array() {
		if id := token.Int(); id < 2 {
			text = append(text, []string{"</s>", sample}[id]...)
		} else if id < int64(n) {
			text = fmt.Appendf(text, " w%06d", id)
		}
	}
	answer, err := json.Marshal(map[string]string{"prompt": string(text)})
	return 200, answer, err
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestALargeVocabularyIsWholeAndSmall(t *testing.T) {
	const tokens = wordList(150_000)
	before := liveHeap()
	v, err := NewVocabulary(tokens, servers.Of(config.ServerVLLM), "m", []string{"</s>"})
	if err == nil {
		err = v.Fetch(tokens)
	}
	if err != nil {
		t.Fatal(err)
	}
	size := liveHeap() - before
	if t.Logf("%d bytes", size); size > 8<<20 {
		t.Errorf("it takes %d bytes", size)
	}
	for id, want := range map[int]string{0: "</s>", fetchBatch: " w008192", 149_999: " w149999", 150_000: "", -1: ""} {
		if got := string(v.token(id)); got != want {
			t.Errorf("token %d is %q, want %q", id, got, want)
		}
	}
}
