package responses

import (
	"bytes"
	"slices"

	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// Under a provider named OpenAI, Codex shortens its history by sending a compaction_trigger item. It wants one
// compaction item back, which it never reads, and sends in place of the history from then on.

const (
	compactionRequest = "This conversation is about to be replaced by a summary. Write that summary now, for yourself to go on from: the task, " +
		"what has been done and found, the decisions made, and what remains. Call no tool."
	// compactionOpening marks a compaction as toolmend's, and is what the model reads before the summary.
	compactionOpening = `The conversation so far has been replaced by this summary of it:\n\n`
)

var compactionItem = &itemKind{name: "compaction", idPrefix: "cmp_", textKey: "encrypted_content"}

func (r *reader) readCompaction(item translate.Value) {
	summary := item.Get("encrypted_content")
	if !bytes.HasPrefix(summary.Text(), []byte(compactionOpening[:len(compactionOpening)-len(`\n\n`)])) {
		summary.Refuse("was not made by toolmend, which cannot read it")
	}
	r.chat.User([]translate.Part{{Text: summary.Text()}})
}

func (r *reader) readCompactionTrigger() {
	r.compacts = true
	r.chat.User([]translate.Part{{Text: translate.Text(compactionRequest)}})
}

// compaction returns the item for a summary.
func compaction(summary translate.Text) item {
	return item{kind: compactionItem, text: slices.Concat(translate.Text(compactionOpening), summary)}
}
