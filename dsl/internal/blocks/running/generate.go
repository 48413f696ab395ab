package running

import (
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/probefile"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const generateVersion = "generate 2"

var generateFields = []table.Field{
	tabular.Field("text", table.String, "The answer, without its stop or the white space around it."),
	tabular.Field("raw_text", table.String, "The same, not trimmed."),
	tabular.Field("finish", table.String, "Why it ended: `stop`, `eos` or `length`."),
	tabular.Field("tokens", table.Int, "How many tokens begin before the stop or the end token."),
	tabular.Field("log_prob", table.Float, "The sum of their log-probabilities under the model itself."),
	tabular.Field("mean_log_prob", table.Float, "Their mean; 0 for an answer of no tokens."),
	tabular.Field("mean_sampling_log_prob", table.Float, "The same after any guide, temperature, top-k and top-p."),
	tabular.Field("mean_entropy", table.Float, "With `entropy`: the mean over its tokens of the entropy, in nats, of the model's own distribution in that place; 0 for no tokens."),
	tabular.Field("ids", table.TokenIDs, "The answer's tokens."),
	tabular.Field("log_probs", table.TokenFloats, "The terms of `log_prob`."),
	tabular.Field("sampling_log_probs", table.TokenFloats, "The terms of `mean_sampling_log_prob`."),
	tabular.Field("entropies", table.TokenFloats, "The terms of `mean_entropy`."),
	tabular.Field("prompt", table.String, "The prompt, after any chat template."),
	tabular.Field("prompt_ids", table.TokenIDs, "Its tokens."),
}

var reasoningFields = []table.Field{
	tabular.Field("thinking", table.String, "What the model thought, without its marks or the white space around it."),
	tabular.Field("answer", table.String, "What it said after that, trimmed too. It is empty if the thinking did not end."),
	tabular.Field("thinking_tokens", table.Int, "How many tokens the position `thinking` has."),
	tabular.Field("answer_tokens", table.Int, "How many the position `answer` has."),
}

var samplingBlock = &step.Schema{
	Type: "sampling",
	Doc: "Samples instead of taking the likeliest token. Each sample has its own random stream, " +
		"fixed by the seed, the step's name, the row's id and the sample's number; the points of a sweep share those of their row. The checkpoint's own sampling settings are never used.",
	Attributes: []step.Attribute{
		{Name: "n", Type: lang.Whole, Bound: step.From(1, 10_000), Doc: "How many samples. If it is given, even as 1, the column is a list."},
		{Name: "temperature", Type: lang.Number, Default: 1, Bound: step.AtLeast(0), Doc: "Divides the logits. 0 is greedy."},
		{Name: "top_k", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Then keeps the likeliest k tokens."},
		{Name: "top_p", Type: lang.Number, Bound: step.Share(true), Doc: "Then keeps the fewest tokens that hold this much probability."},
	},
}

var GenerateBlock = &step.Schema{
	Type:  "generate",
	Named: true,
	Doc:   "Continues a prompt for each row. Give `prompt` or `messages`.",
	Attributes: []step.Attribute{
		tabular.OverAttribute, passes.SweepAttribute,
		{Name: "model", Type: passes.AnyModelType, Required: true, Doc: "A model that generates, which may be [hosted](../guides/hosted.md)."},
		passes.PromptAttribute, passes.StartAttribute, passes.ChatAttribute, passes.MessagesAttribute, passes.ToolsAttribute, passes.VariablesAttribute, passes.ContinueAttribute, passes.ControlAttribute,
		{Name: "max_tokens", Type: lang.Whole, Default: 64, Bound: step.AtLeast(1), Doc: "The most tokens in an answer."},
		{Name: "stop", Type: lang.ListOf(lang.String), Doc: "Ends an answer where any of these first appears in its text, even inside a token."},
		{Name: "split_thinking", Type: lang.Bool, Default: false, Doc: "Tells a reasoning model's thinking from its answer, for the fields and the positions of those names. A `stop` is then sought only in the answer."},
		{Name: "ignore_eos", Type: lang.Bool, Default: false, Doc: "Treats end tokens as any others."},
		{Name: "entropy", Type: lang.Bool, Default: false, Doc: "Also works out `mean_entropy`, which is otherwise null."},
		verdictsAttribute, tabular.SeedAttribute,
	},
	Blocks: []*step.Schema{samplingBlock, guideBlock, passes.CompanionBlock, passes.CaptureBlock, passes.InterventionBlock},
	Yields: []step.Yield{
		{Doc: "Adds a column that holds an answer, or a list of `n`. An answer has its captures, and:", Fields: generateFields},
		{Doc: "With `split_thinking`:", Fields: reasoningFields},
		{Doc: "A hosted model's answer has instead:", Fields: hostedFields},
		{Doc: "With `verdicts`, either has:", Fields: []table.Field{verdictField}},
	},
	Costly:   true,
	ByRow:    true,
	BuildAll: passes.Together((*runtime.Model).Generate, planGenerate),
}

// generator is a generate block that has been checked.
type generator struct {
	*step.Args
	over       *table.Table
	model      *step.Model
	prompts    *passes.Prompts
	hooks      passes.Hooks
	guide      *guidance // nil if there is none
	companions []*passes.Companion
	request    runtime.GenerateRequest // the settings that all rows share
	verdicts   []string
	samples    int
	isList     bool
	sources    []any // the id that each row had before the cross
}

// generated is one row as it is stored.
type generated struct {
	Samples []sample `json:"samples"`
}

// storedPrompt is kept once, however many points of a sweep have it.
type storedPrompt struct {
	Text string  `json:"text"`
	IDs  []int32 `json:"ids"`
}

type sample struct {
	Text             string           `json:"text"`
	IDs              []int32          `json:"ids"`
	LogProbs         []float32        `json:"log_probs"`
	SamplingLogProbs []float32        `json:"sampling_log_probs"`
	Entropies        []float32        `json:"entropies,omitempty"`
	Finish           string           `json:"finish"`
	Captures         []*table.Tensor  `json:"captures,omitempty"`
	Reasoning        *storedReasoning `json:"reasoning,omitempty"`
}

type storedReasoning struct {
	Thinking       string `json:"thinking"`
	Answer         string `json:"answer"`
	ThinkingTokens int    `json:"thinking_tokens"`
	AnswerTokens   int    `json:"answer_tokens"`
}

func (g *generated) tensors() (tensors []*table.Tensor) {
	for _, s := range g.Samples {
		tensors = append(tensors, s.Captures...)
	}
	return tensors
}

func planGenerate(a *step.Args) (_ *passes.Job[runtime.GenerateRequest, []runtime.Generation], outline step.Result, err error) {
	if model, isHosted := passes.HostedModel(a, "model"); isHosted {
		result, err := generateHosted(a, model)
		return nil, result, err
	}
	model, ok := passes.GenerativeModel(a, "generate")
	if !ok {
		return nil, outline, nil
	}
	g := &generator{Args: a, model: model, samples: 1}
	if g.over, g.sources, err = passes.SweptInput(a); g.over == nil {
		return nil, outline, err
	}
	fields := slices.Concat(g.readSettings(), verdictFields(a))
	g.prompts, g.guide = passes.ReadPrompts(a, g.over), readGuidance(a, g.over)
	g.companions = passes.ReadCompanions(a, model, g.over)
	if g.hooks, err = passes.ReadHooks(a, model, g.over, fields, "prompt", g.companions...); err != nil {
		return nil, outline, err
	}
	columnType := g.columnType(slices.Concat(fields, g.hooks.Fields()))
	if !a.Ready() {
		return nil, tabular.Extended(a, g.over, columnType, nil), nil
	}
	if err := g.prompts.Evaluate(); err != nil {
		return nil, outline, err
	}
	j, err := g.job(columnType)
	if err == nil && g.guide != nil {
		err = g.guide.join(j, g.over)
	}
	for i := 0; i < len(g.companions) && err == nil; i++ {
		err = g.companions[i].Join(j)
	}
	return j, outline, err
}

func (g *generator) columnType(fields []table.Field) table.Type {
	if g.isList {
		return table.ListOf(table.RecordOf(fields...))
	}
	return table.RecordOf(fields...)
}

func (g *generator) readSampling() {
	g.request = runtime.GenerateRequest{MaxTokens: g.Int("max_tokens"), Stop: g.Strings("stop"), IgnoreEOS: g.Bool("ignore_eos"), Entropies: g.Bool("entropy")}
	g.verdicts = g.Strings("verdicts")
	if g.Known("stop") && slices.Contains(g.request.Stop, "") {
		g.Errorf("stop", "Invalid value", "A stop must not be empty.")
	}
	for _, s := range g.Nested("sampling") {
		g.request.Temperature, g.request.TopK, g.request.TopP = s.Float("temperature"), s.Int("top_k"), s.Float("top_p")
		g.isList, g.samples = s.Has("n"), max(s.Int("n"), 1)
	}
}

// readSettings returns the fields of an answer.
func (g *generator) readSettings() []table.Field {
	g.readSampling()
	if g.request.SplitThinking = g.Bool("split_thinking"); g.request.SplitThinking || !g.Known("split_thinking") {
		return slices.Concat(generateFields, reasoningFields)
	}
	g.refuseThinkingPositions()
	return generateFields
}

func (g *generator) refuseThinkingPositions() {
	for _, b := range slices.Concat(g.Nested("capture"), g.Nested("intervention")) {
		token := b.Setting("token", g.over).At(step.AnyRow)
		for _, position := range []runtime.Position{runtime.Thinking, runtime.LastThinking, runtime.Answer} {
			if token == position.String() || slices.Contains(step.Items[string](token), position.String()) {
				b.Errorf("token", "Missing required argument", "The position %q needs split_thinking = true in the generate block.", position)
			}
		}
	}
}

func (g *generator) seeds(row int) []uint64 {
	seeds := make([]uint64, g.samples)
	for i := 0; i < len(seeds) && g.request.Temperature > 0; i++ {
		seeds[i] = g.Stream(g.sources[row], i)
	}
	return seeds
}

func (g *generator) job(columnType table.Type) (*passes.Job[runtime.GenerateRequest, []runtime.Generation], error) {
	identity, err := g.model.Identity(g.Context)
	if err != nil {
		return nil, err
	}
	r := g.request
	j := &passes.Job[runtime.GenerateRequest, []runtime.Generation]{Args: g.Args, Model: g.model, PromptKeys: g.prompts.Keys}
	j.Bucket = store.KeyOf(generateVersion, identity, r.MaxTokens, r.Stop, r.IgnoreEOS, r.Entropies, r.Temperature, r.TopK, r.TopP, g.hooks.Settings())
	if r.SplitThinking {
		j.Bucket = store.KeyOf(j.Bucket, "split thinking 1")
	}
	j.Unit = progress.Rows
	for row, prompt := range g.prompts.Keys {
		j.Keys = append(j.Keys, store.KeyOf(prompt, g.seeds(row), g.hooks.RowSettings(row)))
	}
	j.Request = func(row int, shared *passes.Window) (r runtime.GenerateRequest, err error) {
		r = g.request
		if r.Seeds = g.seeds(row); g.samples == 1 {
			r.Watch = g.Session.Watch
		}
		if r.Prompt, err = g.prompts.Encode(row, shared); err == nil {
			r.Edits, r.Captures, err = g.hooks.Requests(row, r.Prompt, shared)
		}
		return r, err
	}
	j.RecordOf = func(row int, samples []runtime.Generation) (store.Record, error) {
		var stored generated
		for n, s := range samples {
			tensors := passes.CapturedTensors(s.Captures, j.Bucket, j.Keys[row], n)
			stored.Samples = append(stored.Samples, sample{s.Text, s.IDs, s.LogProbs, s.SamplingLogProbs, s.Entropies, s.Finish, tensors, (*storedReasoning)(s.Reasoning)})
		}
		return step.Pack(stored, stored.tensors())
	}
	j.FailItem = func(row int, err error) error {
		return passes.FailRow(g.Args, g.prompts.Attribute, "Cannot generate", g.over, row, err)
	}
	j.Finish = func(records []store.Record) (step.Result, error) {
		values, err := g.values(records)
		return tabular.Extended(g.Args, g.over, columnType, values), err
	}
	return j, nil
}

// replies runs the generator on behalf of another block, and returns each row's text.
func (g *generator) replies(title string, unit progress.Unit) ([]string, error) {
	if err := g.prompts.Evaluate(); err != nil {
		return nil, err
	}
	j, err := g.job(table.Type{})
	if err != nil {
		return nil, err
	}
	j.Work.Name, j.Unit = title, unit
	filled, err := passes.FillJobs((*runtime.Model).Generate, j)
	if err != nil {
		return nil, err
	}
	stored, err := step.UnpackAll[generated](filled[0], nil)
	return step.Items[string](table.Map(stored, func(row *generated) string { return strings.TrimSpace(row.Samples[0].Text) })), err
}

func (g *generator) values(records []store.Record) ([]any, error) {
	prompts, err := passes.DescribePrompts(g.Args, g.prompts, g.model, g.over, generateVersion, func(in runtime.Input, _ *runtime.Tokenizer) storedPrompt {
		return storedPrompt{in.Text, in.IDs}
	})
	if err != nil {
		return nil, err
	}
	values := make([]any, len(records))
	for row, record := range records {
		stored, err := step.Unpack(record, (*generated).tensors)
		if err != nil {
			return nil, err
		}
		answers := table.Map(stored.Samples, func(s sample) map[string]any { return g.answer(row, prompts[row], s) })
		if values[row] = answers[0]; g.isList {
			values[row] = answers
		}
	}
	return values, nil
}

func (g *generator) answer(row int, prompt *storedPrompt, s sample) map[string]any {
	count := float64(max(len(s.IDs), 1))
	record := map[string]any{
		"text": strings.TrimSpace(s.Text), "raw_text": s.Text, "finish": s.Finish, "tokens": int64(len(s.IDs)),
		"log_prob": sum(s.LogProbs), "mean_log_prob": sum(s.LogProbs) / count, "mean_sampling_log_prob": sum(s.SamplingLogProbs) / count,
		"ids": s.IDs, "log_probs": s.LogProbs, "sampling_log_probs": s.SamplingLogProbs,
		"prompt": prompt.Text, "prompt_ids": prompt.IDs,
	}
	if g.request.Entropies {
		record["mean_entropy"], record["entropies"] = sum(s.Entropies)/count, s.Entropies
	}
	said := s.Text
	if r := s.Reasoning; r != nil {
		record["thinking"], record["answer"], said = r.Thinking, r.Answer, r.Answer
		record["thinking_tokens"], record["answer_tokens"] = int64(r.ThinkingTokens), int64(r.AnswerTokens)
	}
	if g.verdicts != nil && s.Finish != "length" {
		record["verdict"] = nullIfZero(readVerdict(said, g.verdicts))
	}
	g.hooks.AddTo(record, row, s.Captures)
	for i, t := range s.Captures {
		if c := g.hooks.Captures[i]; c.Labels == nil {
			g.Session.Recipes[t] = g.recipe(row, c)
		}
	}
	return record
}

func sum(terms []float32) (total float64) {
	for _, term := range terms {
		total += float64(term)
	}
	return total
}

// recipe says how a row's capture was made, or why a saved probe could not make it again.
func (g *generator) recipe(row int, c *passes.Capture) step.Recipe {
	r := step.Recipe{Block: c.Args, Model: g.model, Request: &g.request, Capture: &c.Rows[row].Capture, Messages: func() []runtime.Message { return g.prompts.Messages(row) }}
	switch {
	case len(g.hooks.Interventions) > 0:
		r.Obstacle = "come from a generation with an intervention, which the file cannot hold"
	case g.guide != nil:
		r.Obstacle = "come from a generation with a guide, which the file cannot hold"
	case c.Value != nil:
		r.Obstacle = "are a capture's value, which the file cannot hold"
	case g.request.SplitThinking || !g.prompts.IsOnlyText(row):
		r.Obstacle = "come from a generation with token ids, tools, template variables, reasoning or a choice of start token, which the file cannot hold"
	case r.Capture.Site.OverKeys():
		r.Obstacle = "are attention, whose columns depend on the prompt"
	case c.Tokens.Span.At(row) != nil || !slices.Contains(probefile.Tokens, r.Capture.Position.String()):
		r.Obstacle = passes.NotAtOneToken
	}
	return r
}
