package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

const cleanFile = "TOOLMEND_MODE=observe\nTOOLMEND_ROUTE_0_MODEL=模型 $HOME\\n#1*\n"

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadFile(t *testing.T, content string, settings ...string) (*Config, error) {
	t.Helper()
	return Load(environ(append(settings, "ENV_FILE="+write(t, filepath.Join(t.TempDir(), "a.env"), content))...))
}

func toUTF16(s string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanFile) }
	want := mustLoad(t, "MODE=observe", `ROUTE_0_MODEL=模型 $HOME\n#1*`).Routes
	for name, content := range map[string]string{
		"clean":             cleanFile,
		"no last line end":  strings.TrimSpace(cleanFile),
		"CRLF":              replace("\n", "\r\n"),
		"CR":                replace("\n", "\r"),
		"BOM":               "\ufeff" + cleanFile,
		"UTF-16LE":          toUTF16("\ufeff"+replace("\n", "\r\n"), binary.LittleEndian),
		"UTF-16BE":          toUTF16("\ufeff"+cleanFile, binary.BigEndian),
		"UTF-16, no BOM":    toUTF16(cleanFile, binary.LittleEndian),
		"double quotes":     replace("=", `="`, "\n", "\" # it's \"so\"\n"),
		"single quotes":     replace("=", "= '", "\n", "'\n"),
		"curled quotes":     replace("=", "=“", "\n", "”\n"),
		"export":            replace(prefix, "  export\t"+prefix),
		"blanks":            replace("=", "\u00a0= ", "\n", " \t\n\n"),
		"comments":          "# caf\xe9\n  #TOOLMEND_MODE=off\n" + replace("\n", " # one # two\n"),
		"lower-case names":  replace("TOOLMEND_MODE", "toolmend_mode"),
		"the last one wins": "TOOLMEND_MODE=off\n" + cleanFile + "TOOLMEND_MODE= # empty\n",
		"others' variables": "HF_TOKEN=abc\nVLLM_LOG_LEVEL=DEBUG\n" + cleanFile,
	} {
		c, err := loadFile(t, content)
		if err != nil || !reflect.DeepEqual(c.Routes, want) {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func TestJSONValuesKeepTheirQuotesAndDigits(t *testing.T) {
	const object, want = `{"stop": ["it's #1\n"], "seed": 12345678901234567890}`, `{"stop":["it's #1\n"],"seed":12345678901234567890}`
	for _, value := range []string{object, " " + object + " # {}", "'" + object + "'", `"` + object + ` " # so`, strconv.Quote(object)} {
		c, err := loadFile(t, "TOOLMEND_DEFAULTS="+value+"\nTOOLMEND_ROUTE_0_MODEL={a}*\nTOOLMEND_ROUTE_0_DEFAULTS={ }")
		if err != nil || c.Routes[1].Defaults != want || c.Routes[0].Defaults != "" || c.Routes[0].Model != "{a}*" {
			t.Errorf("%s: got %+v, %v", value, c, err)
		}
	}
}

func TestFileWinsOverEnvironment(t *testing.T) {
	c, err := loadFile(t, cleanFile, "MODE=off", "RETRIES=4", "ROUTE_0_MODE=buffer")
	if err != nil {
		t.Fatal(err)
	}
	if top := c.Routes[1]; top.Mode != ModeObserve || top.Retries != 4 || c.Routes[0].Mode != ModeBuffer {
		t.Errorf("got %+v and %+v", c.Routes[0], top)
	}
}

func TestFileErrorsGiveTheLine(t *testing.T) {
	for line, part := range map[string]string{
		"TOOLMEND_MODE=fix":       `TOOLMEND_MODE="fix": want one of`,
		"TOOLMEND_MODE: off":      "want NAME=value",
		"hunter2":                 "want NAME=value",
		`TOKEN="hunter2`:          `the value of TOKEN lacks its closing "`,
		`TOKEN='a'hunter2`:        "text follows the closing ' of TOKEN",
		"MODE=off":                "MODE lacks the prefix",
		"TOOLMED_MODE=off":        "TOOLMED_MODE has a mistyped prefix",
		"TOOLMEND_ENV_FILE=other": "TOOLMEND_ENV_FILE can be set only in the environment",
	} {
		_, err := loadFile(t, "# first\r\n"+line)
		wantError(t, err, "a.env:2: "+part)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows a secret", err)
		}
	}
	_, err := loadFile(t, strings.Repeat("#", maxFileBytes+1))
	wantError(t, err, "TOOLMEND_ENV_FILE", "larger than 1 MiB")
	_, err = Load(environ("ENV_FILE=" + t.TempDir()))
	wantError(t, err, "TOOLMEND_ENV_FILE", "is a directory")
}

func FuzzEnvFile(f *testing.F) {
	f.Add(cleanFile)
	f.Add(toUTF16("\ufeff"+cleanFile, binary.BigEndian))
	f.Add("export A = 'b' # c\r\nTOOLMEND_ROUTE_1_PATH=\"/")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(strings.ToUpper(content), "FORMATS") {
			return // it would read any folder
		}
		file := envFile{path: "f", content: content}
		vs := varsOf(nil)
		vs.read(file)
		if c, err := vs.load(); (c == nil) == (err == nil) || c != nil && c.Match("", "") == nil {
			t.Fatalf("got %v and %v", c, err)
		}
		// What was read is read again from a file that quotes it.
		found, _ := file.variables()
		for _, v := range found {
			name, value, err := parseLine(v.name + "='" + v.value + "'")
			if !strings.Contains(v.value, "'") && (err != nil || name != v.name || value != v.value) {
				t.Errorf("%+v came back as %q, %q, %v", v, name, value, err)
			}
		}
	})
}
