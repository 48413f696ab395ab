package fitting

import (
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/runtime"
)

func optimizerSchema(defaults runtime.Optimizer, decayDoc string) *step.Schema {
	return &step.Schema{
		Type: "optimizer",
		Doc:  "The settings of AdamW.",
		Attributes: []step.Attribute{
			{Name: "learning_rate", Type: lang.Number, Default: defaults.LearningRate, Bound: step.Above(0), Doc: "The peak rate."},
			{
				Name: "schedule", Type: lang.String, Default: string(defaults.Schedule), Doc: "How the rate falls after the warm-up. It reaches 0 after the last step.",
				OneOf: []string{string(runtime.ConstantSchedule), string(runtime.LinearSchedule), string(runtime.CosineSchedule)},
			},
			{Name: "warmup_steps", Type: lang.Whole, Default: 0, Bound: step.AtLeast(0), Doc: "Steps in which the rate rises from 0."},
			{Name: "weight_decay", Type: lang.Number, Default: 0, Bound: step.AtLeast(0), Doc: decayDoc},
			{Name: "clip_norm", Type: lang.Number, Default: defaults.ClipNorm, Bound: step.AtLeast(0), Doc: "A longer gradient is scaled to this length. With 0, none is."},
			{Name: "beta1", Type: lang.Number, Default: defaults.Beta1, Bound: step.Share(false), Doc: "How much of the gradient's mean each step keeps."},
			{Name: "beta2", Type: lang.Number, Default: defaults.Beta2, Bound: step.Share(false), Doc: "Likewise, of its mean square."},
			{Name: "epsilon", Type: lang.Number, Default: defaults.Epsilon, Bound: step.Above(0), Doc: "Added to the root of that."},
		},
	}
}

func readOptimizer(a *step.Args, defaults runtime.Optimizer) runtime.Optimizer {
	for _, b := range a.Nested("optimizer") {
		return runtime.Optimizer{
			LearningRate: b.Float("learning_rate"), Schedule: runtime.Schedule(b.String("schedule")), WarmupSteps: b.Int("warmup_steps"),
			WeightDecay: b.Float("weight_decay"), ClipNorm: b.Float("clip_norm"), Beta1: b.Float("beta1"), Beta2: b.Float("beta2"), Epsilon: b.Float("epsilon"),
		}
	}
	return defaults
}
