package runtime

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"lmx/runtime/internal/train"
)

// Training says how to fine-tune a model. The zero value trains every weight for one epoch, at the model's own task.
type Training struct {
	// Labels makes the model a classifier, with a logit for each. It gets a new output layer unless it has just these already.
	Labels []string
	// HeadOnly trains only a classifier's head, or a language model's output layer.
	HeadOnly bool
	// LoRA, if set, trains only adapters, and a classifier's head.
	LoRA      *LoRA
	Optimizer Optimizer

	Epochs, Steps int // how long to train; give at most one
	BatchSize     int // examples that go through the model together; by default 8
	Accumulate    int // batches in a step; by default 1
	// MaxTokens, if not 0, cuts longer examples. A pair of texts loses tokens from the end of its longer one.
	MaxTokens int
	// OmitEndToken leaves out the end token that otherwise follows each continuation.
	OmitEndToken bool
	// Dropout, if set, replaces every rate in the model's config.
	Dropout *float64

	ValidateEvery int // in steps; by default once an epoch. The last step is validated too.
	Patience      int // if not 0, training stops after so many validations with no new least loss
	Seed          uint64

	// CheckpointEvery is how many steps lie between saves of the state; by default 100. It changes no result.
	CheckpointEvery int
	// Progress, if set, hears how many steps are done: at the start, which is 0 unless it resumes, and after each.
	Progress func(done, total int) `json:"-"`
}

// LoRA adds Alpha/Rank × B·A to the weights of linear layers, and trains A and B.
type LoRA struct {
	Rank           int     // by default 8
	Alpha, Dropout float64 // Alpha is by default Rank
	// Targets are layers' names or their ends, as in PEFT, such as "q_proj". By default they are all those in the model's blocks.
	Targets []string
}

// A Schedule says how the learning rate falls after the warm-up.
type Schedule string

// The schedules. Linear and Cosine reach 0 after the last step.
const (
	ConstantSchedule Schedule = train.Constant
	LinearSchedule   Schedule = train.Linear
	CosineSchedule   Schedule = train.Cosine
)

// Optimizer is the settings of AdamW.
type Optimizer struct {
	LearningRate float64  // by default 5e-5
	Schedule     Schedule // by default constant
	WarmupSteps  int      // in which the rate rises from 0
	WeightDecay  float64  // of all but biases and norms
	ClipNorm     float64  // if not 0, a longer gradient is scaled to this length
	// By default these are 0.9, 0.999 and 1e-8.
	Beta1, Beta2, Epsilon float64
}

const (
	maxRank  = 1 << 12
	maxCount = 1 << 30
)

// withDefaults fills in what was left out, and refuses what makes no sense.
func (t Training) withDefaults() (_ Training, err error) {
	t.Optimizer, err = t.Optimizer.withDefaults()
	t.BatchSize, t.Accumulate, t.CheckpointEvery = cmp.Or(t.BatchSize, 8), cmp.Or(t.Accumulate, 1), cmp.Or(t.CheckpointEvery, 100)

	below := func(limit float64, name string, x float64) { err = cmp.Or(err, checkBelow(limit, name, x)) }
	for i, count := range []int{t.Epochs, t.Steps, t.BatchSize, t.Accumulate, t.MaxTokens, t.ValidateEvery, t.Patience, t.CheckpointEvery} {
		below(maxCount, []string{
			"the number of epochs", "the number of steps", "the batch size", "the number of batches in a step", "the most tokens in an example",
			"the interval between validations", "the patience", "the interval between checkpoints",
		}[i], float64(count))
	}
	if t.Dropout != nil {
		below(1, "the dropout rate", float64(float32(*t.Dropout)))
	}
	if t.LoRA != nil {
		t.LoRA = new(*t.LoRA)
		t.LoRA.Rank = cmp.Or(t.LoRA.Rank, 8)
		t.LoRA.Alpha = cmp.Or(t.LoRA.Alpha, float64(t.LoRA.Rank))
		below(maxRank+1, "the adapters' rank", float64(t.LoRA.Rank))
		below(math.MaxFloat32, "the adapters' alpha", t.LoRA.Alpha)
		below(1, "the adapters' dropout rate", float64(float32(t.LoRA.Dropout)))
	}
	if t.Epochs > 0 && t.Steps > 0 {
		err = fmt.Errorf("%d epochs and %d steps were asked for; give one of the two", t.Epochs, t.Steps)
	}
	return t, err
}

func checkBelow(limit float64, name string, x float64) error {
	if x >= 0 && x < limit {
		return nil
	}
	return fmt.Errorf("%s is %g, but must be at least 0 and below %g", name, x, limit)
}

func (o Optimizer) withDefaults() (Optimizer, error) {
	o.LearningRate, o.Schedule = cmp.Or(o.LearningRate, 5e-5), cmp.Or(o.Schedule, ConstantSchedule)
	o.Beta1, o.Beta2, o.Epsilon = cmp.Or(o.Beta1, 0.9), cmp.Or(o.Beta2, 0.999), cmp.Or(o.Epsilon, 1e-8)
	if schedules := []Schedule{ConstantSchedule, LinearSchedule, CosineSchedule}; !slices.Contains(schedules, o.Schedule) {
		return o, fmt.Errorf("unknown schedule %q; use one of %q", o.Schedule, schedules)
	}
	return o, cmp.Or(
		checkBelow(maxCount, "the number of warm-up steps", float64(o.WarmupSteps)),
		checkBelow(math.MaxFloat32, "the learning rate", o.LearningRate),
		checkBelow(math.MaxFloat32, "the weight decay", o.WeightDecay),
		checkBelow(math.MaxFloat32, "the norm to clip to", o.ClipNorm),
		checkBelow(math.MaxFloat32, "epsilon", o.Epsilon),
		checkBelow(1, "beta1", o.Beta1),
		checkBelow(1, "beta2", o.Beta2),
	)
}

func (o Optimizer) settings() train.Optimizer {
	return train.Optimizer{
		LearningRate: o.LearningRate, Schedule: string(o.Schedule), WarmupSteps: o.WarmupSteps,
		WeightDecay: o.WeightDecay, ClipNorm: o.ClipNorm, Beta1: o.Beta1, Beta2: o.Beta2, Epsilon: o.Epsilon,
	}
}

func (c *Checkpoint) planTraining(t *Training) (plan *train.Plan, err error) {
	if *t, err = t.withDefaults(); err != nil {
		return nil, err
	}
	choice := train.Choice{Labels: t.Labels, HeadOnly: t.HeadOnly, LoRA: (*train.LoRA)(t.LoRA), Dropout: t.Dropout}
	if plan, err = train.NewPlan(c.config, c.outline, choice); err != nil {
		return nil, fmt.Errorf("%s: %w", c.source, err)
	}
	return plan, nil
}

// PreviewTraining reports, from the config alone, why Train would refuse some settings. Otherwise it
// returns a stand-in for the result, which has its Info and its tokenizer, and no weights.
func (c *Checkpoint) PreviewTraining(t Training) (*Checkpoint, error) {
	plan, err := c.planTraining(&t)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{source: c.source, repos: c.repos, adapter: c.adapter, config: plan.Config, outline: plan.Outline, sizes: plan.Sizes, preview: true}, nil
}
