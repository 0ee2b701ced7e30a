package chat

import (
	"fmt"
	"testing"
)

// A chunk reads the same whether or not the Reader has the one before it to compare with.
func FuzzChunkAfterChunk(f *testing.F) {
	text := func(value string) string {
		return `{"id":"a","choices":[{"index":0,"delta":{"content":` + value + `}}]}`
	}
	entry := func(value string) string {
		return `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":` + value + `}}]}}]}`
	}
	f.Add(text(`"a"`), text(`"b\n"`))
	f.Add(text(`"a"`), text(`""`))
	f.Add(text(`"a"`), text(`"a","reasoning":"b"`))
	f.Add(text(`"a"`), text(`"\"`))
	f.Add(entry(`""`), entry(`"{"`))
	f.Add(`{"choices":[{"delta":{"reasoning":"a"}}]}`, `{"choices":[{"delta":{"reasoning":""}}]}`)
	f.Fuzz(func(t *testing.T, before, data string) {
		var fresh, primed Reader
		primed.Chunk(nil, []byte(before))
		want, got := fresh.Chunk(nil, []byte(data)), primed.Chunk(nil, []byte(data))
		if got != nil {
			got.Repeats = false
		}
		if (got == nil) != (want == nil) || got != nil && fmt.Sprintf("%v", *got) != fmt.Sprintf("%v", *want) {
			t.Fatalf("after %s, %s reads as\n%v, want\n%v", before, data, got, want)
		}
	})
}

func TestReadError(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{0, "{\"error\": {\"message\": \"a b\",\n \"type\": \"T\", \"code\": 500}}", `500 {"error":{"message":"a b","type":"T","code":500}}`},
		{400, `{"object":"error","message":"a","code":"x"}`, `400 {"error":{"object":"error","message":"a","code":"x"}}`},
		{400, `{"error":"a"}`, `400 {"error":{"message":"a","type":"server_error","param":null,"code":null}}`},
		{404, `{"detail":"Not Found"}`, `404 {"error":{"message":"Not Found","type":"server_error","param":null,"code":null}}`},
		{302, "<a>\xff\n", `502 {"error":{"message":"<a>` + "\uFFFD" + `","type":"server_error","param":null,"code":null}}`},
		{503, ``, `503 {"error":{"message":"the upstream failed without a message: Service Unavailable","type":"server_error","param":null,"code":null}}`},
	} {
		e := ReadError(c.status, []byte(c.body))
		if got := fmt.Sprintf("%d %s", e.Status, AppendError(nil, e)); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.body, got, c.want)
		}
	}
}
