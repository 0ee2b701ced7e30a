package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// A llama starts a real llama-server for each family, with llama/engine.c in place of the model.
type llama struct {
	prefix, engine string // paths
	modelName      string // "" for the family's own
	flags          []string
}

func startLlama(o *options, _ []batch) (*server, error) {
	tools, err := install(o, "install-tools.sh", "llama")
	if err != nil {
		return nil, err
	}
	l := llama{filepath.Join(tools, "llama"), filepath.Join(os.TempDir(), "engine.so"), o.modelName, o.llamaFlags}
	compile := exec.Command("cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-isystem", filepath.Join(l.prefix, "include"),
		"-o", l.engine, filepath.Join(o.root, "e2e", "sweep", "llama", "engine.c"))
	if out, err := compile.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the engine: %w\n%s", err, out)
	}
	// conda-forge's binary does not know its build's number, but its package's record does.
	records, _ := filepath.Glob(filepath.Join(l.prefix, "conda-meta", "llama.cpp-*.json")) // no match is an error below
	if len(records) != 1 {
		return nil, errors.New(l.prefix + " holds no llama.cpp package")
	}
	return &server{"b" + strings.Split(filepath.Base(records[0]), "-")[1], l.open, func() {}}, nil
}

func (l llama) open(b batch) (model, error) {
	if !b.LlamaCpp {
		return model{}, notServed("families.toml does not set the family up for llama.cpp")
	}
	m, errModel := loadLlamaModel(b.family)
	dir, errDir := os.MkdirTemp("", "llama")
	addr, errAddr := freeAddr()
	if err := cmp.Or(errModel, errDir, errAddr); err != nil {
		return model{}, err
	}
	write := func(id string, tokens []int32) error {
		data, err := binary.Append(nil, binary.NativeEndian, tokens)
		return cmp.Or(err, os.WriteFile(filepath.Join(dir, id), data, 0o600))
	}
	script := func(tokensPerStep int, text string) (scripted.Script, error) {
		tokens := m.encode(text, tokensPerStep)
		s := scripted.Script{ID: scripted.NewID(), Tokens: []int{len(tokens)}}
		return s, write(s.ID, tokens)
	}

	// The vocabulary must be complete before the model's file is written.
	for _, c := range b.cases {
		for _, w := range ways {
			m.encode(*c.Text, w.step)
		}
	}
	if err := write("default", m.encode(m.Greeting, 1)); err != nil {
		return model{}, err
	}
	if err := os.WriteFile(filepath.Join(dir, "model.gguf"), m.gguf(), 0o600); err != nil {
		return model{}, err
	}

	name := cmp.Or(l.modelName, m.Model)
	host, port, _ := net.SplitHostPort(addr) // freeAddr's form
	flags := strings.Fields("--model model.gguf --offline --no-ui --no-warmup --fit off --threads 1 --parallel 1 --no-cache-prompt --cache-ram 0")
	flags = append(flags, l.flags...)
	cmd := exec.Command(filepath.Join(l.prefix, "bin", "llama-server"), append(flags, "--alias", name, "--host", host, "--port", port)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "LD_PRELOAD=" + l.engine}
	stop, err := startProcess(cmd, "http://"+addr+"/health")
	unreadable := notServed("llama-server cannot use the template of " + b.ID)
	switch {
	case err != nil && strings.Contains(err.Error(), "chat template parsing error"):
		return model{}, unreadable
	case err != nil:
		return model{}, err
	}
	got, err := greet("http://"+addr, name)
	if got.err != nil && strings.Contains(got.err.Error(), "Unable to generate parser") {
		err = unreadable
	}
	if err != nil {
		stop()
		return model{}, err
	}
	return model{"http://" + addr, name, script, stop}, nil
}
