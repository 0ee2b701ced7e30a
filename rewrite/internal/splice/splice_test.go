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

func editorOf(doc string) *Editor {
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
		e, want, got := editorOf(doc), map[string]int{}, map[string]int{}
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

func TestLongPiecesAreNotCopied(t *testing.T) {
	long := []byte(`"` + strings.Repeat("x", aliasFrom) + `"`)
	var w Writer
	w.Open('{')
	w.Member("long", long)
	w.Member("absent", nil)
	w.Members([]byte(`{"c": 1, "d": 2}`), func(key string, value []byte) []byte { return map[string][]byte{"d": value}[key] })
	w.Close('}')
	e := editorOf(`{"a":1,"b":2,"a":3}`)
	e.SetPieces("a", w.Pieces())
	long[1] = 'y'
	if got, want := string(bytes.Join(e.Pieces(), nil)), `{"b":2,"a":{"long":`+string(long)+`,"d":2}}`; got != want {
		t.Errorf("got %s", got)
	}
}
