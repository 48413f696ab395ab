package plot

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A pen draws in the data's coordinates, clipped to the axes.
type pen struct {
	draw.Canvas
	x, y func(float64) vg.Length
}

func (p pen) at(x, y float64) vg.Point { return vg.Point{X: p.x(x), Y: p.y(y)} }

func (p pen) stroke(style draw.LineStyle, points ...vg.Point) {
	p.StrokeLines(style, p.ClipLinesXY(points)...)
}

func (p pen) fill(c color.Color, points ...vg.Point) { p.FillPolygon(c, p.ClipPolygonXY(points)) }

func (p pen) whisker(c color.Color, x, low, high float64, halfWidth vg.Length) {
	style := draw.LineStyle{Color: c, Width: 0.8}
	p.stroke(style, p.at(x, low), p.at(x, high))
	for _, end := range []vg.Point{p.at(x, low), p.at(x, high)} {
		p.stroke(style, end.Sub(vg.Point{X: halfWidth}), end.Add(vg.Point{X: halfWidth}))
	}
}

func corners(a, b vg.Point) []vg.Point { return []vg.Point{a, {X: b.X, Y: a.Y}, b, {X: a.X, Y: b.Y}} }

// A mark is how one series or reference looks.
type mark struct {
	name  string
	under func(pen) // drawn before any mark's over; may be nil
	over  func(pen)
	key   drawKey
}

// runs splits indices into the unbroken runs that keep accepts.
func runs(indices []int, keep func(int) bool) [][]int {
	var all [][]int
	start := 0
	for end := range len(indices) + 1 {
		if end < len(indices) && keep(indices[end]) {
			continue
		}
		if end > start {
			all = append(all, indices[start:end])
		}
		start = end + 1
	}
	return all
}

func lineMark(s Series, style int) mark {
	const mostMarkers = 60
	var order []int
	for i, x := range s.X {
		if present(x) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.X[a], s.X[b]) })
	points := func(p pen, run []int, ys []float64) []vg.Point {
		path := make([]vg.Point, len(run))
		for k, i := range run {
			path[k] = p.at(s.X[i], ys[i])
		}
		return thinned(path)
	}
	return mark{
		name: s.Name,
		under: func(p pen) {
			for _, run := range runs(order, s.hasInterval) {
				if i := run[0]; len(run) == 1 {
					p.whisker(seriesColor(style), s.X[i], s.Low[i], s.High[i], 2)
					continue
				}
				upper := points(p, run, s.High)
				slices.Reverse(upper)
				p.fill(faded(seriesColor(style), 0.14), append(points(p, run, s.Low), upper...)...)
			}
		},
		over: func(p pen) {
			for _, run := range runs(order, func(i int) bool { return present(s.Y[i]) }) {
				path := points(p, run, s.Y)
				p.stroke(seriesLine(style), path...)
				for k := 0; k < len(path); k += 1 + len(order)*len(path)/len(run)/mostMarkers {
					p.DrawGlyph(seriesMarker(style), path[k])
				}
			}
		},
		key: func(c draw.Canvas, left vg.Point) {
			c.StrokeLine2(seriesLine(style), left.X, left.Y, left.X+keyWidth, left.Y)
			c.DrawGlyph(seriesMarker(style), left.Add(vg.Point{X: keyWidth / 2}))
		},
	}
}

func scatterMark(s Series, style int, crowded bool) mark {
	marker := seriesMarker(style)
	marker.Color = faded(seriesColor(style), min(0.9, max(0.2, 9/math.Sqrt(float64(len(s.X))))))
	return mark{
		name: s.Name,
		over: func(p pen) {
			if crowded {
				drawCounts(p, s, seriesColor(style))
				return
			}
			for i, x := range s.X {
				if !present(x) || !present(s.Y[i]) {
					continue
				}
				if s.hasInterval(i) {
					p.whisker(marker.Color, x, s.Low[i], s.High[i], 2)
				}
				p.DrawGlyph(marker, p.at(x, s.Y[i]))
			}
		},
		key: func(c draw.Canvas, left vg.Point) {
			c.DrawGlyph(seriesMarker(style), left.Add(vg.Point{X: keyWidth - 4}))
		},
	}
}

// barMark draws series number index of count, side by side within each category.
func barMark(s Series, index, count int) mark {
	width := min(0.8/float64(count), 0.56)
	offset := (float64(index) - float64(count-1)/2) * width
	each := func(do func(p pen, i int, centre float64)) func(pen) {
		return func(p pen) {
			for i, y := range s.Y {
				if present(y) {
					do(p, i, float64(i)+offset)
				}
			}
		}
	}
	return mark{
		name: s.Name,
		under: each(func(p pen, i int, centre float64) {
			p.fill(barColor(index), corners(p.at(centre-0.47*width, 0), p.at(centre+0.47*width, s.Y[i]))...)
		}),
		over: each(func(p pen, i int, centre float64) {
			if s.hasInterval(i) {
				p.whisker(ink, centre, s.Low[i], s.High[i], min(3, (p.x(width)-p.x(0))/4))
			}
		}),
		key: swatch(barColor(index)),
	}
}

func swatch(fill color.Color) drawKey {
	return func(c draw.Canvas, left vg.Point) {
		c.FillPolygon(fill, corners(left.Add(vg.Point{X: keyWidth - 12, Y: -4}), left.Add(vg.Point{X: keyWidth, Y: 4})))
	}
}

func referenceMark(r Reference, style int) mark {
	line := referenceLine(style)
	across := func(p pen, y float64) (left, right vg.Point) {
		return vg.Point{X: p.Min.X, Y: p.y(y)}, vg.Point{X: p.Max.X, Y: p.y(y)}
	}
	return mark{
		name: r.Name,
		under: func(p pen) {
			if r.hasBand() {
				lowLeft, _ := across(p, r.Low)
				_, highRight := across(p, r.High)
				p.fill(faded(ink, 0.06), corners(lowLeft, highRight)...)
			}
		},
		over: func(p pen) {
			left, right := across(p, r.Y)
			p.stroke(line, left, right)
		},
		key: func(c draw.Canvas, left vg.Point) { c.StrokeLine2(line, left.X, left.Y, left.X+keyWidth, left.Y) },
	}
}

func (r Reference) hasBand() bool { return r.Low < r.High && present(r.Low) && present(r.High) }
