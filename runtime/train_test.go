package runtime_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"lmx/runtime"
)

// noisyCase has dropout, shuffled batches, and validation on rows that it cannot learn.
func noisyCase(t *testing.T, name string) trainingCase {
	c := readTrainingCase(t, name)
	c.Training.Dropout, c.Training.BatchSize, c.Training.Accumulate, c.Training.ValidateEvery = new(0.2), 1, 2, 2
	c.Training.Optimizer.LearningRate, c.Examples[1].Validation = 0.02, true
	if c.Training.LoRA != nil {
		c.Training.LoRA.Dropout = 0.1
	}
	return c
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(os.ReadFile(filepath.Join(dir, path)))(t))
		}
		return err
	}))
	return files
}

func TestResumedTrainingEndsWithTheSameBits(t *testing.T) {
	for _, name := range []string{"gpt2", "bart-lora", "xlm-roberta-new-head"} {
		t.Run(name, func(t *testing.T) {
			c := noisyCase(t, name)
			want := filesIn(t, c.train(t, openDevice(t, runtime.DeviceOptions{Name: "cpu", Threads: 1})).Dir)
			checkpoint, dir, crashed := openCheckpoint(t, fixtures+c.Model), t.TempDir(), filepath.Join(t.TempDir(), "copy")
			device := openDevice(t, runtime.DeviceOptions{Name: "cpu", Threads: 3, BatchTokens: 7})
			c.Training.CheckpointEvery = 5
			for _, stop := range []int{3, 4, 14, 19} {
				ctx, cancel := context.WithCancel(t.Context())
				c.Training.Progress = func(done, _ int) {
					if done == 13 { // what a power cut would leave
						check(t, os.CopyFS(crashed, os.DirFS(dir)))
					}
					if done == stop {
						cancel()
					}
				}
				if _, err := checkpoint.Train(ctx, device, dir, c.Examples, c.Training); !errors.Is(err, context.Canceled) {
					t.Fatalf("stopped at %d: %v", stop, err)
				}
				cancel()
			}
			for dir, from := range map[string]int{dir: 19, crashed: 10} {
				var heard []int
				c.Training.Progress = func(done, _ int) { heard = append(heard, done) }
				trained := must(checkpoint.Train(t.Context(), device, dir, c.Examples, c.Training))(t)
				if heard[0] != from || !maps.Equal(filesIn(t, trained.Dir), want) {
					t.Errorf("resumed from step %d, want %d and the files of an unbroken run", heard[0], from)
				}
			}
		})
	}
}

func TestTrainingDoesNotDependOnThreads(t *testing.T) {
	c := noisyCase(t, "llama")
	c.Training.Steps = 2
	for i := range c.Examples {
		c.Examples[i].ContinuationIDs = counting(700 + i) // enough for the work to be shared, and for a batch to be cut
	}
	c.Training.BatchSize = 3
	on := func(threads int) map[string]string {
		return filesIn(t, c.train(t, openDevice(t, runtime.DeviceOptions{Name: "cpu", Threads: threads})).Dir)
	}
	if !maps.Equal(on(1), on(5)) {
		t.Error("1 thread and 5 gave different files")
	}
}

func TestCuttingABatchKeepsItsLossAndGradient(t *testing.T) {
	c, device := readTrainingCase(t, "llama"), openDevice(t, runtime.DeviceOptions{Name: "cpu"})
	for i := range c.Examples {
		c.Examples[i].ContinuationIDs = counting(200 + 150*i)
	}
	c.Training.Steps, c.Training.BatchSize, c.Training.Accumulate = 1, 4, 1
	cut := c.train(t, device).History[0]
	c.Training.BatchSize, c.Training.Accumulate = 1, 4
	singly, want := c.train(t, device).History[0], openFixture(t, c.Model).meanLoss(c.Examples)
	if math.Abs(cut.Loss-want) > 1e-5 || math.Abs(cut.GradientNorm/singly.GradientNorm-1) > 1e-5 {
		t.Errorf("got %+v, want a loss of %g and a gradient of length %g", cut, want, singly.GradientNorm)
	}
}

