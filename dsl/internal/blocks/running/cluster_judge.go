package running

import (
	"regexp"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/entropy"
	"lmx/internal/table"
	"lmx/runtime"
)

// An opinion is what a judge said of a pair.
type opinion struct {
	label    string
	verdict  entropy.Verdict
	unparsed bool
	madeUp   bool // by a rehearsal, for a hosted judge
}

// An entailmentJudge gives an opinion of each pair of texts, under a progress bar with the given title.
type entailmentJudge func(title string, pairs []passage) ([]opinion, error)

var verdictsByName = map[string]entropy.Verdict{"entailment": entropy.Entailment, "neutral": entropy.Neutral, "contradiction": entropy.Contradiction}

// readJudge returns nil if it reports a mistake.
func readJudge(a *step.Args, over *table.Table) entailmentJudge {
	if model, isHosted := passes.HostedModel(a, "judge"); isHosted {
		return hostedJudge(a, model, over)
	}
	model, ok := step.Handle[*step.Model](a, "judge")
	switch {
	case !ok:
		return nil
	case model.Info().Generates:
		return promptedJudge(a, model, over)
	case !model.Info().Classifies:
		passes.RefuseModel(a, "judge", model, "classify or generate")
		return nil
	}
	return classifyingJudge(a, model, over)
}

func classifyingJudge(a *step.Args, model *step.Model, over *table.Table) entailmentJudge {
	labels := model.Info().Labels
	needs := []string{"entailment"}
	if a.Known("strict") && !a.Bool("strict") {
		needs = append(needs, "contradiction")
	}
	for _, needed := range needs {
		if !slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, needed) }) {
			a.Errorf("judge", "Not an entailment model", "%s has the labels %q, and none is %q. If one means that, name it so in id2label in its config.json.",
				model.Source, labels, needed)
			return nil
		}
	}
	expr := a.Row("context", over)
	return func(title string, pairs []passage) ([]opinion, error) {
		contexts, err := tabular.PresentOrNil(expr, over)
		if err != nil {
			return nil, err
		}
		for i, p := range pairs {
			if context, ok := contexts[p.row].(string); ok {
				pairs[i].text, pairs[i].pair = context+" "+p.text.(string), context+" "+p.pair.(string)
			}
		}
		results, err := (&classifier{Args: a, over: over, model: model, source: "texts", unit: "pairs", title: title}).run(pairs)
		opinions := make([]opinion, len(results))
		for i, result := range results {
			label := labels[result.best()]
			verdict, named := verdictsByName[strings.ToLower(label)]
			if !named {
				verdict = entropy.Neutral
			}
			opinions[i] = opinion{label: label, verdict: verdict}
		}
		return opinions, err
	}
}

func promptedJudge(a *step.Args, model *step.Model, over *table.Table) entailmentJudge {
	if !a.Has("prompt") {
		a.Errorf("judge", "Missing required argument", "%s cannot classify, so as a judge it needs a \"prompt\" that holds row.premise and row.hypothesis.", model.Source)
		return nil
	}
	read := func(asked *table.Table) *passes.Prompts {
		return &passes.Prompts{
			Attribute: "prompt", Chat: a.Bool("chat"), ParsesControls: a.Bool(passes.ControlAttribute.Name),
			Expr: a.Row("prompt", asked), Variables: a.Row(passes.VariablesAttribute.Name, asked), Over: asked,
		}
	}
	if !read(withPairs(over.Outline(), nil)).Chat && a.Known("chat") {
		passes.RefuseChatOptions(a, passes.VariablesAttribute.Name)
	}
	return func(title string, pairs []passage) ([]opinion, error) {
		asked := pairTable(over, pairs)
		g := &generator{
			Args: a, over: asked, model: model, samples: 1, request: runtime.GenerateRequest{MaxTokens: a.Int("max_tokens")},
			prompts: read(asked),
		}
		replies, err := g.replies(title, "pairs")
		opinions := make([]opinion, len(replies))
		for i, reply := range replies {
			opinions[i] = parseOpinion(reply)
		}
		return opinions, err
	}
}

// pairTable has each pair's row, for a prompt to read.
func pairTable(over *table.Table, pairs []passage) *table.Table {
	return withPairs(over.Select(step.Items[int](table.Map(pairs, func(p passage) int { return p.row }))), pairs)
}

// withPairs adds the pairs' columns, which hide any of the table's own.
func withPairs(t *table.Table, pairs []passage) *table.Table {
	t.Columns = slices.DeleteFunc(slices.Clone(t.Columns), func(c *table.Column) bool { return c.Name == "premise" || c.Name == "hypothesis" })
	return t.With(
		&table.Column{Name: "premise", Type: table.String.Type(), Values: table.Map(pairs, func(p passage) any { return p.text })},
		&table.Column{Name: "hypothesis", Type: table.String.Type(), Values: table.Map(pairs, func(p passage) any { return p.pair })})
}

var verdictWord = regexp.MustCompile(`entailment|neutral|contradiction`)

// parseOpinion takes a reply that names one verdict. One that names several has only echoed the prompt.
func parseOpinion(reply string) opinion {
	if named := slices.Compact(verdictWord.FindAllString(strings.ToLower(reply), -1)); len(named) == 1 {
		return opinion{label: reply, verdict: verdictsByName[named[0]]}
	}
	return opinion{label: reply, verdict: entropy.Neutral, unparsed: true}
}
