package dry

import (
	"errors"
	"math"
	"time"

	"lmx/kernels"
)

// A speed is in weights a second. Those that are multiplied count once for each row.
type speed struct{ loaded, read, multiplied float64 }

// measure times the loading of a matrix and two products with it, one bound by memory and one of so many tokens.
func measure(actual kernels.Device, format kernels.Format, tokens int) (s speed, err error) {
	const outputs, depth = 32768, 4096 // more than any cache holds
	started := time.Now()
	w, err := actual.Load(kernels.Matrix{Format: format, Parts: []kernels.Part{{Data: make([]byte, depth*2), DType: kernels.BF16, Rows: outputs, Cols: depth, ColStride: 1}}})
	s.loaded = outputs * depth / time.Since(started).Seconds()
	x, xErr := actual.Alloc(actual.Info().Compute, tokens, depth)
	out, outErr := actual.Alloc(kernels.F32, tokens, outputs)
	for _, buffer := range []kernels.Buffer{w.Buffer, x.Buffer, out.Buffer} {
		defer actual.Free(buffer)
	}
	if err = errors.Join(err, xErr, outErr); err != nil {
		return s, err
	}
	err = actual.Upload(x, make([]byte, tokens*depth*x.DType.Size()))
	seconds := func(rows int) float64 {
		least := math.Inf(1)
		for range 3 {
			start := time.Now()
			err = errors.Join(err, actual.Run([]kernels.Op{&kernels.MatMul{Out: out.SliceRows(0, rows), X: x.SliceRows(0, rows), W: w}}), actual.Wait())
			least = min(least, time.Since(start).Seconds())
		}
		return least
	}
	s.read, s.multiplied = outputs*depth/seconds(1), outputs*depth*float64(tokens)/seconds(tokens)
	return s, err
}
