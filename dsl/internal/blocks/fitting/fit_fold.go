package fitting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/blocks/passes"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
	"lmx/runtime/tensor"
)

const fitVersion = "fit 1"

// storedFit is one fold as it is stored.
type storedFit struct {
	Losses      []float64       `json:"losses"`
	Loss        any             `json:"loss"`
	HeldOutLoss any             `json:"held_out_loss"`
	Trained     []*table.Tensor `json:"trained"` // in the order of their blocks
}

func (s *storedFit) tensors() []*table.Tensor { return s.Trained }

// A fitLoss is the loss of every row, under one fold's parameters that are not trained.
type fitLoss struct {
	rows          []*passes.RowFormula
	hooks         passes.Hooks
	prompts       *passes.Prompts
	continuations []any
}

// readLoss checks the loss and any hooks, and with forRows evaluates them too.
func (f *fitter) readLoss(parameters map[string]cty.Value, forRows bool) (l fitLoss, err error) {
	scope, own := &passes.HookScope{Model: f.model, Over: f.over, Lets: f.lets, Provided: parameters}, map[string]cty.Value{}
	if pending := f.Pending; !forRows {
		f.Pending = true
		defer func() { f.Pending = pending }()
	}
	continuation := f.Row("continuation", f.over)
	if f.model != nil {
		l.prompts, own = passes.ReadPrompts(f.Args, f.over), f.passVariables()
		if l.hooks, err = scope.ReadHooks(f.Args, nil, "prompt"); err != nil {
			return l, err
		}
		for _, c := range l.hooks.Captures {
			c.Errorf(c.Tokens.WrittenName(), "Invalid capture", "A fit keeps no captures: its loss reads them at each of its own tokens. Leave %q out.", c.Tokens.WrittenName())
		}
	}
	loss := scope.NewFormula(f.Args, "loss", nil)
	if f.model != nil {
		loss.CheckReads(nil, runtime.Capture{Site: runtime.Logits, Position: runtime.All}, false)
		scope.CheckAllRead()
	}
	if loss.Check(own); !f.Ready() {
		return l, nil
	}
	for row := 0; row < f.over.Len() && !f.Failed(); row++ {
		if l.rows = append(l.rows, loss.ForRow(row, nil, func() map[string]cty.Value { return own })); l.rows[row] == nil && !f.Failed() {
			f.Report(loss.Errorf(row, "the result is null; filter such rows out"))
		}
	}
	if f.model != nil && !f.Failed() {
		l.continuations, err = continuation.Present()
		err = cmp.Or(err, l.prompts.Evaluate())
	}
	return l, err
}

// passVariables are what a loss reads of the model's prediction.
func (f *fitter) passVariables() map[string]cty.Value {
	const vocab = string(runtime.VocabAxis)
	logits := tensor.Input(runtime.InputOwn, tensor.Shape{{Name: vocab, Size: f.model.Info().Vocabulary}})
	logProb := tensor.At(tensor.LogSoftmax(logits, vocab), vocab, tensor.Input(runtime.InputNext, nil))
	return map[string]cty.Value{passes.LogitsVariable: (&lang.Tensor{Tensor: logits, InPass: true}).Value(), passes.LogProbVariable: (&lang.Tensor{Tensor: logProb, InPass: true}).Value()}
}

func (l *fitLoss) key(row int) store.Key {
	settings := l.rows[row].AppendSettings(nil, row)
	if l.prompts != nil {
		settings = append(settings, l.prompts.ContinuedKey(row), l.continuations[row], l.hooks.RowSettings(row))
	}
	return store.KeyOf(settings)
}

func (l *fitLoss) request(row int, shared *passes.Window) (r runtime.FitRow, err error) {
	if l.prompts != nil {
		if r.Pass.Continuation, r.Pass.ContinuationIDs, err = passes.TextOrTokens(l.continuations[row]); err == nil {
			r.Pass.Prompt, err = l.prompts.Encode(row, shared)
		}
		if err == nil {
			r.Pass.Edits, _, err = l.hooks.Requests(row, r.Pass.Prompt, shared)
		}
	}
	loss, lossErr := l.rows[row].Request(row, r.Pass.Prompt)
	if err = cmp.Or(err, lossErr); err == nil {
		r.Loss = *loss
	}
	return r, err
}

