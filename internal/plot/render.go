package plot

import (
	"bytes"
	"cmp"
	"image/color"
	"image/png"

	gonum "gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// SVG draws the figure as an SVG document, in which labels are text.
func (f *Figure) SVG() ([]byte, error) {
	s, err := newSheet(f)
	if err != nil {
		return nil, err
	}
	canvas := vgsvg.New(s.width, s.height)
	s.draw(draw.New(canvas))
	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return nil, err
	}
	// Arial and Helvetica have the same widths, and are what most readers have.
	return bytes.ReplaceAll(out.Bytes(), []byte(`"font-family:Liberation Sans;`), []byte(`"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`)), nil
}

// PNG draws the figure at 200 dots an inch. Its font covers the Latin, Greek and Cyrillic scripts.
func (f *Figure) PNG() ([]byte, error) {
	s, err := newSheet(f)
	if err != nil {
		return nil, err
	}
	canvas := vgimg.NewWith(vgimg.UseWH(s.width, s.height), vgimg.UseDPI(200))
	s.draw(draw.New(canvas))
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, canvas.Image())
	return out.Bytes(), err
}

const (
	margin    vg.Length = 8
	titleSize vg.Length = 11.5
)

// A sheet is a figure laid out from the top down: title, legend, axes.
type sheet struct {
	width, height vg.Length
	title         string
	titleHeight   vg.Length
	legend        legend
	axes          *gonum.Plot
	axesHeight    vg.Length
	chart         *chart
}

func newSheet(f *Figure) (*sheet, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	f = f.inDecades()
	c := newChart(f)
	s := &sheet{width: vg.Length(cmp.Or(f.Width, 6.5)) * vg.Inch, axesHeight: vg.Length(cmp.Or(f.Height, fittingHeight(f, c))) * vg.Inch, chart: c}
	inner := s.width - 2*margin
	var fits bool
	s.title, fits = wrap(f.Title, textStyle(titleSize), inner, 2)
	if !fits {
		s.title = fit(f.Title, textStyle(titleSize), inner)
	}
	if s.title != "" {
		s.titleHeight = textStyle(titleSize).Height(s.title) + 6
	}
	s.legend.width = inner
	for _, m := range c.marks {
		s.legend.add(m.name, m.key)
	}
	s.height = margin + s.titleHeight + s.legend.height() + s.axesHeight
	s.axes = newAxes(f, c, inner-c.right, s.axesHeight-2*margin-c.top)
	return s, nil
}

// fittingHeight is the height of the axes, in inches, that the figure's content needs.
func fittingHeight(f *Figure, c *chart) float64 {
	switch {
	case c.empty:
		return 1.6
	case c.densities != nil, f.Kind.isDiagram():
		return 4.6
	case f.Kind == Heatmap && (!f.Grid.Rows.Numeric || f.Grid.showsValues()):
		return min(max(3.2, 0.8+0.16*float64(len(f.Grid.Rows.Names))), maxInches)
	}
	return 3.2
}

func newAxes(f *Figure, c *chart, width, height vg.Length) *gonum.Plot {
	const yAxisWidth = 50 // about what its label and numbers take
	axes := gonum.New()
	axes.BackgroundColor = nil
	styleAxis(&axes.X, fit(f.XLabel, textStyle(10), width-yAxisWidth))
	styleAxis(&axes.Y, fit(f.YLabel, textStyle(10), 0.9*height))
	axes.Add(c)
	if c.empty { // numbers on the axes would mean nothing
		axes.X.Min, axes.X.Max, axes.Y.Min, axes.Y.Max = 0, 1, 0, 1
		axes.X.Tick.Marker, axes.Y.Tick.Marker = gonum.ConstantTicks{}, gonum.ConstantTicks{}
		return axes
	}
	if f.Kind.isDiagram() {
		axes.HideAxes()
		return axes
	}
	if f.Kind == Heatmap {
		labelGrid(axes, &f.Grid, width-yAxisWidth, height)
		return axes
	}

	axes.Y.Min, axes.Y.Max = c.yRange(f)
	c.yTicks = roundTicks(axes.Y.Min, axes.Y.Max, max(int(height/26), 5), f.Kind == Histogram)
	if f.YLog {
		c.yTicks = logTicks(axes.Y.Min, axes.Y.Max, max(int(height/26), 5))
	}
	axes.Y.Tick.Marker = c.yTicks
	if f.Kind == Bar {
		labelCategories(&axes.X, f.Categories, width-yAxisWidth, height)
	} else {
		axes.X.Min, axes.X.Max = c.x.padded(0.025)
		axes.X.Tick.Marker = roundTicks(axes.X.Min, axes.X.Max, max(int(width/42), 4), !c.x.fractional)
	}
	if f.XLog {
		axes.X.Tick.Marker = logTicks(axes.X.Min, axes.X.Max, max(int(width/42), 4))
	}
	return axes
}

func (s *sheet) draw(c draw.Canvas) {
	c.FillPolygon(color.White, corners(c.Min, c.Max))
	topLeft := vg.Point{X: margin, Y: s.height - margin}
	style := textStyle(titleSize)
	style.YAlign = text.YTop
	c.FillText(style, topLeft, s.title)
	s.legend.draw(c, topLeft.Sub(vg.Point{Y: s.titleHeight}))
	s.axes.Draw(draw.Crop(c, margin, -margin-s.chart.right, margin, s.axesHeight-s.height-margin-s.chart.top))
}
