package raw

import "fmt"

// A Lexicon gives the text of token ids.
type Lexicon interface {
	// Token is empty for an unknown id. Parts of characters stand as U+FFFD.
	Token(id int) []byte
	// Run is the joint text of several tokens.
	Run(ids []int) (string, error)
	// Ends lists the tokens known to end a turn.
	Ends() []int
}

// With returns the lexicon of one request, which asks the server for the runs that are not remembered.
func (v *Vocabulary) With(u Upstream) Lexicon { return live{v, u} }

type live struct {
	*Vocabulary
	upstream Upstream
}

func (l live) Token(id int) []byte           { return l.token(id) }
func (l live) Run(ids []int) (string, error) { return l.run(l.upstream, ids) }
func (l live) Ends() []int                   { return l.ends }

// Notes are the part of a lexicon that one answer has used. A capture stores them, and a replay reads by them.
type Notes struct {
	EndIDs []int             `json:"ends"`
	Tokens map[int]string    `json:"tokens"`
	Runs   map[string]string `json:"runs"`

	source Lexicon // nil in a replay
}

// Note returns a lexicon that notes what it is asked.
func Note(source Lexicon) *Notes {
	return &Notes{EndIDs: source.Ends(), Tokens: map[int]string{}, Runs: map[string]string{}, source: source}
}

// Token implements Lexicon.
func (n *Notes) Token(id int) []byte {
	if n.source != nil {
		n.Tokens[id] = string(n.source.Token(id))
	}
	return []byte(n.Tokens[id])
}

// Run implements Lexicon.
func (n *Notes) Run(ids []int) (string, error) {
	key := fmt.Sprint(ids)
	if n.source != nil {
		text, err := n.source.Run(ids)
		if err != nil {
			return "", err
		}
		n.Runs[key] = text
	}
	if text, ok := n.Runs[key]; ok {
		return text, nil
	}
	return "", errUnknownID
}

// Ends implements Lexicon.
func (n *Notes) Ends() []int { return n.EndIDs }
