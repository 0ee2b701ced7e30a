package parsers

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Template is what a chat template cannot take, or reads in a way of its own. The zero value stands for one with
// no known limits. Its slices and maps must not be changed.
type Template struct {
	// LeadingSystemOnly says that a system message after the first message is refused, dropped, moved to the front,
	// or left without a generation prompt after it.
	LeadingSystemOnly bool `yaml:"leading_system_only"`
	// Developer says that it reads a first message with that role.
	Developer bool
	// Alternates says that it refuses an empty turn, and a conversation in which the user and the assistant do not
	// take turns. Turns with calls, and their results, do not count.
	Alternates bool
	// NeedsUser says that it fails without a message of the user's.
	NeedsUser bool `yaml:"needs_user"`
	// OneCall says that it takes one call a message, and BareCalls that it drops the text beside calls.
	OneCall   bool `yaml:"one_call"`
	BareCalls bool `yaml:"bare_calls"`
	// NoEmptyMembers says that it prints or fails on an assistant's null content or empty list of calls.
	NoEmptyMembers bool `yaml:"no_empty_members"`
	// NeedsDescriptions says that it fails on a tool without a description.
	NeedsDescriptions bool `yaml:"needs_descriptions"`
	// NeedsReasoning says that it fails on an assistant's message without a member for reasoning, which may be empty.
	NeedsReasoning bool `yaml:"needs_reasoning"`
	// TextOnly says that no model with it takes images, which a server may drop without a word.
	TextOnly bool `yaml:"text_only"`
	// ResultImages says that it shows the images in a tool's result.
	ResultImages bool `yaml:"result_images"`
	// HostedTools says that the model has tools of its own, which some servers run for their Responses API.
	HostedTools bool `yaml:"hosted_tools"`

	// ErasesReasoning says that a message of the user's removes all earlier reasoning. KeepReasoning has the
	// members of chat_template_kwargs that prevent it.
	ErasesReasoning bool            `yaml:"erases_reasoning"`
	KeepReasoning   map[string]bool `yaml:"keep_reasoning"`
	// ReasoningInContent says that it does not read reasoning_content, and shows the content beside calls as reasoning.
	ReasoningInContent bool `yaml:"reasoning_in_content"`

	// Switchless says that it lacks the family's thinking switch.
	Switchless bool
	// Efforts are the levels that it tells apart, and none if it reads no effort. EffortKey is the member of
	// chat_template_kwargs that holds one, unless EffortFlags gives a level a member of its own, which is set to true.
	Efforts     []string
	EffortKey   string            `yaml:"effort_key"`
	EffortFlags map[string]string `yaml:"effort_flags"`
}

// Efforts lists the levels of reasoning effort, from the lowest.
func Efforts() []string {
	return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
}

// templates are a file's "template": the family's, and how those of some models differ from it.
type templates struct {
	Template `yaml:",inline"`
	ByModel  []map[string]yaml.Node `yaml:"by_model"` // one entry each; the first whose name is part of the model's counts

	variants []variant // ByModel, laid over Template
}

type variant struct {
	name string
	Template
}

// check also makes the variants.
func (t *templates) check() *mistake {
	m := t.Template.check("template")
	t.variants = nil
	for i, entry := range t.ByModel {
		path := []string{"template", "by_model", strconv.Itoa(i)}
		if len(entry) != 1 {
			return mistakeAt(path...).is("each item of by_model is one name and what differs for it")
		}
		for name, node := range entry {
			v := variant{modelName(name), t.Template}
			v.KeepReasoning, v.EffortFlags = maps.Clone(v.KeepReasoning), maps.Clone(v.EffortFlags)
			if err := decodeKnown(&node, &v.Template); err != nil {
				_, message := explain(err)
				return mistakeAt(path...).is("%s", message)
			}
			m = cmp.Or(m, v.check(path...))
			t.variants = append(t.variants, v)
		}
	}
	return m
}

// decodeKnown is node.Decode, but refuses unknown keys.
func decodeKnown(node *yaml.Node, t *Template) error {
	text, err := yaml.Marshal(node)
	if err != nil {
		return err
	}
	decoder := yaml.NewDecoder(strings.NewReader(string(text)))
	decoder.KnownFields(true)
	return decoder.Decode(t)
}

func (t *Template) check(path ...string) *mistake {
	t.EffortKey = cmp.Or(t.EffortKey, "reasoning_effort")
	for _, level := range slices.Concat(t.Efforts, slices.Sorted(maps.Keys(t.EffortFlags))) {
		if !slices.Contains(Efforts(), level) {
			return mistakeAt(path...).is("the effort %q is not one of %q", level, Efforts())
		}
	}
	return nil
}

// Template returns the limits of a model's chat template. A nil family has none.
func (f *Family) Template(model string) Template {
	if f == nil {
		return Template{}
	}
	name := modelName(model)
	for _, v := range f.spec.Template.variants {
		if strings.Contains(name, v.name) {
			return v.Template
		}
	}
	return f.spec.Template.Template
}
