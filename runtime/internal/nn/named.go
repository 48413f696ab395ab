package nn

import (
	"slices"

	"lmx/kernels"
	"lmx/runtime/internal/hooks"
	"lmx/runtime/tensor"
)

// Unembedding names the head's matrix.
const Unembedding = "unembedding"

// A NamedWeight is one of the top stack's weights as users see it. A layer's are named for the site that they make.
type NamedWeight struct {
	Name  string
	Shape tensor.Shape
	// in finds the weight in a model with the same config. The layer is 0 for one that occurs once.
	in func(m *Model, layer int) region
}

// A region is some rows and columns of a matrix: count rows from first on, and again every stride rows for each further expert.
type region struct {
	matrix               kernels.Buffer
	first, count, stride int
	firstCol, cols       int
}

// Locate returns the matrix, row and column of one of the weight's values, and how many follow it there, itself included.
func (w *NamedWeight) Locate(m *Model, offset int) (matrix kernels.Buffer, row, col, count int) {
	layer := 0
	if w.Shape[0].Name == tensor.Layer {
		size := w.Shape[1:].Elements()
		layer, offset = w.Shape[0].Coordinate(offset/size), offset%size
	}
	r := w.in(m, layer)
	row, col = offset/r.cols, offset%r.cols
	return r.matrix, r.first + row/r.count*r.stride + row%r.count, r.firstCol + col, r.cols - col
}

func wholeOf(w kernels.Weight) region { return region{matrix: w.Buffer, count: w.Rows, cols: w.Cols} }

type namer struct {
	weights []NamedWeight
	width   tensor.Axis
	layers  tensor.Shape // of the weights that are added next
}

func (n *namer) add(name string, in func(m *Model, layer int) region, axes ...tensor.Axis) {
	n.weights = append(n.weights, NamedWeight{name, slices.Concat(n.layers, axes), in})
}

// linear adds the outputs of a linear layer from first on, and their bias. Each of so many experts has its own.
func (n *namer) linear(name string, of func(m *Model, layer int) *Linear, experts, outputs tensor.Shape, first int, inputs ...tensor.Axis) {
	n.add(name, func(m *Model, layer int) region {
		w := of(m, layer).Weight
		return region{matrix: w.Buffer, first: first, count: outputs.Elements(), stride: w.Rows / experts.Elements(), cols: w.Cols}
	}, slices.Concat(experts, outputs, inputs)...)
	n.add(name+"_bias", func(m *Model, layer int) region {
		return region{matrix: of(m, layer).Bias.Buffer, count: 1, stride: 1, firstCol: first, cols: outputs.Elements()}
	}, slices.Concat(experts, outputs)...)
}

// norm adds a norm's gain and bias, if the outline has the norm.
func (n *namer) norm(name string, of func(m *Model, layer int) *Norm, outline *Norm) {
	if outline != nil {
		vector := func(t kernels.Tensor) region { return region{matrix: t.Buffer, count: 1, cols: n.width.Size} }
		n.add(name+"_gain", func(m *Model, layer int) region { return vector(of(m, layer).Weight) }, n.width)
		n.add(name+"_norm_bias", func(m *Model, layer int) region { return vector(of(m, layer).Bias) }, n.width)
	}
}

func axis(name hooks.Axis, size int) tensor.Axis { return tensor.Axis{Name: string(name), Size: size} }

// NamedWeights lists a model's. It needs only the shapes.
func NamedWeights(outline *Model) []NamedWeight {
	top := outline.Top()
	n := &namer{width: axis(hooks.WidthAxis, top.Width())}
	n.add("embedding", func(m *Model, _ int) region { return wholeOf(m.Top().Embedding.Tokens) }, axis(hooks.VocabAxis, top.Embedding.Tokens.Rows), n.width)
	if table := top.Embedding.Positions; table != nil {
		n.add("positions", func(m *Model, _ int) region { return wholeOf(*m.Top().Embedding.Positions) }, axis("position", table.Rows), n.width)
	}
	n.norm("final", func(m *Model, _ int) *Norm { return m.Top().FinalNorm }, top.FinalNorm)
	if outline.Task == Generation {
		n.linear(Unembedding, func(m *Model, _ int) *Linear { return &m.Head.Out }, nil, tensor.Shape{axis(hooks.VocabAxis, outline.Outputs())}, 0, n.width)
	}
	n.attention(top)
	n.feedForward(top)
	return n.weights
}

