package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type options struct {
	root, server    string
	files           []string // none: the project's own
	modes, families []string // no family: all
	only            *regexp.Regexp
	cuts, jobs      int
	llamaFlags      []string // beside the sweep's own

	binary, modelName, running   string
	known                        string
	quick, update, docs, verbose bool

	peers []string // the names of those to play
}

// parseOptions takes flags before, between and after the other arguments. It exits on a flag that it cannot read.
func parseOptions(args []string) (*options, error) {
	o := &options{modes: []string{"repair", "buffer", "reparse"}}
	f := flag.NewFlagSet("e2e/sweep.sh vllm|sglang|llamacpp|first-token [CASES.jsonl...]", flag.ExitOnError)
	list := func(dst *[]string) func(string) error {
		return func(value string) error {
			*dst = strings.Fields(strings.ToLower(strings.ReplaceAll(value, ",", " ")))
			return nil
		}
	}
	f.StringVar(&o.root, "root", ".", "the checkout's `folder`")
	f.Func("modes", "the `modes` to play, with commas; auto is always played (default auto,repair,buffer,reparse)", list(&o.modes))
	f.Func("families", "play only these `families`, with commas", list(&o.families))
	f.Func("only", "play only the cases whose id matches this `regexp`; a cut's id ends in @cutNN; for first-token, the recipes", func(value string) (err error) {
		o.only, err = regexp.Compile(value)
		return err
	})
	f.BoolVar(&o.quick, "quick", false, "play only auto, the server alone where auto is not right, and every fifth cut")
	f.BoolFunc("peers", "also play through LiteLLM, SMG and Forge, in front of vLLM", o.addPeers)
	f.IntVar(&o.cuts, "cuts", 20, "the `number` of places at which a call of each family is cut")
	f.IntVar(&o.jobs, "jobs", 3, "the `number` of families played at once")
	f.Func("bin", "this `file`, instead of a toolmend built from the checkout", func(path string) (err error) {
		o.binary, err = filepath.Abs(path)
		return err
	})
	f.StringVar(&o.modelName, "model-name", "", "serve every family under this `name`, such as prod-llm")
	f.StringVar(&o.running, "running", "", "use the running vLLM or SGLang whose serve.sh printed this `file`")
	f.StringVar(&o.known, "known", "", "succeed if exactly the cases listed in this `file` fail")
	f.BoolVar(&o.update, "update", false, "rewrite the file of --known")
	f.BoolVar(&o.docs, "docs", false, "rewrite this server's tables in docs/faults.md and README.md")
	f.BoolVar(&o.verbose, "v", false, "show what was wanted and got for each failed case, and with --only for each case")

	var words []string
	for {
		_ = f.Parse(args) // it exits instead
		if f.NArg() == 0 {
			break
		}
		words, args = append(words, f.Arg(0)), f.Args()[1:]
	}
	if len(words) > 0 {
		o.server, o.files = strings.ToLower(words[0]), words[1:]
	}
	o.modes = slices.DeleteFunc(o.modes, func(mode string) bool { return mode == defaultMode })
	if o.quick {
		o.modes = nil
	}
	return o, o.check()
}

func (o *options) check() error {
	switch {
	case servers[o.server].title == "" && o.server != firstToken:
		return fmt.Errorf("the server must be vllm, sglang or llamacpp, not %q; --help lists the flags", o.server)
	case o.cuts < 0 || o.jobs < 1:
		return errors.New("--cuts must be at least 0, and --jobs at least 1")
	case o.update && o.known == "":
		return errors.New("--update needs --known")
	case o.partial() && (o.update || o.docs):
		return errors.New("--update and --docs need a whole sweep, without --only and --families")
	case o.quick && o.docs:
		return errors.New("--docs needs the figures that --quick leaves out")
	case o.running != "" && (o.modelName != "" || o.server == "llamacpp"):
		return errors.New("--running is for vllm and sglang, and leaves the model's name to serve.sh")
	case o.peers != nil && (o.server != "vllm" || o.quick || o.docs):
		return errors.New("--peers is for vllm, without --quick and --docs")
	case o.known != "" && !o.update:
		_, err := os.Stat(o.known)
		return err
	}
	return nil
}

func (o *options) partial() bool { return o.only != nil || len(o.families) > 0 }

func (o *options) paths() []string {
	return slices.Concat([]string{alone, defaultMode}, o.modes, o.peers)
}

func (o *options) selects(c textCase) bool {
	inFamily := len(o.families) == 0 || slices.Contains(o.families, c.Family)
	spared := o.quick && c.isCut() && c.cut.place%5 != 3
	return inFamily && !spared && (o.only == nil || o.only.MatchString(c.ID))
}
