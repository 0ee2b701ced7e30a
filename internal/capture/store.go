package capture

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/toolmend/toolmend/rewrite"
)

// A Store is a folder of captures that stays within a size: the oldest files make way. A nil one records nothing.
type Store struct {
	dir   string
	limit int

	mu    sync.Mutex
	files []file // oldest first
	size  int
}

type file struct {
	name string
	size int
}

const (
	prefix, suffix = "toolmend-", ".json"
	maxRecord      = 8 << 20
)

// OpenStore makes the folder if need be, and counts the captures that it has. Other files are left alone.
func OpenStore(dir string, limit int) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	probe, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	s := &Store{dir: dir, limit: limit}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(entry.Name(), suffix) {
			s.files, s.size = append(s.files, file{entry.Name(), int(info.Size())}), s.size+int(info.Size())
		}
	}
	return s, err
}

// Begin starts the record of a request. It copies the body, which may take half of the room.
func (s *Store) Begin(api rewrite.API, body []byte) *Record {
	if s == nil {
		return nil
	}
	r := &Record{Version: Version, Time: time.Now().UTC(), API: api, limit: min(maxRecord, s.limit/4) / 2}
	r.add(&r.Request, body)
	r.limit *= 2
	return r
}

// Save writes a record, and returns the name of its file. The failure may be nil.
func (s *Store) Save(r *Record, requestID string, repairs map[string]int, failure *rewrite.Failure) (string, error) {
	r.RequestID, r.Repairs = requestID, repairs
	if failure != nil {
		r.Failure = failure.Reason
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return "", err
	}
	if data.Len() > s.limit {
		return "", fmt.Errorf("the capture is larger than %d bytes (TOOLMEND_CAPTURE_MAX_BYTES)", s.limit)
	}
	name := prefix + time.Now().UTC().Format("20060102T150405.000000") + "-" + rand.Text()[:6] + suffix

	s.mu.Lock()
	defer s.mu.Unlock()
	for s.size+data.Len() > s.limit {
		if err := os.Remove(filepath.Join(s.dir, s.files[0].name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		s.files, s.size = s.files[1:], s.size-s.files[0].size
	}
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, data.Bytes(), 0o600); err != nil {
		_ = os.Remove(path) // half a file is of no use, and is not counted
		return "", err
	}
	s.files, s.size = append(s.files, file{name, data.Len()}), s.size+data.Len()
	return name, nil
}
