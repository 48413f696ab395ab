package verify

import (
	"context"
	"errors"
	"math"
	"slices"

	"lmx/runtime"
)

// A Divergence says how far one model's predictions are from another's. A prediction is of each next token, or of a classifier's label.
type Divergence struct {
	Predictions       int
	MeanKL, LargestKL float64 // in nats
	SameLikeliest     float64 // the share of the predictions
}

// Diverge runs two forms of one model on the inputs, and measures KL(exact ‖ other).
func Diverge(ctx context.Context, exact, other *runtime.Model, inputs []runtime.Input) (d Divergence, err error) {
	if exact.Info().Task == "features" {
		return d, errors.New("the model has no head, and so no predictions to compare")
	}
	for _, input := range inputs {
		p, err := exact.Forward(ctx, runtime.ForwardRequest{Input: input})
		if err != nil {
			return d, err
		}
		q, err := other.Forward(ctx, runtime.ForwardRequest{Input: input})
		if err != nil {
			return d, err
		}
		choices := p.Shape[len(p.Shape)-1]
		if choices < 2 {
			return d, errors.New("the model has a single output, and so no probabilities to compare")
		}
		for first := 0; first < len(p.Logits); first += choices {
			d.add(p.Logits[first:][:choices], q.Logits[first:][:choices])
		}
	}
	if d.Predictions == 0 {
		return d, errors.New("there is no text to compare on")
	}
	d.MeanKL, d.SameLikeliest = d.MeanKL/float64(d.Predictions), d.SameLikeliest/float64(d.Predictions)
	return d, nil
}

func (d *Divergence) add(p, q []float32) {
	topP, topQ := slices.Max(p), slices.Max(q)
	var totalP, totalQ, gap float64
	for i := range p {
		weight := math.Exp(float64(p[i] - topP))
		totalP, totalQ = totalP+weight, totalQ+math.Exp(float64(q[i]-topQ))
		gap += weight * (float64(p[i]-topP) - float64(q[i]-topQ))
	}
	kl := max(0, gap/totalP+math.Log(totalQ/totalP))
	d.Predictions, d.MeanKL, d.LargestKL = d.Predictions+1, d.MeanKL+kl, max(d.LargestKL, kl)
	if likeliest := slices.Index(p, topP); likeliest >= 0 && q[likeliest] == topQ { // there is none among NaNs
		d.SameLikeliest++
	}
}
