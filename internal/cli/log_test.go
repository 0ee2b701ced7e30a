package cli

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
)

func TestStalledLogReaderCostsOnlyCountedLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 5000
		reader, writer := io.Pipe()
		log, _ := newLogger(&config.Config{LogLevel: "info"}, writer)
		for i := range lines {
			log.Info(strings.Repeat("a", 1000), zap.Int("n", i))
		}
		_ = log.Sync() // it gives up
		go func() {
			_ = log.Sync()
			writer.Close()
		}()
		text, _ := io.ReadAll(reader)
		read, last := 0, int64(-1)
		for line := range strings.Lines(string(text)) {
			n := gjson.Get(line, "n").Int()
			if !gjson.Valid(line) || n <= last {
				t.Fatalf("after line %d comes %.80q", last, line)
			}
			read, last = read+1, n
		}
		log.Info("to a closed pipe")
		_ = log.Sync()
		if dropped := int(log.Core().(countingCore).DroppedLines()); read+dropped != lines+1 || len(text) > 2*maxQueuedLogBytes || read == 0 {
			t.Errorf("%d lines were read in %d bytes, and %d dropped", read, len(text), dropped)
		}
	})
}
