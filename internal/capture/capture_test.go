package capture

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite"
)

var plan = rewrite.Plan{Route: &config.Route{Mode: config.ModeAuto, Retries: 1}, Mode: config.ModeRepair, Server: config.ServerVLLM}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func record(s *Store, request, body string) *Record {
	r := s.Begin(rewrite.Chat, []byte(request))
	r.BeginGeneration(plan, 200, true)
	r.AddUpstream([]byte(body))
	r.EndGeneration(rewrite.Failf(rewrite.UpstreamCut, "cut"))
	r.AddAnswer([]byte(body))
	return r
}

func saveAndRead(s *Store, r *Record) *Record {
	name := must(s.Save(r, "../id", nil, rewrite.Failf(rewrite.BrokenCall, "broken")))
	return must(Read(must(os.ReadFile(filepath.Join(s.dir, name)))))
}

func folder(dir string) (names []string, size int64) {
	for _, entry := range must(os.ReadDir(dir)) {
		names, size = append(names, entry.Name()), size+must(entry.Info()).Size()
	}
	return names, size
}

func FuzzEveryByteComesBack(f *testing.F) {
	for _, body := range []string{"", "data: <a>\r\n\n", "\x00\x1f\"\\\u2028🌊", "half \xf0\x9f", "\uFEFF", `{"base64":"AA=="}`} {
		f.Add(body)
	}
	s := must(OpenStore(f.TempDir(), 1<<20))
	f.Fuzz(func(t *testing.T, body string) {
		body = body[:min(len(body), 1<<10)]
		r := saveAndRead(s, record(s, body, body))
		g := r.Generations[0]
		if string(r.Request) != body || string(g.Body) != body || string(r.Answer) != body {
			t.Errorf("%q came back as %q, %q and %q", body, r.Request, g.Body, r.Answer)
		}
		if r.RequestID != "../id" || r.Failure != rewrite.BrokenCall || r.Truncated || g.Cut != rewrite.UpstreamCut || g.Settings.Server != config.ServerVLLM {
			t.Errorf("got %+v", r)
		}
	})
}

func TestLargeRequestLeavesRoomForTheAnswer(t *testing.T) {
	s := must(OpenStore(t.TempDir(), 8000))
	begun := record(s, strings.Repeat("q", 5000), strings.Repeat("a", 700))
	r := saveAndRead(s, begun)
	if got := []int{begun.Size(), len(r.Request), len(r.Generations[0].Body), len(r.Answer)}; !slices.Equal(got, []int{2000, 1000, 700, 300}) || !r.Truncated {
		t.Errorf("sizes %v, truncated %t", got, r.Truncated)
	}
}

func TestOldestCapturesMakeWayAlsoAfterARestart(t *testing.T) {
	const limit = 10_000
	dir := filepath.Join(t.TempDir(), "new", "folder")
	var saved []string
	for range 3 {
		s := must(OpenStore(dir, limit))
		if err := os.WriteFile(filepath.Join(dir, "notes.json"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for range 4 {
			saved = append(saved, must(s.Save(record(s, "{}", strings.Repeat("a", 500)), "id", nil, nil)))
		}
	}
	names, size := folder(dir)
	if kept := names[1:]; size > limit || len(kept) < 5 || names[0] != "notes.json" || !slices.Equal(kept, saved[len(saved)-len(kept):]) {
		t.Errorf("%d bytes in %v, after saving %v", size, names, saved)
	}
	if mode := must(os.Stat(filepath.Join(dir, names[1]))).Mode(); mode != 0o600 {
		t.Errorf("mode %v", mode)
	}
}

func TestLimitHoldsWhileFilesAreSavedAtOnceAndRemovedByHand(t *testing.T) {
	s := must(OpenStore(t.TempDir(), 5000))
	if err := os.Remove(filepath.Join(s.dir, must(s.Save(record(s, "{}", "a"), "id", nil, nil)))); err != nil {
		t.Fatal(err)
	}
	var savers sync.WaitGroup
	for range 40 {
		savers.Go(func() { must(s.Save(record(s, "{}", "a"), "id", nil, nil)) })
	}
	savers.Wait()
	if _, size := folder(s.dir); size > 5000 || size < 4000 {
		t.Errorf("%d bytes", size)
	}
}

func TestCaptureLargerThanTheFolderIsRefused(t *testing.T) {
	s := must(OpenStore(t.TempDir(), 100))
	_, err := s.Save(record(s, "{}", "a"), "id", nil, nil)
	if names, _ := folder(s.dir); err == nil || !strings.Contains(err.Error(), "TOOLMEND_CAPTURE_MAX_BYTES") || names != nil {
		t.Errorf("error %v, files %v", err, names)
	}
}

func TestNilStoreRecordsNothing(t *testing.T) {
	if r := record(nil, "{}", "a"); r != nil || r.Size() != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	for data, want := range map[string]string{
		`{"toolmend_capture":3,"api":7}`:        "format version 3",
		`{"toolmend_capture":1,"request":"{`:    "damaged",
		`{"toolmend_capture":1,"api":"/other"}`: `its api is "/other"`,
		`{"toolmend_capture":1,"api":"/v1/messages","generations":[{"settings":{"mode":"fix"}}]}`: `the mode "fix"`,
	} {
		if _, err := Read([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
	if _, err := Read([]byte(`data: {"choices":[]}`)); !errors.Is(err, ErrNoCapture) {
		t.Errorf("a stream gives %v", err)
	}
}