// fitFold fits the parameters on some rows, or reads them from the store.
func (f *fitter) fitFold(fold int, trained, heldOut []int) (result fittedFold, err error) {
	if f.folds != nil {
		result.fold = int64(fold)
	}
	if len(trained) == 0 {
		return result, lang.Errorf(f.Range("over"), "Nothing to fit", "There are no rows to train on.")
	}
	result.values = map[string]any{}
	if err = f.addMeans(result.values, f.parameters, trained); err != nil {
		return result, err
	}
	loss, err := f.readLoss(f.parameterVariables(result.values, true), true)
	if err != nil || f.Failed() {
		return result, err
	}
	fit := runtime.Fit{Parameters: map[string]*tensor.Tensor{}, Steps: f.Int("steps"), BatchSize: f.Int("batch_size"), Optimizer: readOptimizer(f.Args, fitOptimizer)}
	if fit.BatchSize > 0 {
		fit.Seed = f.Stream(fold)
	}
	key := []any{fit.Steps, fit.BatchSize, fit.Seed, fit.Optimizer, table.Map(trained, loss.key), table.Map(heldOut, loss.key)}
	trainedParameters := f.trainedParameters()
	for _, p := range trainedParameters {
		fit.Parameters[p.Name] = lang.AsTensor(lang.ToCty(result.values[p.Name], p.columnType)).Tensor
		digest, _ := fit.Parameters[p.Name].Digest() // it is stored, and so has its key
		key = append(key, p.Name, digest)
	}
	work := step.Work{Keys: []store.Key{store.KeyOf(key)}, Unit: "folds", Quiet: true, OnDevice: true}
	if work.Bucket, err = f.bucket(); err != nil {
		return result, err
	}
	work.Compute = func(_ []int, put func(int, store.Record) error) error {
		fitted, err := f.run(fold, fit, &loss, trained, heldOut)
		if err != nil {
			return err
		}
		stored := storedFit{Losses: fitted.Losses, Loss: table.Number(fitted.Loss), HeldOutLoss: table.Number(fitted.HeldOutLoss)}
		for _, p := range trainedParameters {
			shape := fit.Parameters[p.Name].Shape()
			stored.Trained = append(stored.Trained, &table.Tensor{
				Key: store.KeyOf(work.Bucket, work.Keys[0], p.Name).String(), Shape: shape.Sizes(), Axes: lang.AxesOf(shape), Data: table.Float32Bytes(fitted.Parameters[p.Name]),
			})
		}
		record, err := step.Pack(stored, stored.Trained)
		if err != nil {
			return err
		}
		return put(0, record)
	}
	records, err := f.Fill(work)
	if err != nil {
		return result, err
	}
	stored, err := step.Unpack(records[0], (*storedFit).tensors)
	if err != nil {
		return result, err
	}
	for i, t := range stored.Trained {
		t.IsShared, result.values[trainedParameters[i].Name] = true, t
		if len(t.Shape) == 0 {
			result.values[trainedParameters[i].Name] = table.Number(float64(t.Values()[0]))
		}
	}
	result.storedFit = *stored
	return result, f.addMeans(result.values, f.averages, trained)
}

func (f *fitter) bucket() (store.Key, error) {
	if f.model != nil {
		identity, err := f.model.Identity(f.Context)
		return store.KeyOf(fitVersion, identity), err
	}
	device, err := f.Session.DescribeDevice(f.Context)
	return store.KeyOf(fitVersion, device.Numerics), err
}

func (f *fitter) run(fold int, fit runtime.Fit, loss *fitLoss, trained, heldOut []int) (_ runtime.Fitted, err error) {
	shared := passes.NewWindow(nil)
	if f.model != nil {
		if shared.Tokenizer, err = f.model.Tokenizer(f.Context); err == nil {
			fit.Model, err = f.model.Weights(f.Context)
		}
	}
	device, deviceErr := f.Session.WorkingDevice()
	if err = cmp.Or(err, deviceErr); err != nil {
		return runtime.Fitted{}, err
	}
	rows := slices.Concat(trained, heldOut)
	requests := make([]runtime.FitRow, len(rows))
	for i, row := range rows {
		if requests[i], err = loss.request(row, shared); err != nil {
			return runtime.Fitted{}, passes.FailRow(f.Args, "", "Cannot fit", f.over, row, err)
		}
	}
	name := f.Address
	if f.folds != nil && f.folds.Count > 1 {
		name = fmt.Sprintf("%s, fold %d", name, fold)
	}
	task := f.Session.StartTask(name, int64(fit.Steps), "steps")
	defer task.Done()
	fit.Rows, fit.HeldOut, fit.Progress = requests[:len(trained)], requests[len(trained):], func() { task.Add(1) }
	fitted, err := device.Fit(f.Context, fit)
	if refused, ok := errors.AsType[*runtime.RequestError](err); ok {
		return fitted, passes.FailRow(f.Args, "", "Cannot fit", f.over, rows[refused.Index], refused.Err)
	} else if err != nil && f.Context.Err() == nil {
		return fitted, f.Fail("loss", "Cannot fit", err)
	}
	return fitted, err
}
