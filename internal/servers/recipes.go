package servers

import (
	"slices"

	"github.com/toolmend/toolmend/config"
)

// A Recipe is how one server takes one of the ways past its running parsers.
type Recipe struct {
	Name   config.Recipe
	Sets   []Setting // in every request
	Except []string  // families whose calls vanish so, which a probe's few tokens cannot show
	// MayDropMarkers says that special tokens stay only if the server's flags want them, so a probe must see a call begin.
	MayDropMarkers bool
}

// A Setting is a top-level field of a request, with its JSON value.
type Setting struct{ Key, Value string }

// Detokenize is a server's route from token ids to text.
type Detokenize struct {
	Path    string
	Options string // members of the request, each with a comma after it
	Text    string // the member of the answer
}

const none = `"none"`

var (
	vllmRecipes = []Recipe{{Name: config.RecipeTokenIDs, Sets: []Setting{{"return_token_ids", "true"}}}}

	// Under "none" most templates get no tools, and Kimi K3 gets a grammar that forbids calls.
	sglangRecipes = []Recipe{{Name: config.RecipeInputIDs, Sets: []Setting{{"skip_special_tokens", "false"}, {"separate_reasoning", "false"}}}}

	llamaCppRecipes = []Recipe{
		{Name: config.RecipeToolChoiceNone, Sets: []Setting{{"reasoning_format", none}, {"tool_choice", none}}, Except: []string{"gpt_oss"}},
		{Name: config.RecipeApplyTemplate},
	}

	// The first works until TensorRT-LLM#14290, and the second on later versions.
	trtllmRecipes = []Recipe{
		{Name: config.RecipeNamedChoice, Sets: []Setting{{"skip_special_tokens", "false"}, {"spaces_between_special_tokens", "false"}}},
		{Name: config.RecipeResponses, Sets: []Setting{{"store", "false"}, {"tool_choice", none}}, MayDropMarkers: true},
	}
)

// Recipe returns the server's row for a recipe, which is empty if it has none.
func (p *Profile) Recipe(name config.Recipe) Recipe {
	if i := slices.IndexFunc(p.Recipes, func(r Recipe) bool { return r.Name == name }); i >= 0 {
		return p.Recipes[i]
	}
	return Recipe{}
}

// ShowsPrompt reports whether the server shows the prompt that it makes of a chat request.
func (p *Profile) ShowsPrompt() bool { return p.TemplatePath != "" || p.Detokenize.Path != "" }
