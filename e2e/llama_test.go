//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// forecaster writes asks, and then tells once its prompt ends with the tool's result.
var forecaster = tinyModel{
	{pieces: []string{
		"<think>", "Two ", "cities.", "</think>", "Checking.", "\n<tool_", "call>\n{\"name\": \"get_", "weather\", \"arguments\": {\"city\": \"Tro",
		"msø\", \"days\":", " 3}}\n</tool", "_call>\n<tool_call>\n{\"name\": ", "\"get_weather\", \"arguments\": {\"city\"", ": \"Rome\"}}\n", "</tool_call>",
	}},
	{cue: afterResult, pieces: []string{"<think>Both", " fine.</think>", "It is ", "sunny."}},
}

// startLlama serves a model with a real llama-server until the test ends, and returns its URL.
func startLlama(t *testing.T, model tinyModel, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := os.WriteFile(path, model.gguf(), 0o600); err != nil {
		t.Fatal(err)
	}
	addr := freeAddr(t)
	host, port, _ := net.SplitHostPort(addr) // freeAddr's form
	flags = append(flags, "--model", path, "--host", host, "--port", port, "--api-key", apiKey)
	flags = append(flags, strings.Fields("--offline --no-ui --threads 1 --ctx-size 8192 --parallel 2 --cache-ram 0 --temp 0 --n-predict 1000")...)
	cmd := exec.Command(tool(t, "llama", "llama-server"), flags...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	startServer(t, cmd, "http://"+addr+"/health")
	return "http://" + addr
}

// inFrontOf starts toolmend with settings that lack their prefix, and returns its URL.
func inFrontOf(t *testing.T, upstream string, settings ...string) string {
	t.Helper()
	env := []string{"TOOLMEND_UPSTREAM=" + upstream}
	for _, s := range settings {
		env = append(env, "TOOLMEND_"+s)
	}
	url, _ := startToolmend(t, env...)
	return url
}

// dictate is the request's member that makes llama-server write this text, about a byte a token.
func dictate(text string) json.RawMessage {
	grammar, _ := json.Marshal(fmt.Sprintf("root ::= %q", text)) // a string can always be written
	return json.RawMessage(`{"grammar":` + string(grammar) + `}`)
}

// The one template would overrule the names, so there are no probes.
func TestLlamaReparseReadsEachFamily(t *testing.T) {
	const deepSeekCall = "<｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather\n```json\n%s\n```<｜tool▁call▁end｜>"
	spell := func(before, each, between, after string) string {
		return before + fmt.Sprintf(each, tromso.Arguments) + between + fmt.Sprintf(each, rome.Arguments) + after
	}
	llama := startLlama(t, tinyModel{})
	for model, text := range map[string]string{
		"Qwen3-32B":        spell("\n", "<tool_call>\n{\"name\": \"get_weather\", \"arguments\": %s}\n</tool_call>", "\n", ""),
		"DeepSeek-V3-0324": spell("<｜tool▁calls▁begin｜>", deepSeekCall, "\n", "<｜tool▁calls▁end｜>"),
		"DeepSeek-V3.1":    spell("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>%s<｜tool▁call▁end｜>", "", "<｜tool▁calls▁end｜>"),
		"Ministral-3-8B":   spell("", "[TOOL_CALLS]get_weather[ARGS]%s", "", ""),
		"Kimi-K2-Instruct": spell("<|tool_calls_section_begin|>",
			"<|tool_call_begin|>functions.get_weather:0<|tool_call_argument_begin|>%s<|tool_call_end|>", "", "<|tool_calls_section_end|>"),
		"DeepSeek-V3.2": strings.NewReplacer("</", "</｜DSML｜", "<", "<｜DSML｜").Replace("\n\n<function_calls>\n<invoke name=\"get_weather\">\n" +
			"<parameter name=\"city\" string=\"true\">Tromsø</parameter>\n<parameter name=\"days\" string=\"false\">3</parameter>\n</invoke>\n" +
			"<invoke name=\"get_weather\">\n<parameter name=\"city\" string=\"true\">Rome</parameter>\n</invoke>\n</function_calls>"),
		"Qwen3-Coder-30B": "\n\n<tool_call>\n<function=get_weather>\n<parameter=city>\nTromsø\n</parameter>\n<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>\n" +
			"<tool_call>\n<function=get_weather>\n<parameter=city>\nRome\n</parameter>\n</function>\n</tool_call>",
		"GLM-4.7": "<tool_call>get_weather<arg_key>city</arg_key><arg_value>Tromsø</arg_value><arg_key>days</arg_key><arg_value>3</arg_value></tool_call>" +
			"<tool_call>get_weather<arg_key>city</arg_key><arg_value>Rome</arg_value></tool_call>",
		"gemma-4-31B": `<|tool_call>call:get_weather{city:<|"|>Tromsø<|"|>,days:3}<tool_call|><|tool_call>call:get_weather{city:<|"|>Rome<|"|>}<tool_call|>`,
	} {
		t.Run(model, func(t *testing.T) {
			j := job{URL: inFrontOf(t, llama, "MODE=reparse", "RECIPE=off"), Model: model, Extra: dictate(asks.Text + text)}
			eachClient(t, chatSDKs, func(t *testing.T, c client) { c.want(t, c.run(t, j), turn{Text: asks.Text, Calls: asks.Calls}) })
		})
	}
}

func TestLlamaToolLoop(t *testing.T) {
	llama := startLlama(t, forecaster, "--alias", "Qwen3-tiny")
	for _, mode := range []string{"reparse", "repair", "buffer"} {
		t.Run(mode, func(t *testing.T) {
			j := job{URL: inFrontOf(t, llama, "MODE="+mode, "TRANSLATE=messages,responses"), Model: "Qwen3-tiny", Turns: 2}
			eachClient(t, slices.Concat(chatSDKs, translatedSDKs), func(t *testing.T, c client) { c.want(t, c.run(t, j), asks, tells) })
		})
	}
}

func TestLlamaAutoChangesNothing(t *testing.T) {
	llama := startLlama(t, forecaster, "--alias", "Qwen3-tiny")
	proxy := inFrontOf(t, llama)
	eachClient(t, chatSDKs, func(t *testing.T, c client) {
		straight, proxied := c.run(t, job{URL: llama, Model: "Qwen3-tiny", Turns: 2}), c.run(t, job{URL: proxy, Model: "Qwen3-tiny", Turns: 2})
		c.want(t, straight, asks, tells)
		c.want(t, proxied, asks, tells)
		for _, tn := range slices.Concat(straight.Turns, proxied.Turns) {
			for i := range tn.Calls {
				tn.Calls[i].ID = "" // the server draws them at random
			}
		}
		if !reflect.DeepEqual(straight, proxied) {
			t.Errorf("\nstraight %#v\n proxied %#v", straight, proxied)
		}
	})
}

func TestLlamaReparseForcesACall(t *testing.T) {
	const refusal = "I would rather not."
	unwilling := tinyModel{{pieces: []string{refusal}, urged: "<tool_call>\n{\"name\": \"get_weather\", \"arguments\": " + rome.Arguments + "}\n</tool_call>"}}
	proxy := inFrontOf(t, startLlama(t, unwilling), "MODE=reparse", "PARSER=qwen3")
	const named = `{"type":"function","function":{"name":"get_weather"}}`
	choices := map[string][]string{
		"chat":      {`"required"`, named},
		"ai":        {`"required"`, named},
		"messages":  {`{"type":"any"}`, `{"type":"tool","name":"get_weather"}`},
		"responses": {`"required"`, `{"type":"function","name":"get_weather"}`},
	}
	eachClient(t, slices.Concat(chatSDKs, translatedSDKs), func(t *testing.T, c client) {
		c.want(t, c.run(t, job{URL: proxy}), turn{Text: refusal})
		for _, choice := range choices[c.api] {
			got := c.run(t, job{URL: proxy, Extra: json.RawMessage(`{"tool_choice":` + choice + `}`)})
			for i := range got.Turns {
				got.Turns[i].Text = strings.TrimPrefix(got.Turns[i].Text, refusal) // llama.cpp's own grammar lets text come first
			}
			c.want(t, got, turn{Calls: []call{rome}})
		}
	})
}

func TestLlamaOverflowInEachAPIsTerms(t *testing.T) {
	proxy := inFrontOf(t, startLlama(t, forecaster), "MODE=reparse", "PARSER=qwen3")
	long := strings.Repeat("x", 5000)
	eachClient(t, translatedSDKs, func(t *testing.T, c client) {
		field, want := "system", " tokens > 4096 maximum"
		if c.api == "responses" {
			field, want = "instructions", "context_length_exceeded"
		}
		got := c.run(t, job{URL: proxy, Extra: json.RawMessage(fmt.Sprintf("{%q:%q}", field, long))})
		if !strings.HasPrefix(got.Error, "BadRequestError") || !strings.Contains(got.Error, want) {
			t.Errorf("got %+v, want a 400 with %q", got, want)
		}
	})
}

func TestLlamaCountsTokens(t *testing.T) {
	llama := startLlama(t, forecaster)
	proxy := inFrontOf(t, llama, "MODE=reparse", "PARSER=qwen3")
	const request = `{"model":"tiny","max_tokens":1,"system":"Be brief.","messages":[{"role":"user","content":"Hi"}]}`
	post := func(path string) gjson.Result {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy+path, strings.NewReader(request))
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("X-Api-Key", apiKey)
		return gjson.Parse(answerTo(t, req))
	}
	counted, used := post("/v1/messages/count_tokens?beta=true").Get("input_tokens").Int(), post("/v1/messages").Get("usage")
	if counted == 0 || counted != used.Get("input_tokens").Int()+used.Get("cache_read_input_tokens").Int() {
		t.Errorf("counted %d tokens, but the answer used %s", counted, used.Raw)
	}
}

