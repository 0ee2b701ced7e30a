package store

import (
	"crypto/rand"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/rewrite"
)

type anyRoom struct{}

func (anyRoom) Reserve(int) bool { return true }

func open(size config.Bytes) (*Store, *budget.Budget) {
	b := budget.New(size)
	return Open(&config.Config{Store: config.Store{Memory: true}, StoreTTL: time.Hour, StoreMaxBytes: size, MaxRequestBytes: 64 << 20}, b, func(error) {}), b
}

var someTools = `[{"description":"` + strings.Repeat("t", 4000) + `"}]`

// answer stores a response with one item, and returns its id and that item.
func answer(s *Store, body string) (id, item string) {
	token, r := rand.Text(), Scan([]byte(body))
	id, item = "resp_"+token, `{"type":"message","id":"msg_`+token+`_0"}`
	s.Keep(Owner{}, r.Input([]byte(body)), fmt.Appendf(nil, `{"id":%q,"output":[%s],"tools":%s,"error":null}`, id, item, someTools))
	return id, item
}

func recall(s *Store, body string) (string, *rewrite.Failure) {
	r := Scan([]byte(body))
	whole, f := s.Recall(Owner{}, &r, []byte(body), anyRoom{})
	return string(whole), f
}

func message(n, size int) string { return fmt.Sprintf(`{"role":"user","content":"%0*d"}`, size, n) }

func TestMemoryGrowsInStepWithAConversation(t *testing.T) {
	const turns, size = 200, 1000
	for _, style := range []string{"previous", "references", "whole"} {
		s, b := open(1 << 30)
		var id string
		var whole, cited []string
		for turn := range turns {
			whole, cited = append(whole, message(turn, size)), append(cited, message(turn, size))
			body, f := recall(s, map[string]string{
				"previous":   `{"previous_response_id":"` + id + `","input":[` + message(turn, size) + `]}`,
				"references": `{"input":[` + strings.Join(cited, ",") + `]}`,
				"whole":      `{"input":[` + strings.Join(whole, ",") + `]}`,
			}[style])
			if f != nil || gjson.Get(body, "input").Raw != "["+strings.Join(whole, ",")+"]" {
				t.Fatalf("%s, turn %d: got %.300s and %v", style, turn, body, f)
			}
			var item string
			id, item = answer(s, body)
			whole, cited = append(whole, item), append(cited, gjson.Get(item, "{id}").Raw)
		}
		if used := b.Used.Load(); used < turns*size || used > 4*turns*size {
			t.Errorf("%s: %d turns of %d bytes take %d", style, turns, size, used)
		}
	}
}

func TestWhatIsStoredIsCharged(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	s, b := open(16 << 20)
	before := heap()
	for n := range 20_000 {
		answer(s, `{"input":[`+message(n, 1)+`]}`)
	}
	if held, used := heap()-before, b.Used.Load(); used > 4<<20 || held > used+used/10 {
		t.Errorf("%d bytes are held, and %d charged", held, used)
	}
	if s.Close(); b.Used.Load() != 0 {
		t.Errorf("%d bytes stay charged", b.Used.Load())
	}
}

func has(s *Store, id string) bool {
	_, f := recall(s, `{"previous_response_id":"`+id+`"}`)
	return f == nil
}

func TestTheLeastRecentlyUsedMakeWay(t *testing.T) {
	s, b := open(4 << 20)
	ask := func(n, size int) string {
		id, _ := answer(s, `{"input":["`+strings.Repeat(fmt.Sprint(n), size)+`"]}`)
		return id
	}
	used, unused := ask(1, 400<<10), ask(2, 400<<10)
	has(s, used)
	latest, huge := ask(3, 400<<10), ask(4, 2<<20)
	if got := fmt.Sprint(has(s, unused), has(s, huge), has(s, used), has(s, latest)); got != "false false true true" {
		t.Errorf("unused, huge, used, latest: %s", got)
	}
	request := budget.Charge{Account: b.Open(func() { t.Error("a connection was evicted") })}
	if !request.Set(3<<20) || has(s, used) || !has(s, latest) {
		t.Error("the older response should have made way for a request")
	}
}

func TestAnEntryExpiresButNotTheConversationOfALaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := open(1 << 20)
		first, _ := answer(s, `{"input":"Hi"}`)
		time.Sleep(40 * time.Minute)
		body, _ := recall(s, `{"previous_response_id":"`+first+`"}`)
		second, _ := answer(s, body)
		time.Sleep(40 * time.Minute)
		if has(s, first) || !has(s, second) {
			t.Errorf("first: %v, second: %v", has(s, first), has(s, second))
		}
	})
}

func TestAnotherVersionIsRefused(t *testing.T) {
	s, _ := open(1 << 20)
	id := "resp_" + rand.Text()
	s.backend.put([]value{{Owner{}.entryKey(id), append([]byte{version + 1}, make([]byte, 100)...)}})
	if _, f := s.Get(Owner{}, id, anyRoom{}); f == nil || !strings.Contains(f.Detail, "version 1") {
		t.Errorf("got %v", f)
	}
}

// Whatever a request holds, recalling leaves valid JSON that cites nothing.
func FuzzRecall(f *testing.F) {
	for _, seed := range []string{
		`{"previous_response_id":"RESPONSE"}`, `{"input":"a","previous_response_id":"RESPONSE","input":[1,{"id":"ITEM"}]}`,
		` {"input" : [ {"type":" Item_Reference","id":"ITEM"} , [] ],"store":"false","\u0069nput":null,"previous_response_id":" RESPONSE"}`,
	} {
		f.Add(seed)
	}
	s, _ := open(1 << 30)
	id, item := answer(s, `{"input":"Hi"}`)
	ids := strings.NewReplacer("RESPONSE", id, "ITEM", gjson.Get(item, "id").Str)
	f.Fuzz(func(t *testing.T, text string) {
		body := ids.Replace(text)
		if _, f := rewrite.ReadRequest(rewrite.Responses, []byte(body)); f != nil {
			return
		}
		r := Scan([]byte(body))
		r.Input([]byte(body))
		if whole, f := recall(s, body); r.Cites() && f == nil {
			if after := Scan([]byte(whole)); !jsonx.Valid([]byte(whole)) || after.Cites() || after.Keeps != r.Keeps {
				t.Errorf("%s became %s", body, whole)
			}
		}
	})
}