func (n *namer) attention(top *Stack) {
	n.layers = tensor.Shape{axis(tensor.Layer, len(top.Blocks))}
	if !slices.ContainsFunc(top.Blocks, func(b Block) bool { return b.Attention() == nil }) {
		qkv := func(m *Model, layer int) *Linear { return &m.Top().Blocks[layer].Attention().QKV }
		heads := func(count int) tensor.Shape {
			return tensor.Shape{axis(hooks.HeadAxis, count), axis(hooks.HeadWidthAxis, top.Heads.Dim)}
		}
		n.linear("query", qkv, nil, heads(top.Heads.Queries), 0, n.width)
		n.linear("key", qkv, nil, heads(top.Heads.KVs), top.Heads.QueryWidth(), n.width)
		n.linear("value", qkv, nil, heads(top.Heads.KVs), top.Heads.QueryWidth()+top.Heads.KVWidth(), n.width)
		n.linear("attention_out", func(m *Model, layer int) *Linear { return &m.Top().Blocks[layer].Attention().Out }, nil, tensor.Shape{n.width}, 0, heads(top.Heads.Queries)...)
	}
	for name, of := range map[string]func(*Block) *Norm{
		"attention_input": func(b *Block) *Norm { return b.MixerNorms.Input }, "attention_out": func(b *Block) *Norm { return b.MixerNorms.Output },
		"mlp_input": func(b *Block) *Norm { return b.FeedForwardNorms.Input }, "mlp_out": func(b *Block) *Norm { return b.FeedForwardNorms.Output },
	} {
		n.among(top, func(b *Block) bool { return of(b) != nil })
		n.norm(name, func(m *Model, layer int) *Norm { return of(&m.Top().Blocks[layer]) }, of(&top.Blocks[len(top.Blocks)-1]))
	}
}

// among says which layers have the weights that are added next.
func (n *namer) among(top *Stack, has func(*Block) bool) {
	var layers []int
	for i := range top.Blocks {
		if has(&top.Blocks[i]) {
			layers = append(layers, i)
		}
	}
	n.layers = tensor.Shape{tensor.Numbered(tensor.Layer, layers)}
}

// feedForward adds the MLPs, or in a model that has a mixture the experts, of the layers with one.
func (n *namer) feedForward(top *Stack) {
	mixture := top.Mixture()
	n.among(top, func(b *Block) bool { return b.Mixture() != nil || mixture == nil && b.MLP() != nil })
	of := func(s *Stack, layer int) *MLP {
		if mixture != nil {
			return &s.Blocks[layer].Mixture().Experts
		}
		return s.Blocks[layer].MLP()
	}
	var experts tensor.Shape
	if mixture != nil {
		experts = tensor.Shape{axis(hooks.ExpertAxis, mixture.Count())}
		n.linear("router", func(m *Model, layer int) *Linear { return &m.Top().Blocks[layer].Mixture().Router }, nil, experts, 0, n.width)
	}
	mlp := of(top, n.layers[0].Coordinate(0))
	neurons := axis(hooks.NeuronAxis, mlp.Down.Weight.Cols)
	up := func(m *Model, layer int) *Linear { return &of(m.Top(), layer).Up }
	if n.linear("mlp_pre", up, experts, tensor.Shape{neurons}, 0, n.width); mlp.Gated {
		n.linear("mlp_up", up, experts, tensor.Shape{neurons}, neurons.Size, n.width)
	}
	n.linear("mlp_out", func(m *Model, layer int) *Linear { return &of(m.Top(), layer).Down }, experts, tensor.Shape{n.width}, 0, neurons)
}
