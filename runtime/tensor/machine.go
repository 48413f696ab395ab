package tensor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"lmx/kernels"
)

// A Machine runs formulas on one device, and keeps there the weights that they multiply by. One goroutine uses it at a time.
type Machine struct {
	// Parameters has the values of each Parameter, by name.
	Parameters map[string]*Trained
	// Loaded, if set, returns a source's whole matrix if the device has it already, as it has a model's own.
	Loaded func(Source) (kernels.Weight, bool)

	device  kernels.Device
	compute kernels.DType

	residents map[residentKey]*resident
	clock     int
	graphs    map[graphKey]*graph
	staged    []float32
}

// Trained is a parameter on a device. Backward adds to its gradient.
type Trained struct{ Value, Gradient kernels.Tensor }

// A resident is a weight that stays on the device: as it is, or for products along some axes.
type resident struct {
	dense    kernels.Tensor
	weight   kernels.Weight
	bytes    int64
	lastUsed int
}

type residentKey struct {
	content Digest
	summed  string
}

// NewMachine returns a Machine that holds nothing yet.
func NewMachine(device kernels.Device) *Machine {
	info := device.Info()
	return &Machine{device: device, compute: info.Compute, residents: map[residentKey]*resident{}, graphs: map[graphKey]*graph{}}
}

// Bytes is the device memory that the Machine keeps.
func (m *Machine) Bytes() (bytes int64) {
	for _, r := range m.residents {
		bytes += r.bytes
	}
	return bytes
}

// Trim frees the weights that were used longest ago, until no more than so many bytes are left. All that was recorded must have run.
func (m *Machine) Trim(most int64) {
	over := m.Bytes() - most
	if over <= 0 {
		return
	}
	byAge := func(a, b residentKey) int { return m.residents[a].lastUsed - m.residents[b].lastUsed }
	for _, key := range slices.SortedFunc(maps.Keys(m.residents), byAge) {
		if r := m.residents[key]; over > 0 {
			m.device.Free(cmp.Or(r.dense.Buffer, r.weight.Buffer))
			over -= r.bytes
			delete(m.residents, key)
		}
	}
}

// keep returns a weight's resident, and calls load to make it if there is none.
func (m *Machine) keep(t *Tensor, summed string, load func(values []float32, r *resident) error) (*resident, error) {
	content, err := t.Digest()
	key := residentKey{content, summed}
	if err == nil && m.residents[key] == nil {
		r := &resident{bytes: 4 * int64(t.shape.Elements())}
		var values []float32
		if values, err = t.op.(leaf).values(); err == nil {
			err = load(values, r)
		}
		if err == nil {
			m.residents[key] = r
		}
	}
	if err != nil {
		return &resident{}, err
	}
	m.clock++
	m.residents[key].lastUsed = m.clock
	return m.residents[key], nil
}

func exhausted(t *Tensor, err error) error {
	if err == nil || errors.Is(err, kernels.ErrExhausted) {
		return err
	}
	return fmt.Errorf("%w for weights of shape %v: %w", kernels.ErrExhausted, t.shape, err)
}

func (m *Machine) resident(t *Tensor) (kernels.Tensor, error) {
	r, err := m.keep(t, "", func(values []float32, r *resident) (err error) {
		if r.dense, err = m.device.Alloc(kernels.F32, 1, len(values)); err != nil {
			return exhausted(t, err)
		}
		if err = m.device.Upload(r.dense, kernels.Bytes(values)); err != nil {
			m.device.Free(r.dense.Buffer)
		}
		return err
	})
	return r.dense, err
}

// loaded returns the device's own copy of a whole matrix that is multiplied along its columns, if there is one.
func (m *Machine) loaded(t *Tensor, summed Shape) (kernels.Weight, bool) {
	op, isLeaf := t.op.(leaf)
	if !isLeaf || op.isPart || m.Loaded == nil || len(t.shape) != 2 || len(summed) != 1 || t.shape[1].Name != summed[0].Name {
		return kernels.Weight{}, false
	}
	return m.Loaded(op.source)
}

// weight returns a leaf as a matrix that is multiplied along some of its axes.
func (m *Machine) weight(t *Tensor, outputs, summed Shape) (kernels.Weight, error) {
	if w, ok := m.loaded(t, summed); ok {
		return w, nil
	}
	r, err := m.keep(t, fmt.Sprintf("%q", summed.Names()), func(values []float32, r *resident) (err error) {
		part := kernels.Part{DType: kernels.F32, Rows: outputs.Elements(), Cols: summed.Elements()}
		whole := view{shape: t.shape, steps: t.shape.steps()}
		var rowsRun, colsRun bool
		part.RowStride, rowsRun = whole.run(outputs)
		part.ColStride, colsRun = whole.run(summed)
		if !rowsRun || !colsRun {
			order := slices.Concat(outputs, summed)
			values, err = leaf{source: Floats(values), shape: order, steps: mapped(order.Names(), whole.step)}.values()
			part.RowStride, part.ColStride = part.Cols, 1
		}
		if part.Data = kernels.Bytes(values); err == nil {
			r.weight, err = m.device.Load(kernels.Matrix{Parts: []kernels.Part{part}, OnEveryCard: true})
		}
		return exhausted(t, err)
	})
	return r.weight, err
}
