package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lmx/kernels"

	"lmx/kernels/conformance"
	"lmx/kernels/cpu/internal/simd"
)

// A weight is a matrix in panels, or for lookups only, still in its parts.
//
// A panel is one tile's width of outputs, stored [depth, width], so a product reads it from start
// to end. The last is padded with zeros. If it is quantized, each output has a scale.
type weight struct {
	rows, cols int
	depth      int // cols, in whole blocks if the format has them
	dtype      kernels.DType
	format     kernels.Format
	rounding   *simd.Rounding // nil unless products round their inputs
	width      int
	panels     *buffer
	scales     []float32
	parts      []kernels.Part
	experts    []weight // each with its share of the panels
}

func (w *weight) multiplies() bool { return w.panels != nil && w.experts == nil }

func (w *weight) live() bool { return w.parts != nil || w.panels != nil && w.panels.data != nil }

func (w *weight) panelBytes() int { return w.bytes(w.depth) }

// bytes is the size of so many columns of a panel.
func (w *weight) bytes(cols int) int {
	if w.format.Inputs == kernels.I8 && w.dtype == kernels.I8 {
		cols += cols / kernels.BlockSize // for the blocks' scales
	}
	return int(w.dtype.Bytes(int64(cols * w.width)))
}

// slot is where an output stands in its panel. In bf16, outputs j and j + width/2 share a 32-bit word.
func (w *weight) slot(row int) int {
	j, lanes := row%w.width, w.width/2
	if w.dtype == kernels.BF16 && w.rounding == nil {
		return 2*(j%lanes) + j/lanes
	}
	return j
}

// at reads an element from the panels, without its row's scale. They are not in 4 bits.
func (w *weight) at(row, col int) float32 {
	panel, slot := w.panels.data[row/w.width*w.panelBytes():], w.slot(row)
	switch w.format.Inputs {
	case kernels.BF16:
		return w.dtype.Get(panel, w.inWords(slot, col, 2))
	case kernels.I8:
		within := col % kernels.BlockSize
		block := panel[w.bytes(col-within):]
		return float32(int(block[w.width+w.inWords(slot, within, 4)])-128) * kernels.BlockScale(block[slot])
	}
	return w.dtype.Get(panel, col*w.width+slot)
}

// inWords numbers an element of a panel in which each output keeps so many neighbouring inputs in a word.
func (w *weight) inWords(slot, col, perWord int) int {
	return (col/perWord*w.width+slot)*perWord + col%perWord
}

// locate finds the part that holds a row, and the row's number in it.
func locate(parts []kernels.Part, row int) (*kernels.Part, int) {
	for row >= parts[0].Rows {
		row, parts = row-parts[0].Rows, parts[1:]
	}
	return &parts[0], row
}

func (d *device) Load(m kernels.Matrix) (kernels.Weight, error) {
	stored, err := storedType(m)
	if err != nil {
		return kernels.Weight{}, fmt.Errorf("cpu: %w", err)
	}
	w := &weight{dtype: cmp.Or(m.Quantized, m.Inputs, d.weights, stored), format: m.Format, rounding: d.Roundings[m.Inputs], width: d.Width()}
	w.rows, w.cols = m.Shape()
	if m.IsMXFP4() {
		w.dtype = kernels.MXFP4
	}
	if w.depth = w.cols; m.InBlocks() || m.Inputs != 0 {
		if err := d.vouchFor(m.Format); err != nil {
			return kernels.Weight{}, err
		}
		w.depth = roundUp(w.cols, kernels.BlockSize)
	}
	if w.rounding != nil {
		w.width = 2 * w.rounding.Lanes
	}
	if m.LookupOnly {
		w.parts = slices.Clone(m.Parts)
	} else if err := d.pack(w, m); err != nil {
		return kernels.Weight{}, err
	}
	return kernels.Weight{Buffer: w, Rows: w.rows, Cols: w.cols}, nil
}

