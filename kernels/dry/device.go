// Package dry is a device that computes nothing. It counts the memory and the time that its ops would take
// on another, and downloads made-up numbers, so that a run can be rehearsed without weights.
//
// The package is not part of the public API.
package dry

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"lmx/kernels"
)

// A Device stands in for a real one.
type Device struct {
	// Seconds is the time of the ops so far. PeakBytes is the most that has been allocated at once.
	Seconds   float64
	PeakBytes int64

	actual      kernels.Device
	batchTokens int
	speeds      map[kernels.Format]speed
	exact       speed
	weights     speed // of the model in use
	allocated   int64
	vocabulary  int     // of the last op that chose tokens
	sign        float32 // of the last op's made-up floats
	random      *rand.Rand
}

// Like returns a stand-in that is as fast as a device is on so many tokens. That device must stay open.
func Like(actual kernels.Device, batchTokens int) (*Device, error) {
	d := &Device{actual: actual, batchTokens: batchTokens, speeds: map[kernels.Format]speed{}, random: rand.New(rand.NewPCG(1, 2)), vocabulary: 1, sign: -1}
	err := d.Use(kernels.Format{}, 2)
	d.exact = d.weights
	return d, err
}

// Use says what the weights of the ops to come are: their format and, if that keeps them as they are, how many bytes each takes.
func (d *Device) Use(format kernels.Format, weightBytes float64) (err error) {
	if _, ok := d.speeds[format]; !ok {
		d.speeds[format], err = measure(d.actual, format, d.batchTokens)
	}
	if d.weights = d.speeds[format]; format == (kernels.Format{}) {
		d.weights.read *= 2 / weightBytes
	}
	return err
}

// LoadSeconds is the time to load so many weights. Quantized ones are mapped from the cache, so they count as exact.
func (d *Device) LoadSeconds(weights float64) float64 { return weights / d.exact.loaded }

// ProductSeconds is the time for some rows, each of which is multiplied by one of some matrices with so many weights.
func (d *Device) ProductSeconds(weights, rows, matrices float64) float64 {
	return max(weights*rows/d.weights.multiplied, matrices*weights/d.weights.read)
}

// ElementSeconds is the time to read or write so many floats.
func (d *Device) ElementSeconds(elements float64) float64 { return 2 * elements / d.exact.read }

func (d *Device) Info() kernels.Info { return d.actual.Info() }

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
	return d.Alloc(d.Info().Compute, pages, kernels.PageSize*heads*headDim)
}

func (d *Device) Free(b kernels.Buffer) {
	if bytes, ok := b.(*int64); ok {
		d.Reserve(-*bytes)
	}
}

func (d *Device) Run(ops []kernels.Op) error {
	for _, op := range ops {
		d.sign = -1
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
			d.Seconds += 2 * float64(op.Q.Rows*op.Q.Cols*keys) / d.exact.multiplied
		case *kernels.Product:
			rows, cols, depth := float64(op.Out.Rows), float64(op.Out.Cols), float64(op.Depth())
			d.Seconds += max(rows*cols*depth/d.exact.multiplied, d.ElementSeconds(rows*cols+rows*depth+cols*depth))
		case *kernels.Map:
			d.Seconds += d.ElementSeconds(2 * float64(op.Elements()))
		case *kernels.Reduce:
			d.Seconds += d.ElementSeconds(float64(op.X.Rows) * float64(op.X.Cols))
		case *kernels.AdamW:
			d.Seconds += d.ElementSeconds(7 * float64(op.Value.Rows) * float64(op.Value.Cols))
		case *kernels.SumSquares:
			d.sign = 1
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
	d.Seconds += d.ProductSeconds(float64(op.W.Rows)*float64(op.W.Cols), float64(op.X.Rows), 1)
}

// multiplyExperts supposes that tokens choose their experts at random.
func (d *Device) multiplyExperts(op *kernels.ExpertMatMul) {
	experts, tokens, pairs := float64(op.Routing.Experts()), float64(op.Routing.Places.Rows), op.Routing.Capacity()
	unused := math.Pow(1-float64(pairs)/tokens/experts, tokens)
	d.Seconds += d.ProductSeconds(float64(op.Out.Cols)*float64(op.W.Cols), float64(pairs), experts*(1-unused))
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
			kernels.F32.Put(dst, i, d.sign*d.random.Float32())
		}
	}
	return nil
}

func (d *Device) Download(dst []byte, src kernels.Tensor) error { return d.StartDownload(dst, src) }

func (d *Device) Load(m kernels.Matrix) (kernels.Weight, error) {
	rows, cols := m.Shape()
	t, err := d.Alloc(d.Info().Compute, rows, cols)
	return kernels.Weight{Buffer: t.Buffer, Rows: rows, Cols: cols}, err
}
func (*Device) Upload(kernels.Tensor, []byte) error { return nil }
func (*Device) Wait() error                         { return nil }
func (*Device) Launches() int64                     { return 0 }
func (d *Device) Close() error                      { return d.actual.Close() }
