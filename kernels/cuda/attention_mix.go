package cuda

import (
	"lmx/kernels"
	"lmx/kernels/ptx"
)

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