// vouchFor tests a format's routines when they are first needed, so that exact runs neither wait for that nor depend on it.
func (d *device) vouchFor(format kernels.Format) error {
	if err, begun := d.formatTests[format]; begun {
		return err
	}
	var err error
	if format.Inputs != 0 && d.Roundings[format.Inputs] == nil {
		return fmt.Errorf("cpu: this processor has no instructions for %v activations", format.Inputs)
	}
	d.formatTests[format] = nil // the test's own weights come here too
	for _, c := range conformance.FormatCases(kernels.F32, format, conformance.Tiny) {
		if err = c.Check(d); err != nil {
			d.formatTests[format] = fmt.Errorf("cpu: the routines for this precision failed their self-test; use another: %w", err)
			break
		}
	}
	return d.formatTests[format]
}

// pack gives a weight its panels, in which each expert starts a new one. Any scales follow them all.
func (d *device) pack(w *weight, m kernels.Matrix) (err error) {
	matrices := max(1, m.Experts)
	if w.rows%matrices != 0 {
		return fmt.Errorf("cpu: %d experts cannot share %d rows", m.Experts, w.rows)
	}
	panels := ceilDiv(w.rows/matrices, w.width)
	panelsBytes, scalesBytes := panels*w.panelBytes(), 0
	if m.Quantized != 0 {
		scalesBytes = 4 * panels * w.width
	}
	share := func(data []byte, matrix int) weight {
		own := *w
		own.rows, own.panels, own.experts = w.rows/matrices, &buffer{data: data[matrix*panelsBytes:][:panelsBytes]}, nil
		if scalesBytes > 0 {
			own.scales = view[float32](data[matrices*panelsBytes+matrix*scalesBytes:][:scalesBytes])
		}
		return own
	}
	fill := func(data []byte) {
		for matrix := range matrices {
			own, parts := share(data, matrix), m.Parts
			if m.Experts > 0 {
				parts = m.Expert(matrix).Parts
			}
			d.pool.run(packingOf(&own, parts), panels, w.rows*w.cols)
		}
	}
	if m.Cache != nil && m.Quantized != 0 {
		w.panels = &buffer{data: m.Cache(fmt.Sprint("panels of ", w.width), matrices*(panelsBytes+scalesBytes), fill)}
	} else if w.panels, err = d.allocate(matrices, panelsBytes+scalesBytes, true); err != nil {
		return err
	} else {
		fill(w.panels.data)
	}
	w.scales = share(w.panels.data, 0).scales
	for expert := range m.Experts {
		w.experts = append(w.experts, share(w.panels.data, expert))
	}
	return nil
}

// storedType checks a matrix, and returns the narrowest type that holds all its parts.
func storedType(m kernels.Matrix) (kernels.DType, error) {
	if len(m.Parts) == 0 {
		return 0, errors.New("a matrix has no parts")
	}
	dtype := m.Parts[0].DType
	for i, p := range m.Parts {
		last := (p.Rows-1)*p.RowStride + (p.Cols-1)*p.ColStride
		switch {
		case m.IsMXFP4() != (p.DType == kernels.MXFP4), m.IsMXFP4() && (m.Experts == 0 || m.Format != kernels.Format{} || m.LookupOnly):
			return 0, errors.New("only experts may be in MXFP4, wholly and in no other format")
		case m.IsMXFP4() && (p.ColStride != 1 || p.Cols%kernels.BlockSize != 0 || p.RowStride%kernels.BlockSize != 0):
			return 0, fmt.Errorf("part %d of a matrix is not in whole blocks of MXFP4", i)
		case !isFloat(p.DType) && !m.IsMXFP4():
			return 0, fmt.Errorf("part %d of a matrix is not floating-point", i)
		case p.Rows < 1 || p.Cols < 1 || p.Cols != m.Parts[0].Cols:
			return 0, fmt.Errorf("part %d of a matrix of %d columns is [%d, %d]", i, m.Parts[0].Cols, p.Rows, p.Cols)
		case min(p.RowStride, p.ColStride, last) < 0 || last >= held(&p):
			return 0, fmt.Errorf("part %d of a matrix reaches beyond its %d bytes", i, len(p.Data))
		case p.DType != dtype:
			dtype = kernels.F32
		}
	}
	return dtype, nil
}

// held is how many elements a part's data has.
func held(p *kernels.Part) int {
	if p.DType == kernels.MXFP4 {
		return min(2*len(p.Data), kernels.BlockSize*len(p.Exponents))
	}
	return len(p.Data) / p.DType.Size()
}
