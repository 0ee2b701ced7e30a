package standin_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/generated"
	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/standin"
	"github.com/toolmend/toolmend/proxy"
)

const straight = "straight"

var (
	columns   = []string{straight, "auto", "repair", "buffer", "reparse"}
	stepSizes = []int{1, 10, 20}
)

// An outcome is what a client ends up with, from best to worst.
type outcome int

const (
	right  outcome = iota
	failed         // an error
	broken         // no error, and a call or JSON answer that cannot be used
	wrong          // no error, and nothing to show that it is not what the model wrote
)

func (o outcome) String() string { return [...]string{"right", "error", "broken", "**wrong**"}[o] }

func (f fault) judge(got naive.Turn, err error) outcome {
	unusable := func(c naive.Call) bool {
		return !slices.Contains([]string{"tides", "note", "buoys"}, c.Name) || !gjson.Valid(c.Arguments)
	}
	switch {
	case err != nil:
		return failed
	case got.Same(f.turn.Assembled()):
		return right
	case slices.ContainsFunc(got.Calls, unusable), f.structured && !gjson.Valid(got.Text),
		!f.structured && strings.Contains(got.Text, "tool_call>"):
		return broken
	}
	return wrong
}

// TestFaultTable measures docs/faults.md. With -v it shows an example of each result that is not right.
func TestFaultTable(t *testing.T) {
	table := "| Family | Fault | " + strings.Join(columns, " | ") + " |\n" + strings.Repeat("|---", len(columns)+2) + "|\n"
	measured := 0
	for _, f := range faults {
		t.Run(f.format.ID+"/"+f.name, func(t *testing.T) {
			row := "| " + f.format.ID + " | " + f.name + " |"
			for _, column := range columns {
				outcomes := f.measure(t, column)
				f.check(t, column, slices.Max(outcomes))
				row += " " + cell(outcomes) + " |"
			}
			measured++
			if f.options().Kind == standin.TRTLLM { // the page has the other servers' figures from real ones
				table += row + "\n"
			}
		})
	}
	if measured == len(faults) { // -run may have left rows out
		generated.Part(t, "../../docs/faults.md", `(?s)<!-- measured -->\n\n(.*?)\n<!-- measured -->`, table)
	}
}

func (f fault) check(t *testing.T, column string, worst outcome) {
	t.Helper()
	switch {
	case column == straight:
		if worst == right {
			t.Error("the stand-in does not show the fault")
		}
	case column == "reparse" && worst != right, worst > failed && !strings.Contains(f.passes, column):
		t.Errorf("through %s the result is %s", column, worst)
	}
}

// measure gives the worst outcome at each step size, over every place at which the steps can begin.
func (f fault) measure(t *testing.T, column string) []outcome {
	var current atomic.Pointer[standin.Server]
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	defer upstream.Close()

	o := f.options()
	o.ToolParser = column != "reparse"
	outcomes := make([]outcome, len(stepSizes))
	for i, size := range stepSizes {
		// A new proxy has learnt no marker ban yet.
		client, stop := connect(t, upstream.URL, column)
		for first := 1; first <= size; first++ {
			o.TokensPerStep, o.FirstStep = size, first
			current.Store(standin.New(o))
			got, err := client.Chat(t.Context(), f.request())
			if result := f.judge(got, err); result > outcomes[i] {
				outcomes[i] = result
				t.Logf("%s, steps of %d after %d: %s: text %q, calls %q, error %v", column, size, first, result, got.Text, got.Calls, err)
			}
		}
		stop()
	}
	return outcomes
}

// connect returns a client of the upstream, through a proxy unless the column is straight.
func connect(t *testing.T, upstream, column string) (client *naive.Client, stop func()) {
	t.Helper()
	client = &naive.Client{HTTP: &http.Client{Transport: &http.Transport{}}, BaseURL: upstream}
	if column == straight {
		return client, client.HTTP.CloseIdleConnections
	}
	cfg, err := config.Load([]string{"TOOLMEND_UPSTREAM=" + upstream, "TOOLMEND_MODE=" + column})
	if err != nil {
		t.Fatal(err)
	}
	p, err := proxy.New(cfg, zap.NewNop(), "test")
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = p.Serve(listener) }() // a failure shows in every answer
	client.BaseURL = "http://" + listener.Addr().String()
	return client, func() {
		client.HTTP.CloseIdleConnections()
		now, cancel := context.WithCancel(t.Context())
		cancel() // nothing is left to drain
		if err := p.Shutdown(now); err != nil {
			t.Error(err)
		}
	}
}

func cell(outcomes []outcome) string {
	if slices.Min(outcomes) == slices.Max(outcomes) {
		return outcomes[0].String()
	}
	return fmt.Sprintf("%s / %s / %s", outcomes[0], outcomes[1], outcomes[2])
}
