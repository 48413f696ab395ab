package ptxsim

import (
	"math"
	"sync"

	"lmx/verify/ptxsim/internal/floats"
)

// A tensor core does not add as IEEE does. It takes a sum and a group of exact products, lines them up on the largest
// exponent among them, cuts each toward zero a fixed number of bits below that, adds them exactly, and cuts the total
// toward zero to an f32. The facts are from MMA-Sim (Xie, Wang, Yang and Yang, arXiv:2511.10909).
type tensorCore struct {
	group int // products
	bits  int
}

var ampereCore, hopperCore = tensorCore{group: 8, bits: 24}, tensorCore{group: 16, bits: 25}

func (k *Kernel) tensorCore() tensorCore {
	if k.hopper {
		return hopperCore
	}
	return ampereCore
}

// A factor is significand × 2^exponent. A product's exponent is the sum of two, whatever its significand comes to.
type factor struct {
	significand float32
	exponent    int32
}

const (
	lowestExponent = -126 // that of zero, in any format
	notFinite      = 1 << 10
)

type factorTable [1 << 16]factor

var factorTables = map[*floats.Format]func() *factorTable{
	floats.Half:  sync.OnceValue(func() *factorTable { return factorsOf(floats.Half) }),
	floats.Brain: sync.OnceValue(func() *factorTable { return factorsOf(floats.Brain) }),
}

func factorsOf(f *floats.Format) *factorTable {
	table := new(factorTable)
	for bits := range table {
		table[bits] = factorOf(f, f.Value(uint64(bits)))
	}
	return table
}

func factorOf(f *floats.Format, x float64) factor {
	switch {
	case x == 0:
		return factor{0, lowestExponent}
	case x-x != 0:
		return factor{float32(x), notFinite}
	}
	exponent := max(int(math.Float64bits(x)>>52&0x7ff)-floats.Double.Bias, 1-f.Bias)
	return factor{float32(x * powerOfTwo(-exponent)), int32(exponent)}
}

func powerOfTwo(exponent int) float64 {
	return math.Float64frombits(uint64(min(max(exponent+floats.Double.Bias, 1), 2*floats.Double.Bias)) << 52)
}

// eightFactors are one row of B, laid out for vector instructions.
type eightFactors struct {
	significands [8]float32
	exponents    [8]int32
}

func (e *eightFactors) set(column int, f factor) {
	e.significands[column&7], e.exponents[column&7] = f.significand, f.exponent
}

// A tile is the operands of a product of 16 × 16 by 16 × 8.
type tile struct {
	a [16][16]factor
	b [16]eightFactors
}

// multiply adds A·B, to some depth, to the four registers in which a lane has its two columns of rows l/4 and l/4 + 8.
func (c tensorCore) multiply(t *tile, depth int, out, addends [4]*vector) {
	var sums [16][8]float32
	for i, from := range addends {
		for lane := range uint(warpSize) {
			sums[uint(i)/2*8+lane/4][lane%4*2+uint(i)%2] = floats.ToFloat32(from[lane])
		}
	}
	for first := 0; first < depth; first += c.group {
		end := min(first+c.group, depth)
		for row := range sums {
			if a, b := t.a[row][first:end], t.b[first:end]; !fuseQuickly(&sums[row], a, b, c.bits) {
				fuse(&sums[row], a, b, c.bits)
			}
		}
	}
	for i, to := range out {
		for lane := range uint(warpSize) {
			to[lane] = floats.FromFloat32(sums[uint(i)/2*8+lane/4][lane%4*2+uint(i)%2])
		}
	}
}

// fuse adds one group of products to each of eight sums.
func fuse(sums *[8]float32, a []factor, b []eightFactors, bits int) {
	for column, sum := range sums {
		top := factorOf(floats.Single, float64(sum)).exponent
		for k, x := range a {
			top = max(top, x.exponent+b[k].exponents[column])
		}
		if top > notFinite/2 {
			for k, x := range a {
				sums[column] += x.significand * b[k].significands[column]
			}
			continue
		}
		unit := int(top) - bits
		total := int64(float64(sum) * powerOfTwo(-unit))
		for k, x := range a {
			total += int64(float64(x.significand*b[k].significands[column]) * powerOfTwo(int(x.exponent+b[k].exponents[column])-unit))
		}
		sums[column] = cutToSingle(float64(total) * powerOfTwo(unit))
	}
}

// cutToSingle rounds toward zero, but overflows to infinity and has no negative zero.
func cutToSingle(x float64) float32 {
	switch size := math.Abs(x); {
	case size >= 0x1p128:
		return float32(math.Copysign(math.Inf(1), x))
	case size < 0x1p-149:
		return 0
	}
	return floats.ToFloat32(floats.Single.Round(x, floats.TowardZero))
}
