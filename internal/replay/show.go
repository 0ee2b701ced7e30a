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

// show prints a chat stream as a client assembles it, and anything else as it is.
func show(w io.Writer, title string, body []byte, chatStream, raw bool) {
	fmt.Fprintf(w, "%s:\n", title)
	defer fmt.Fprintln(w)
	if raw || !chatStream {
		fmt.Fprintf(w, "%s\n", bytes.TrimRight(body, "\r\n"))
		return
	}
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(body))
	turn, err := naive.ReadStream(strings.NewReader(lines + "\n\n"))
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
	show(w, "After", answer, streamed && api == rewrite.Chat, raw)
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
