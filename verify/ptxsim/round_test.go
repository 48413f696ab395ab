package ptxsim

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sort"
	"testing"

	"github.com/x448/float16"

	"lmx/verify/ptxsim/internal/floats"

	"lmx/verify/ptxsim/internal/syntax"
)

func TestHalvesDecode(t *testing.T) {
	for x := range uint64(1 << 16) {
		got, want := floats.Half.Value(x), float64(float16.Frombits(uint16(x)).Float32())
		if math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
			t.Fatalf("%#x is %g, want %g", x, got, want)
		}
	}
}

// roundBySearch rounds a number that is not zero by finding its two neighbours in the format.
func roundBySearch(f *floats.Format, x *big.Float, mode floats.Rounding) uint64 {
	valueOf := func(bits uint64) float64 { return min(f.Value(bits), math.Ldexp(1, f.Bias+1)) }
	size, negative := new(big.Float).Abs(x), x.Signbit()
	low := uint64(sort.Search(int(f.Infinity()), func(i int) bool { return big.NewFloat(valueOf(uint64(i))).Cmp(size) > 0 })) - 1
	side := size.Cmp(big.NewFloat((valueOf(low) + valueOf(low+1)) / 2))
	switch {
	case size.Cmp(big.NewFloat(valueOf(low))) == 0:
	case mode == floats.NearestEven && (side > 0 || side == 0 && low%2 == 1), mode == floats.Upward && !negative, mode == floats.Downward && negative:
		low++
	}
	if negative {
		low |= f.SignBit()
	}
	return low
}

// sparse returns a finite number, often with few bits set so that results fall on ties.
func sparse(random *rand.Rand, f *floats.Format) float64 {
	bits := random.Uint64N(f.Infinity()) &^ (1<<random.IntN(f.FractionBits+1) - 1)
	return f.Value(bits | random.Uint64()&f.SignBit())
}

func TestFusedMultiplyAddRoundsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"f16", "bf16", "f32"} {
		typ := syntax.DataTypes[name]
		f := typ.Format
		for range 10_000 {
			a, b, c := sparse(random, f), sparse(random, f), sparse(random, f)
			exact := new(big.Float).SetPrec(1000).Mul(big.NewFloat(a), big.NewFloat(b))
			if exact.Add(exact, big.NewFloat(c)).Sign() == 0 {
				continue
			}
			for mode := floats.NearestEven; mode <= floats.Upward; mode++ {
				want := roundBySearch(f, exact, mode)
				if got := f.Round(floatOperation("fma", typ, mode)(a, b, c), mode); got != want {
					t.Fatalf("%s %x·%x + %x in mode %d is %#x, want %#x", name, a, b, c, mode, got, want)
				}
				if f == floats.Single && mode == floats.NearestEven {
					var got vector
					fusedMultiplyAdd32(&got, &vector{f.Round(a, mode)}, &vector{f.Round(b, mode)}, &vector{f.Round(c, mode)})
					if got[0] != want {
						t.Fatalf("fast %x·%x + %x is %#x, want %#x", a, b, c, got[0], want)
					}
				}
			}
		}
	}
}
