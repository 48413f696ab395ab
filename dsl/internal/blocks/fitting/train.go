package fitting

import (
	"context"
	"errors"
	"os"
	"slices"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/progress"
	"lmx/internal/store"
	"lmx/runtime"
)

const trainVersion = "train 1"

var defaultOptimizer = runtime.Optimizer{LearningRate: 5e-5, Schedule: runtime.ConstantSchedule, ClipNorm: 1, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}

var loraBlock = &step.Schema{
	Type: "lora",
	Doc:  "Trains only low-rank adapters, and a classifier's head. The result has them merged into its weights, and alone for PEFT in its folder `adapter`.",
	Attributes: []step.Attribute{
		{Name: "rank", Type: lang.Whole, Default: 8, Bound: step.From(1, 4096), Doc: "Of each adapter."},
		{Name: "alpha", Type: lang.Number, Bound: step.Above(0), Doc: "An adapter is scaled by `alpha / rank`. By default, the rank."},
		{Name: "dropout", Type: lang.Number, Default: 0, Bound: step.Rate(), Doc: "On each adapter's input."},
		{Name: "targets", Type: lang.ListOf(lang.String), Doc: "Layers' names or their ends, as in PEFT, such as `[\"q_proj\", \"v_proj\"]`. By default, every linear layer in the model's blocks."},
	},
}

