package raw

import (
	"bytes"
	"errors"
	"strings"
)

const replacement = "\uFFFD"

// A speller turns token ids into text. The zero value is ready.
type speller struct {
	text []byte // spelt, and not yet taken
	run  []int  // tokens that hold parts of characters, the last of which may not be whole yet
}

var errUnknownID = errors.New("the model wrote a token that its vocabulary does not have")

func (s *speller) add(words Lexicon, id int) error {
	token := words.Token(id)
	if len(token) == 0 {
		return errUnknownID
	}
	if bytes.IndexByte(token, replacement[0]) < 0 || !bytes.Contains(token, []byte(replacement)) {
		err := s.flush(words)
		s.text = append(s.text, token...)
		return err
	}
	s.run = append(s.run, id)
	if !bytes.HasSuffix(token, []byte(replacement)) {
		return s.flush(words)
	}
	// A long run is decoded only as its length doubles, which keeps the work linear.
	if n := len(s.run); n == 1 || n > maxRun && n&(n-1) != 0 {
		return nil
	}
	text, err := words.Run(s.run)
	if err == nil && !strings.HasSuffix(text, replacement) {
		s.text, s.run = append(s.text, text...), s.run[:0]
	}
	return err
}

// flush spells the run, whole or not.
func (s *speller) flush(words Lexicon) error {
	if len(s.run) == 0 {
		return nil
	}
	text, err := words.Run(s.run)
	s.text, s.run = append(s.text, text...), s.run[:0]
	return err
}
