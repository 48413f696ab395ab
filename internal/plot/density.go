package plot

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	densityRoom   = vg.Length(38)
	densityPoints = 160
)

// density estimates the density of values at even steps from low to high, with a Gaussian kernel and
// Scott's bandwidth. It is nil for values that do not vary.
func density(values []float64, low, high float64) []float64 {
	n, mean, squares := float64(len(values)), 0.0, 0.0
	for _, v := range values {
		mean += v / n
	}
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	if len(values) < 2 || slices.Min(values) == slices.Max(values) {
		return nil
	}
	step := (high - low) / (densityPoints - 1)
	bandwidth := max(math.Sqrt(squares/(n-1))*math.Pow(n, -0.2), step) // a narrower one would fall between steps
	heights := make([]float64, densityPoints)
	for i := range heights {
		for _, v := range values {
			z := (low + float64(i)*step - v) / bandwidth
			heights[i] += math.Exp(-z*z/2) / (n * bandwidth * math.Sqrt(2*math.Pi))
		}
	}
	return heights
}

// drawDensities draws each series' marginal densities above the axes and to their right.
func drawDensities(p pen, series []Series, xLow, xHigh, yLow, yHigh float64) {
	const gap = 4
	var above, beside [][]float64
	for _, s := range series {
		var xs, ys []float64
		for i, x := range s.X {
			if present(x) && present(s.Y[i]) {
				xs, ys = append(xs, x), append(ys, s.Y[i])
			}
		}
		above, beside = append(above, density(xs, xLow, xHigh)), append(beside, density(ys, yLow, yHigh))
	}
	drawCurves(p.Canvas, above, func(along, height vg.Length) vg.Point {
		return vg.Point{X: p.Min.X + along*p.Size().X, Y: p.Max.Y + gap + height*(densityRoom-gap)}
	})
	drawCurves(p.Canvas, beside, func(along, height vg.Length) vg.Point {
		return vg.Point{X: p.Max.X + gap + height*(densityRoom-gap), Y: p.Min.Y + along*p.Size().Y}
	})
}

// drawCurves draws curves on one scale. place takes shares of the strip's length and height.
func drawCurves(c draw.Canvas, curves [][]float64, place func(along, height vg.Length) vg.Point) {
	var heights extent
	heights.include(slices.Concat(curves...)...)
	for style, curve := range curves {
		if curve == nil || heights.max == 0 {
			continue
		}
		path := make([]vg.Point, len(curve))
		for i, height := range curve {
			path[i] = place(vg.Length(i)/(densityPoints-1), vg.Length(min(height/heights.max, 1)))
		}
		c.FillPolygon(faded(seriesColor(style), 0.25), append(slices.Clone(path), place(1, 0), place(0, 0)))
		c.StrokeLines(draw.LineStyle{Color: seriesColor(style), Width: 1}, path)
	}
}
