package rewrite

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/rewrite/internal/conversation"
)

func listOf(element string, n int) string {
	return "[" + element + strings.Repeat(","+element, n-1) + "]"
}

func TestListsHaveStatedLimits(t *testing.T) {
	for _, c := range []struct {
		format, element string
		limit           int
	}{
		{`{"stop":%s}`, `"a"`, maxStops},
		{`{"messages":%s}`, `{}`, conversation.MaxEntries},
		{`{"messages":[{"tool_calls":%s}]}`, `{"id":"a"}`, conversation.MaxEntries},
	} {
		if _, f := ReadRequest(Chat, fmt.Appendf(nil, c.format, listOf(c.element, c.limit))); f != nil {
			t.Errorf("%s at the limit: %s", c.format, f.Detail)
		}
		_, f := ReadRequest(Chat, fmt.Appendf(nil, c.format, listOf(c.element, c.limit+1)))
		if f == nil || f.Reason != TooLarge || !strings.Contains(f.Detail, fmt.Sprint(c.limit)) {
			t.Errorf("%s past the limit: %+v", c.format, f)
		}
	}
}

func TestLongListsTakeMemoryInStepWithTheirBytes(t *testing.T) {
	plan, long := newPlan(t, "MODE=reparse", "SERVER=vllm", "PARSER=glm47", "MARKER_BAN=always"), listOf(`"a"`, 1<<18)
	const ring = `{"function":{"name":"ring"}}`
	for _, members := range []string{
		`"stop":` + long,
		`"response_format":{"type":"json_object"},"bad_words":` + long,
		`"tools":[` + ring + `],"tool_choice":{"allowed_tools":{"mode":"auto","tools":[` + ring + `,` + long[1:] + `}}`,
		`"tools":[` + ring + `,` + long[1:] + `,"tool_choice":{"allowed_tools":{"mode":"auto","tools":[` + ring + `]}}`,
	} {
		body := []byte("{" + members + "}")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if r, f := ReadRequest(Chat, body); f == nil {
			s, _, f := NewSession(r, body, plan)
			if f != nil {
				t.Fatal(f.Detail)
			}
			s.Shape(body)
		}
		runtime.ReadMemStats(&after)
		if allocated := int(after.TotalAlloc - before.TotalAlloc); allocated > 6*len(body) {
			t.Errorf("%.40s: %d bytes allocated for a body of %d", members, allocated, len(body))
		}
	}
}
