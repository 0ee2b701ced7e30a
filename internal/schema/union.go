package schema

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// maxBranches bounds a union that is told apart by its members.
const maxBranches = 64

// Disputed returns the types that some branch of a union of objects rules out for a member.
func (n *Node) Disputed(key []byte) (types Types) {
	for _, branch := range n.branches() {
		if allowed := branch.declared(key).Types(); allowed != 0 {
			types |= ^allowed
		}
	}
	return types
}

// branches returns the objects of a union, or nil unless there are several.
func (n *Node) branches() []*Node {
	s := n.read()
	if !s.hasProperties || s.branchesRead {
		return s.branches
	}
	s.branchesRead = true
	var options []offset
	n.doc.holds(n.alternatives, func(f *fragment) bool {
		if options == nil && len(f.unions) > 0 && len(f.unions[0]) <= maxBranches {
			options = f.unions[0]
		}
		return false
	})
	var branches []*Node
	for _, at := range options {
		branch := &Node{doc: n.doc, alternatives: []offset{at}, loose: n.loose || len(n.alternatives) > 1}
		if branch.Types() == 0 || branch.Types()&Object != 0 {
			branches = append(branches, branch)
		}
	}
	if len(branches) > 1 && !n.doc.spent() {
		s.branches = branches
	}
	return s.branches
}

// Branch returns the one branch of a union which the object's members do not rule out by a constant, or
// else the node itself.
func (n *Node) Branch(object []byte) *Node {
	left := slices.Clone(n.branches())
	s := jsonx.Scan(object)
	for key := range s.Members() {
		value := s.Value()
		left = slices.DeleteFunc(left, func(branch *Node) bool { return branch.declared(key).excludes(value) })
	}
	if len(left) != 1 || n.doc.spent() {
		return n
	}
	return left[0]
}

// excludes reports whether the node allows only certain strings, and the value is another.
func (n *Node) excludes(value []byte) bool {
	if n == nil || value[0] != '"' || n.Types() != String {
		return false
	}
	text := jsonx.Unquote(value)
	return n.doc.holds(n.alternatives, func(f *fragment) bool {
		if f.constants == 0 {
			return false
		}
		s := jsonx.ScanFrom(n.doc.source, f.constants)
		found := s.Peek() == '"' && jsonx.Holds(s.Value(), text)
		if n.doc.source[f.constants] == '[' {
			for range s.Elements() {
				found = jsonx.Holds(s.Value(), text) || found
			}
		}
		n.doc.steps -= s.Pos() - f.constants
		return !found
	})
}
