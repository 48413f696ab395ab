package plain

import (
	"encoding/binary"
	"fmt"
	"math"

	"lmx/kernels"
)

type device struct{ compute kernels.DType }

type buffer struct{ data []byte }

// Open returns a device with the given compute type. With a 16-bit type it rounds weights to it, as a GPU does.
func Open(compute kernels.DType) kernels.Device { return device{compute} }

func (d device) Info() kernels.Info {
	return kernels.Info{Name: "plain", Numerics: "plain/" + d.compute.String(), Compute: d.compute, Memory: 1 << 30}
}

func (device) Alloc(dtype kernels.DType, rows, cols int) (kernels.Tensor, error) {
	data := make([]byte, rows*cols*dtype.Size())
	return kernels.Tensor{Buffer: &buffer{data}, DType: dtype, Rows: rows, Cols: cols, Stride: cols}, nil
}

func (d device) AllocPages(pages, heads, headDim int) (kernels.Tensor, error) {
	return d.Alloc(d.compute, pages, kernels.PageSize*heads*headDim)
}

func (d device) Load(m kernels.Matrix) (kernels.Weight, error) {
	if m.Format != (kernels.Format{}) {
		return d.loadRounded(m), nil
	}
	rows, cols := m.Shape()
	data := make([]byte, rows*cols*d.compute.Size())
	next := 0
	for _, part := range m.Parts {
		for r := range part.Rows {
			for c := range cols {
				d.compute.Put(data, next, part.At(r, c))
				next++
			}
		}
	}
	return kernels.Weight{Buffer: &buffer{data}, Rows: rows, Cols: cols}, nil
}

func (device) Free(kernels.Buffer) {}
func (device) Launches() int64     { return 0 }
func (device) Close() error        { return nil }

func (device) Upload(dst kernels.Tensor, src []byte) error {
	data, err := whole(dst, len(src))
	copy(data, src)
	return err
}

func (device) Download(dst []byte, src kernels.Tensor) error {
	data, err := whole(src, len(dst))
	copy(dst, data)
	return err
}

func (d device) StartDownload(dst []byte, src kernels.Tensor) error { return d.Download(dst, src) }
func (device) Wait() error                                          { return nil }

func (d device) Run(ops []kernels.Op) error {
	for _, op := range ops {
		switch op := op.(type) {
		case *kernels.Embed:
			embed(op, d.matrix(op.Table))
		case *kernels.MatMul:
			product := *op
			product.X = inputOf(op.W, op.X)
			matMul(&product, d.matrix(op.W))
		case *kernels.Norm:
			norm(op)
		case *kernels.Activate:
			activate(op)
		case *kernels.Rope:
			rope(op)
		case *kernels.Copy:
			copyRows(op)
		case *kernels.Add:
			add(op)
		case *kernels.StoreKV:
			storeKV(op)
		case *kernels.Attention:
			attention(op)
		case *kernels.AttentionScores:
			attentionScores(op)
		case *kernels.AttentionSoftmax:
			attentionSoftmax(op)
		case *kernels.AttentionMix:
			attentionMix(op)
		case *kernels.Hook:
			hook(op)
		case *kernels.Route:
			route(op)
		case *kernels.Dispatch:
			dispatch(op)
		case *kernels.ExpertMatMul:
			product := *op
			product.X = inputOf(op.W, op.X)
			expertMatMul(&product, d.matrix(op.W))
		case *kernels.Combine:
			combine(op)
		case *kernels.LogSoftmax:
			logSoftmax(op)
		case *kernels.Entropy:
			entropy(op)
		case *kernels.TopK:
			topK(op)
		case *kernels.Draw:
			draw(op)
		case *kernels.DrawTruncated:
			drawTruncated(op)
		case kernels.Fusion:
			if err := d.Run(op.Parts(new(kernels.FusionParts))); err != nil {
				return err
			}
		default:
			if err := d.runTraining(op); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d device) matrix(w kernels.Weight) kernels.Tensor {
	if whole, isRounded := w.Buffer.(rounded); isRounded {
		return whole.Tensor
	}
	return kernels.Tensor{Buffer: w.Buffer, DType: d.compute, Rows: w.Rows, Cols: w.Cols, Stride: w.Cols}
}

func whole(t kernels.Tensor, size int) ([]byte, error) {
	if !t.Dense() || size != t.Rows*t.Cols*t.DType.Size() {
		return nil, fmt.Errorf("plain: %d bytes do not fill a dense %s tensor [%d, %d]", size, t.DType, t.Rows, t.Cols)
	}
	return t.Buffer.(*buffer).data[t.Offset:][:size], nil
}

func element(t kernels.Tensor, row, col int) []byte {
	if uint(row) >= uint(t.Rows) || uint(col) >= uint(t.Cols) {
		panic(fmt.Sprintf("plain: element (%d, %d) of a tensor [%d, %d]", row, col, t.Rows, t.Cols))
	}
	return t.Buffer.(*buffer).data[t.Offset+(row*t.Stride+col)*t.DType.Size():]
}

func get(t kernels.Tensor, row, col int) float64 {
	return float64(t.DType.Get(element(t, row, col), 0))
}

func put(t kernels.Tensor, row, col int, value float64) {
	t.DType.Put(element(t, row, col), 0, float32(value))
}

func getRow(t kernels.Tensor, row int) []float64 {
	values := make([]float64, t.Cols)
	for c := range values {
		values[c] = get(t, row, c)
	}
	return values
}

func getInt(t kernels.Tensor, row, col int) int {
	return int(int32(binary.LittleEndian.Uint32(element(t, row, col))))
}

func putInt(t kernels.Tensor, row, col, value int) {
	binary.LittleEndian.PutUint32(element(t, row, col), uint32(value))
}

// getBits reads a float32 that a table of integers carries.
func getBits(t kernels.Tensor, row, col int) float64 {
	return float64(math.Float32frombits(uint32(getInt(t, row, col))))
}

func dot(a, b []float64) float64 {
	sum := 0.0
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
