// Package dry is a device that computes nothing. It counts the memory and the time that its ops would take
// on another, and downloads made-up numbers, so that a run can be rehearsed without weights.
//
// The package is not part of the public API.
package dry

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"lmx/kernels"
)

// A Device stands in for a real one.
type Device struct {
	// WeightBytes is the size of one weight in the ops to come.
	WeightBytes float64
	// Seconds is the time of the ops so far. PeakBytes is the most that has been allocated at once.
	Seconds   float64
	PeakBytes int64

	info                 kernels.Info
	flopsPerS, bytesPerS float64
	allocated            int64
	vocabulary           int // of the last op that chose tokens
	random               *rand.Rand
}

// Like times two products on a device, one bound by memory and one of so many tokens, and returns a stand-in as fast.
func Like(actual kernels.Device, tokens int) (*Device, error) {
	const outputs, depth = 32768, 4096 // more than any cache holds
	d := &Device{info: actual.Info(), random: rand.New(rand.NewPCG(1, 2)), vocabulary: 1}
	row := make([]byte, depth*2)
	w, err := actual.Load(kernels.Matrix{Parts: []kernels.Part{{Data: row, DType: kernels.BF16, Rows: outputs, Cols: depth, ColStride: 1}}})
	x, xErr := actual.Alloc(d.info.Compute, tokens, depth)
	out, outErr := actual.Alloc(kernels.F32, tokens, outputs)
	for _, buffer := range []kernels.Buffer{w.Buffer, x.Buffer, out.Buffer} {
		defer actual.Free(buffer)
	}
	if err = errors.Join(err, xErr, outErr); err != nil {
		return nil, err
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
	d.bytesPerS, d.flopsPerS = 2*outputs*depth/seconds(1), 2*outputs*depth*float64(tokens)/seconds(tokens)
	return d, err
}

func (d *Device) Info() kernels.Info { return d.info }

// Reserve counts memory that is taken, or given back, outside Alloc.
func (d *Device) Reserve(bytes int64) {
	d.allocated += bytes
	d.PeakBytes = max(d.PeakBytes, d.allocated)
}

func (d *Device) Alloc(dtype kernels.DType, rows, cols int) (kernels.Tensor, error) {
	bytes := int64(rows) * int64(cols) * int64(dtype.Size())
	d.Reserve(bytes)
	return kernels.Tensor{Buffer: &bytes, DType: dtype, Rows: rows, Cols: cols, Stride: cols}, nil
}

func (d *Device) AllocPages(pages, heads, headDim int) (kernels.Tensor, error) {
	return d.Alloc(d.info.Compute, pages, kernels.PageSize*heads*headDim)
}

func (d *Device) Free(b kernels.Buffer) {
	if bytes, ok := b.(*int64); ok {
		d.Reserve(-*bytes)
	}
}

func (d *Device) Run(ops []kernels.Op) error {
	for _, op := range ops {
		switch op := op.(type) {
		case *kernels.MatMul:
			d.multiply(op)
		case *kernels.GatedMatMul:
			d.multiply(&op.MatMul)
		case *kernels.ExpertMatMul:
			d.multiplyExperts(op)
		case *kernels.GatedExpertMatMul:
			d.multiplyExperts(&op.MatMul)
		case *kernels.Attention:
			keys := op.MaxKeys - op.MaxQueries/2
			d.Seconds += 4 * float64(op.Q.Rows*op.Q.Cols*keys) / d.flopsPerS
		case *kernels.Product:
			d.Seconds += 2 * float64(op.Out.Rows) * float64(op.Out.Cols) * float64(op.Depth()) / d.flopsPerS
		case *kernels.Map:
			d.Seconds += 8 * float64(op.Elements()) / d.bytesPerS
		case *kernels.TopK:
			d.vocabulary = op.X.Cols
		case *kernels.DrawTruncated:
			d.vocabulary = op.X.Cols
		case *kernels.Draw:
			d.vocabulary = op.X.Cols
		}
	}
	return nil
}

func (d *Device) multiply(op *kernels.MatMul) {
	d.spend(float64(op.W.Rows)*float64(op.W.Cols), op.X.Rows, 1)
}

// multiplyExperts supposes that tokens choose their experts at random.
func (d *Device) multiplyExperts(op *kernels.ExpertMatMul) {
	experts, tokens, pairs := float64(op.Routing.Experts()), float64(op.Routing.Places.Rows), op.Routing.Capacity()
	unused := math.Pow(1-float64(pairs)/tokens/experts, tokens)
	d.spend(float64(op.Out.Cols)*float64(op.W.Cols), pairs, experts*(1-unused))
}

// spend counts the time for some rows, each of which is multiplied by one of some matrices with so many weights.
func (d *Device) spend(weights float64, rows int, matrices float64) {
	d.Seconds += max(2*weights*float64(rows)/d.flopsPerS, matrices*weights*d.WeightBytes/d.bytesPerS)
}

// StartDownload gives tokens at random, and floats that will do as logits or log-probabilities.
func (d *Device) StartDownload(dst []byte, src kernels.Tensor) error {
	const mostFloats = 4096 // more are activations, which nothing reads
	for i := range len(dst) / 4 {
		if src.DType == kernels.I32 {
			binary.LittleEndian.PutUint32(dst[4*i:], uint32(d.random.IntN(d.vocabulary)))
		} else if i == mostFloats {
			break
		} else {
			kernels.F32.Put(dst, i, -d.random.Float32())
		}
	}
	return nil
}

func (d *Device) Download(dst []byte, src kernels.Tensor) error { return d.StartDownload(dst, src) }

func (d *Device) Load(m kernels.Matrix) (kernels.Weight, error) {
	rows, cols := m.Shape()
	t, err := d.Alloc(d.info.Compute, rows, cols)
	return kernels.Weight{Buffer: t.Buffer, Rows: rows, Cols: cols}, err
}
func (*Device) Upload(kernels.Tensor, []byte) error { return nil }
func (*Device) Wait() error                         { return nil }
func (*Device) Launches() int64                     { return 0 }
func (*Device) Close() error                        { return nil }
