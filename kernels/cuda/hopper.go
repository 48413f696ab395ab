package cuda

import (
	"errors"
	"math"
	"slices"
	"time"

	"lmx/kernels"
	"lmx/kernels/ptx"
)

// sameBitsAsPortable checks a kernel for Hopper against the next family, on sums whose roundings depend on their order.
func (d *device) sameBitsAsPortable(k, portable ptx.MatMul) error {
	rounding := trial{build: func(b *bench) kernels.Tensor {
		const tokens, outputs, depth = 9, 16, 200
		b.fractions = true
		op := &kernels.MatMul{Out: b.random(kernels.F32, tokens, outputs), X: b.random(d.compute, tokens, depth), W: b.weight(outputs, depth)}
		b.run(op)
		return op.Out
	}}
	got, err := withOnly(&d.matMuls, k, func() ([]float64, error) { return rounding.play(d) })
	want, portableErr := withOnly(&d.matMuls, portable, func() ([]float64, error) { return rounding.play(d) })
	if err := errors.Join(err, portableErr); err != nil || slices.Equal(got, want) {
		return err
	}
	return errors.New("it rounds differently from " + portable.Name() + ", so a token's result would depend on its batch")
}

func withOnly[K ptx.Kernel, R any](choices *[]K, k K, run func() (R, error)) (R, error) {
	defer func(all []K) { *choices = all }(*choices)
	*choices = []K{k}
	return run()
}

// keepHopperIfFaster times a prompt's product with and without Hopper's kernels. They give the same bits, so the outcome changes no result.
func (d *device) keepHopperIfFaster() error {
	all := d.matMuls
	if !slices.ContainsFunc(all, onHopper) || d.driver.Properties().Simulated {
		return nil
	}
	const side = 2048
	b := &bench{device: d}
	defer b.free()
	zeros := func() kernels.Tensor { return b.pages(side, side/kernels.PageSize) }
	op := &kernels.MatMul{Out: zeros(), X: zeros(), W: kernels.Weight{Buffer: zeros().Buffer, Rows: side, Cols: side}}
	best := func() time.Duration {
		least := time.Duration(math.MaxInt64)
		for range 4 {
			start := time.Now()
			b.run(op, op, op, op)
			b.err = errors.Join(b.err, d.Wait())
			least = min(least, time.Since(start))
		}
		return least
	}
	with := best()
	if d.matMuls = slices.DeleteFunc(slices.Clone(all), onHopper); with < best() {
		d.matMuls = all
	}
	return b.err
}
