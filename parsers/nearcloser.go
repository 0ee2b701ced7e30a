package parsers

import (
	"bytes"
	"strings"
)

const (
	nearOp = '~' // of a part that matches its text misspelt; no pattern can say it
	// maxTypo is how many adjacent bytes of a tag may be dropped, added or changed.
	maxTypo = 2
)

// nearClosers returns the slips that any closing tag of a value has: it is misspelt, or lacks its ">".
func (f *Family) nearClosers() []*marker {
	_, after, _ := strings.Cut(f.spec.Write.Argument, "{value}")
	closer := strings.TrimSpace(after)
	name, isTag := strings.CutPrefix(closer, "</")
	name, isWhole := strings.CutSuffix(name, ">")
	if !f.tagged || f.nested || !isTag || !isWhole || len(name) <= 2*maxTypo || strings.ContainsAny(name, "<>{"+patternOps) {
		return nil
	}
	misspelt := &marker{role: valueClose, head: "</", parts: []part{{0, "</"}, {nearOp, name}, {0, ">"}}}
	unended := compile(valueClose, "</"+name+"^ <")
	misspelt.slip, unended.slip = true, true
	return []*marker{misspelt, unended}
}

// nearSize measures the rest of a tag's name, if that differs from name in one place of at most maxTypo bytes.
func nearSize(in []byte, name string) int {
	longest := len(name) + maxTypo
	size := bytes.IndexAny(in[:min(len(in), longest+1)], "<>\r\n")
	switch {
	case size < 0 && len(in) <= longest:
		return needMore
	case size < 0:
		return mismatch
	}
	for in = in[:size]; len(in) > 0 && name != "" && in[0] == name[0]; {
		in, name = in[1:], name[1:]
	}
	for len(in) > 0 && name != "" && in[len(in)-1] == name[len(name)-1] {
		in, name = in[:len(in)-1], name[:len(name)-1]
	}
	if max(len(in), len(name)) > maxTypo {
		return mismatch
	}
	return size
}
