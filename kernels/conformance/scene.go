package conformance

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"lmx/kernels"
)

// A layout says how a view sits in its buffer. Every view has a guard row above and below.
type layout uint8

const (
	dense   layout = iota
	strided        // 8 guard columns on each side, which keeps whatever alignment the width has
	odd            // 1 guard column before and 2 after, which breaks it
)

func (l layout) String() string { return [...]string{"dense", "strided", "odd"}[l] }

func (l layout) margins() (before, after int) { return [...]int{0, 8, 1}[l], [...]int{0, 8, 2}[l] }

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

// outputGuard is finite so that adding to it shows. Inputs are guarded by NaN, so that reading it shows.
const outputGuard = -77

// A scene is one case's tensors and ops on one device.
type scene struct {
	device  kernels.Device
	compute kernels.DType
	random  *rand.Rand
	source  rand.PCG       // of random
	layout  layout         // of the views made from now on
	format  kernels.Format // of the weights likewise
	experts int            // likewise

	ops     []kernels.Op
	records []*record
	twins   [][2]kernels.Tensor // views that must hold the same bits
	buffers []kernels.Buffer

	drawn []drawing // by this scene, or by an earlier one of its case
	draws int
}

// A drawing is random data, with the state in which it left the source.
type drawing struct {
	data   []byte
	source rand.PCG
}

// fillOnce calls fill to write data, unless an earlier scene has the result. Wide weights take longer to make than to multiply.
func (s *scene) fillOnce(data []byte, fill func()) {
	if s.draws < len(s.drawn) {
		copy(data, s.drawn[s.draws].data)
		s.source = s.drawn[s.draws].source
	} else {
		fill()
		s.drawn = append(s.drawn, drawing{slices.Clone(data), s.source})
	}
	s.draws++
}

// A record is a buffer that is compared after the run.
type record struct {
	name        string
	whole, view kernels.Tensor
	accept      acceptance // for the view; nil if it must not change
	data        []byte
}

// A deviceError carries a device's failure out of a case's builder.
type deviceError struct{ error }

func must(err error) {
	if err != nil {
		panic(deviceError{err})
	}
}

// play builds a case on a device, runs it and downloads every record.
func play(c Case, device kernels.Device, drawn []drawing) (s *scene, err error) {
	seed := fnv.New64a()
	seed.Write([]byte(c.Name))
	s = &scene{device: device, compute: device.Info().Compute, source: *rand.NewPCG(seed.Sum64(), 0), drawn: slices.Clip(drawn)}
	s.random = rand.New(&s.source)
	defer func() {
		for _, buffer := range s.buffers {
			device.Free(buffer)
		}
		switch failure := recover().(type) {
		case nil:
		case deviceError:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	c.build(s)
	must(device.Run(s.ops))
	for _, r := range s.records {
		must(device.Download(r.data, r.whole))
	}
	return s, nil
}

func (s *scene) run(ops ...kernels.Op) { s.ops = append(s.ops, ops...) }

// same requires two views to end with the same bits.
func (s *scene) same(a, b kernels.Tensor) { s.twins = append(s.twins, [2]kernels.Tensor{a, b}) }

// A filler gives a tensor's element at a row and column.
type filler func(row, col int) float32

func constant(value float32) filler { return func(int, int) float32 { return value } }

func (s *scene) normal(mean, deviation float64) filler {
	return func(int, int) float32 { return float32(mean + deviation*s.random.NormFloat64()) }
}

// place makes a guarded view, whose contents put writes.
func (s *scene) place(r *record, dtype kernels.DType, rows, cols int, guard float32, put func(at, row, col int)) kernels.Tensor {
	before, after := s.layout.margins()
	width := before + cols + after
	whole, err := s.device.Alloc(dtype, rows+2, width)
	must(err)
	s.buffers = append(s.buffers, whole.Buffer)
	r.whole, r.view = whole, whole.SliceRows(1, rows).SliceCols(before, cols)
	r.data = make([]byte, (rows+2)*width*dtype.Size())
	for at := range (rows + 2) * width {
		dtype.Put(r.data, at, guard) // as an integer, a guard is far out of any range
	}
	for row := range rows {
		for col := range cols {
			put((row+1)*width+before+col, row, col)
		}
	}
	must(s.device.Upload(whole, r.data))
	s.records = append(s.records, r)
	return r.view
}

// input makes a tensor that must not change.
func (s *scene) input(name string, dtype kernels.DType, rows, cols int, fill filler) kernels.Tensor {
	r := &record{name: name}
	return s.place(r, dtype, rows, cols, nan, func(at, row, col int) { dtype.Put(r.data, at, fill(row, col)) })
}

// output makes a tensor that the ops write.
func (s *scene) output(name string, dtype kernels.DType, rows, cols int, fill filler, accept acceptance) kernels.Tensor {
	r := &record{name: name, accept: accept}
	return s.place(r, dtype, rows, cols, outputGuard, func(at, row, col int) { dtype.Put(r.data, at, fill(row, col)) })
}

func (s *scene) integers(name string, cols int, values []int) kernels.Tensor {
	r := &record{name: name}
	return s.place(r, kernels.I32, len(values)/cols, cols, nan, func(at, row, col int) {
		binary.LittleEndian.PutUint32(r.data[4*at:], uint32(values[row*cols+col]))
	})
}

// list makes a list of indices.
func (s *scene) list(name string, values []int) kernels.Tensor { return s.integers(name, 1, values) }

// table makes a dense table of integers.
func (s *scene) table(name string, cols int, values []int) kernels.Tensor {
	defer func(l layout) { s.layout = l }(s.layout)
	s.layout = dense
	return s.integers(name, cols, values)
}

func (s *scene) pages(count, heads, headDim int) kernels.Tensor {
	t, err := s.device.AllocPages(count, heads, headDim)
	must(err)
	s.buffers = append(s.buffers, t.Buffer)
	return t
}

// rounded is value as dtype holds it.
func rounded(dtype kernels.DType, value float32) float32 {
	var data [4]byte
	dtype.Put(data[:], 0, value)
	return dtype.Get(data[:], 0)
}

func bitsOf(value float32) int { return int(math.Float32bits(value)) }
