package running

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/step"
	"lmx/internal/hosted"
	"lmx/internal/table"
)

var hostedFields = []table.Field{
	tabular.Field("text", table.String, "The answer, without its stop or the white space around it. It is null if it was refused or filtered."),
	tabular.Field("raw_text", table.String, "The same, not trimmed."),
	tabular.Field("finish", table.String, "Why it ended: `stop` if it is whole, or else `length`, `refusal`, `filter` or `other`."),
	tabular.Field("refusal", table.String, "What the server said, if it refused or filtered."),
	tabular.Field("thinking", table.String, "The reply's `reasoning_content`, if it has any."),
	tabular.Field("tokens", table.Int, "The reply's tokens with any thinking, if the server counts them."),
	tabular.Field("prompt_tokens", table.Int, "Those of the prompt."),
	tabular.Field("served_by", table.String, "The server's own name for the model."),
}

// generateHosted builds a generate block whose model is hosted. Each sample is a request of its own: not every server takes n,
// and a larger n then pays only for the samples that it adds.
func generateHosted(a *step.Args, model *step.Hosted) (_ step.Result, err error) {
	passes.RefuseForHosted(a, model,
		[]string{"start_token", "tools", "template_variables", "parse_control_tokens", "split_thinking", "ignore_eos", "entropy"},
		"capture", "intervention", "guide", "companion")
	if a.Failed() {
		return step.Result{}, nil
	}
	g := &generator{Args: a, samples: 1}
	if g.over, g.sources, err = passes.SweptInput(a); g.over == nil {
		return step.Result{}, err
	}
	g.readSampling()
	columnType := g.columnType(slices.Concat(hostedFields, verdictFields(a)))
	prompts := passes.ReadHostedPrompts(a, passes.PromptSource(a), g.over)
	if !a.Ready() {
		return tabular.Extended(a, g.over, columnType, nil), nil
	}

	asked, err := prompts.Requests()
	if err != nil {
		return step.Result{}, err
	}
	var requests []hosted.Request
	for row, r := range asked {
		r.MaxTokens, r.Stop, r.Temperature, r.TopK, r.TopP = g.request.MaxTokens, g.request.Stop, g.request.Temperature, g.request.TopK, g.request.TopP
		for _, r.Seed = range g.seeds(row) {
			requests = append(requests, r)
		}
	}
	replies, err := a.Ask(model, a.Address, requests)
	if failed, ok := errors.AsType[*hosted.RequestError](err); ok {
		err = passes.FailRow(a, "model", "Cannot generate", g.over, failed.Index/g.samples, failed.Err)
	}
	if err != nil {
		return step.Result{}, err
	}
	return tabular.Extended(a, g.over, columnType, g.hostedValues(replies)), nil
}

func (g *generator) hostedValues(replies []step.Reply) []any {
	var unusable []step.Reply
	answers := table.Map(replies, func(reply step.Reply) map[string]any {
		answer, usable := hostedAnswer(reply.Reply), !reply.IsWithheld()
		if g.verdicts != nil {
			answer["verdict"] = nullIfZero(verdictOf(reply, g.verdicts))
			usable = answer["verdict"] != nil
		}
		if !usable {
			unusable = append(unusable, reply)
		}
		return answer
	})
	if len(unusable) > 0 {
		lack := "text"
		if g.verdicts != nil {
			lack = "verdict"
		}
		g.Session.Display.Warn(fmt.Sprintf("%s: %d of %d replies have no %s, such as %q", g.Address, len(unusable), len(replies), lack, describeReply(unusable[0])))
	}
	if !g.isList {
		return answers
	}
	return table.Map(slices.Collect(slices.Chunk(answers, g.samples)), func(samples []any) []any { return samples })
}

func hostedAnswer(r hosted.Reply) map[string]any {
	answer := map[string]any{
		"finish": r.Finish, "thinking": nullIfZero(strings.TrimSpace(r.Thinking)), "served_by": nullIfZero(r.ServedBy),
		"tokens": nullIfZero(int64(r.Tokens)), "prompt_tokens": nullIfZero(int64(r.PromptTokens)),
	}
	if r.IsWithheld() {
		answer["refusal"] = cmp.Or(r.Refusal, r.Text)
	} else {
		answer["text"], answer["raw_text"] = strings.TrimSpace(r.Text), r.Text
	}
	return answer
}

func nullIfZero[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

// describeReply is a reply's text, after how it ended if it is not whole.
func describeReply(r step.Reply) string {
	text := strings.TrimSpace(cmp.Or(r.Refusal, r.Text))
	if r.Finish == hosted.Stopped {
		return text
	}
	return strings.TrimSpace(fmt.Sprintf("[%s] %s", r.Finish, text))
}
