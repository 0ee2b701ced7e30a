package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// A server is a real server whose engine is scripted.
type server struct {
	version string
	open    func(batch) (model, error) // the error may be a notServed
	stop    func()
}

// notServed is the reason why a server cannot play a family's cases.
type notServed string

func (n notServed) Error() string { return string(n) }

var servers = map[string]struct {
	title string
	start func(o *options, plan []batch) (*server, error)
}{
	"vllm":     {"vLLM", startPython},
	"sglang":   {"SGLang", startPython},
	"llamacpp": {"llama.cpp", startLlama},
}

// startPython starts one of the servers of e2e/servers/serve.sh, or attaches to it.
func startPython(o *options, plan []batch) (*server, error) {
	s, err := connectPython(o, plan)
	if err != nil {
		return nil, err
	}
	open := func(b batch) (model, error) {
		m := s.Models[b.ID]
		if m.URL == "" {
			return model{}, notServed(cmp.Or(m.Skip, "the running server lacks "+b.ID))
		}
		script := func(tokensPerStep int, text string) (scripted.Script, error) { return m.Script(tokensPerStep, text) }
		return model{url: m.URL, name: m.Name, script: script, stop: func() {}}, nil
	}
	return &server{s.Version, open, s.Stop}, nil
}

func connectPython(o *options, plan []batch) (*scripted.Server, error) {
	if o.running != "" {
		announcement, err := os.Open(o.running)
		if err != nil {
			return nil, err
		}
		defer announcement.Close()
		return scripted.Attach(announcement)
	}
	args := []string{o.server}
	for _, b := range plan {
		args = append(args, "--family", b.ID)
	}
	if o.modelName != "" {
		args = append(args, "--model-name", o.modelName)
	}
	log, err := os.CreateTemp("", "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s, err := scripted.Start(o.serveScript(), log, args...)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, tail(log.Name()))
	}
	return s, nil
}

// install runs a script of e2e that prints the folder of what it has installed.
func install(o *options, script string, args ...string) (dir string, err error) {
	cmd := exec.Command(filepath.Join(o.root, "e2e", script), args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", script, err)
	}
	return strings.TrimSpace(string(out)), nil
}
