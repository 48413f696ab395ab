package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"lmx/kernels"
	"lmx/runtime/internal/models"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
	"lmx/runtime/tensor"
)

// Weights are a model's weights as tensors, under the same names in every family. None is read until its values are needed.
type Weights struct {
	// Tensors has those that the model has. A bias that it lacks is zeros.
	Tensors map[string]*tensor.Tensor

	checkpoint *Checkpoint
	identity   func() (string, error)
	onHost     func() (*nn.Model, error)
}

// WeightsOptions adjust Checkpoint.Weights.
type WeightsOptions struct {
	// Identity, if set, returns what differs between any two checkpoints' weights. It goes into the tensors' digests.
	Identity func() (string, error)
	// Zeros, if set, is asked before the first is read. If it says so, no file is, and all are zeros, as a rehearsal needs.
	Zeros func() bool
}

// Weights returns the weights of the model, or of an encoder-decoder's decoder. Reading one downloads them, under ctx.
func (c *Checkpoint) Weights(ctx context.Context, options WeightsOptions) *Weights {
	w := &Weights{Tensors: map[string]*tensor.Tensor{}, checkpoint: c, identity: options.Identity}
	if w.identity == nil {
		unique := rand.Text()
		w.identity = func() (string, error) { return unique, nil }
	}
	w.onHost = sync.OnceValues(func() (*nn.Model, error) {
		if options.Zeros != nil && options.Zeros() {
			return c.outline, nil
		}
		source, err := c.openWeights(ctx) // it stays mapped, since tensors have no end of life
		if err != nil {
			return nil, err
		}
		return models.Build(c.config, weights.NewLoader(source, weights.Host{}))
	})
	for _, d := range nn.NamedWeights(c.outline) {
		w.Tensors[d.Name] = tensor.Weights(d.Shape, &weightSource{w, d})
	}
	return w
}

type weightSource struct {
	*Weights
	nn.NamedWeight
}

func (s *weightSource) Key() (string, error) {
	identity, err := s.identity()
	return identity + "/" + s.Name, err
}

func (s *weightSource) Read(dst []float32, offset int) error {
	model, err := s.onHost()
	for err == nil && len(dst) > 0 {
		matrix, row, col, count := s.Locate(model, offset)
		count = min(count, len(dst))
		weights.ReadRow(dst[:count], matrix, row, col)
		dst, offset = dst[count:], offset+count
	}
	return err
}

// loadedWeight returns the model's own unembedding, so that a formula needs no second copy of it.
func (m *Model) loadedWeight(source tensor.Source) (kernels.Weight, bool) {
	s, ok := source.(*weightSource)
	return m.net.Head.Out.Weight, ok && s.checkpoint == m.checkpoint && s.Name == nn.Unembedding
}

// CentersStream reports whether the model's norms take the mean from the stream, so that the mean has no effect.
func (w *Weights) CentersStream() bool {
	norm := w.checkpoint.outline.Top().FinalNorm
	return norm != nil && norm.Center
}

// AddsOutputsAsTheyAre reports whether nothing normalises or scales a sublayer's output before it joins the stream.
func (w *Weights) AddsOutputsAsTheyAre() bool {
	norms := w.checkpoint.outline.Top().Blocks[0].FeedForwardNorms
	return norms.Output == nil && cmp.Or(norms.Scale, 1) == 1
}

// FinalNorm applies the model's final norm along the width. If a stream is given, x is taken as a part of that: it is divided by
// the stream's size and not by its own, and gets no bias. The parts of a stream then add up to its norm, less the bias.
func (w *Weights) FinalNorm(x, stream *tensor.Tensor) *tensor.Tensor {
	norm, whole := w.checkpoint.outline.Top().FinalNorm, cmp.Or(stream, x)
	if norm == nil {
		return x
	}
	result := tensor.Mul(normalized(norm, x, whole), w.Tensors["final_gain"])
	if stream == nil && norm.Center {
		return tensor.Add(result, w.Tensors["final_norm_bias"])
	}
	return result
}

// normalized is a norm before its gain, with the divisor of another tensor.
func normalized(norm *nn.Norm, x, whole *tensor.Tensor) *tensor.Tensor {
	const width = string(WidthAxis)
	if isPart := x != whole; norm.Center {
		if x = tensor.Center(x, width); isPart {
			whole = tensor.Center(whole, width)
		} else {
			whole = x
		}
	}
	return tensor.Div(x, tensor.Sqrt(tensor.Add(tensor.Mean(tensor.Mul(whole, whole), width), tensor.Scalar(float64(norm.Epsilon)))))
}

// Unembed applies the model's head, with any scale, bias and soft cap that it has, but not the final norm. The width gives way to the vocabulary.
func (w *Weights) Unembed(x *tensor.Tensor) *tensor.Tensor {
	model := w.checkpoint.outline
	if model.Task != nn.Generation {
		return tensor.Failed(fmt.Errorf("%s has no unembedding: its head is for %s", w.checkpoint.source, model.Task))
	}
	if model.Head.Scale != 0 {
		x = tensor.Mul(x, tensor.Scalar(float64(model.Head.Scale)))
	}
	logits := tensor.Add(tensor.Dot(x, w.Tensors[nn.Unembedding], string(WidthAxis)), w.Tensors["unembedding_bias"])
	if limit := tensor.Scalar(float64(model.Head.SoftCap)); model.Head.SoftCap != 0 {
		return tensor.Mul(tensor.Tanh(tensor.Div(logits, limit)), limit)
	}
	return logits
}
