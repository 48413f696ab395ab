package ptxsim

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sort"
	"testing"

	"github.com/x448/float16"
)

func TestHalvesDecode(t *testing.T) {
	for x := range uint64(1 << 16) {
		got, want := half.value(x), float64(float16.Frombits(uint16(x)).Float32())
		if math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
			t.Fatalf("%#x is %g, want %g", x, got, want)
		}
	}
}

// roundBySearch rounds a number that is not zero by finding its two neighbours in the format.
func roundBySearch(f *floatFormat, x *big.Float, mode rounding) uint64 {
	valueOf := func(bits uint64) float64 { return min(f.value(bits), math.Ldexp(1, f.bias+1)) }
	size, negative := new(big.Float).Abs(x), x.Signbit()
	low := uint64(sort.Search(int(f.infinity()), func(i int) bool { return big.NewFloat(valueOf(uint64(i))).Cmp(size) > 0 })) - 1
	side := size.Cmp(big.NewFloat((valueOf(low) + valueOf(low+1)) / 2))
	switch {
	case size.Cmp(big.NewFloat(valueOf(low))) == 0:
	case mode == nearestEven && (side > 0 || side == 0 && low%2 == 1), mode == upward && !negative, mode == downward && negative:
		low++
	}
	if negative {
		low |= f.signBit()
	}
	return low
}

// sparse returns a finite number, often with few bits set so that results fall on ties.
func sparse(random *rand.Rand, f *floatFormat) float64 {
	bits := random.Uint64N(f.infinity()) &^ (1<<random.IntN(f.fractionBits+1) - 1)
	return f.value(bits | random.Uint64()&f.signBit())
}

func TestFusedMultiplyAddRoundsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"f16", "bf16", "f32"} {
		typ := dataTypes[name]
		f := typ.format
		for range 10_000 {
			a, b, c := sparse(random, f), sparse(random, f), sparse(random, f)
			exact := new(big.Float).SetPrec(1000).Mul(big.NewFloat(a), big.NewFloat(b))
			if exact.Add(exact, big.NewFloat(c)).Sign() == 0 {
				continue
			}
			for mode := nearestEven; mode <= upward; mode++ {
				want := roundBySearch(f, exact, mode)
				if got := f.round(floatOperation("fma", typ, mode)(a, b, c), mode); got != want {
					t.Fatalf("%s %x·%x + %x in mode %d is %#x, want %#x", name, a, b, c, mode, got, want)
				}
				if f == single && mode == nearestEven {
					var got vector
					fusedMultiplyAdd32(&got, &vector{f.round(a, mode)}, &vector{f.round(b, mode)}, &vector{f.round(c, mode)})
					if got[0] != want {
						t.Fatalf("fast %x·%x + %x is %#x, want %#x", a, b, c, got[0], want)
					}
				}
			}
		}
	}
}
