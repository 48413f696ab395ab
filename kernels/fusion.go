package kernels

// A Fusion is an op that stands for several, and gives their bits. A back end with no kernel for it runs its parts.
type Fusion interface {
	Op
	Parts(parts *FusionParts) []Op
}

// A FusionParts is storage for a Fusion's parts, until it is used again.
type FusionParts struct {
	ops      [3]Op
	activate Activate
	rope     Rope
	rounding Copy
	store    StoreKV
}

// GatedMatMul is a MatMul whose Out has a gate in its left half and what that multiplies in its right.
// It leaves f(gate) × up in the left half, and the right half undefined.
type GatedMatMul struct {
	MatMul   MatMul // with an Out of type T
	Function Function
}

// Parts are the product and the activation.
func (g *GatedMatMul) Parts(parts *FusionParts) []Op {
	return append(parts.ops[:0], &g.MatMul, parts.gate(g.MatMul.Out, g.Function, 1))
}

// gate returns the op that leaves f(left half) × right half in x's left half.
func (parts *FusionParts) gate(x Tensor, f Function, limit float32) Op {
	width := x.Cols / 2
	gate := x.SliceCols(0, width)
	parts.activate = Activate{Out: gate, X: gate, Up: x.SliceCols(width, width), Function: f, Limit: limit}
	return &parts.activate
}

// RopeAndStore rotates queries and keys, rounds them and the values to T, and caches the keys and values.
// It leaves the queries in Out's first columns, and the rest of Out and all of QKV undefined.
type RopeAndStore struct {
	Out          Tensor // T, QKV's shape; if T is F32, it is QKV
	QKV          Tensor // F32: queries, keys and values side by side
	Angles       Tensor // as in Rope
	Keys, Values Tensor // as in StoreKV
	Slots        Tensor
	HeadDim      int
}

// Widths returns how many columns are queries, and how many are keys.
func (r *RopeAndStore) Widths() (queries, keys int) {
	keys = r.Keys.Cols / PageSize
	return r.QKV.Cols - 2*keys, keys
}

// Parts are the rotation, the rounding if there is any, and the store.
func (r *RopeAndStore) Parts(parts *FusionParts) []Op {
	queries, keys := r.Widths()
	parts.rope = Rope{X: r.QKV.SliceCols(0, queries+keys), Angles: r.Angles, HeadDim: r.HeadDim}
	parts.rounding = Copy{Dst: r.Out, Src: r.QKV}
	parts.store = StoreKV{
		Keys: r.Keys, Values: r.Values, K: r.Out.SliceCols(queries, keys), V: r.Out.SliceCols(queries+keys, keys),
		Slots: r.Slots, HeadDim: r.HeadDim,
	}
	if r.Out.DType == F32 {
		return append(parts.ops[:0], &parts.rope, &parts.store)
	}
	return append(parts.ops[:0], &parts.rope, &parts.rounding, &parts.store)
}

func (*GatedMatMul) op()  {}
func (*RopeAndStore) op() {}
