package doctor

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/internal/standin"
)

func reportAsJSON(t *testing.T, upstream string) (r report) {
	t.Helper()
	var b strings.Builder
	if err := command(t, upstream, &b, "--json").ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(b.String()), &r); err != nil {
		t.Fatalf("%v\n%s", err, &b)
	}
	return r
}

// edited is a stand-in that gets each request's body as edit leaves it, and refuses one that it empties.
func edited(o standin.Options, edit func(body string) string) http.Handler {
	server := standin.New(o)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(edit(string(body))))
		server.ServeHTTP(w, r)
	})
}

func TestARecipeNeedsNoSetting(t *testing.T) {
	o := healthy()
	o.Kind, o.Format, o.TokensPerStep = standin.TRTLLM, standin.DeepSeekV31, 20
	r := reportAsJSON(t, serve(t, standin.New(o)))
	if r.Recipe != "responses" || len(r.Settings) != 1 || !strings.Contains(r.text(), lostArguments.symptom) {
		t.Errorf("got\n%s", r.text())
	}
	expect(t, r.RecipeReason, "named_choice is not trusted", true)
	expect(t, r.text(), "not stated", true)
}

func TestTemplatesThatCannotCallTools(t *testing.T) {
	withoutTools := edited(healthy(), func(body string) string {
		body, _ = sjson.Delete(body, "tools")
		return body
	})
	expect(t, strings.Join(reportAsJSON(t, serve(t, withoutTools)).Faults, ""), toolsNotShown.symptom, true)

	raises := edited(healthy(), func(body string) string {
		if strings.Contains(body, "tool_call_id") {
			return ""
		}
		return body
	})
	expect(t, strings.Join(reportAsJSON(t, serve(t, raises)).Faults, ""), "past call is refused", true)
}

func TestLlamaCppStatesItsWindowElsewhere(t *testing.T) {
	o := healthy()
	o.Kind = standin.LlamaCpp
	mux := http.NewServeMux()
	mux.Handle("/", standin.New(o))
	mux.HandleFunc("/props", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"default_generation_settings":{"n_ctx":8192}}`)
	})
	r := reportAsJSON(t, serve(t, mux))
	expect(t, r.Agents[0].Config, "CONTEXT_TOKENS=8192 CLAUDE_CODE_MAX_OUTPUT_TOKENS=1024", true)
}

func TestADraftReadsWhatNoFamilyDid(t *testing.T) {
	o := healthy()
	o.Kind, o.Name, o.Format = standin.VLLM, "production", standin.GLM47
	server := standin.New(o)
	renamed := strings.NewReplacer("tool_call>", "deed>", "arg_key>", "what>", "arg_value>", "is>")
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		w.WriteHeader(answer.Code)
		_, _ = renamed.WriteString(w, answer.Body.String())
	}))
	r := reportAsJSON(t, url)
	if r.Family != "" || r.Recipe != "" || !strings.HasPrefix(r.UnreadCall, "<deed>tide_table<what>") {
		t.Fatalf("got\n%s", r.text())
	}
	expect(t, r.text(), "\n  id: \"my_family\"\n", true)

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "my_family.yaml"), []byte(r.Draft), 0o600); err != nil {
		t.Fatal(err)
	}
	r = reportAsJSON(t, url+" TOOLMEND_FORMATS="+dir)
	if r.Family != "my_family" || r.Recipe != "token_ids" || r.UnreadCall != "" {
		t.Errorf("with the draft: got\n%s", r.text())
	}
}

func TestAModelsNameStaysText(t *testing.T) {
	const name = "it's \"$(x)\" {url}\\\n\x1b[2J"
	configured := configure("http://h", name, 1<<20)
	out, err := exec.Command("sh", "-c", configured[0].Config+`printf %s "$ANTHROPIC_DEFAULT_OPUS_MODEL"`).Output()
	if err != nil || string(out) != name {
		t.Errorf("the shell read %q, %v", out, err)
	}
	if config := configured[3].Config; !gjson.Valid(config) || gjson.Get(config, "model.name").Str != name {
		t.Errorf("got %s", config)
	}
	r := report{Model: name, Agents: configured, UnreadCall: name}
	expect(t, r.text(), "\x1b", false)
}

// The real agents are run with the blocks of that page.
func TestAgentsAreConfiguredAsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/agents.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range configure("http://localhost:8080", "my-model", 32768) {
		if !strings.Contains(string(page), "\n"+a.Config+"```\n") || !strings.Contains(string(page), a.File) {
			t.Errorf("docs/agents.md configures %s otherwise than\n%s", a.Name, a.Config)
		}
	}
}
