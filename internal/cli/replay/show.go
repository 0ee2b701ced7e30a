package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/rewrite"
)

// show prints a chat answer as a client assembles it, and anything else as it is.
func show(w io.Writer, title string, body []byte, streamed, raw bool) {
	fmt.Fprintf(w, "%s:\n", title)
	defer fmt.Fprintln(w)
	turn, err := assemble(body, streamed)
	if raw || !streamed && err != nil {
		fmt.Fprintf(w, "%s\n", bytes.TrimRight(body, "\r\n"))
		return
	}
	if turn.Reasoning != "" {
		fmt.Fprintf(w, "  reasoning  %q\n", turn.Reasoning)
	}
	if turn.Text != "" {
		fmt.Fprintf(w, "  text       %q\n", turn.Text)
	}
	for _, call := range turn.Calls {
		fmt.Fprintf(w, "  call       %s\n", call)
	}
	if err != nil {
		fmt.Fprintf(w, "  error      %v\n", err)
	} else {
		fmt.Fprintf(w, "  finish     %s\n", cmp.Or(turn.Finish, "(none)"))
	}
}

func assemble(body []byte, streamed bool) (naive.Turn, error) {
	if !streamed {
		return naive.ReadWhole(bytes.NewReader(body))
	}
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(body))
	return naive.ReadStream(strings.NewReader(lines + "\n\n"))
}

func showResult(w io.Writer, api rewrite.API, s *rewrite.Session, answer []byte, raw bool) {
	again := s.State() == rewrite.Again
	if again {
		answer = s.Fail(answer, s.Failure())
	}
	streamed := s.Streamed()
	if body, ok := s.Untouched(); ok {
		answer, streamed = body, false
	} else if s.Failure() != nil && !streamed {
		answer = api.AppendFailure(nil, s.Failure())
	}
	show(w, "After", answer, streamed, raw || api != rewrite.Chat)
	var repairs []string
	for kind, n := range s.Repairs() {
		repairs = append(repairs, fmt.Sprintf("%s (%d)", kind, n))
	}
	fmt.Fprintf(w, "Repairs: %s\n", cmp.Or(strings.Join(repairs, ", "), "none"))
	if f := s.Failure(); f != nil {
		fmt.Fprintf(w, "Failure: %s: %s\n", f.Reason, f.Detail)
	}
	if again {
		fmt.Fprintln(w, "With a live server, toolmend would now send the request again.")
	}
}