var TrainBlock = &step.Schema{
	Type:  "train",
	Named: true,
	Doc: "Fine-tunes a model. The result goes wherever a model does, and is written to `checkpoints/NAME`, where transformers loads it. " +
		"A language model learns a `continuation` of a `prompt` or of `messages`, or else a whole `text`. A classifier learns the `label` of a `text`.",
	Attributes: []step.Attribute{
		tabular.OverAttribute,
		{Name: "model", Type: passes.ModelType, Required: true, Doc: "The model to start from: a decoder, BERT, RoBERTa, XLM-R, ModernBERT or BART."},
		passes.PromptAttribute, passes.StartAttribute, passes.ChatAttribute, passes.MessagesAttribute, passes.ToolsAttribute, passes.VariablesAttribute, passes.ContinueAttribute, passes.ControlAttribute,
		{Name: "continuation", Type: passes.TextOrIDs, PerRow: true, Doc: "Tokenized as in `score`. Only its tokens, and the end token, count in the loss."},
		{Name: "end_token", Type: lang.Bool, Default: true, Doc: "Whether the model's end token follows each continuation or text."},
		{Name: "text", Type: lang.String, PerRow: true, Doc: "A classifier's text, or the first of a pair; or without `label`, a text to learn whole."},
		{Name: "text_pair", Type: lang.String, PerRow: true, Doc: "The second of a pair."},
		{Name: "label", Type: lang.String, PerRow: true, Doc: "One of `labels`."},
		{Name: "labels", Type: lang.ListOf(lang.String), Doc: "In the order of the logits, and known before the run. The model gets a new output layer unless it has just these already. By default, a classifier's own."},
		{Name: "validation", Type: lang.Bool, PerRow: true, Doc: "True holds a row out, with any that has the same texts and label. The result is then the step with the least loss on those rows."},
		{Name: "group", Type: tabular.KeysType, PerRow: true, Doc: "Rows with equal values stay together when they are shuffled. A classifier learns a small difference far sooner if both sides of it are in one batch."},
		{Name: "weights", Type: lang.String, Default: "all", OneOf: []string{"all", "head"}, Doc: "Which are trained, if there is no `lora` block. A language model's head is its output layer, with any embedding tied to it."},
		{Name: "epochs", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Passes over the rows, each in a new seeded order. By default 1."},
		{Name: "steps", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Updates, in place of `epochs`."},
		{Name: "batch_size", Type: lang.Whole, Default: 8, Bound: step.AtLeast(1), Doc: "Rows that go through the model together."},
		{Name: "accumulate", Type: lang.Whole, Default: 1, Bound: step.AtLeast(1), Doc: "Batches in a step. The loss is the mean over all their tokens or labels."},
		{Name: "max_tokens", Type: lang.Whole, Bound: step.AtLeast(2), Doc: "Cuts longer examples. A pair loses tokens from the end of its longer text."},
		{Name: "dropout", Type: lang.Number, Bound: step.Rate(), Doc: "Replaces every dropout rate in the model's config."},
		{Name: "validate_every", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "In steps; by default once an epoch. The last step is validated too."},
		{Name: "patience", Type: lang.Whole, Bound: step.AtLeast(1), Doc: "Stops after this many validations with no new least loss."},
		{Name: "checkpoint_every", Type: lang.Whole, Default: 100, Bound: step.AtLeast(1), Doc: "Steps between saves of the state that a later run resumes from. It changes no result."},
		tabular.SeedAttribute,
	},
	Blocks: []*step.Schema{optimizerSchema(defaultOptimizer, "Of all but biases and norms."), loraBlock},
	Yields: []step.Yield{
		{Doc: "A table with a row for each step:", Fields: trainStepFields},
		{Doc: "`train.NAME` has a `model`'s attributes, and:", Fields: trainFields},
	},
	Costly: true,
	Build:  buildTrain,
}

func buildTrain(a *step.Args) (step.Result, error) {
	base, ok := step.Handle[*step.Model](a, "model")
	if !ok {
		return step.Result{}, nil
	}
	lessons, training := readLessons(a, base), readTraining(a)
	if a.Failed() {
		return step.Result{}, nil
	}
	preview, err := base.Preview(a.Address, training)
	if err != nil {
		a.Errorf("model", "Cannot train", "%v", err)
		return step.Result{}, nil
	}
	chat := false
	if preview.Info().Generates {
		if chat, err = base.HasChatTemplate(a.Context); err != nil {
			return step.Result{}, err
		}
	}
	if !a.Ready() {
		return trainOutline(preview, chat), nil
	}

	examples, err := lessons.examples(base, preview.Info().Labels)
	if err != nil {
		return step.Result{}, err
	}
	identity, err := base.Identity(a.Context)
	if err != nil {
		return step.Result{}, err
	}
	key := store.KeyOf(trainVersion, identity, lessons.key(), training)
	if a.Has("text") && !a.Has("label") && len(examples) > 0 && len(examples[0].Input.IDs) == 0 {
		key = store.KeyOf(key, passes.PromptVersion) // each text follows a start token that the tokenizer does not add
	}
	trained, err := runTraining(a, base, key, examples, training)
	if errors.As(err, new(*step.Uncached)) && a.Session.Rehearsing() {
		if preview, err = base.RehearseTraining(a.Context, a.Address, examples, training); err == nil {
			return trainOutline(preview, chat), nil
		}
	}
	if refused, ok := errors.AsType[*runtime.RequestError](err); ok {
		return step.Result{}, passes.FailRow(a, "", "Cannot train", lessons.over, refused.Index, refused.Err)
	} else if errors.Is(err, context.Canceled) {
		return step.Result{}, err
	} else if err != nil {
		return step.Result{}, a.Fail("", "Cannot train", err)
	}
	model, err := a.Session.OpenModel(a.Context, trained.Dir)
	if err != nil {
		return step.Result{}, err
	}
	result, err := trainResult(model, chat, trained)
	result.Checkpoint = &step.Checkpoint{Key: key, Write: func(dir string) error { return os.CopyFS(dir, os.DirFS(trained.Dir)) }}
	return result, err
}

func runTraining(a *step.Args, base *step.Model, key store.Key, examples []runtime.Example, training runtime.Training) (*runtime.Trained, error) {
	var task *progress.Task
	defer func() { task.Done() }()
	shown := -1
	training.CheckpointEvery = a.Int("checkpoint_every")
	training.Progress = func(done, total int) {
		if shown < 0 {
			task = a.Session.StartTask(a.Address, int64(total), "steps")
			task.Reuse(int64(done))
		} else {
			task.Add(int64(done - shown))
		}
		shown = done
	}
	return base.TrainInCache(a.Context, key, examples, training)
}

// readTraining returns the settings that decide the result. Those that are not known yet have their defaults.
func readTraining(a *step.Args) runtime.Training {
	t := runtime.Training{
		Labels: a.Strings("labels"), HeadOnly: a.String("weights") == "head", Optimizer: defaultOptimizer,
		Epochs: a.Int("epochs"), Steps: a.Int("steps"), BatchSize: a.Int("batch_size"), Accumulate: a.Int("accumulate"),
		MaxTokens: a.Int("max_tokens"), OmitEndToken: !a.Bool("end_token"),
		ValidateEvery: a.Int("validate_every"), Patience: a.Int("patience"), Seed: a.Stream(),
	}
	if a.Has("dropout") {
		t.Dropout = new(a.Float("dropout"))
	}
	t.Optimizer = readOptimizer(a, defaultOptimizer)
	for _, b := range a.Nested("lora") {
		t.LoRA = &runtime.LoRA{Rank: b.Int("rank"), Alpha: b.Float("alpha"), Dropout: b.Float("dropout")}
		if b.Known("targets") {
			if t.LoRA.Targets = b.Strings("targets"); b.Has("targets") && len(t.LoRA.Targets) == 0 {
				b.Errorf("targets", "Invalid value", "\"targets\" must not be empty. Leave it out for all.")
			}
		}
		if t.HeadOnly {
			a.Errorf("weights", "Invalid training", "Train adapters or the head alone, not both.")
		}
	}
	switch labels := t.Labels; {
	case t.Epochs > 0 && t.Steps > 0:
		a.Errorf("steps", "Invalid training", "Give at most one of \"epochs\" and \"steps\".")
	case t.Patience+t.ValidateEvery > 0 && !a.Has("validation"):
		a.Errorf("", "Missing required argument", "With \"patience\" or \"validate_every\", say which rows are held out, in \"validation\".")
	case !a.Known("labels"):
		a.Errorf("labels", "Unknown before the run", "The labels must not depend on the results of the run.")
	case a.Has("labels") && (len(labels) < 2 || len(slices.Compact(slices.Sorted(slices.Values(labels)))) < len(labels)):
		a.Errorf("labels", "Invalid value", "\"labels\" must be two or more distinct strings.")
	}
	return t
}
