package naive

import (
	"fmt"
	"strings"
	"testing"
)

func stream(lists ...string) string {
	var b strings.Builder
	for _, list := range lists {
		fmt.Fprintf(&b, "data: {\"choices\":[{\"delta\":{\"tool_calls\":[%s]}}]}\r\n\r\n: comment\n\n", list)
	}
	return b.String()
}

func TestReadStream(t *testing.T) {
	const (
		name0 = `{"index":0,"id":"x","function":{"name":"a"}}`
		args0 = `{"index":0,"id":null,"function":{"arguments":"{}"}}`
		name1 = `{"index":1,"id":"y","function":{"name":"b"}}`
		args1 = `{"index":1,"function":{"arguments":"{}"}}`
	)
	for _, c := range []struct{ name, body, want string }{
		{"an entry a chunk", stream(name0, args0, name1, args1), "[a({}) b({})] <nil>"},
		{"index repeated in the first list", stream(name0 + "," + args0), "[a() ({})] <nil>"},
		{"two such calls", stream(name0 + "," + args0 + "," + name1 + "," + args1), "[a() ({}) b() ({})] <nil>"},
		{"index repeated later", stream(name0, args0, name1+","+args1), "[a({}) b({})] <nil>"},
		{"name repeated", stream(name0, name0), "[aa()] <nil>"},
		{"indices from 1", stream(name1), "[] tool index 1 is out of range"},
		{"error frame", stream(name0) + `data: {"error":{"message":"Oops","code":500}}`, "[a()] 500 Oops"},
		{"flat error", `data: {"object":"error","message":"Oops"}`, "[] <nil>"},
	} {
		turn, err := ReadStream(strings.NewReader(c.body))
		if got := fmt.Sprint(turn.Calls, err); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSame(t *testing.T) {
	call := Call{ID: "x", Name: "a", Arguments: `{"k": "v", "n": 1}`}
	for other, want := range map[Call]bool{
		{Name: "a", Arguments: `{"n":1,"k":"v"}`}:   true,
		{Name: "b", Arguments: `{"n":1,"k":"v"}`}:   false,
		{Name: "a", Arguments: `{"n":1,"k":"v "}`}:  false,
		{Name: "a", Arguments: `{"n":"1","k":"v"}`}: false,
		{Name: "a", Arguments: `{"n":1,"k":"v"`}:    false,
	} {
		if call.Same(other) != want {
			t.Errorf("Same(%s) is not %t", other, want)
		}
	}
}
