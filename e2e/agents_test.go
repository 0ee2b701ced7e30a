//go:build e2e && agents

package e2e

import (
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

const agentWindow = "32768"

func TestAgents(t *testing.T) {
	model := startQwen3(t, "vllm", "--max-model-len", agentWindow)
	advice := programOutput(t, binary, "doctor", "--json", model.URL)
	for _, a := range agents {
		t.Run(a.program+"/doctor", func(t *testing.T) {
			got := gjson.Get(advice, fmt.Sprintf("agents.#(name==%q).config", a.title)).Str
			if want := a.configuration(t, docsURL, model.Name, true); got != want {
				t.Errorf("doctor prints\n%s\nbut docs/agents.md has\n%s", got, want)
			}
		})
		t.Run(a.program+"/long", func(t *testing.T) {
			proxy, admin := startToolmend(t, "TOOLMEND_UPSTREAM="+model.URL)
			a.doLongJob(t, model, a.configuration(t, proxy, model.Name, true))
			if counted(fetchText(t, admin+"/metrics"), `toolmend_requests_total{code="4xx"`) {
				t.Error("a request was refused, although the agent was told the window")
			}
		})
		// Not told the window, an agent asks for more tokens than fit.
		t.Run(a.program+"/hard", func(t *testing.T) {
			proxy, admin := startToolmend(t, "TOOLMEND_UPSTREAM="+model.URL)
			if a.results != "" {
				proxy = startRelay(t, proxy, a.swapResults)
			}
			a.doHardJob(t, model, a.configuration(t, proxy, model.Name, false))
			metrics := fetchText(t, admin+"/metrics")
			for _, kind := range []string{"result_order", "unreadable_part", "empty_turn"} {
				if !counted(metrics, `toolmend_repairs_total{kind="`+kind+`"`) {
					t.Errorf("no repair of the kind %s was counted", kind)
				}
			}
		})
	}
}

// counted reports whether a counter that begins so is above zero.
func counted(metrics, counter string) bool {
	return regexp.MustCompile(regexp.QuoteMeta(counter) + `.*\} [1-9]`).MatchString(metrics)
}

// doLongJob has the agent run commands that print more than the window holds, so it must compact its history.
// A request for a summary may take one of the model's turns, and gets its text.
func (a agent) doLongJob(t *testing.T, model scripted.Model, configuration string) {
	var turns []turn
	for from := 100_000; from < 900_000; from += 100_000 {
		count := a.run(fmt.Sprintf("seq -s , %d %d", from, from+500)) // 3,500 tokens
		turns = append(turns, turn{Reasoning: "More.", Text: "So far I have only counted.", Calls: []call{count}})
	}
	prompts := a.play(t, model, configuration, newRepository(t), turns)
	if slices.IsSortedFunc(prompts, func(a, b string) int { return len(a) - len(b) }) {
		t.Error("no prompt was shorter than the one before")
	}
}

// doHardJob has the agent read, edit and run, after two calls that finish out of order, an image and a PDF,
// and a turn of only reasoning.
func (a agent) doHardJob(t *testing.T, model scripted.Model, configuration string) {
	repo := newRepository(t)
	look, notes := []call{a.view(repo.path("map.png"))}, []string{"cannot read images"}
	if a.readsPDF {
		look, notes = append(look, a.view(repo.path("map.pdf"))), append(notes, "cannot read files such as PDFs")
	}
	// The commands linger, since Qwen Code on a busy machine can miss what one prints just before it exits.
	prompts := a.play(t, model, configuration, repo, []turn{
		{Reasoning: "Two things at once.", Calls: []call{a.run("cat tide.txt; sleep 1"), a.read(repo.path("port.txt"))}},
		{Reasoning: "Now the map.", Calls: look},
		{Reasoning: "I think, and then forget to act."},
		{Reasoning: "That is the old port.", Calls: []call{a.edit(repo.path("port.txt"), "Stromness", "Kirkwall")}},
		{Reasoning: "The sign is next.", Text: "Painting the sign.", Calls: []call{a.run("tr a-z A-Z <port.txt | tee sign.txt; sleep 1")}},
	})
	for name, want := range map[string]string{"port.txt": "Kirkwall\n", "sign.txt": "KIRKWALL\n"} {
		if got, err := os.ReadFile(repo.path(name)); string(got) != want {
			t.Errorf("%s holds %q, want %q (%v)", name, got, want, err)
		}
	}
	if len(prompts) != 6 {
		t.Fatalf("the model was asked %d times, want once for each of its 6 turns", len(prompts))
	}
	// Qwen3's template shows no call ids, so a result's place is all that ties it to its call.
	wantInOrder(t, prompts[1], "High water at noon", "Stromness")
	wantInOrder(t, prompts[2], notes...)
	wantInOrder(t, prompts[5], "Painting the sign.", "KIRKWALL")
	for i, prompt := range prompts[1:] {
		if !strings.HasPrefix(prompt, prompts[i]) {
			t.Errorf("prompt %d does not extend the one before, so the prefix cache misses:\n%s\n\nafter:\n%s", i+2, tail(prompt), tail(prompts[i]))
		}
	}
}

// play has the model say turns and then an answer, which the agent must print. It returns each generation's prompt.
func (a agent) play(t *testing.T, model scripted.Model, configuration string, repo repository, turns []turn) (prompts []string) {
	const answer = "That is all done now."
	var texts []string
	for _, tn := range append(turns, turn{Reasoning: "Nothing is left.", Text: answer}) {
		texts = append(texts, tn.inQwen3())
	}
	script, err := model.Script(3, texts...)
	if err != nil {
		t.Fatal(err)
	}
	// In the task itself, the cue would also select the script for a request that only asks for a title.
	putFile(t, repo.path(a.instructions), script.Cue())
	if printed := a.work(t, string(repo), configuration); !strings.Contains(printed, answer) {
		t.Errorf("%s printed %q, want the model's answer", a.title, printed)
	}
	for _, prompt := range gjson.Get(fetchText(t, model.URL+"/script/"+script.ID), "generations.#.prompt").Array() {
		prompts = append(prompts, prompt.Str)
	}
	return prompts
}

func wantInOrder(t *testing.T, prompt string, texts ...string) {
	t.Helper()
	rest := prompt
	for _, text := range texts {
		_, after, found := strings.Cut(rest, text)
		if !found {
			t.Errorf("the model was not shown %q in this order:\n%s", texts, tail(prompt))
			return
		}
		rest = after
	}
}

// tail leaves out most of an agent's instructions.
func tail(prompt string) string { return prompt[max(0, len(prompt)-2500):] }

// A repository is the folder in which an agent works.
type repository string

func (r repository) path(name string) string { return filepath.Join(string(r), name) }

func newRepository(t *testing.T) repository {
	t.Helper()
	r := repository(t.TempDir())
	programOutput(t, "git", "init", "--quiet", string(r))
	var picture strings.Builder
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))); err != nil {
		t.Fatal(err)
	}
	putFile(t, r.path("map.png"), picture.String())
	putFile(t, r.path("map.pdf"), blankPDF)
	putFile(t, r.path("port.txt"), "Stromness\n")
	putFile(t, r.path("tide.txt"), "High water at noon\n")
	return r
}

const blankPDF = `%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 72 72]>> endobj
trailer <</Root 1 0 R>>
%%EOF
`

// swapResults puts the first two tool results of a request in each other's place.
func (a agent) swapResults(body string) string {
	found := gjson.Get(body, a.results).Array()
	if len(found) < 2 {
		return body
	}
	return strings.NewReplacer(found[0].Raw, found[1].Raw, found[1].Raw, found[0].Raw).Replace(body)
}

// startRelay passes requests on to target, each with the body that edit makes of its own.
func startRelay(t *testing.T, target string, edit func(body string) string) string {
	t.Helper()
	to, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	relay := httputil.NewSingleHostReverseProxy(to)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body) // toolmend refuses a body that is cut
		body := edit(string(sent))
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		relay.ServeHTTP(w, r)
	})
}
