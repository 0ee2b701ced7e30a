package servers

import (
	"slices"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
)

// A Recipe is how one server takes one of the ways past its running parsers.
type Recipe struct {
	Name config.Recipe
	Sets []Setting // in every request
	// A probe's few tokens cannot show what becomes of a whole turn, so these are known from the servers.
	Only, Except []string // the families that it serves, if not all; those that it does not
	// MayDropMarkers says that special tokens stay only if the server's flags want them, so a probe must see a call begin.
	MayDropMarkers bool
}

// A Setting is a top-level field of a request, with its JSON value. An empty one removes it.
type Setting struct{ Key, Value string }

// Detokenize is a server's route from token ids to text.
type Detokenize struct {
	Path    string
	Options string // members of the request, each with a comma after it
	Text    string // the member of the answer
}

const none = `"none"`

var (
	keepTokens    = Setting{"skip_special_tokens", "false"}
	noTokenSpaces = Setting{"spaces_between_special_tokens", "false"}
	keepReasoning = Setting{"separate_reasoning", "false"}

	// Token ids leave the parsers running, and two of them fail the request: Hunyuan-A13B's on a step of several
	// tokens, and InternLM's on a second call or a cut one.
	vllmRecipes = []Recipe{
		{Name: config.RecipeApplyTemplate, Sets: []Setting{keepTokens, noTokenSpaces}, Only: []string{"hunyuan_a13b", "internlm"}},
		{Name: config.RecipeTokenIDs, Sets: []Setting{{"return_token_ids", "true"}}},
	}

	// Under "none" most templates get no tools, so the prompt goes up rendered. Kimi K3 would then get a grammar that
	// forbids calls, and the chat route of DeepSeek V4 always takes </think> out of the text.
	sglangRecipes = []Recipe{
		{Name: config.RecipeInputIDs, Sets: []Setting{keepTokens, keepReasoning, {"tool_choice", none}}, Except: []string{"kimi_k3", "deepseek_v4", "deepseek_v41"}},
		{Name: config.RecipeInputIDs, Sets: []Setting{keepTokens, keepReasoning, {Key: "tool_choice"}, {Key: "tools"}}, Only: []string{"kimi_k3"}},
		{Name: config.RecipeApplyTemplate, Sets: []Setting{keepTokens}, Only: []string{"deepseek_v4", "deepseek_v41"}},
	}

	// Under "none" its parser still runs, and for other families drops markers, repeats the prompt's end or fails.
	llamaCppRecipes = []Recipe{
		{Name: config.RecipeApplyTemplate},
		{Name: config.RecipeToolChoiceNone, Sets: []Setting{{"reasoning_format", none}, {"tool_choice", none}}, Only: []string{
			"deepseek_v3", "deepseek_v31", "deepseek_v32", "deepseek_v4", "gemma4", "glm45", "glm47", "kimi_k2", "llama3_json",
			"minimax_m2", "minimax_m3", "poolside_v1", "qwen3", "qwen3_coder",
		}},
	}

	// The first works until TensorRT-LLM#14290, and the second on later versions.
	trtllmRecipes = []Recipe{
		{Name: config.RecipeNamedChoice, Sets: []Setting{keepTokens, noTokenSpaces}},
		{Name: config.RecipeResponses, Sets: []Setting{{"store", "false"}, {"tool_choice", none}}, MayDropMarkers: true},
	}
)

// Serves reports whether the row is for the family.
func (r Recipe) Serves(f *parsers.Family) bool {
	return (r.Only == nil || slices.Contains(r.Only, f.ID())) && !slices.Contains(r.Except, f.ID())
}

// Recipe returns the server's row for a recipe and a family, which is empty if it has none.
func (p *Profile) Recipe(name config.Recipe, f *parsers.Family) Recipe {
	if i := slices.IndexFunc(p.Recipes, func(r Recipe) bool { return r.Name == name && r.Serves(f) }); i >= 0 {
		return p.Recipes[i]
	}
	return Recipe{}
}

// ShowsPrompt reports whether the server shows the prompt that it makes of a chat request.
func (p *Profile) ShowsPrompt() bool { return p.TemplatePath != "" || p.Detokenize.Path != "" }
