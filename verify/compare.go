package verify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"lmx/runtime"
)

// In f32, each logit must lie within absoluteTolerance + relativeTolerance × |reference|.
const (
	absoluteTolerance = 1e-3
	relativeTolerance = 1e-4
)

// A Precision sets how close is close enough: Full for a device that computes in f32, and Half for bf16 or f16.
type Precision int

const (
	// Full holds each logit within 1e-3 + 1e-4·|reference|, and each token's states within
	// the same, relative to their largest.
	Full Precision = iota
	// Half holds the largest error within twice that of transformers' own bf16 run.
	Half
)

// A Check is one comparison.
type Check struct {
	// Name is "one pass", "token by token" or "greedy text".
	Name string
	// Passed says whether the model was as close as the Precision asks.
	Passed bool
	// LargestError is the largest difference in any logit. It is 0 for "greedy text", which compares tokens.
	LargestError float64
	// Detail gives the figures, and after a failure the first layer that diverges.
	Detail string
}

// Compare runs a model on a reference's input in one pass and, if it has a decoder, token by token.
// In Full precision it also compares the greedy text, if the reference has one. A difference fails its Check;
// an error means that the two could not be compared.
func Compare(ctx context.Context, model *runtime.Model, reference *Reference, precision Precision) ([]Check, error) {
	if precision == Half && reference.halfLogits.shape == nil {
		return nil, errors.New(`the reference has no "half_logits", which set the tolerance in half precision; verify in f32, or make it again`)
	}
	request := runtime.ForwardRequest{
		Input:      runtime.Input{IDs: reference.inputIDs, TypeIDs: reference.typeIDs},
		DecoderIDs: reference.decoderIDs,
		Chunk:      max(len(reference.inputIDs), len(reference.decoderIDs)),
	}
	stacks := reference.stacks()
	for _, s := range stacks {
		request.Captures = append(request.Captures, s.captures()...)
	}

	names := []string{"one pass"}
	if info := model.Info(); info.Generates || info.EncoderLayers > 0 {
		names = append(names, "token by token")
	}
	var checks []Check
	for _, name := range names {
		output, err := model.Forward(ctx, request)
		if err != nil {
			return nil, err
		}
		check, err := reference.compare(output, stacks, precision)
		if err != nil {
			return nil, err
		}
		check.Name, request.Chunk = name, 1
		checks = append(checks, check)
	}
	// Half precision may fairly turn a near tie the other way.
	if reference.greedyIDs == nil || precision == Half {
		return checks, nil
	}
	check, err := reference.compareGreedy(ctx, model)
	if err != nil {
		return nil, err
	}
	return append(checks, check), nil
}

func (r *Reference) compare(output runtime.Output, stacks []stack, precision Precision) (Check, error) {
	logits, err := r.keptLogits(output)
	if err != nil {
		return Check{}, err
	}
	var check Check
	var halfError, worstShare float64
	for i, want := range r.logits.values {
		difference := distance(logits[i], want)
		check.LargestError = max(check.LargestError, difference)
		worstShare = max(worstShare, difference/(absoluteTolerance+relativeTolerance*math.Abs(float64(want))))
		if precision == Half {
			halfError = max(halfError, distance(r.halfLogits.values[i], want))
		}
	}
	if precision == Half {
		worstShare = check.LargestError / (2 * halfError)
	}
	// NaN fails too.
	check.Passed = worstShare <= 1 || check.LargestError == 0
	check.Detail = fmt.Sprintf("largest logit error %.2g, at most %.0f%% of the tolerance", check.LargestError, math.Ceil(100*worstShare))

	for i, s := range stacks {
		where, err := s.firstDivergence(output.Captures[3*i:][:3], precision)
		if err != nil {
			return Check{}, err
		}
		if where != "" && (precision == Full || !check.Passed) {
			if check.Detail += "; first diverges at " + where; check.Passed {
				check.Detail += "; as the logits agree, this may be the reference's own rounding: make it again with --float64"
			}
			check.Passed = false
			return check, nil
		}
	}
	if !check.Passed && len(stacks) > 0 {
		check.Detail += "; every layer's state agrees, so it diverges in the head"
	}
	return check, nil
}

func distance(got, want float32) float64 {
	if got == want { // infinities too
		return 0
	}
	return math.Abs(float64(got) - float64(want))
}

// keptLogits returns the model's logits for those that the reference has.
func (r *Reference) keptLogits(output runtime.Output) ([]float32, error) {
	logits, shape := output.Logits, slices.Clone(output.Shape)
	if width := &shape[len(shape)-1]; r.columns != nil && int(slices.Max(r.columns)) < *width {
		logits = nil
		for row := range slices.Chunk(output.Logits, *width) {
			for _, column := range r.columns {
				logits = append(logits, row[column])
			}
		}
		*width = len(r.columns)
	}
	if !slices.Equal(shape, r.logits.shape) {
		return nil, fmt.Errorf("the model gives logits of shape %v, and the reference has %v: it is for another model", shape, r.logits.shape)
	}
	return logits, nil
}

func (r *Reference) compareGreedy(ctx context.Context, model *runtime.Model) (Check, error) {
	check := Check{Name: "greedy text", Passed: true, Detail: fmt.Sprintf("the same %d tokens", len(r.greedyIDs))}
	request := runtime.GenerateRequest{Prompt: runtime.Input{IDs: r.inputIDs}, MaxTokens: len(r.greedyIDs), IgnoreEOS: true}
	err := model.Generate(ctx, []runtime.GenerateRequest{request}, func(_ int, samples []runtime.Generation) error {
		for i, id := range samples[0].IDs {
			if check.Passed && id != r.greedyIDs[i] {
				check.Passed, check.Detail = false, fmt.Sprintf("token %d has id %d, and the reference has %d", i, id, r.greedyIDs[i])
			}
		}
		return nil
	})
	return check, err
}
