package runtime

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"lmx/kernels"
	"lmx/runtime/internal/train"
)

// The most tokens in a pass of training. They set the order of sums, so they are not an option.
const (
	cpuPassTokens = 1024
	gpuPassTokens = 4096
)

// The folders within a training's own.
const (
	trainedFolder  = "model"
	lastGoodFolder = "last_good"
)

// A TrainingStep is one update. Its loss and gradient are from before it, and its validation from after.
// Losses are mean cross-entropies, in nats for each label or for each token of the continuations.
type TrainingStep struct {
	Epoch        float64 // how many are done
	Loss         float64
	LearningRate float64
	GradientNorm float64 // before clipping

	Validated          bool
	ValidationLoss     float64
	ValidationAccuracy float64
}

// Trained is a finished training.
type Trained struct {
	// Dir is a checkpoint, for OpenCheckpoint or for transformers. Adapters are merged into its
	// weights, and its folder "adapter" has them alone, for OpenCheckpoint or for PEFT.
	Dir     string
	History []TrainingStep
	// BestStep, from 1, is the step whose weights were kept: that of the least validation loss, or else the last.
	BestStep int
}

// A DivergedError says that training stopped at a loss or a gradient that is not finite.
type DivergedError struct {
	Step int // from 1
	// LastGood is a checkpoint of the last saved weights, which gave a finite loss. It is "" if not even the first did.
	LastGood     string
	LastGoodStep int

	what string
}

func (e *DivergedError) Error() string {
	if e.LastGood == "" {
		return e.what + " before any update: the model's weights are damaged, or it overflowed f16 (try bf16 or f32)"
	}
	return fmt.Sprintf("%s at step %d, so training stopped; lower the learning rate. The last good checkpoint, after %d steps, is kept in %s",
		e.what, e.Step, e.LastGoodStep, e.LastGood)
}

// Train fine-tunes the model, in a folder that belongs to this training alone. Called again, it resumes
// from its last saved state, and ends with the same bits as if it had never stopped; it also saves its
// state when ctx ends. On one CPU, the result does not depend on the number of threads.
//
// A folder from another config, device, examples or settings is refused. The weights are not compared, so
// give each checkpoint a folder of its own.
//
// An example that is at fault gives a *RequestError, and a loss that is not finite a *DivergedError.
func (c *Checkpoint) Train(ctx context.Context, device *Device, dir string, examples []Example, t Training) (*Trained, error) {
	if device.dry != nil {
		return nil, errors.New("a device that rehearses cannot train; use RehearseTraining")
	}
	job, err := c.newJob(ctx, device, examples, &t)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode([]any{job, job.Plan.Choice, job.Plan.Config, device.Numerics()}); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return nil, err
	}
	defer lock.Close()

	r := &trainingRun{c, device, dir, job, hex.EncodeToString(hash.Sum(nil))}
	if trained, err := r.result(); !errors.Is(err, fs.ErrNotExist) {
		return trained, err
	}
	err = r.with(ctx, func(trainer *train.Trainer) error {
		err := trainer.Run(ctx, t.CheckpointEvery, func(done int) {
			if t.Progress != nil {
				t.Progress(done, job.Steps)
			}
		})
		if err != nil {
			return err
		}
		return r.export(ctx, trainer, trainedFolder)
	})
	if cause, ok := errors.AsType[*train.NotFiniteError](err); ok {
		return nil, r.diverged(ctx, cause)
	}
	if err == nil {
		err = train.RemoveState(dir)
	}
	if err != nil {
		return nil, err
	}
	return r.result()
}

func (c *Checkpoint) newJob(ctx context.Context, device *Device, examples []Example, t *Training) (*train.Job, error) {
	plan, err := c.planTraining(t)
	if err = cmp.Or(err, c.checkGradientsOn(device)); err != nil {
		return nil, err
	}
	job := &train.Job{
		Plan: plan, BatchSize: t.BatchSize, Accumulate: t.Accumulate, PassTokens: gpuPassTokens, Patience: t.Patience, Seed: t.Seed,
		Optimizer: t.Optimizer.settings(),
	}
	if device.isCPU {
		job.PassTokens = cpuPassTokens
	}
	sequences, err := c.sequences(ctx, plan.Outline, examples, t)
	if err != nil {
		return nil, err
	}
	for i, sequence := range sequences {
		if examples[i].Validation {
			job.Validation = append(job.Validation, sequence)
		} else {
			job.Train, job.Groups = append(job.Train, sequence), append(job.Groups, examples[i].Group)
		}
	}
	if !slices.ContainsFunc(job.Groups, func(group int) bool { return group != 0 }) {
		job.Groups = nil
	}
	switch {
	case len(job.Train) == 0:
		return nil, fmt.Errorf("there is nothing to train on: %d examples were given, and %d of them are for validation", len(examples), len(job.Validation))
	case len(job.Validation) == 0 && t.Patience+t.ValidateEvery > 0:
		return nil, errors.New("no example is for validation; hold some out, or leave out the patience and the interval between validations")
	}
	job.Steps, job.ValidateEvery = cmp.Or(t.Steps, max(1, t.Epochs)*job.StepsPerEpoch()), cmp.Or(t.ValidateEvery, job.StepsPerEpoch())
	return job, nil
}

