package running

import (
	"math"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const (
	scoreVersion = "score 1"
	maxTop       = 256
)

var (
	topTokenType = table.RecordOf(tabular.Field("text", table.String, ""), tabular.Field("id", table.Int, ""), tabular.Field("log_prob", table.Float, ""))

	scoreFields = []table.Field{
		tabular.Field("log_prob", table.Float, "The sum of the log-probabilities of the continuation's tokens."),
		tabular.Field("mean_log_prob", table.Float, "Their mean."),
		tabular.Field("tokens", table.Int, "How many were scored."),
		tabular.Field("ids", table.TokenIDs, "Those tokens."),
		tabular.Field("log_probs", table.TokenFloats, "The terms of `log_prob`."),
	}
	scoreChoiceFields = []table.Field{
		tabular.Field("text", table.String, "The choice."),
		tabular.Field("share", table.Float, "Its probability, over the sum of those of the row's choices."),
	}
	scoreTopFields = []table.Field{
		tabular.ListField("top", table.ListOf(topTokenType), "For each scored token, the likeliest ones in its place, as `{text, id, log_prob}`. With no continuation there is one such list. `top[0][0]` is the greedy first token."),
	}
	scoreGreedyFields = []table.Field{
		tabular.Field("is_greedy", table.Bool, "Whether each scored token is the likeliest in its place, as in lm-evaluation-harness."),
	}
	scorePrefixFields = []table.Field{
		tabular.ListField("prefixes", table.ListOf(table.String.Type()), "For each of `top`, the continuation so far with that token at its end, as a `guide` would read it: trimmed, and without special tokens."),
	}
	scoreDivergenceFields = []table.Field{
		tabular.Field("cross_entropy", table.Float, "Minus `mean_log_prob`."),
		tabular.Field("unedited_cross_entropy", table.Float, "The same with no intervention."),
		tabular.Field("kl", table.Float, "KL(unedited ‖ edited) over the whole vocabulary, in nats: the mean over the scored tokens."),
		tabular.Field("unedited_log_probs", table.TokenFloats, "`log_probs` with no intervention."),
		tabular.Field("kls", table.TokenFloats, "The terms of `kl`."),
	}
)

var ScoreBlock = &step.Schema{
	Type:  "score",
	Named: true,
	Doc: "Measures how likely a continuation of each row's prompt is. Give `prompt` or `messages`; " +
		"and `continuation`, `choices`, or neither, to capture the prompt or to get its `top` next tokens.",
	Attributes: []step.Attribute{
		tabular.OverAttribute, passes.SweepAttribute,
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "A model that generates."},
		passes.PromptAttribute, passes.StartAttribute, passes.ChatAttribute, passes.MessagesAttribute, passes.ToolsAttribute, passes.VariablesAttribute, passes.ContinueAttribute, passes.ControlAttribute,
		{Name: "continuation", Type: passes.TextOrIDs, PerRow: true, Doc: "Tokenized together with the prompt, so after plain text it usually starts with a space. A reply to a chat needs none: it gets any that the template writes. To score a whole text, give it here after an empty prompt: its first token then follows the model's start token. Token ids are used as they are."},
		{Name: "choices", Type: lang.ListOf(passes.TextOrIDs), PerRow: true, Doc: "Several continuations. The column is then a list, in the same order."},
		{Name: "max_tokens", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Scores only the first tokens of a continuation."},
		{Name: "window", Type: lang.Whole, Bound: step.AtLeast(2), Doc: "Scores a long text in pieces of this many tokens. Each scores those past the end of the one before, but never its own first. It takes no captures, and only edits of all tokens."},
		{Name: "stride", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "How many tokens apart the windows start. By default, half a `window`."},
		{Name: "greedy", Type: lang.Bool, Default: false, Doc: "Also works out `is_greedy`."},
		{Name: "top", Type: lang.Whole, Bound: step.From(1, maxTop), Doc: "Also keeps this many of the likeliest tokens. With no continuation, they are those that could follow the prompt."},
		{Name: "prefixes", Type: lang.Bool, Default: false, Doc: "With `top`: also spells out the text that each of those tokens would make."},
		{Name: "divergence", Type: lang.Bool, Default: false, Doc: "Also runs the model without the interventions, and compares the two."},
	},
	Blocks: []*step.Schema{passes.CaptureBlock, passes.InterventionBlock},
	Yields: []step.Yield{
		{Doc: "Adds a column that holds a score, or a list of them. A score has its captures, and if there is a continuation:", Fields: scoreFields},
		{Doc: "With `choices`:", Fields: scoreChoiceFields},
		{Doc: "With `greedy`:", Fields: scoreGreedyFields},
		{Doc: "With `top`:", Fields: scoreTopFields},
		{Doc: "With `prefixes`:", Fields: scorePrefixFields},
		{Doc: "With `divergence`:", Fields: scoreDivergenceFields},
	},
	Costly:   true,
	ByRow:    true,
	BuildAll: passes.Together((*runtime.Model).Score, planScore),
}

// scorer is a score block that has been checked.
type scorer struct {
	*step.Args
	over    *table.Table
	model   *step.Model
	prompts *passes.Prompts
	hooks   passes.Hooks
	request runtime.ScoreRequest // the settings that all rows share
	source  string               // the attribute that holds the continuations
	items   []continuation
}

type continuation struct {
	row  int
	text string
	ids  []int32 // in place of text
}

// scored is one continuation as it is stored.
type scored struct {
	IDs              []int32         `json:"ids"`
	LogProbs         []extendedFloat `json:"log_probs"`
	Top              [][]topToken    `json:"top,omitempty"`
	UneditedLogProbs []float32       `json:"unedited,omitempty"`
	KL               []extendedFloat `json:"kl,omitempty"`
	Captures         []*table.Tensor `json:"captures,omitempty"`
	IsGreedy         bool            `json:"is_greedy,omitempty"`
}

// A topToken is one of the likeliest tokens, as it is stored.
type topToken struct {
	Text    string        `json:"text"`
	ID      int32         `json:"id"`
	LogProb extendedFloat `json:"log_prob"`
}

func (s *scored) tensors() []*table.Tensor { return s.Captures }

func planScore(a *step.Args) (_ *passes.Job[runtime.ScoreRequest, runtime.Score], outline step.Result, err error) {
	model, ok := passes.GenerativeModel(a, "score")
	if !ok {
		return nil, outline, nil
	}
	s := &scorer{Args: a, model: model, source: "continuation"}
	if s.over, _, err = passes.SweptInput(a); s.over == nil {
		return nil, outline, err
	}
	s.prompts = passes.ReadPrompts(a, s.over)
	fields := s.readSettings()
	texts := a.Row(s.source, s.over)
	if s.hooks, err = passes.ReadHooks(a, model, s.over, fields, "prompt"); err != nil {
		return nil, outline, err
	}
	columnType := table.RecordOf(slices.Concat(fields, s.hooks.Fields())...)
	if s.source == "choices" {
		columnType = table.ListOf(columnType)
	}
	if !a.Ready() {
		return nil, tabular.Extended(a, s.over, columnType, nil), nil
	}

	if err := s.prompts.Evaluate(); err != nil {
		return nil, outline, err
	}
	if err := s.listItems(texts); err != nil {
		return nil, outline, err
	}
	j, err := s.job(columnType)
	return j, outline, err
}

// readSettings returns the fields of a score.
func (s *scorer) readSettings() (fields []table.Field) {
	s.request = runtime.ScoreRequest{
		MaxTokens: s.Int("max_tokens"), Top: s.Int("top"), Divergence: s.Bool("divergence"), Greedy: s.Bool("greedy"), Window: s.Int("window"), Stride: s.Int("stride"),
	}
	s.checkWindow()
	switch {
	case s.Has("continuation") && s.Has("choices"):
		s.Errorf("choices", "Invalid score", `Give "continuation" or "choices", not both.`)
	case s.Has("continuation"):
		fields = scoreFields
	case s.Has("choices"):
		s.source, fields = "choices", slices.Concat(scoreChoiceFields, scoreFields)
	case len(s.Nested("capture")) == 0 && !s.Has("top") || s.Has("max_tokens") || s.Has("window") || s.request.Divergence || s.request.Greedy:
		s.Errorf("", "Invalid score", `There is nothing to score: give "continuation" or "choices". Only captures and "top" work without them.`)
	}
	if s.request.Greedy || !s.Known("greedy") {
		fields = slices.Concat(fields, scoreGreedyFields)
	}
	if s.Has("top") {
		fields = slices.Concat(fields, scoreTopFields)
	}
	if s.Bool("prefixes") || !s.Known("prefixes") {
		fields = slices.Concat(fields, scorePrefixFields)
		if s.Bool("prefixes") && !s.Has("top") {
			s.Errorf("prefixes", "Missing required argument", `"prefixes" needs "top".`)
		}
	}
	if s.request.Divergence || !s.Known("divergence") {
		fields = slices.Concat(fields, scoreDivergenceFields)
	}
	return fields
}

func (s *scorer) checkWindow() {
	switch r, info := s.request, s.model.Info(); {
	case !s.Has("window") && s.Has("stride"):
		s.Errorf("stride", "Missing required argument", `"stride" needs "window".`)
	case r.Window == 0:
	case r.Window > info.Context:
		s.Errorf("window", "Invalid value", "The window is %d tokens, but the context of %s is %d.", r.Window, s.model.Source, info.Context)
	case r.Stride > r.Window:
		s.Errorf("stride", "Invalid value", "A stride of %d would skip tokens. Use at most the window, %d.", r.Stride, r.Window)
	case len(s.Nested("capture")) > 0:
		s.Errorf("window", "Invalid score", "A token may lie in several windows, so they take no captures.")
	}
}

func (s *scorer) listItems(expr *lang.RowExpr) error {
	values, err := tabular.PresentOrNil(expr, s.over)
	for row, value := range values {
		items := []any{value}
		if s.source == "choices" {
			items = value.([]any)
		}
		for _, item := range items {
			text, ids, err := passes.TextOrTokens(item)
			if err != nil {
				return passes.RowError(expr, s.over, row, err)
			}
			if item != nil && text == "" && len(ids) == 0 {
				return lang.Errorf(expr.Range(), "Invalid value", "A continuation is empty for %s, so it has no probability. Filter it out.", lang.DescribeRow(s.over, row))
			}
			s.items = append(s.items, continuation{row, text, ids})
		}
	}
	return err
}

func (s *scorer) job(columnType table.Type) (*passes.Job[runtime.ScoreRequest, runtime.Score], error) {
	identity, err := s.model.Identity(s.Context)
	if err != nil {
		return nil, err
	}
	j := &passes.Job[runtime.ScoreRequest, runtime.Score]{Args: s.Args, Model: s.model}
	j.Bucket, j.Unit = store.KeyOf(scoreVersion, identity, s.request.MaxTokens, s.request.Top, s.request.Divergence, s.hooks.Settings()), progress.Rows
	if r := s.request; r.Greedy || r.Window > 0 {
		j.Bucket = store.KeyOf(j.Bucket, r.Greedy, r.Window, r.Stride)
	}
	for _, c := range s.items {
		var written any = c.text
		if c.ids != nil {
			written = c.ids
		} else if c.text == "" && s.request.Top > 0 {
			written = []string{"next tokens"} // a cache may hold the same row without them
		}
		j.Keys = append(j.Keys, store.KeyOf(s.prompts.ContinuedKey(c.row), written, s.hooks.RowSettings(c.row)))
		j.PromptKeys = append(j.PromptKeys, s.prompts.Keys[c.row])
	}
	j.Request = func(item int, shared *passes.Window) (r runtime.ScoreRequest, err error) {
		r, row := s.request, s.items[item].row
		r.Continuation, r.ContinuationIDs = s.items[item].text, s.items[item].ids
		if r.Prompt, err = s.prompts.Encode(row, shared); err == nil {
			r.Edits, r.Captures, err = s.hooks.Requests(row, r.Prompt, shared)
		}
		return r, err
	}
	j.RecordOf = func(item int, score runtime.Score) (store.Record, error) {
		stored := scored{score.IDs, converted[extendedFloat](score.LogProbs), nil, score.UneditedLogProbs, converted[extendedFloat](score.KL), passes.CapturedTensors(score.Captures, j.Bucket, j.Keys[item]), score.IsGreedy}
		tokenizer, err := s.model.Tokenizer(s.Context)
		if err != nil {
			return nil, err
		}
		for _, top := range score.Top {
			stored.Top = append(stored.Top, spell(top, tokenizer))
		}
		return step.Pack(stored, stored.Captures)
	}
	j.FailItem = func(item int, err error) error {
		return passes.FailRow(s.Args, "", "Cannot score", s.over, s.items[item].row, err)
	}
	j.Finish = func(records []store.Record) (step.Result, error) {
		values, err := s.values(records)
		return tabular.Extended(s.Args, s.over, columnType, values), err
	}
	return j, nil
}

func (s *scorer) values(records []store.Record) ([]any, error) {
	values := make([]any, s.over.Len())
	for row := 0; s.source == "choices" && row < len(values); row++ {
		values[row] = []any{}
	}
	for item, record := range records {
		stored, err := step.Unpack(record, (*scored).tensors)
		if err != nil {
			return nil, err
		}
		c, score := s.items[item], s.score(s.items[item].row, stored)
		if s.Bool("prefixes") {
			if score["prefixes"], err = s.prefixes(stored); err != nil {
				return nil, err
			}
		}
		if choices, isList := values[c.row].([]any); isList {
			if score["text"], err = s.spelling(c); err != nil {
				return nil, err
			}
			values[c.row] = append(choices, score)
		} else {
			values[c.row] = score
		}
	}
	for _, value := range values {
		addShares(step.Items[map[string]any](value))
	}
	return values, nil
}

func (s *scorer) spelling(c continuation) (string, error) {
	if c.ids == nil {
		return c.text, nil
	}
	tokenizer, err := s.model.Tokenizer(s.Context)
	if err != nil {
		return "", err
	}
	return tokenizer.FromIDs(c.ids).Text, nil
}

func (s *scorer) score(row int, stored *scored) map[string]any {
	score := map[string]any{}
	mean := func(sign float64, terms []float32) any { return table.Number(sign * sum(terms) / float64(len(terms))) }
	s.hooks.AddTo(score, row, stored.Captures)
	if s.request.Top > 0 {
		score["top"] = table.Map(stored.Top, topTokenValues)
	}
	if len(stored.IDs) == 0 {
		return score
	}
	logProbs, kl := converted[float32](stored.LogProbs), converted[float32](stored.KL)
	score["log_prob"], score["mean_log_prob"] = table.Number(sum(logProbs)), mean(1, logProbs)
	score["tokens"], score["ids"], score["log_probs"] = int64(len(stored.IDs)), stored.IDs, logProbs
	if s.request.Greedy {
		score["is_greedy"] = stored.IsGreedy
	}
	if s.request.Divergence {
		score["cross_entropy"], score["unedited_cross_entropy"] = mean(-1, logProbs), mean(-1, stored.UneditedLogProbs)
		score["kl"], score["kls"], score["unedited_log_probs"] = mean(1, kl), kl, stored.UneditedLogProbs
	}
	return score
}

func (s *scorer) prefixes(stored *scored) (lists []any, err error) {
	tokenizer, err := s.model.Tokenizer(s.Context)
	for i := 0; i < len(stored.Top) && err == nil; i++ {
		lists = append(lists, table.Map(stored.Top[i], func(token topToken) string {
			text := tokenizer.Decode(append(stored.IDs[:i:i], token.ID))
			return strings.TrimSpace(strings.TrimRight(text, "\uFFFD")) // part of a character has no text yet
		}))
	}
	return lists, err
}

func spell(top []runtime.Candidate, tokenizer *runtime.Tokenizer) []topToken {
	spelt := make([]topToken, len(top))
	for i, c := range top {
		spelt[i] = topToken{tokenizer.TokenText(c.ID), c.ID, extendedFloat(c.LogProb)}
	}
	return spelt
}

func topTokenValues(top []topToken) []any {
	return table.Map(top, func(c topToken) map[string]any {
		return map[string]any{"text": c.Text, "id": int64(c.ID), "log_prob": table.Number(float64(c.LogProb))}
	})
}

// logProbOf is −∞ for a choice that an edit of the logits has ruled out.
func logProbOf(choice map[string]any) float64 {
	if choice["log_prob"] == nil {
		return math.Inf(-1)
	}
	return table.AsFloat(choice["log_prob"])
}

func addShares(choices []map[string]any) {
	most, total := math.Inf(-1), 0.0
	for _, choice := range choices {
		most = max(most, logProbOf(choice))
	}
	weight := func(choice map[string]any) float64 { return math.Exp(logProbOf(choice) - most) }
	for _, choice := range choices {
		total += weight(choice)
	}
	for _, choice := range choices {
		choice["share"] = table.Number(weight(choice) / total)
	}
}
