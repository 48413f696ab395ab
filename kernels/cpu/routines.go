package cpu

import (
	"unsafe"

	"lmx/kernels"
)

// A level is the inner loops for one instruction set. The routines' Go twins say what they do.
// Each takes its length from its first slice, and may write over an input that is the same slice.
type level struct {
	name  string // as LMX_CPU spells it
	title string

	lanes    int // floats in a vector; a tile is two vectors wide
	tileRows int // the most rows in a tile

	panelProduct     [kernels.MXFP4 + 1]func(*tile) // by the weights' type
	scatteredProduct func(*tile)
	laneProducts     func(dst *[kernels.PageSize]float32, keys, table []float32, tableStride int)

	activate   [kernels.ClampedSwiGLU + 1]func(dst, x, up []float32, limit float32)
	sum        func(x []float32) float32
	sumSquares func(x []float32, mean float32) float32
	normalize  func(dst, x, weight, bias []float32, mean, scale float32)
	affine     func(dst, x []float32, shift, scale float32)
	addScaled  func(dst, x []float32, scale float32)
	rotate     func(a, b, cos, sin []float32)
	maximum    func(x []float32) float32
	expSum     func(dst, x []float32, shift, scale float32) float32
	firstAbove func(x []float32, threshold float32) int

	scalars  scalarRoutines
	training trainingRoutines

	// spin does rounds × spinChains independent vector multiply-adds, and touch reads x. They
	// measure the machine's limits.
	spin  func(rounds int)
	touch func(x []float32)
}

// width is the number of columns in a tile, and of outputs in a panel.
func (l *level) width() int { return 2 * l.lanes }

// The largest tile of any level.
const maxTileRows, maxWidth = 12, 32

// spinChains is enough chains to hide the latency of a multiply-add.
const spinChains = 12

// A tile is a small matrix product, out = scales × (x·w) + bias, whose sums stay in registers.
// Strides and offsets are in bytes.
type tile struct {
	rows, depth int

	x       *float32 // [rows, depth]
	xStride int
	w       unsafe.Pointer // [depth, width]

	out        *float32 // [rows, width]
	outStride  int
	scales     *float32 // optional, [width]
	bias       *float32 // optional, [width]
	accumulate bool

	// widened, if set for a tile of full height in f16, int8 or MXFP4, receives w as an f32 panel.
	widened *float32
	// blockScales is where a routine that is short of registers keeps those of MXFP4.
	blockScales [maxWidth]float32 //nolint:unused // Only arm64's assembly uses it.

	// For each cache line of w that it reads, panelProduct prefetches at ahead and moves on by aheadStep.
	ahead     uintptr
	aheadStep int

	// scatteredProduct takes no scales or bias and does not accumulate. Its w is f32, with rows in runs.
	runs      *run
	runLength int
	wStride   int // within a run
	second    int // from a row's first vector to its second
}

// A run is some rows of a scattered w. Reading it prefetches as many bytes from elsewhere.
type run struct {
	offset int // from tile.w
	ahead  int // from tile.ahead
}
