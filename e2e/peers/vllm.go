package peers

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// Serve returns the path of the script that takes the place of e2e/servers/serve.sh.
func Serve(root string) string { return script(root, "vllm.sh") }

// A VLLM is one family on the server that Serve starts.
type VLLM struct{ URL, Name string }

// A Worker is what a VLLM tells of itself.
type Worker struct {
	GRPC   string        // the URL of the same engine's gRPC service
	Folder string        // with the model's tokenizer and template
	CPU    time.Duration `json:"cpu_nano"` // that the server has used so far
}

// Worker asks the server.
func (v VLLM) Worker() (w Worker, err error) {
	err = v.call(http.MethodGet, "/worker", "", &w)
	return w, err
}

// Pace makes the engine wait before each step, and note what it says.
func (v VLLM) Pace(interval time.Duration) error {
	return v.call(http.MethodPost, "/pace", fmt.Sprint(interval.Seconds()), &struct{}{})
}

// A Step is text as it left the engine.
type Step struct {
	Text     string
	UnixNano int64 `json:"unix_nano"`
}

// Said returns the steps in which a paced engine has played the script.
func (v VLLM) Said(s scripted.Script) (steps []Step, err error) {
	err = v.call(http.MethodGet, "/said/"+s.ID, "", &steps)
	return steps, err
}

func (v VLLM) call(method, path, body string, answer any) error {
	req, err := http.NewRequest(method, v.URL+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(res.Body, 300))
		return fmt.Errorf("%s answers %s: %s; the peers need the server of e2e/peers/vllm.sh", req.URL, res.Status, reason)
	}
	return json.NewDecoder(res.Body).Decode(answer)
}
