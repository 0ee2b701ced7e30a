package splice

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/internal/jsonx"
)

func edit(doc string) *Editor {
	o, s := new(Object), jsonx.Scan([]byte(doc))
	s.Peek()
	o.Open = s.Pos()
	start := o.Open + 1
	for key := range s.Members() {
		value := s.Pos()
		s.Value()
		o.Members, start = append(o.Members, Member{string(key), start, value, s.Pos()}), s.Pos()
	}
	o.Close = s.Pos() - 1
	return &Editor{Doc: []byte(doc), Object: o}
}

func TestEditsAgreeWithAMap(t *testing.T) {
	random, keys := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c", "d"}
	for range 2000 {
		var members []string
		for range random.IntN(5) {
			members = append(members, strings.Repeat(" ", random.IntN(2))+`"`+keys[random.IntN(4)]+`": 1`+strings.Repeat("\n", random.IntN(2)))
		}
		doc := " {" + strings.Join(members, ",") + "} "
		e, want, got := edit(doc), map[string]int{}, map[string]int{}
		if err := json.Unmarshal([]byte(doc), &want); err != nil {
			t.Fatal(err)
		}
		for range random.IntN(5) {
			if key := keys[random.IntN(4)]; random.IntN(2) == 0 {
				e.Remove(key)
				delete(want, key)
			} else {
				e.Set(key, "2")
				want[key] = 2
			}
		}
		edited := bytes.Join(e.Pieces(), nil)
		if err := json.Unmarshal(edited, &got); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q became %q, want %v", doc, edited, want)
		}
	}
}

func TestAnInnerEditLapsesWithItsMember(t *testing.T) {
	e := edit(`{"a":[1],"b":[2]}`)
	e.Inner = []Edit{{6, 7, "7"}, {14, 15, "8"}}
	e.Set("b", "0")
	if got := string(bytes.Join(e.Pieces(), nil)); got != `{"a":[7],"b":0}` {
		t.Errorf("got %s", got)
	}
}
