package models

import (
	"iter"

	"lmx/kernels"
	"lmx/runtime/internal/config"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

// A builder is what a family reads from.
type builder struct {
	*config.Config                // the text model's
	whole          *config.Config // the same, unless the checkpoint is multimodal
	weights        *weights.Loader
	class          string              // the family's
	recipe         func(*recipeReader) // set by a family that has gradients

	mxfp4          bool           // the experts are stored so
	defaultScaling map[string]any // of rotary positions, if the family has one for a config that says nothing
}

// A projection is a linear layer still in the checkpoint, where it can be cut and joined without a copy.
type projection struct {
	kernels.Part
	biased bool
	bias   []float32
	care   weights.Care

	name       string
	first      int // of the stored layer's outputs
	transposed bool
}

func (b *builder) projection(name string, out, in int, biased bool) projection {
	p := projection{Part: b.weights.Matrix(name+".weight", out, in), biased: biased, name: name}
	if biased {
		p.bias = b.weights.Floats(name+".bias", out)
	}
	return p
}

// rows returns count of the projection's outputs, from first on.
func (p projection) rows(first, count int) projection {
	if p.Data != nil {
		p.Data = p.Data[first*p.RowStride*p.DType.Size():]
	}
	if p.bias != nil {
		p.bias = p.bias[first:][:count]
	}
	p.Rows, p.first = count, p.first+first
	return p
}

// separate reorders a projection whose rows go group by group, each group's queries then its
// key then its value, into all queries, all keys and all values.
func (p projection) separate(heads nn.Heads) []projection {
	queries := heads.QueryWidth() / heads.KVs
	var q, k, v []projection
	for group := range heads.KVs {
		first := group * (queries + 2*heads.Dim)
		q = append(q, p.rows(first, queries))
		k = append(k, p.rows(first+queries, heads.Dim))
		v = append(v, p.rows(first+queries+heads.Dim, heads.Dim))
	}
	return append(append(q, k...), v...)
}

// join loads projections of one input as one layer, so that one product computes them all.
func (b *builder) join(projections ...projection) nn.Linear {
	var matrix kernels.Matrix
	biased, care := false, weights.Ordinary
	for _, p := range projections {
		care = max(care, p.care)
		matrix.Parts = append(matrix.Parts, p.Part)
		biased = biased || p.biased
	}
	linear := nn.Linear{Weight: b.weights.Load(matrix, care)}
	if biased {
		linear.Bias = b.weights.Upload(1, linear.Weight.Rows, func(bias []float32) {
			for _, p := range projections {
				copy(bias[:p.Rows], p.bias)
				bias = bias[p.Rows:]
			}
		})
	}
	b.trace(linear, projections)
	return linear
}

func (b *builder) linear(name string, out, in int, biased bool) nn.Linear {
	return b.join(b.projection(name, out, in, biased))
}

// sensitive is linear for the layers whose rounding costs most: the head, and each MLP's way down.
func (b *builder) sensitive(name string, out, in int, biased bool) nn.Linear {
	p := b.projection(name, out, in, biased)
	p.care = weights.Sensitive
	return b.join(p)
}

// qkv loads three separately stored projections.
func (b *builder) qkv(prefix string, names [3]string, heads nn.Heads, width int, biased bool) nn.Linear {
	return b.join(
		b.projection(prefix+names[0], heads.QueryWidth(), width, biased),
		b.projection(prefix+names[1], heads.KVWidth(), width, biased),
		b.projection(prefix+names[2], heads.KVWidth(), width, biased))
}

// mlp loads an MLP with no gate.
func (b *builder) mlp(up, down string, width, hidden int, activation kernels.Function, biased bool) *nn.MLP {
	return &nn.MLP{Up: b.linear(up, hidden, width, biased), Down: b.sensitive(down, width, hidden, biased), Activation: activation}
}

// vector loads a stored vector with a constant added.
func (b *builder) vector(name string, width int, plus float32) kernels.Tensor {
	stored := b.weights.Floats(name, width)
	vector := b.weights.Upload(1, width, func(values []float32) {
		for i := range values {
			values[i] = stored[i] + plus
		}
	})
	b.weights.Trace(weights.Origin{Vector: vector, Pieces: []weights.Piece{{Name: name, Count: width, Plus: plus}}})
	return vector
}

func (b *builder) rmsNorm(name string, width int, epsilon float64) *nn.Norm {
	return &nn.Norm{Weight: b.vector(name+".weight", width, 0), Epsilon: float32(epsilon)}
}

func (b *builder) layerNorm(name string, width int, epsilon float64) *nn.Norm {
	norm := b.rmsNorm(name, width, epsilon)
	norm.Bias, norm.Center = b.vector(name+".bias", width, 0), true
	return norm
}

// table loads an embedding that nothing multiplies by.
func (b *builder) table(name string, rows, width int) *kernels.Weight {
	weight := b.weights.Load(kernels.Matrix{Parts: []kernels.Part{b.weights.Matrix(name+".weight", rows, width)}, LookupOnly: true}, weights.Exact)
	b.weights.Trace(weights.Origin{Matrix: weight, Pieces: []weights.Piece{{Name: name + ".weight", Count: rows}}})
	return &weight
}

// tokens loads the token embedding of a model with no output layer for tokens.
func (b *builder) tokens(name string, size, width int) kernels.Weight {
	b.weights.NoteVocabulary(name+".weight", true)
	return *b.table(name, size, width)
}

// vocabulary loads the token embedding and the output layer. As in transformers, a tied pair may
// be stored under either name, and is untied if both are stored and differ.
func (b *builder) vocabulary(embedding, output string, size, width int, tied bool) (kernels.Weight, nn.Linear) {
	b.weights.NoteVocabulary(embedding+".weight", true)
	b.weights.NoteVocabulary(output+".weight", tied)
	if !tied || b.weights.Differ(embedding+".weight", output+".weight") {
		return *b.table(embedding, size, width), b.sensitive(output, size, width, false)
	}
	if !b.weights.Has(embedding+".weight", true) && b.weights.Has(output+".weight", false) {
		embedding = output
	}
	shared := b.sensitive(embedding, size, width, false)
	return shared.Weight, shared
}

// addLanguageHead gives a decoder its token embedding and its head. A checkpoint of the base model's class has no
// output layer of its own, so it generates only if that is tied to the embedding.
func (b *builder) addLanguageHead(model *nn.Model, embedding, output string, size, width int, tied bool) {
	model.Task = nn.Generation
	if !b.isBaseClass() {
		model.Task = b.task(nn.Generation)
	} else if !tied {
		model.Task, model.Decoder.Embedding.Tokens = nn.Features, b.tokens(embedding, size, width)
		return
	}
	model.Decoder.Embedding.Tokens, model.Head.Out = b.vocabulary(embedding, output, size, width, tied)
}

// placeLayers counts a decoder's layers, and puts what is loaded for each on that layer's card.
func (b *builder) placeLayers(stack *nn.Stack, layers int) iter.Seq[int] {
	stack.Cards = b.weights.Cards
	return func(yield func(int) bool) {
		defer b.weights.MoveTo(0)
		for layer := range layers {
			b.weights.MoveTo(stack.Card(layer, layers))
			if !yield(layer) {
				return
			}
		}
	}
}
