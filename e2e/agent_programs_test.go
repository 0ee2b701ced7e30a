//go:build e2e && agents

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// An agent is a real coding agent, as agents.sh installs it.
type agent struct {
	title, program string
	config         string // where its block of docs/agents.md goes, in the home folder
	instructions   string // the file of a repository that it shows the model

	// These make it work unattended, without telemetry, updates or downloads, and send images and PDFs to any model.
	args, env []string
	files     map[string]string // in the home folder

	read, view func(path string) call
	edit       func(path, from, to string) call
	run        func(command string) call

	// results finds the tool results in a request, if the agent sorts them by their calls and not as they finish.
	results  string
	readsPDF bool
}

// callf is a call whose arguments are format with ASCII strings for its %q.
func callf(name, format string, values ...any) call {
	return call{Name: name, Arguments: fmt.Sprintf(format, values...)}
}

func reader(name, parameter string) func(string) call {
	return func(path string) call { return callf(name, `{%q: %q}`, parameter, path) }
}

func codexRun(command string) call { return callf("exec_command", `{"cmd": %q}`, command) }

const chatResults = `messages.#(role=="tool")#`

var agents = []agent{claudeCode, codex, opencode, qwenCode}

var claudeCode = agent{
	title: "Claude Code", program: "claude", config: ".profile", instructions: "CLAUDE.md",
	args: []string{"--allowedTools=Read,Edit,Bash", "--print"},
	env:  []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1"},
	read: reader("Read", "file_path"),
	view: reader("Read", "file_path"),
	edit: func(path, from, to string) call {
		return callf("Edit", `{"file_path": %q, "old_string": %q, "new_string": %q}`, path, from, to)
	},
	run:      func(command string) call { return callf("Bash", `{"command": %q}`, command) },
	readsPDF: true,
}

var codex = agent{
	title: "Codex", program: "codex", config: ".codex/config.toml", instructions: "AGENTS.md",
	args: []string{
		"exec", "--sandbox=workspace-write", "-c", "approval_policy=never", "-c", "analytics.enabled=false",
		"-c", "feedback.enabled=false", "-c", "check_for_update_on_startup=false", "-c", "features.plugins=false",
	},
	read: func(path string) call { return codexRun("cat " + path) },
	view: reader("view_image", "path"),
	edit: func(path, from, to string) call {
		return codexRun(fmt.Sprintf("apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: %s\n@@\n-%s\n+%s\n*** End Patch\nEOF", path, from, to))
	},
	run:     codexRun,
	results: `input.#(type=="function_call_output")#`,
}

var opencode = agent{
	title: "opencode", program: "opencode", config: ".config/opencode/opencode.json", instructions: "AGENTS.md",
	args: []string{"run"},
	env: []string{
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_PURE=1", "npm_config_offline=true",
		`OPENCODE_CONFIG_CONTENT={"share": "disabled", "provider": {"toolmend": {"models": {"Qwen/Qwen3-8B":
			{"modalities": {"input": ["text", "image", "pdf"], "output": ["text"]}}}}}}`,
	},
	read: reader("read", "filePath"),
	view: reader("read", "filePath"),
	edit: func(path, from, to string) call {
		return callf("edit", `{"filePath": %q, "oldString": %q, "newString": %q}`, path, from, to)
	},
	run:     func(command string) call { return callf("bash", `{"command": %q}`, command) },
	results: chatResults, readsPDF: true,
}

var qwenCode = agent{
	title: "Qwen Code", program: "qwen", config: ".qwen/settings.json", instructions: "QWEN.md",
	args: []string{"--yolo", "--prompt"},
	env:  []string{"QWEN_CODE_SYSTEM_SETTINGS_PATH=$HOME/system.json"},
	files: map[string]string{"system.json": `{
		"general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
		"memory": {"enableManagedAutoMemory": false}, "model": {"generationConfig": {"modalities": {"image": true, "pdf": true}}}}`},
	read: reader("read_file", "file_path"),
	view: reader("read_file", "file_path"),
	edit: func(path, from, to string) call {
		return callf("edit", `{"file_path": %q, "old_string": %q, "new_string": %q}`, path, from, to)
	},
	run:     func(command string) call { return callf("run_shell_command", `{"command": %q}`, command) },
	results: chatResults, readsPDF: true,
}

// codeBlock returns the first fenced block after a heading of a page in docs/.
func codeBlock(t *testing.T, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	fenced := strings.SplitN(section, "```", 3)
	if len(fenced) < 3 {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	_, code, _ := strings.Cut(fenced[1], "\n")
	return code
}

// docsURL and docsModel stand for toolmend's address and the served model in docs/.
const docsURL, docsModel = "http://localhost:8080", "my-model"

// configuration is the one in docs/agents.md, with or without its line of limits.
func (a agent) configuration(t *testing.T, url, model string, limits bool) string {
	t.Helper()
	lines := slices.Collect(strings.Lines(codeBlock(t, "agents.md", a.title)))
	lines = slices.DeleteFunc(lines, func(line string) bool { return !limits && strings.Contains(line, agentWindow) })
	return strings.NewReplacer(docsURL, url, docsModel, model).Replace(strings.Join(lines, ""))
}

// work gives the agent a task in repo, from a new home folder, and returns what it printed.
func (a agent) work(t *testing.T, repo, configuration string) string {
	t.Helper()
	home := t.TempDir()
	putFile(t, filepath.Join(home, ".profile"), "")
	config := filepath.Join(home, a.config)
	if err := os.MkdirAll(filepath.Dir(config), 0o700); err != nil {
		t.Fatal(err)
	}
	putFile(t, config, configuration)
	for name, content := range a.files {
		putFile(t, filepath.Join(home, name), content)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	args := slices.Concat([]string{"-c", `. ~/.profile && exec "$@"`, "sh", a.program}, a.args, []string{"Move the port to Kirkwall."})
	cmd := exec.CommandContext(ctx, "sh", args...)
	cmd.Dir, cmd.WaitDelay = repo, 5*time.Second
	path := installed(t, "AGENTS_DIR") + "/bin:" + filepath.Dir(tool(t, "clients", "node")) + ":" + os.Getenv("PATH")
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=" + path}
	for _, v := range a.env {
		cmd.Env = append(cmd.Env, strings.ReplaceAll(v, "$HOME", home))
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s%s", a.title, err, &stderr, &stdout)
	}
	return stdout.String()
}

// installed returns the folder that agents.sh names in a variable.
func installed(t *testing.T, variable string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if dir == "" {
		t.Fatal(variable + " is not set: run these tests with e2e/agents.sh")
	}
	return dir
}