func TestEarlyStoppingKeepsTheBestStep(t *testing.T) {
	c := noisyCase(t, "llama")
	c.Training.Steps, c.Training.Patience = 200, 3
	trained := c.train(t, openDevice(t, runtime.DeviceOptions{Name: "cpu"}))
	best := trained.History[trained.BestStep-1]
	if len(trained.History) != trained.BestStep+3*2 {
		t.Errorf("took %d steps, and the best was %d", len(trained.History), trained.BestStep)
	}
	for i, step := range trained.History {
		if step.Validated != (i%2 == 1) || step.Validated && step.ValidationLoss < best.ValidationLoss {
			t.Errorf("step %d is %+v, and the best %+v", i+1, step, best)
		}
	}
	if loss := open(t, trained.Dir, runtime.DeviceOptions{}).meanLoss(c.Examples[1:2]); math.Abs(loss-best.ValidationLoss) > 1e-5 {
		t.Errorf("the saved model's loss is %g, and the best step's %g", loss, best.ValidationLoss)
	}
}

// With one seed the masks are the same in each run, so the gradient can be checked against the
// loss itself: a small step against it must lower the loss by the step times its squared length.
func TestGradientsFollowDropoutsMasks(t *testing.T) {
	device := openDevice(t, runtime.DeviceOptions{Name: "cpu"})
	for _, name := range []string{"gpt2", "bart-classifier"} {
		const rate = 1e-4
		c := readTrainingCase(t, name)
		undropped := float64(must(c.want["losses"].Float32s())(t)[0])
		c.Training.Steps, c.Training.Dropout = 1, new(0.3)
		c.Training.Optimizer = runtime.Optimizer{LearningRate: rate * 0x1p40, Epsilon: 0x1p40}
		first := c.train(t, device)
		second := must(openCheckpoint(t, first.Dir).Train(t.Context(), device, t.TempDir(), c.Examples, c.Training))(t)
		before := first.History[0]
		if fall, want := before.Loss-second.History[0].Loss, rate*before.GradientNorm*before.GradientNorm; math.Abs(fall/want-1) > 0.01 {
			t.Errorf("%s: the loss fell by %g, want %g", name, fall, want)
		}
		if math.Abs(before.Loss-undropped) < 1e-3 {
			t.Errorf("%s: dropout left the loss at %g", name, before.Loss)
		}
	}
}

func TestNaNStopsTrainingAndKeepsTheLastGoodCheckpoint(t *testing.T) {
	c, device := readTrainingCase(t, "llama"), openDevice(t, runtime.DeviceOptions{Name: "cpu"})
	// Decay at this rate multiplies the weights by thousands at each step.
	c.Training.Optimizer, c.Training.CheckpointEvery = runtime.Optimizer{LearningRate: 1, WeightDecay: 5000}, 2
	var done int
	c.Training.Progress = func(step, _ int) { done = step }
	_, err := openCheckpoint(t, fixtures+c.Model).Train(t.Context(), device, t.TempDir(), c.Examples, c.Training)
	diverged, ok := errors.AsType[*runtime.DivergedError](err)
	if !ok || done < 3 || diverged.Step != done+1 || diverged.LastGoodStep != (done-1)/2*2 {
		t.Fatalf("after %d steps: %v", done, err)
	}
	wantError(t, err, "NaN", diverged.LastGood)

	c.Training.Steps = diverged.LastGoodStep
	if filesIn(t, diverged.LastGood)["model.safetensors"] != filesIn(t, c.train(t, device).Dir)["model.safetensors"] {
		t.Errorf("the kept weights are not those after %d steps", diverged.LastGoodStep)
	}
	if logits := open(t, diverged.LastGood, runtime.DeviceOptions{}).forward(counting(5)).Logits; math.IsNaN(float64(slices.Max(logits))) {
		t.Error("the kept weights give NaN")
	}
}

