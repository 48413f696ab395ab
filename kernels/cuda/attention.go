package cuda

import (
	"fmt"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

// unlimited is more keys than any sequence has, and leaves room to add a position in 32 bits.
const unlimited = 1 << 30

func (d *device) attention(op *kernels.Attention) error {
	if err := d.checkAttention(op); err != nil {
		return err
	}
	k := d.chooseAttention(op)
	if onTensorCores(k) && d.splits(op) {
		return d.attendInSegments(k, op)
	}
	return d.attend(k, op, split{})
}

func (d *device) attend(k ptx.Attention, op *kernels.Attention, s split) error {
	d.passScores(op, op.Out)
	mma, tensorCores := k.(ptx.AttentionMMA)
	if tensorCores {
		d.pass(pointer(s.partials), s.segments, pointer(s.prefixed))
	}
	if !tensorCores || mma.Relative() {
		d.passRelative(op.Relative)
	}

	// Giving every sequence as many blocks as the longest saves each a search, unless most would be idle.
	sequences, group := op.Sequences.Rows, op.Heads/op.KVHeads
	evenTiles := ceilDiv(op.MaxQueries*group, k.Rows())
	tiles := sequences * evenTiles
	if packed := op.Q.Rows*group/k.Rows() + sequences; 2*packed < tiles {
		tiles, evenTiles = packed, 0
	}
	blocks := grid{tiles, op.KVHeads, 1}
	if s.partials.Present() {
		blocks[2] = segmentsOf(op)
	}
	return d.launch(k, blocks, op.Values, pointer(op.Sinks), sequences, evenTiles)
}

// chooseAttention takes the narrowest kernel of the best family that has the op's options.
// The last in the list has them all.
func (d *device) chooseAttention(op *kernels.Attention) ptx.Attention {
	var chosen ptx.Attention
	for _, k := range d.attentions {
		if !canAttend(k, op) {
			continue
		}
		// The kernel for decoding comes first, and yields to its twin when its one tile is too small.
		twin := chosen != nil && onTensorCores(k) && k.MaxHeadDim() == chosen.MaxHeadDim()
		if chosen == nil || twin && op.MaxQueries*op.Heads/op.KVHeads > chosen.Rows() {
			chosen = k
		}
	}
	return chosen
}

func canAttend(k ptx.Attention, op *kernels.Attention) bool {
	fits := op.HeadDim <= k.MaxHeadDim()
	mma, tensorCores := k.(ptx.AttentionMMA)
	if !tensorCores {
		return fits
	}
	// Each head has embeddings of its own, so the rows that are multiplied by them must be one head's.
	return fits && aligned(2, op.Q, op.Out) && mma.Biased == op.Relative.Bias.Present() &&
		mma.Disentangled == op.Relative.Keys.Present() && (!mma.Disentangled || op.Heads == op.KVHeads)
}

func (d *device) attentionScores(op *kernels.AttentionScores) error {
	a := &op.Attention
	if err := d.checkAttention(a); err != nil {
		return err
	}
	d.passScores(a, op.Scores)
	d.passRelative(a.Relative)
	return d.launch(ptx.AttentionScores{T: d.compute}, grid{op.Chosen.Rows, a.Heads, 1}, pointer(op.Chosen), a.MaxKeys)
}

func (d *device) attentionSoftmax(op *kernels.AttentionSoftmax) error {
	return d.launch(ptx.AttentionSoftmax{}, grid{op.X.Rows, op.Heads, 1}, op.X, pointer(op.Visible), pointer(op.Sinks), op.X.Cols/op.Heads)
}

func (d *device) checkAttention(op *kernels.Attention) error {
	if err := checkHeadDim(op.HeadDim); err != nil {
		return err
	}
	return d.requireCompute(op.Q, op.Out)
}

func checkHeadDim(headDim int) error {
	if headDim <= 0 || headDim%8 != 0 || headDim > kernels.MaxHeadDim {
		return fmt.Errorf("attention heads are %d wide, and must be a multiple of 8 up to %d", headDim, kernels.MaxHeadDim)
	}
	return nil
}

// sight is how many keys a query sees on each side of its own.
func sight(causal bool, window int) (behind, ahead int) {
	behind = unlimited
	if window > 0 {
		behind = min(window-1, unlimited)
	}
	if causal {
		return behind, 0
	}
	return behind, behind
}

func (d *device) passScores(op *kernels.Attention, out kernels.Tensor) {
	behind, ahead := sight(op.Causal, op.Window)
	d.pass(out, op.Q, op.Keys, op.Pages, pointer(op.Sequences), op.Heads/op.KVHeads, op.HeadDim, op.Scale, op.SoftCap, behind, ahead)
}

func (d *device) passRelative(r kernels.Relative) {
	d.pass(r.Bias, r.Keys, r.Queries, r.Bias.Cols/2, r.Keys.Cols/2)
}

func (d *device) attentionMix(op *kernels.AttentionMix) error {
	a := &op.Attention
	if err := d.checkAttention(a); err != nil {
		return err
	}
	// An edit may give weight to keys behind a window, but never to those ahead.
	behind, ahead := sight(a.Causal, 0)
	k := ptx.AttentionMix{T: d.compute}
	return d.launch(k, grid{op.Chosen.Rows, a.Heads, ceilDiv(a.HeadDim, k.Threads())},
		a.Out, op.Weights, a.Values, a.Pages, pointer(a.Sequences), pointer(op.Chosen),
		a.Heads/a.KVHeads, a.HeadDim, a.MaxKeys, behind, ahead)
}
