package plot

import (
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A binning is equal bins that all the series of a histogram share. The last includes its upper edge.
type binning struct {
	low, width float64
	count      int
}

// newBinning makes count bins, or follows Rice's rule if count is 0. Where the values are whole, so
// are the bins' widths, and there may be fewer: unequal shares of the numbers would show dips that the data lack.
func newBinning(series []Series, count int) binning {
	var values extent
	longest := 1
	for _, s := range series {
		values.include(s.X...)
		longest = max(longest, len(s.X))
	}
	most := count
	if count == 0 {
		count = min(max(int(2*math.Cbrt(float64(longest))), 8), 60)
		most = 2 * count
	}
	if values.fractional {
		low, high := values.padded(0)
		return binning{low, (high - low) / float64(count), count}
	}
	span := values.max - values.min + 1
	width := math.Ceil(span / float64(most))
	return binning{values.min - 0.5, width, int(math.Ceil(span / width))}
}

func (b binning) edge(i int) float64 { return b.low + float64(i)*b.width }

func (b binning) counts(values, weights []float64) []float64 {
	counts := make([]float64, b.count)
	for i, v := range values {
		weight := 1.0
		if weights != nil {
			weight = weights[i]
		}
		if present(v) && present(weight) {
			counts[min(max(int((v-b.low)/b.width), 0), b.count-1)] += weight
		}
	}
	return counts
}

// histogramMark draws a translucent outline, so that series which overlap can all be seen.
func histogramMark(name string, bins binning, counts []float64, style int) mark {
	outline := func(p pen) []vg.Point {
		path := []vg.Point{p.at(bins.edge(0), 0)}
		for i, count := range counts {
			path = append(path, p.at(bins.edge(i), count), p.at(bins.edge(i+1), count))
		}
		return append(path, p.at(bins.edge(bins.count), 0))
	}
	fill := faded(seriesColor(style), 0.35)
	return mark{
		name:  name,
		under: func(p pen) { p.fill(fill, outline(p)...) },
		over:  func(p pen) { p.stroke(draw.LineStyle{Color: seriesColor(style), Width: 1.1}, outline(p)...) },
		key:   swatch(faded(seriesColor(style), 0.6)),
	}
}
