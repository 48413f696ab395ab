package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

// partialsEach is how many f32 of the segments' sums a device keeps room for, for each multiprocessor.
const partialsEach = 1 << 18

func (d *device) partialsCapacity() int { return partialsEach * d.multiprocessors }

func (d *device) allocPartials() (err error) {
	if !d.partials.Present() {
		d.partials, err = d.Alloc(kernels.F32, 1, d.partialsCapacity())
	}
	return err
}

// A split sends each segment's sums to partials. The keys that prefixed counts are left to another launch.
type split struct {
	partials, prefixed kernels.Tensor
	segments           int
}

func segmentsOf(op *kernels.Attention) int { return ceilDiv(op.MaxKeys, kernels.SegmentKeys) }

// sharesPrefixes needs every query of a run to see all of the run's keys, which a window prevents, and to see them alike,
// which relative positions do.
func sharesPrefixes(op *kernels.Attention) bool {
	return op.Prefixes.Runs.Present() && op.Window == 0 && !op.Relative.Bias.Present() && !op.Relative.Keys.Present()
}

// splits reports whether a step of decoding is better done a segment to a block: when its sequences are too few to occupy the
// card, or have segments in common. The bits are the same, so without the memory for it the answer is no.
func (d *device) splits(op *kernels.Attention) bool {
	few := op.Sequences.Rows*op.KVHeads < 4*d.multiprocessors
	sums := op.Q.Rows * op.Heads * segmentsOf(op) * (op.HeadDim + 2)
	if op.MaxQueries != 1 || segmentsOf(op) < 2 || !few && !sharesPrefixes(op) || sums > d.partialsCapacity() {
		return false
	}
	return d.allocPartials() == nil
}

func (d *device) attendInSegments(k ptx.Attention, op *kernels.Attention) error {
	s := split{partials: d.partials, segments: segmentsOf(op)}
	if p := op.Prefixes; sharesPrefixes(op) {
		// A run's queries stand together, as a prompt's do, and each sees every key.
		runs := *op
		runs.Sequences, runs.MaxQueries, runs.MaxKeys, runs.Causal = p.Runs, p.MaxQueries, p.MaxKeys, false
		if shared := d.chooseAttention(&runs); onTensorCores(shared) {
			if err := d.attend(shared, &runs, s); err != nil {
				return err
			}
			s.prefixed = p.Keys
		}
	}
	if err := d.attend(k, op, s); err != nil {
		return err
	}
	behind, _ := sight(op.Causal, op.Window)
	return d.launch(ptx.AttentionMerge{T: d.compute}, grid{op.Sequences.Rows, op.Heads, 1},
		op.Out, pointer(s.partials), s.segments, pointer(op.Sequences), op.HeadDim, behind, pointer(op.Sinks))
}
