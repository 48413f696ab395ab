// Package sae is sparse autoencoders and transcoders: their arithmetic, and the files in which SAELens, Gemma Scope and sparsify publish them.
package sae

import (
	"cmp"
	"errors"
	"math"

	"lmx/runtime"
	"lmx/runtime/tensor"
)

// Latent is the axis of a Coder's features.
const Latent = "latent"

// A Place is where a Coder reads or writes.
type Place struct {
	Site  runtime.Site
	Layer int
	Axes  tensor.Shape // of one token there
}

// An Activation makes latents of the encoder's output z.
type Activation string

// The activations, by SAELens's names.
const (
	ReLU     Activation = "standard"
	JumpReLU Activation = "jumprelu" // z where it is above 0 and the Threshold
	TopK     Activation = "topk"     // the K greatest, where they are above 0
	AbsTopK  Activation = "abstopk"  // the K of greatest size
	Gated    Activation = "gated"    // a rescaled z, where the gate is open
	GroupMax Activation = "groupmax" // the greatest of each of K runs, where it is above 0
)

// The ways in which a Coder normalises each token, by SAELens's names.
const (
	constantNorm = "constant_norm_rescale"
	layerNorm    = "layer_norm"
)

// A Coder is an autoencoder, or if its Output is another place a transcoder. Each matrix has the axis Latent and its place's.
type Coder struct {
	Input, Output Place
	// Model is what its files call the model that it was made for, and ModelID identifies that one's files. Either may be empty.
	Model, ModelID string

	Encoder, EncoderBias, Decoder, DecoderBias *tensor.Tensor
	SubtractsBias                              bool // the decoder's, from the input
	Activation                                 Activation
	K                                          int
	Threshold                                  *tensor.Tensor

	// Centers takes from each token its mean, as TransformerLens does for a model with LayerNorm. Scale, unless it is 0, then multiplies it.
	Centers bool
	Scale   float64

	normalization      string
	decoderNorms       *tensor.Tensor // if latents are chosen by the length that they write
	logGain, gatedBias *tensor.Tensor
	skip               *tensor.Tensor // along skipped and the output's axes
	isTranscoder       bool
}

// skipped is a skip connection's name for the input's width.
const skipped = "input"

// prepared returns the encoder's input, and what undoes its preparation. x may be nil, and then so is the input.
func (c *Coder) prepared(x *tensor.Tensor) (_ *tensor.Tensor, restore func(*tensor.Tensor) *tensor.Tensor) {
	axes, size := c.Input.Axes.Names(), float64(c.Input.Axes.Elements())
	shift, factor, divisor := tensor.Scalar(0), tensor.Scalar(1/cmp.Or(c.Scale, 1)), (*tensor.Tensor)(nil)
	switch {
	case x == nil && c.normalization != "" && !c.isTranscoder:
		factor = tensor.Failed(errors.New("this autoencoder normalises its input, so give that as the third argument"))
	case x == nil:
	case c.Centers || c.normalization == layerNorm:
		shift = tensor.Mean(x, axes...)
		x = tensor.Sub(x, shift)
	}
	switch {
	case x == nil:
	case c.normalization == layerNorm:
		factor = tensor.Div(tensor.Norm(x, axes...), tensor.Scalar(math.Sqrt(size-1)))
		divisor = tensor.Add(factor, tensor.Scalar(1e-5))
	case c.normalization == constantNorm:
		factor = tensor.Div(tensor.Norm(x, axes...), tensor.Scalar(math.Sqrt(size)))
		factor = tensor.Where(factor, factor, tensor.Scalar(1))
		divisor = factor
	case c.Scale != 0:
		divisor = factor
	}
	if divisor != nil {
		x = tensor.Div(x, divisor)
	}
	return x, func(y *tensor.Tensor) *tensor.Tensor {
		if c.isTranscoder || !c.Centers && c.normalization == "" && c.Scale == 0 {
			return y
		}
		return tensor.Add(tensor.Mul(y, factor), shift)
	}
}

// Encode returns the latents of some activations.
func (c *Coder) Encode(x *tensor.Tensor) *tensor.Tensor {
	if x, _ = c.prepared(x); c.SubtractsBias {
		x = tensor.Sub(x, c.DecoderBias)
	}
	product := tensor.Dot(x, c.Encoder, c.Input.Axes.Names()...)
	z, zero := tensor.Add(product, c.EncoderBias), tensor.Scalar(0)
	if c.decoderNorms != nil {
		z = tensor.Mul(z, c.decoderNorms)
	}
	switch c.Activation {
	case JumpReLU:
		return tensor.Where(tensor.AtMost(z, c.Threshold), zero, tensor.Relu(z))
	case TopK:
		return tensor.Relu(tensor.KeepTop(z, Latent, c.K))
	case AbsTopK:
		return tensor.Where(tensor.KeepTop(tensor.Abs(z), Latent, c.K), z, zero)
	case Gated:
		return tensor.Where(tensor.AtMost(z, zero), zero, tensor.Relu(tensor.Add(tensor.Mul(product, tensor.Exp(c.logGain)), c.gatedBias)))
	case GroupMax:
		return groupMax(tensor.Relu(z), c.K)
	}
	return tensor.Relu(z)
}

// groupMax keeps the first greatest value of each of so many equal runs of latents.
func groupMax(z *tensor.Tensor, groups int) *tensor.Tensor {
	latents, err := z.Shape().Axis(Latent)
	if z.Err() != nil || err != nil {
		return z
	}
	size, places := latents.Size/groups, tensor.Places(z, Latent)
	members := tensor.Reshape(places, tensor.Shape{{Name: "#group", Size: groups}, {Name: "#member", Size: size}})
	winners := tensor.Take(members, "#member", tensor.ArgMax(tensor.Take(z, Latent, members), "#member"))
	groupOf := tensor.Floor(tensor.Div(places, tensor.Scalar(float64(size))))
	return tensor.Where(tensor.Equal(tensor.Take(winners, "#group", groupOf), places), z, tensor.Scalar(0))
}

// Decode returns what some latents stand for. x is what was encoded, or nil.
func (c *Coder) Decode(latents, x *tensor.Tensor) *tensor.Tensor {
	if c.decoderNorms != nil {
		latents = tensor.Div(latents, c.decoderNorms)
	}
	_, restore := c.prepared(x)
	y := restore(tensor.Add(tensor.Dot(latents, c.Decoder, Latent), c.DecoderBias))
	if c.skip != nil && x == nil {
		return tensor.Failed(errors.New("this transcoder has a skip connection, so give its input as the third argument"))
	} else if c.skip != nil {
		return tensor.Add(y, tensor.Dot(tensor.Rename(x, c.Input.Axes[0].Name, skipped), c.skip, skipped))
	}
	return y
}
