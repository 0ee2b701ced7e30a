// Package scripted starts and drives the servers of e2e/servers: real serving code over an engine that says what it is told.
package scripted

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
)

// A Model is one family's endpoint.
type Model struct {
	Family string
	URL    string // without /v1
	Name   string `json:"model"`
	Skip   string // why the family is not served; "" if it is
}

// A Server serves several families, each on its own port.
type Server struct {
	Version string
	Models  map[string]Model // by family
	Stop    func()
}

// Start runs e2e/servers/serve.sh, whose path is given, until Stop or the end of this process.
func Start(serve string, log io.Writer, args ...string) (*Server, error) {
	cmd := exec.Command(serve, args...)
	cmd.Stderr = log
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		return nil, err
	}
	stop := func() {
		stdin.Close()
		_ = cmd.Wait() // how it ends changes no result
	}
	s, err := Attach(stdout)
	if err != nil {
		stop()
		return nil, err
	}
	s.Stop = stop
	return s, nil
}

// Attach reads what serve.sh prints at its start. Stop leaves that server running.
func Attach(announcement io.Reader) (*Server, error) {
	s := &Server{Models: map[string]Model{}, Stop: func() {}}
	for lines := json.NewDecoder(announcement); ; {
		var line struct {
			Model
			Ready   bool
			Version string
		}
		if err := lines.Decode(&line); err != nil {
			return nil, fmt.Errorf("the server did not report that it is ready: %w", err)
		}
		if line.Ready {
			s.Version = line.Version
			return s, nil
		}
		s.Models[line.Family] = line.Model
	}
}

// A Script is what a model says after a prompt that holds its cue.
type Script struct {
	ID     string `json:"-"`
	Tokens []int  // the length of each turn, without the stop token
}

// NewID returns the id of a script that no server has yet.
func NewID() string { return rand.Text()[:12] }

// Cue is the text that selects the script, anywhere in a prompt.
func (s Script) Cue() string { return "[[script " + s.ID + "]]" }

// Script stores the raw text of a model's turns. Each generation says the next one, and the last one repeats.
func (m Model) Script(tokensPerStep int, turns ...string) (Script, error) {
	s := Script{ID: NewID()}
	body, err := json.Marshal(struct {
		ID            string   `json:"id"`
		Turns         []string `json:"turns"`
		TokensPerStep int      `json:"tokens_per_step"`
	}{s.ID, turns, tokensPerStep})
	if err != nil {
		return s, err
	}
	res, err := http.Post(m.URL+"/script", "application/json", bytes.NewReader(body))
	if err != nil {
		return s, err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil {
		return s, err
	}
	if json.Unmarshal(answer, &s) != nil || len(s.Tokens) != len(turns) {
		return s, fmt.Errorf("the server refused a script: %s: %s", res.Status, answer)
	}
	return s, nil
}