func TestTrainingRefusesAnotherTrainingsFolder(t *testing.T) {
	c, device, dir := readTrainingCase(t, "gpt2"), openDevice(t, runtime.DeviceOptions{Name: "cpu"}), t.TempDir()
	train := func(ctx context.Context, training runtime.Training) error {
		_, err := openCheckpoint(t, fixtures+c.Model).Train(ctx, device, dir, c.Examples, training)
		return err
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stop := func(done, _ int) {
		if done == 1 {
			cancel()
		}
	}
	wantError(t, train(ctx, runtime.Training{Steps: 3, Progress: stop}), "canceled")
	wantError(t, train(t.Context(), runtime.Training{Steps: 4}), "another", "remove its folder")

	path := filepath.Join(dir, "state")
	state := must(os.ReadFile(path))(t)
	flipped := slices.Clone(state)
	flipped[len(flipped)/2] ^= 1
	for want, content := range map[string][]byte{"damaged": flipped, "is damaged": state[:len(state)-9], "format 7": slices.Concat([]byte(`{"format":7`), state[len(`{"format":1`):])} {
		check(t, os.WriteFile(path, content, 0o666))
		wantError(t, train(t.Context(), runtime.Training{Steps: 3}), path, want)
	}
}

func TestLongExamplesAreCut(t *testing.T) {
	device := openDevice(t, runtime.DeviceOptions{Name: "cpu"})
	history := func(model string, e runtime.Example, most int) []runtime.TrainingStep {
		return trainingCase{Model: model, Examples: []runtime.Example{e}, Training: runtime.Training{MaxTokens: most, OmitEndToken: most == 0}}.train(t, device).History
	}
	tokenizer := must(openCheckpoint(t, fixtures+"bart-classifier").Tokenizer(t.Context()))(t)
	short := runtime.Example{Input: tokenizer.EncodePair("1234", "987")}
	if !reflect.DeepEqual(history("bart-classifier", runtime.Example{Input: tokenizer.EncodePair("1234567890", "987")}, len(short.Input.IDs)), history("bart-classifier", short, 0)) {
		t.Error("a pair was not cut at the end of its longer text")
	}
	prompt := runtime.Input{IDs: counting(3)}
	if !reflect.DeepEqual(history("gpt2", runtime.Example{Input: prompt, ContinuationIDs: counting(9)}, 7), history("gpt2", runtime.Example{Input: prompt, ContinuationIDs: counting(4)}, 0)) {
		t.Error("a continuation was not cut at its end")
	}
}

func TestBadTrainingIsRefused(t *testing.T) {
	device, one := openDevice(t, runtime.DeviceOptions{Name: "cpu"}), []runtime.Example{{Input: runtime.Input{IDs: counting(4)}}}
	for want, c := range map[string]trainingCase{
		`the family "t5"`:           {Model: "t5"},
		`the family "deberta"`:      {Model: "deberta"},
		"give labels":               {Model: "bert"},
		"nothing to train on":       {Model: "gpt2"},
		"the batch size is -1":      {Model: "gpt2", Training: runtime.Training{BatchSize: -1}},
		"the learning rate is NaN":  {Model: "gpt2", Training: runtime.Training{Optimizer: runtime.Optimizer{LearningRate: math.NaN()}}},
		`unknown schedule "step"`:   {Model: "gpt2", Training: runtime.Training{Optimizer: runtime.Optimizer{Schedule: "step"}}},
		"no example is for":         {Model: "gpt2", Examples: one, Training: runtime.Training{Patience: 1}},
		"request 0: the label is 3": {Model: "bert-classifier", Examples: []runtime.Example{{Input: one[0].Input, Label: 3}}},
		"shorten it":                {Model: "gpt2-pickle", Examples: []runtime.Example{{Input: one[0].Input, ContinuationIDs: counting(60)}}},
		"token id 999":              {Model: "gpt2", Examples: []runtime.Example{{Input: one[0].Input, ContinuationIDs: []int32{999}}}},
	} {
		_, err := openCheckpoint(t, fixtures+c.Model).Train(t.Context(), device, t.TempDir(), c.Examples, c.Training)
		wantError(t, err, want)
	}
}

func TestAPreviewDoesNotLoadTheUntrainedWeights(t *testing.T) {
	preview := must(openCheckpoint(t, fixtures+"gpt2").PreviewTraining(runtime.Training{}))(t)
	_, err := preview.Load(t.Context(), openDevice(t, runtime.DeviceOptions{Name: "cpu"}))
	wantError(t, err, "has no weights")
}