func TestDoctorKnowsLlama(t *testing.T) {
	llama := startLlama(t, forecaster, "--alias", "tiny")
	doctor := func(key string) (string, error) {
		cmd := exec.Command(binary, "doctor", llama)
		cmd.Env = []string{"OPENAI_API_KEY=" + key}
		out, err := cmd.CombinedOutput()
		return strings.Join(strings.Fields(string(out)), " "), err
	}
	report, err := doctor(apiKey)
	if err != nil {
		t.Fatalf("%v: %s", err, report)
	}
	for _, want := range []string{"Server llama.cpp", "Model tiny", "Family qwen3 (by the server's chat template", "Recipe apply_template",
		"Tool parser on", "Reasoning parser on", "without toolmend None"} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q: %s", want, report)
		}
	}
	settings := regexp.MustCompile(`TOOLMEND_\w+=\S+`).FindAllString(report, -1)
	if want := []string{"TOOLMEND_UPSTREAM=" + llama}; !slices.Equal(settings, want) {
		t.Fatalf("it advises %q, want %q", settings, want)
	}
	proxy, _ := startToolmend(t, settings...)
	c := newClient(t, pythonChat, true)
	c.want(t, c.run(t, job{URL: proxy, Turns: 2}), asks, tells)

	if report, err := doctor("wrong"); err == nil || !strings.Contains(report, "--api-key") {
		t.Errorf("with a wrong key: %v: %s", err, report)
	}
}
