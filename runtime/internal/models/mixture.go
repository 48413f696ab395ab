package models

import (
	"fmt"

	"lmx/kernels"
	"lmx/runtime/internal/nn"
	"lmx/runtime/internal/weights"
)

// A mixture describes a family's mixtures of gated MLPs.
type mixture struct {
	experts, chosen int
	width           int // of one expert's hidden state
	normalize       bool
	// layouts are the ways that a checkpoint may name the tensors. The published one is first, and the one that transformers holds is last.
	layouts []mixtureLayout
}

// A mixtureLayout names a mixture's tensors within a layer. If there is an up, each name has a %d
// for the expert. Otherwise each tensor holds all the experts, and gate has their ups too.
type mixtureLayout struct{ router, gate, up, down string }

var (
	separateExperts = mixtureLayout{"mlp.gate.weight", "mlp.experts.%d.gate_proj.weight", "mlp.experts.%d.up_proj.weight", "mlp.experts.%d.down_proj.weight"}
	// stackedExperts is how transformers 5 holds them in memory, and saves them without save_original_format.
	stackedExperts = mixtureLayout{router: "mlp.gate.weight", gate: "mlp.experts.gate_up_proj", down: "mlp.experts.down_proj"}
)

// read takes the family's defaults. transformers has two names for the number of experts.
func (m mixture) read(b *builder) mixture {
	m.experts = b.Count("num_experts", b.Count("num_local_experts", m.experts, kernels.MaxExperts), kernels.MaxExperts)
	m.chosen = b.Count("num_experts_per_tok", m.chosen, m.experts)
	return m
}

// build makes the decoder with a mixture in each layer for which dense, if given, is false.
func (m mixture) build(b *builder, d *llamaLike, dense func(layer int) bool) *nn.Model {
	d.feedForward = func(layer int, prefix string) nn.FeedForward {
		if dense != nil && dense(layer) {
			return d.mlp(b, prefix+"mlp.")
		}
		return m.load(b, d, prefix)
	}
	return d.buildMixtures(b)
}

// buildMixtures is build for a decoder whose feedForward gives mixtures.
func (d *llamaLike) buildMixtures(b *builder) *nn.Model {
	model := d.build(b)
	b.recipe = func(r *recipeReader) {
		d.recipe(r)
		if c := r.config; c.Bool("output_router_logits", false) && c.Float("router_aux_loss_coef", 1) != 0 {
			c.Fail("output_router_logits", "is true, which asks for a loss that balances the experts, and lmx has none; set it to false to train without that")
		} else if c.Float("router_jitter_noise", 0) != 0 {
			c.Fail("router_jitter_noise", "is not 0, and lmx adds no noise to a router's input; set it to 0 to train without that")
		}
	}
	return model
}

func (m mixture) load(b *builder, d *llamaLike, prefix string) *nn.Mixture {
	m.notePublished(b, prefix)
	names := m.layouts[0]
	for _, other := range m.layouts[1:] {
		if b.weights.Has(prefix+other.down, false) {
			names = other
		}
	}
	var router joinedMatrix // it is small, and rounding it would change its choices
	router.add(prefix+names.router, b.weights.Matrix(prefix+names.router, m.experts, d.width))
	loaded := &nn.Mixture{Router: router.load(b, weights.Exact), Chosen: m.chosen, Normalize: m.normalize}
	loaded.Experts = nn.MLP{Activation: d.activation, Gated: true}
	if names.up == "" {
		loaded.Experts.Up = m.stacked(b, weights.Ordinary, prefix+names.gate, 2*m.width, d.width)
		loaded.Experts.Down = m.stacked(b, weights.Sensitive, prefix+names.down, d.width, m.width)
	} else {
		loaded.Experts.Up = m.separate(b, weights.Ordinary, m.width, d.width, prefix+names.gate, prefix+names.up)
		loaded.Experts.Down = m.separate(b, weights.Sensitive, d.width, m.width, prefix+names.down)
	}
	return loaded
}

// notePublished lets an adapter, which names the tensors as transformers holds them, find them in a published checkpoint.
func (m mixture) notePublished(b *builder, prefix string) {
	held, published := m.layouts[len(m.layouts)-1], m.layouts[0]
	ups, downs := []string{prefix + published.gate}, []string{prefix + published.down}
	if published.up != "" {
		ups, downs = m.expertNames(prefix+published.gate, prefix+published.up), m.expertNames(prefix+published.down)
	}
	b.weights.NotePublished(prefix+held.router, prefix+published.router)
	b.weights.NotePublished(prefix+held.gate, ups...)
	b.weights.NotePublished(prefix+held.down, downs...)
}

// expertNames fills in the patterns for each expert in turn.
func (m mixture) expertNames(patterns ...string) (names []string) {
	for expert := range m.experts {
		for _, pattern := range patterns {
			names = append(names, fmt.Sprintf(pattern, expert))
		}
	}
	return names
}

// stacked loads a layer from one tensor that holds it for all the experts.
func (m mixture) stacked(b *builder, care weights.Care, name string, out, in int) nn.Linear {
	joined := joinedMatrix{Matrix: kernels.Matrix{Experts: m.experts}}
	joined.add(name, b.weights.Matrices(name, m.experts, out, in)...)
	return joined.load(b, care)
}

// separate loads as one layer the projections that each expert has of its own.
func (m mixture) separate(b *builder, care weights.Care, out, in int, patterns ...string) nn.Linear {
	joined := joinedMatrix{Matrix: kernels.Matrix{Experts: m.experts}}
	for _, name := range m.expertNames(patterns...) {
		joined.add(name, b.weights.Matrix(name, out, in))
	}
	return joined.load(b, care)
}

// A joinedMatrix collects whole tensors for one of a mixture's matrices.
type joinedMatrix struct {
	kernels.Matrix
	pieces []weights.Piece
}

func (j *joinedMatrix) add(name string, parts ...kernels.Part) {
	j.Parts, j.pieces = append(j.Parts, parts...), append(j.pieces, weights.Piece{Name: name, Count: len(parts) * parts[0].Rows})
}

func (j *joinedMatrix) load(b *builder, care weights.Care) nn.Linear {
	weight := b.weights.Load(j.Matrix, care)
	b.weights.Trace(weights.Origin{Matrix: weight, Mixture: true, MXFP4: j.IsMXFP4(), Pieces: j.pieces})
	return nn.Linear{Weight: weight}
}
