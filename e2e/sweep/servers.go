package main

import (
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
	open    func(family string, cases []textCase) (model, error) // the error may be a notServed
	stop    func()
}

// notServed is the reason why a server cannot play a family's cases.
type notServed string

func (n notServed) Error() string { return string(n) }

func noModel(family string) notServed { return notServed("there is no model of the family " + family) }

var servers = map[string]struct {
	title string
	start func(o *options, families []string) (*server, error)
}{
	"vllm":     {"vLLM", startPython},
	"sglang":   {"SGLang", startPython},
	"llamacpp": {"llama.cpp", startLlama},
}

// startPython starts one of the servers of e2e/servers/serve.sh, or attaches to it.
func startPython(o *options, families []string) (*server, error) {
	s, err := connectPython(o, families)
	if err != nil {
		return nil, err
	}
	open := func(family string, _ []textCase) (model, error) {
		m, listed := s.Models[family]
		switch {
		case !listed:
			return model{}, noModel(family)
		case m.Skip != "":
			return model{}, notServed(family + " is not served: " + m.Skip)
		}
		script := func(tokensPerStep int, text string) (scripted.Script, error) { return m.Script(tokensPerStep, text) }
		return model{url: m.URL, name: m.Name, script: script, stop: func() {}}, nil
	}
	return &server{s.Version, open, s.Stop}, nil
}

func connectPython(o *options, families []string) (*scripted.Server, error) {
	if o.running != "" {
		announcement, err := os.Open(o.running)
		if err != nil {
			return nil, err
		}
		defer announcement.Close()
		return scripted.Attach(announcement)
	}
	models, err := install(o, "servers/models.sh")
	if err != nil {
		return nil, err
	}
	args := []string{o.server}
	for _, family := range families {
		if hasModel(models, family) {
			args = append(args, "--family", family)
		}
	}
	if o.modelName != "" {
		args = append(args, "--model-name", o.modelName)
	}
	log, err := os.CreateTemp("", "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s, err := scripted.Start(filepath.Join(o.root, "e2e", "servers", "serve.sh"), log, args...)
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

func hasModel(models, family string) bool {
	_, err := os.Stat(filepath.Join(models, family, "family.json"))
	return err == nil
}
