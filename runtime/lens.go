package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/sampler"
	"lmx/runtime/tensor"
)

// A Reading is the next-token distribution that one vector of activations gives on its own.
type Reading struct {
	LogProbs []float32 // of the targets
	Top      []Candidate
}

// LensSites lists the sites that Lens reads: the residual stream, and what a sublayer writes to it.
func LensSites() []Site {
	return []Site{Embedding, BlockInput, AttentionOut, ResidualMid, MLPHidden, MLPOut, Residual, FinalNorm}
}

// CheckLens reports whether Lens reads a site.
func CheckLens(site Site) error {
	switch {
	case site == Head || site == HeadOut:
		return fmt.Errorf("the logit lens would scale each head to the size of a whole stream, which says nothing of its effect; "+
			"for direct logit attribution, capture %q and give the final norm the stream: final_norm(model, heads, stream)", HeadOut)
	case slices.Contains(Sites(), site) && !slices.Contains(LensSites(), site):
		return fmt.Errorf("the site %q is not the residual stream or a write to it, so the logit lens cannot read it; it reads %q", site, LensSites())
	}
	return nil
}

// Lens is the logit lens: it applies the final norm and the head to activations captured at a site of the decoder.
// Those from MLPHidden first go through their layer's output projection, and the norm that Gemma and OLMo 2 have
// after it. The projection's bias belongs to no chosen neurons.
// It returns a Reading for each token and layer, in the order of the activations' values.
func (m *Model) Lens(site Site, captured Activations, targets []int32, top int) ([]Reading, error) {
	if err := errors.Join(m.needs(nn.Generation, "be read by a logit lens"), m.checkTop(top), m.device.checkKernels()); err != nil {
		return nil, err
	}
	placed, err := captured.placeForLens(site, m.net)
	if err != nil {
		return nil, err
	}
	if i := indexOutside(targets, m.net.Outputs()); i >= 0 {
		return nil, fmt.Errorf("the token id %d is outside the vocabulary", targets[i])
	}
	f, err := tensor.Bind(readings(m.lens(placed), targets, top))
	if err != nil {
		return nil, err
	}
	values, err := m.runner.Compute(f, captured.Values)
	if slices.ContainsFunc(values, func(x float32) bool { return math.IsNaN(float64(x)) }) {
		return nil, sampler.ErrNotFinite
	}
	var all []Reading
	for one := range slices.Chunk(values, 1+len(targets)+2*top) {
		reading := Reading{one[1:][:len(targets)], make([]Candidate, top)}
		for rank, candidates := 0, one[1+len(targets):]; rank < top; rank++ {
			reading.Top[rank] = Candidate{int32(candidates[top+rank]), candidates[rank]}
		}
		all = append(all, reading)
	}
	return all, err
}

// lens returns the logits of one token's activations.
func (m *Model) lens(placed hooks.Capture) *tensor.Tensor {
	w, x := m.weights, tensor.Input(InputOwn, placed.Axes(0))
	if placed.Site == hooks.FinalNorm {
		return w.Unembed(x)
	} else if placed.Site != hooks.MLPHidden {
		return w.Unembed(w.FinalNorm(x, nil))
	}
	const neuron = string(NeuronAxis)
	var writes []*tensor.Tensor
	for _, layer := range placed.Layers {
		own := func(name string) *tensor.Tensor { return tensor.Within(w.Tensors[name], tensor.Layer, layer) }
		hidden, norms := tensor.At(x, tensor.Layer, tensor.Scalar(float64(layer))), m.net.Top().Blocks[layer].FeedForwardNorms
		var write *tensor.Tensor
		if placed.Columns == nil {
			write = tensor.Add(tensor.Dot(hidden, own("mlp_out"), neuron), own("mlp_out_bias"))
		} else {
			write = tensor.Dot(hidden, tensor.Among(own("mlp_out"), neuron, placed.Columns.List(0)), neuron)
		}
		if norms.Output != nil {
			write = tensor.Mul(normalized(norms.Output, write, write), own("mlp_out_gain"))
		}
		writes = append(writes, tensor.Mul(write, tensor.Scalar(float64(cmp.Or(norms.Scale, 1)))))
	}
	return w.Unembed(w.FinalNorm(tensor.Stack(tensor.Layer, writes...), nil))
}

// readings has for each layer the greatest log-probability, those of the targets, and those and the ids of the likeliest tokens.
func readings(logits *tensor.Tensor, targets []int32, top int) *tensor.Tensor {
	const vocab, reading = string(VocabAxis), "reading"
	logProbs := tensor.LogSoftmax(logits, vocab)
	parts := []*tensor.Tensor{tensor.Max(logProbs, vocab)}
	for _, target := range targets {
		parts = append(parts, tensor.At(logProbs, vocab, tensor.Scalar(float64(target))))
	}
	if top > 0 {
		values, ids := tensor.TopK(logProbs, vocab, top)
		parts = append(parts, tensor.Rename(values, tensor.Rank, reading), tensor.Rename(ids, tensor.Rank, reading))
	}
	return tensor.Arrange(tensor.Stack(reading, parts...), reading)
}

// placeForLens checks that the activations are what a capture of the site would give.
func (a *Activations) placeForLens(site Site, model *nn.Model) (placed hooks.Capture, err error) {
	if err := CheckLens(site); err != nil {
		return placed, err
	} else if site == MLPHidden && model.Top().Mixture() != nil {
		return placed, fmt.Errorf("the logit lens cannot read the site %q of a mixture of experts; use %q", site, MLPOut)
	}
	capture := Capture{Site: site, Heads: a.Heads, Neurons: a.Neurons}
	if site.Layered() {
		capture.Layers = a.Layers
	}
	if placed, err = capture.place(model); err != nil {
		return placed, err
	}
	width, err := a.width(placed)
	if err == nil && (len(a.Shape) == 1 || len(placed.Layers) != len(a.Layers) || len(placed.Parts) != len(a.Heads)) {
		err = fmt.Errorf("activations of shape %v are not those of the site %q", a.Shape, site)
	}
	if err != nil || a.Neurons != nil {
		return placed, err
	}
	return placed, checkWidth(placed, width, 0)
}