func (c *Checkpoint) checkGradientsOn(d *Device) error {
	switch {
	case !c.Precision(d).IsExact():
		return fmt.Errorf("lmx takes no gradients through %v; run without them", c.Precision(d))
	case d.info.Cards > 1:
		return errors.New("lmx takes no gradients across several GPUs; name one")
	case d.info.Compute == kernels.F16:
		return errors.New("gradients are too small for f16; use dtype bf16 or f32")
	}
	return d.checkKernels()
}

// A trainingRun is a job in its folder.
type trainingRun struct {
	checkpoint  *Checkpoint
	device      *Device
	dir         string
	job         *train.Job
	fingerprint string
}

// with loads the model as it was last saved, for as long as use runs.
func (r *trainingRun) with(ctx context.Context, use func(*train.Trainer) error) error {
	source, err := r.checkpoint.openWeights(ctx)
	if err != nil {
		return err
	}
	r.device.reserveWorkspace(r.job.Plan.Outline)
	r.device.budget.EvictAll()
	trainer, err := train.Open(r.job, r.fingerprint, r.dir, source, r.device.backend, r.device.budget)
	if err != nil {
		return err
	}
	err = use(trainer)
	r.device.tokens += trainer.Tokens
	return errors.Join(err, trainer.Close())
}

func (r *trainingRun) export(ctx context.Context, trainer *train.Trainer, name string) error {
	ctx = context.WithoutCancel(ctx) // or the steps since the last save would be lost
	files, err := r.checkpoint.settingsPaths(ctx)
	if err := errors.Join(err, os.RemoveAll(filepath.Join(r.dir, name))); err != nil {
		return err
	}
	base := train.Base{Revision: r.checkpoint.Revision()}
	if base.Name, err = r.checkpoint.named.Name(); err != nil {
		return err
	}
	return createFolder(filepath.Join(r.dir, name), func(folder string) error {
		for _, path := range files {
			if err := r.checkpoint.copyFile(ctx, folder, filepath.Base(path)); err != nil {
				return err
			}
		}
		return trainer.Export(folder, base)
	})
}

func (r *trainingRun) diverged(ctx context.Context, cause *train.NotFiniteError) error {
	e := &DivergedError{Step: min(cause.Steps+1, r.job.Steps), what: cause.What}
	if cause.Steps == 0 {
		return e
	}
	err := r.with(ctx, func(trainer *train.Trainer) error {
		e.LastGood, e.LastGoodStep = filepath.Join(r.dir, lastGoodFolder), len(trainer.History)
		return r.export(ctx, trainer, lastGoodFolder)
	})
	if err != nil {
		return fmt.Errorf("%s at step %d, and the last good checkpoint cannot be written: %w", e.what, e.Step, err)
	}
	return e
}

// ReadTrained returns the result of the training that has finished in dir. If none has, the error matches fs.ErrNotExist.
func ReadTrained(dir string) (*Trained, error) { return (&trainingRun{dir: dir}).result() }

// result reads what a finished run left. With no fingerprint, any training's will do.
func (r *trainingRun) result() (*Trained, error) {
	trained := &Trained{Dir: filepath.Join(r.dir, trainedFolder)}
	path := filepath.Join(trained.Dir, train.RecordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var record train.Record
	if err := json.Unmarshal(data, &record); err != nil || len(record.History) == 0 {
		return nil, fmt.Errorf("%s is damaged; remove its folder to start again", path)
	}
	if err := record.Check(path, cmp.Or(r.fingerprint, record.Fingerprint)); err != nil {
		return nil, err
	}
	for _, step := range record.History {
		trained.History = append(trained.History, TrainingStep(step))
	}
	trained.BestStep, _ = record.Best()
	return trained, nil
}
