package blocks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

const generateVersion = "generate 1"

var generateFields = []table.Field{
	field("text", table.String, "The answer, without its stop or the white space around it."),
	field("raw_text", table.String, "The same, not trimmed."),
	field("finish", table.String, "Why it ended: `stop`, `eos` or `length`."),
	field("tokens", table.Int, "How many tokens begin before the stop or the end token."),
	field("log_prob", table.Float, "The sum of their log-probabilities under the model itself."),
	field("mean_log_prob", table.Float, "Their mean; 0 for an answer of no tokens."),
	field("mean_sampling_log_prob", table.Float, "The same after temperature, top-k and top-p."),
	field("ids", table.TokenIDs, "The answer's tokens."),
	field("log_probs", table.TokenFloats, "The terms of `log_prob`."),
	field("sampling_log_probs", table.TokenFloats, "The terms of `mean_sampling_log_prob`."),
	field("prompt", table.String, "The prompt, after any chat template."),
	field("prompt_ids", table.TokenIDs, "Its tokens."),
}

var samplingBlock = &step.Schema{
	Type: "sampling",
	Doc: "Samples instead of taking the likeliest token. Each sample has its own random stream, " +
		"fixed by the seed, the step's name, the row's id and the sample's number. The checkpoint's own sampling settings are never used.",
	Attributes: []step.Attribute{
		{Name: "n", Type: lang.Whole, Bound: step.From(1, 10_000), Doc: "How many samples. If it is given, even as 1, the column is a list."},
		{Name: "temperature", Type: lang.Number, Default: 1, Bound: step.AtLeast(0), Doc: "Divides the logits. 0 is greedy."},
		{Name: "top_k", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Then keeps the likeliest k tokens."},
		{Name: "top_p", Type: lang.Number, Bound: step.Share(true), Doc: "Then keeps the fewest tokens that hold this much probability."},
	},
}

var generateBlock = &step.Schema{
	Type:  "generate",
	Named: true,
	Doc:   "Continues a prompt for each row. Give `prompt` or `messages`.",
	Attributes: []step.Attribute{
		overAttribute,
		{Name: "model", Type: modelType, Required: true, Doc: "A model that generates."},
		{Name: "prompt", Type: lang.String, PerRow: true, Doc: "Plain text, with no chat template."},
		{Name: "messages", Type: lang.ListOf(lang.Record("role", "content")), PerRow: true, Doc: "A chat, set out by the model's template."},
		{Name: "max_tokens", Type: lang.Whole, Default: 64, Bound: step.AtLeast(1), Doc: "The most tokens in an answer."},
		{Name: "stop", Type: lang.ListOf(lang.String), Doc: "Ends an answer where any of these first appears in its text, even inside a token."},
		{Name: "ignore_eos", Type: lang.Bool, Default: false, Doc: "Treats end tokens as any others."},
		seedAttribute,
	},
	Blocks: []*step.Schema{samplingBlock, captureBlock},
	Yields: []step.Yield{{Doc: "Adds a column that holds an answer, or a list of `n`. An answer has its captures, and:", Fields: generateFields}},
	Costly: true,
	Build:  buildGenerate,
}

// generator is a generate block that has been checked.
type generator struct {
	*step.Args
	over     *table.Table
	model    *step.Model
	captures captures
	request  runtime.GenerateRequest // the settings that all rows share
	samples  int
	source   string // the attribute that holds the prompt
	prompts  []any
}

// generated is one row as it is stored.
type generated struct {
	Prompt    string   `json:"prompt"`
	PromptIDs []int32  `json:"prompt_ids"`
	Samples   []sample `json:"samples"`
}

type sample struct {
	Text             string          `json:"text"`
	IDs              []int32         `json:"ids"`
	LogProbs         []float32       `json:"log_probs"`
	SamplingLogProbs []float32       `json:"sampling_log_probs"`
	Finish           string          `json:"finish"`
	Captures         []*table.Tensor `json:"captures,omitempty"`
}

func (g *generated) tensors() (tensors []*table.Tensor) {
	for _, s := range g.Samples {
		tensors = append(tensors, s.Captures...)
	}
	return tensors
}

func buildGenerate(a *step.Args) (step.Result, error) {
	model, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	g := &generator{Args: a, over: input(a), model: model, samples: 1, source: "prompt"}
	isList := g.readSettings()
	if a.Has("prompt") == a.Has("messages") {
		a.Errorf("", "Invalid prompt", "Give exactly one of \"prompt\" and \"messages\".")
	} else if a.Has("messages") {
		g.source = "messages"
	}
	prompt := a.Row(g.source, g.over)
	g.captures = readCaptures(a, model, g.over, generateFields)
	columnType := table.RecordOf(slices.Concat(generateFields, g.captures.fields())...)
	if isList {
		columnType = table.ListOf(columnType)
	}
	if !a.Ready() {
		return extended(a, g.over, columnType, nil), nil
	}

	records, err := g.run(prompt)
	if err != nil {
		return step.Result{}, err
	}
	values := make([]any, len(records))
	for row, record := range records {
		stored, err := step.Unpack(record, (*generated).tensors)
		if err != nil {
			return step.Result{}, err
		}
		answers := table.Map(stored.Samples, func(s sample) map[string]any { return g.answer(stored, s) })
		if values[row] = answers[0]; isList {
			values[row] = answers
		}
	}
	return extended(a, g.over, columnType, values), nil
}

// readSettings reports whether each row has a list of samples.
func (g *generator) readSettings() (isList bool) {
	g.request = runtime.GenerateRequest{MaxTokens: g.Int("max_tokens"), Stop: g.Strings("stop"), IgnoreEOS: g.Bool("ignore_eos")}
	if info := g.model.Info(); !info.Generates {
		g.Errorf("model", "Wrong kind of model", "%s is a %s model for %s, and cannot generate.", g.model.Source, info.Family, info.Task)
	}
	if g.Known("stop") && slices.Contains(g.request.Stop, "") {
		g.Errorf("stop", "Invalid value", "A stop must not be empty.")
	}
	for _, s := range g.Nested("sampling") {
		g.request.Temperature, g.request.TopK, g.request.TopP = s.Float("temperature"), s.Int("top_k"), s.Float("top_p")
		isList, g.samples = s.Has("n"), max(s.Int("n"), 1)
	}
	return isList
}

func (g *generator) seeds(row int) []uint64 {
	seeds := make([]uint64, g.samples)
	for i := 0; i < len(seeds) && g.request.Temperature > 0; i++ {
		seeds[i] = g.Stream(g.over.ID(row), i)
	}
	return seeds
}

func (g *generator) run(prompt *lang.RowExpr) (_ []store.Record, err error) {
	if g.prompts, err = prompt.Present(); err != nil {
		return nil, err
	}
	if err := g.captures.evaluate(); err != nil {
		return nil, err
	}
	identity, err := g.model.Identity(g.Context)
	if err != nil {
		return nil, err
	}
	r := g.request
	work := step.Work{
		Bucket: store.KeyOf(generateVersion, identity, r.MaxTokens, r.Stop, r.IgnoreEOS, r.Temperature, r.TopK, r.TopP, g.captures.settings()),
		Unit:   progress.Rows,
	}
	for row, prompt := range g.prompts {
		work.Keys = append(work.Keys, store.KeyOf(prompt, g.seeds(row), g.captures.rowSettings(row)))
	}
	work.Compute = func(rows []int, put func(int, store.Record) error) error {
		requests, err := g.requests(rows)
		if err != nil {
			return err
		}
		weights, err := g.model.Weights(g.Context)
		if err != nil {
			return err
		}
		err = weights.Generate(g.Context, requests, func(i int, samples []runtime.Generation) error {
			stored := generated{Prompt: requests[i].Prompt.Text, PromptIDs: requests[i].Prompt.IDs}
			for n, s := range samples {
				tensors := g.captures.tensors(s.Captures, work.Bucket, work.Keys[rows[i]], n)
				stored.Samples = append(stored.Samples, sample{s.Text, s.IDs, s.LogProbs, s.SamplingLogProbs, s.Finish, tensors})
			}
			record, err := step.Pack(stored, stored.tensors())
			if err != nil {
				return g.failRow(rows[i], err)
			}
			return put(rows[i], record)
		})
		if refused, ok := errors.AsType[*runtime.RequestError](err); ok {
			return g.failRow(rows[refused.Index], refused.Err)
		}
		return err
	}
	return g.Fill(work)
}

func (g *generator) failRow(row int, err error) error {
	return g.Fail(g.source, "Cannot generate", fmt.Errorf("%s: %w", lang.DescribeRow(g.over, row), err))
}

func (g *generator) requests(rows []int) ([]runtime.GenerateRequest, error) {
	tokenizer, err := g.model.Tokenizer(g.Context)
	if err != nil {
		return nil, err
	}
	requests := make([]runtime.GenerateRequest, len(rows))
	for i, row := range rows {
		r := g.request
		r.Seeds = g.seeds(row)
		if text, ok := g.prompts[row].(string); ok {
			r.Prompt = tokenizer.Encode(text)
		} else {
			var chat []runtime.Message
			for _, m := range step.Items[map[string]any](g.prompts[row]) {
				chat = append(chat, runtime.Message{Role: m["role"].(string), Content: m["content"].(string)})
			}
			r.Prompt, err = tokenizer.EncodeChat(chat)
		}
		if err == nil {
			r.Captures, err = g.captures.requests(row, r.Prompt)
		}
		if err != nil {
			return nil, g.failRow(row, err)
		}
		requests[i] = r
	}
	return requests, nil
}

func (g *generator) answer(stored *generated, s sample) map[string]any {
	count := float64(max(len(s.IDs), 1))
	record := map[string]any{
		"text": strings.TrimSpace(s.Text), "raw_text": s.Text, "finish": s.Finish, "tokens": int64(len(s.IDs)),
		"log_prob": sum(s.LogProbs), "mean_log_prob": sum(s.LogProbs) / count, "mean_sampling_log_prob": sum(s.SamplingLogProbs) / count,
		"ids": s.IDs, "log_probs": s.LogProbs, "sampling_log_probs": s.SamplingLogProbs,
		"prompt": stored.Prompt, "prompt_ids": stored.PromptIDs,
	}
	g.captures.addTo(record, s.Captures)
	return record
}

func sum(terms []float32) (total float64) {
	for _, term := range terms {
		total += float64(term)
	}
	return total
}
