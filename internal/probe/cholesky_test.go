package probe

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Every size has its own edges where tiles do not fit.
func TestGramAndItsFactorsMatchGonum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= 40; n++ {
		d := &design{x: mat.NewDense(n, 1+n*5%23, nil)}
		d.x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, d.x)
		var want mat.SymDense
		if want.SymOuterK(1, d.x); !mat.EqualApprox(d.gram(), &want, 1e-12) {
			t.Fatalf("the Gram matrix of %d rows differs", n)
		}
		ridge, c := slices.Repeat([]float64{1}, n), newCholesky(n)
		c.factorize(mat.DenseCopyOf(&want).RawMatrix().Data, ridge)
		x := slices.Clone(ridge)
		c.solve(x)
		var back mat.VecDense
		back.MulVec(&want, mat.NewVecDense(n, x))
		if floats.Add(x, back.RawVector().Data); !floats.EqualApprox(x, ridge, 1e-10) {
			t.Fatalf("with %d rows, (K + I)x is %v", n, x)
		}
	}
}
