package simd

import (
	"unsafe"

	"lmx/kernels"
)

// A Level is the inner loops for one instruction set. The routines' Go twins say what they do.
// Each takes its length from its first slice, and may write over an input that is the same slice.
type Level struct {
	Name  string // as LMX_CPU spells it
	Title string

	Lanes    int // floats in a vector; a tile is two vectors wide
	TileRows int // the most rows in a tile

	PanelProduct     [kernels.I4 + 1]func(*Tile) // by the weights' type
	ScatteredProduct func(*Tile)
	LaneProducts     func(dst *[kernels.PageSize]float32, keys, table []float32, tableStride int)

	Activate   [kernels.ClampedSwiGLU + 1]func(dst, x, up []float32, limit float32)
	Sum        func(x []float32) float32
	SumSquares func(x []float32, mean float32) float32
	Normalize  func(dst, x, weight, bias []float32, mean, scale float32)
	Affine     func(dst, x []float32, shift, scale float32)
	AddScaled  func(dst, x []float32, scale float32)
	Rotate     func(a, b, cos, sin []float32)
	Maximum    func(x []float32) float32
	ExpSum     func(dst, x []float32, shift, scale float32) float32
	FirstAbove func(x []float32, threshold float32) int

	// Roundings has those that the processor runs, by the type that they round to.
	Roundings map[kernels.DType]*Rounding

	Scalars  scalarRoutines
	Training trainingRoutines

	// Spin does rounds × SpinChains independent vector multiply-adds, and Touch reads x. They
	// measure the machine's limits.
	Spin  func(rounds int)
	Touch func(x []float32)
}

// Width is the number of columns in a tile, and of outputs in a panel.
func (l *Level) Width() int { return 2 * l.Lanes }

// The largest tile of any level.
const MaxTileRows, MaxWidth = 12, 32

// SpinChains is enough chains to hide the latency of a multiply-add.
const SpinChains = 12

// A Tile is a small matrix product, out = scales × (x·w) + bias, whose sums stay in registers.
// Strides and offsets are in bytes.
type Tile struct {
	Rows, Depth int

	X       *float32 // [rows, depth]
	XStride int
	W       unsafe.Pointer // [depth, width]

	// From, if set, has the sums so far, [rows, width]. So a long sum can be cut without changing its bits. It is not for whole numbers.
	From       *float32
	FromStride int

	Out        *float32 // [rows, width]
	OutStride  int
	Scales     *float32 // optional, [width]
	Bias       *float32 // optional, [width]
	Accumulate bool

	// Widened, if set for a tile of full height in f16 or a quantized type, receives w as an f32 panel.
	Widened *float32
	// Totals is where a product of whole numbers adds up its blocks, [rows, width].
	Totals *float32
	// blockScales is where a routine that is short of registers keeps those of MXFP4 and I4.
	blockScales [MaxWidth]float32 //nolint:unused // Only arm64's assembly uses it.

	// For each cache line of w that it reads, PanelProduct prefetches at Ahead and moves on by AheadStep.
	Ahead     uintptr
	AheadStep int

	// ScatteredProduct takes no scales or bias and does not accumulate. Its w is f32, with rows in runs.
	Runs      *Run
	RunLength int
	WStride   int // within a run
	Second    int // from a row's first vector to its second
}

// A Run is some rows of a scattered w. Reading it prefetches as many bytes from elsewhere.
type Run struct {
	Offset int // from Tile.W
	Ahead  int // from Tile.Ahead
}

// CacheLine is in bytes.
const CacheLine = 64
