package plot

import (
	gonum "gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A chart is what lies inside the axes, and the ranges that it covers.
type chart struct {
	marks      []mark
	top, right vg.Length // room outside the axes, for densities or a colour bar
	densities  []Series
	x, y       extent
	yTicks     gonum.ConstantTicks
	empty      bool // no series has a value to show
}

func newChart(f *Figure) *chart {
	c := &chart{}
	switch f.Kind {
	case Heatmap:
		c.addGrid(&f.Grid)
	case Histogram:
		c.addHistograms(f)
	case Complex:
		c.addComplex(f)
	case Venn:
		c.addVenn(f)
	default:
		c.addSeries(f)
	}
	if c.empty = !c.y.any; c.empty || f.Kind == Heatmap || f.Kind.isDiagram() {
		return c
	}
	if f.Kind == Scatter && f.Densities {
		c.top, c.right, c.densities = densityRoom, densityRoom, f.Series
	}
	if f.Kind == Bar || f.Kind == Histogram {
		c.y.include(0)
	}
	for i, r := range f.References {
		if !present(r.Y) {
			continue
		}
		c.marks = append(c.marks, referenceMark(r, i))
		c.y.include(r.Y)
		if r.hasBand() {
			c.y.include(r.Low, r.High)
		}
	}
	return c
}

func (c *chart) addSeries(f *Figure) {
	for i, s := range f.Series {
		c.x.include(s.X...)
		c.y.include(s.Y...)
		for j := range s.Y {
			if s.hasInterval(j) {
				c.y.include(s.Low[j], s.High[j])
			}
		}
		switch f.Kind {
		case Bar:
			c.marks = append(c.marks, barMark(s, i, len(f.Series)))
		case Scatter:
			c.marks = append(c.marks, scatterMark(s, i, isCrowded(f.Series)))
		default:
			c.marks = append(c.marks, lineMark(s, i))
		}
	}
}

func (c *chart) addHistograms(f *Figure) {
	bins := newBinning(f.Series, f.Bins)
	c.x.include(bins.edge(0), bins.edge(bins.count))
	c.x.fractional = false
	for i, s := range f.Series {
		counts := bins.counts(s.X, s.Y)
		c.marks = append(c.marks, histogramMark(s.Name, bins, counts, i))
		var values extent
		if values.include(s.X...); values.any {
			c.y.include(counts...)
			c.x.fractional = c.x.fractional || values.fractional
		}
	}
}

// yRange fits the data, with bars standing on the axis, except at an end that the figure fixes.
func (c *chart) yRange(f *Figure) (low, high float64) {
	low, high = c.y.padded(0.05)
	if (f.Kind == Bar || f.Kind == Histogram) && c.y.min == 0 {
		low = 0
	}
	return fixEnds(low, high, f.YMin, f.YMax)
}

// fixEnds replaces the ends of a range with those that are given, and keeps it from being empty.
func fixEnds(low, high float64, fixedLow, fixedHigh *float64) (float64, float64) {
	if fixedLow != nil {
		low = *fixedLow
	}
	if fixedHigh != nil {
		high = *fixedHigh
	}
	if low < high {
		return low, high
	}
	if fixedLow != nil { // all the data lie beyond the fixed end
		_, high = extent{min: low, max: low}.padded(0)
	} else {
		low, _ = extent{min: high, max: high}.padded(0)
	}
	return low, high
}

// Plot implements gonum's Plotter.
func (c *chart) Plot(canvas draw.Canvas, axes *gonum.Plot) {
	p := pen{Canvas: canvas}
	p.x, p.y = axes.Transforms(&canvas)
	for _, tick := range c.yTicks {
		y := p.y(tick.Value)
		p.StrokeLine2(draw.LineStyle{Color: gridColor, Width: 0.5}, p.Min.X, y, p.Max.X, y)
	}
	for _, m := range c.marks {
		if m.under != nil {
			m.under(p)
		}
	}
	for _, m := range c.marks {
		m.over(p)
	}
	drawDensities(p, c.densities, axes.X.Min, axes.X.Max, axes.Y.Min, axes.Y.Max)
	if c.empty {
		style := textStyle(10)
		style.XAlign, style.YAlign = text.XCenter, text.YCenter
		p.FillText(style, p.Center(), "No values to show")
	}
}
