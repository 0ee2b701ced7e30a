package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/textfile"
)

// maxFileBytes is also the most that a ConfigMap holds.
const maxFileBytes = 1 << 20

// An envFile is one reading of the env file.
type envFile struct {
	path, content string
	problem       string // why it could not be read
}

func readEnvFile(path string) envFile {
	if path == "" {
		return envFile{}
	}
	content, err := readLimited(path)
	if err != nil {
		return envFile{path: path, problem: err.Error()}
	}
	return envFile{path: path, content: string(content)}
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return content, err
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// Byte order marks and zero-width spaces arrive by joining files and by pasting from web pages.
	invisibles = strings.NewReplacer("\ufeff", "", "\u200b", "", "\u00a0", " ", "\x1a", "")
	assignment = regexp.MustCompile(`^(?:(?i:export)\s+)?([\w.-]+)\s*=(.*)$`)
	comment    = regexp.MustCompile(`\s#.*`)
)

// variables parses the file: one NAME=value a line. Unlike in godotenv, $ and \ are ordinary
// characters, and an error gives a line's number rather than its text, which may be another program's secret.
func (f envFile) variables() (found []variable, errs []error) {
	if f.problem != "" {
		return nil, []error{fmt.Errorf("%sENV_FILE=%q: %s", prefix, f.path, f.problem)}
	}
	const mostErrors = 20
	for i, line := range strings.Split(lineEnds.Replace(invisibles.Replace(textfile.ToUTF8(f.content))), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		place := fmt.Sprintf("%s:%d: ", f.path, i+1)
		name, value, err := parseLine(line)
		if err == nil {
			found = append(found, newVariable(name, value, place))
		} else if len(errs) < mostErrors {
			errs = append(errs, fmt.Errorf("%s%w", place, err))
		}
	}
	return found, errs
}

// quotes pairs each opening quote with its closer; word processors and chat programs curl them.
var quotes = [][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}}

// jsonValue returns the JSON object that a value is, or "". Quotes and # inside it are its own, whether it is bare,
// in quotes, or in double quotes and escaped.
func jsonValue(value string) string {
	value = strings.TrimSpace(value)
	if quoted, err := strconv.QuotedPrefix(value); err == nil && strings.HasPrefix(quoted, `"{\"`) {
		inside, _ := strconv.Unquote(quoted)
		value = inside + value[len(quoted):]
	}
	start := strings.TrimLeft(value, `"'`)
	quote := value[:len(value)-len(start)]
	var object json.RawMessage
	if !strings.HasPrefix(start, "{") || json.NewDecoder(strings.NewReader(start)).Decode(&object) != nil {
		return ""
	}
	after, closed := strings.CutPrefix(strings.TrimSpace(start[len(object):]), quote)
	after = strings.TrimSpace(after)
	if !closed || after != "" && after[0] != '#' {
		return ""
	}
	return string(object)
}

func parseLine(line string) (name, value string, err error) {
	m := assignment.FindStringSubmatch(line)
	if m == nil {
		return "", "", errors.New("want NAME=value or a # comment")
	}
	name, value = m[1], m[2]
	if object := jsonValue(value); object != "" {
		return name, object, nil
	}
	for _, pair := range quotes {
		inside, quoted := strings.CutPrefix(strings.TrimSpace(value), pair[0])
		if !quoted {
			continue
		}
		inside, after, closed := strings.Cut(inside, pair[1])
		if !closed {
			return "", "", fmt.Errorf("the value of %s lacks its closing %s", name, pair[1])
		}
		after = strings.TrimSpace(after)
		if after != "" && after[0] != '#' {
			return "", "", fmt.Errorf("text follows the closing %s of %s", pair[1], name)
		}
		return name, inside, nil
	}
	return name, comment.ReplaceAllString(value, ""), nil
}
