package autograd

import (
	"cmp"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
)

// A Sequence is the tokens for each stack that the model has, and what the head should give.
type Sequence struct {
	Encoder, Decoder nn.Segment
	First            int     // the position in the top stack at which the first target is predicted
	Targets          []int32 // one for each position from there on
}

// Tokens is how many rows the sequence takes in a pass.
func (s *Sequence) Tokens() int { return len(s.Encoder.IDs) + len(s.Decoder.IDs) }

// Options are the settings of one pass.
type Options struct {
	// Scale multiplies the sum of the losses before it is differentiated. With 0 there is no backward pass.
	Scale   float32
	Dropout *nn.Dropout // nil drops nothing, in adapters either
	Seed    uint32
	// Predict asks for Result.Predictions.
	Predict bool
	// Hooks, if set, are the encoder's and the decoder's. They edit activations, but capture their
	// gradients.
	Hooks [2]*hooks.Table
	// Weights, if set, replace the targets. The loss is then the sum of the top stack's captured values, each times one of these.
	Weights []float32
}

// A Result has an element for each target, sequence by sequence.
type Result struct {
	Losses      []float32 // cross-entropies
	Predictions []int32
	Captured    [2][]float32 // as Options.Hooks
}

// Run takes sequences forward and back, and adds to the parameters' gradients.
func (t *Tape) Run(sequences []Sequence, options Options) (r Result, err error) {
	losses, predictions, stacks := t.record(sequences, options)
	if t.heap.err != nil {
		return r, t.heap.err
	}
	r.Losses = startRead[float32](t.pass, losses)
	r.Predictions = startRead[int32](t.pass, predictions)
	for i, s := range stacks {
		if s != nil {
			r.Captured[i] = startRead[float32](t.pass, s.captured)
		}
	}
	return r, cmp.Or(t.pass.Run(), t.pass.Wait())
}

// Measure is the memory that Run would take for activations. It computes nothing, but marks the parameters as Written.
func (t *Tape) Measure(sequences []Sequence, options Options) (int64, error) {
	defer func(real heap) { t.heap = real }(t.heap)
	t.heap = heap{}
	t.record(sequences, options)
	return 4 * int64(t.heap.words), t.heap.err
}

// Limit makes a Run fail, before any of it is computed, if it would take more than so many bytes for activations.
func (t *Tape) Limit(bytes int64) { t.heap.limit = bytes }

func (t *Tape) record(sequences []Sequence, options Options) (losses, predictions kernels.Tensor, stacks [2]*stack) {
	t.pass.Begin()
	t.heap.reset()
	t.options, t.entries, t.masks, t.allRows = options, t.entries[:0], 0, map[int][2]kernels.Tensor{}

	models := [2]*nn.Stack{t.model.Encoder, t.model.Decoder}
	var top *stack
	for i, model := range models {
		if model == nil {
			continue
		}
		top = &stack{source: top, batch: nn.Batch{Pass: t.pass, Hooks: options.Hooks[i], Padding: t.Padding}}
		if options.Dropout != nil {
			top.batch.Dropout = *options.Dropout
		}
		for _, s := range sequences {
			top.batch.Segments = append(top.batch.Segments, [2]nn.Segment{s.Encoder, s.Decoder}[i])
		}
		stacks[i] = top
	}
	var rows, targets []int32
	first := 0
	for i, s := range sequences {
		for at := range s.Targets {
			rows = append(rows, int32(first+s.First+at))
		}
		targets, first = append(targets, s.Targets...), first+len(top.batch.Segments[i].IDs)
	}
	if top.batch.Hooks == nil && len(rows) < first && !t.model.Top().Averaged {
		top.read, rows = rows, count(len(rows))
	}
	for i, s := range stacks {
		if s != nil {
			t.forward(models[i], s)
		}
	}
	if options.Weights != nil {
		t.weighValues(top)
		t.unwind(0)
		return losses, predictions, stacks
	}
	losses, predictions = t.losses(top.states, rows, targets)
	t.unwind(0)
	for _, s := range stacks {
		if s != nil {
			s.batch.CaptureValues(s.captured)
		}
	}
	return losses, predictions, stacks
}

// weighValues computes the captured values, and starts their gradients on the way back.
func (t *Tape) weighValues(s *stack) {
	if rows := s.batch.CapturedLogits(); len(rows) > 0 {
		t.model.Logits(t, s.states, rows)
	}
	if t.options.Scale == 0 {
		s.batch.CaptureValues(s.captured)
		return
	}
	weightOf := map[*hooks.Call]float32{}
	for i, weight := range t.options.Weights {
		weightOf[&s.batch.Hooks.Values()[i]] = weight
	}
	s.batch.EachValues(s.captured, func(calls []*hooks.Call, inputs map[string]kernels.Tensor) kernels.Tensor {
		weights := make([]float32, len(calls))
		for i, call := range calls {
			weights[i] = t.options.Scale * weightOf[call]
		}
		values, _ := s.batch.Differentiate(calls, inputs, t.pass.Floats(weights, 1), s.readGradients)
		return values
	})
}

func startRead[E float32 | int32](p *nn.Pass, t kernels.Tensor) []E {
	values := make([]E, t.Rows*t.Cols)
	nn.StartRead(p, values, t)
	return values
}

// losses runs the head on some rows of the final states, forward and back.
func (t *Tape) losses(states nn.Value, rows, targets []int32) (losses, predictions kernels.Tensor) {
	if losses = t.floats(len(rows), 1); t.options.Predict {
		predictions = t.heap.take(kernels.I32, len(rows), 1)
	}
	most := max(1, t.mostLogits/t.model.Outputs())
	parts := (len(rows) + most - 1) / most
	for part := range parts {
		first, end, mark := len(rows)*part/parts, len(rows)*(part+1)/parts, len(t.entries)
		logits := nodeOf(t.model.Logits(t, states, rows[first:end]))
		if t.options.Predict {
			t.pass.Add(&kernels.TopK{Values: losses.SliceRows(first, end-first), Indices: predictions.SliceRows(first, end-first), X: logits.Tensor})
		}
		t.pass.Add(&kernels.CrossEntropy{Losses: losses.SliceRows(first, end-first), X: logits.Tensor, Targets: t.pass.Ints(targets[first:end], 1), Scale: t.options.Scale})
		logits.gradient, logits.Tensor = logits.Tensor, kernels.Tensor{}
		t.unwind(mark)
	}
	return losses, predictions
}
