package doctor

import (
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
)

// readsCall reports whether toolmend's parser for the family finds a whole call in the text.
func readsCall(family *parsers.Family, text string) bool {
	var calls callCounter
	p := family.NewParser(parsers.Options{Tools: schema.NewTools(tools), Scope: parsers.AllCalls}, &calls)
	return p.Feed([]byte(text)) == nil && p.End(parsers.Normal) == nil && calls > 0
}

type callCounter int

func (*callCounter) Reasoning([]byte)       {}
func (*callCounter) Text([]byte)            {}
func (*callCounter) CallStart(parsers.Call) {}
func (*callCounter) Arguments([]byte)       {}
func (c *callCounter) CallEnd()             { *c++ }
