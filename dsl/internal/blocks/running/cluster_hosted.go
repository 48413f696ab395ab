package running

import (
	"errors"
	"fmt"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/entropy"
	"lmx/internal/hosted"
	"lmx/internal/table"
)

const (
	// hostedJudgeTokens leaves room for a judge that explains itself, since a reply that is cut off is of no use.
	hostedJudgeTokens = 256
	entailmentPrompt  = "Premise: %s\nHypothesis: %s\n\nDoes the premise entail the hypothesis? Reply with one word: entailment, neutral or contradiction."
	contextPrompt     = "Both texts below respond to this: %s\n\n"
)

func hostedJudge(a *step.Args, model *step.Hosted, over *table.Table) entailmentJudge {
	passes.RefuseForHosted(a, model, []string{"template_variables", "parse_control_tokens"})
	maxTokens := hostedJudgeTokens
	if a.IsSet("max_tokens") {
		maxTokens = a.Int("max_tokens")
	}
	requestsFor := hostedQuestions(a, over)
	return func(title string, pairs []passage) ([]opinion, error) {
		requests, err := requestsFor(pairs)
		if err != nil {
			return nil, err
		}
		for i := range requests {
			requests[i].MaxTokens = maxTokens
		}
		replies, err := a.Ask(model, title, requests)
		if failed, ok := errors.AsType[*hosted.RequestError](err); ok {
			err = passes.FailRow(a, "judge", "Cannot judge", over, pairs[failed.Index].row, failed.Err)
		}
		opinions := make([]opinion, len(replies))
		for i, reply := range replies {
			name := verdictOf(reply, []string{"entailment", "neutral", "contradiction"})
			opinions[i] = opinion{label: describeReply(reply), verdict: verdictsByName[name], unparsed: name == "", madeUp: reply.IsMadeUp}
		}
		return opinions, err
	}
}

// hostedQuestions returns what makes a request of each pair: from the step's prompt, or else from lmx's own.
func hostedQuestions(a *step.Args, over *table.Table) func([]passage) ([]hosted.Request, error) {
	if a.Has("prompt") {
		passes.ReadHostedPrompts(a, "prompt", withPairs(over.Outline(), nil))
		return func(pairs []passage) ([]hosted.Request, error) {
			prompts := passes.ReadHostedPrompts(a, "prompt", pairTable(over, pairs))
			if a.Failed() {
				return nil, a.Diagnostics
			}
			return prompts.Requests()
		}
	}
	if a.IsSet("chat") && a.Known("chat") && !a.Bool("chat") {
		a.Errorf("chat", "Missing required argument", `Without a chat, a hosted judge needs a "prompt" that holds row.premise and row.hypothesis.`)
	}
	expr := a.Row("context", over)
	return func(pairs []passage) ([]hosted.Request, error) {
		contexts, err := tabular.PresentOrNil(expr, over)
		if err != nil {
			return nil, err
		}
		requests := make([]hosted.Request, len(pairs))
		for i, p := range pairs {
			question := fmt.Sprintf(entailmentPrompt, p.text, p.pair)
			if context, ok := contexts[p.row].(string); ok {
				question = fmt.Sprintf(contextPrompt, context) + question
			}
			requests[i].Messages = []hosted.Message{{Role: "user", Content: question}}
		}
		return requests, nil
	}
}

// costliestVerdict has every pair judged both ways and no two texts joined, so that a plan counts the most requests there can be.
func costliestVerdict(p entropy.Pair) entropy.Verdict {
	if p.Premise < p.Hypothesis {
		return entropy.Entailment
	}
	return entropy.Contradiction
}
