package plot

import (
	"math"
	"strconv"

	gonum "gonum.org/v1/plot"
)

// inDecades returns the figure with the base-10 logarithm of every value on a logarithmic axis.
func (f *Figure) inDecades() *Figure {
	logs := func(isLog bool, values []float64) []float64 {
		if !isLog || values == nil {
			return values
		}
		decades := make([]float64, len(values))
		for i, v := range values {
			if decades[i] = math.NaN(); present(v) && v >= 1/maxMagnitude {
				decades[i] = math.Log10(v)
			}
		}
		return decades
	}
	g := *f
	g.Series, g.References = nil, nil
	for _, s := range f.Series {
		g.Series = append(g.Series, Series{s.Name, logs(f.XLog, s.X), logs(f.YLog, s.Y), logs(f.YLog, s.Low), logs(f.YLog, s.High)})
	}
	for _, r := range f.References {
		v := logs(f.YLog, []float64{r.Y, r.Low, r.High})
		g.References = append(g.References, Reference{r.Name, v[0], v[1], v[2]})
	}
	for _, end := range []**float64{&g.YMin, &g.YMax} {
		if f.YLog && *end != nil {
			*end = new(math.Log10(**end))
		}
	}
	return &g
}

// logTicks marks powers of ten from 10^low to 10^high, or round values where the range is too short for those.
func logTicks(low, high float64, count int) gonum.ConstantTicks {
	if high-low < 2 {
		var ticks gonum.ConstantTicks
		if high-low < 1 {
			for _, tick := range roundTicks(math.Pow(10, low), math.Pow(10, high), count, false) {
				ticks = append(ticks, gonum.Tick{Value: min(max(math.Log10(tick.Value), low), high), Label: tick.Label})
			}
			return ticks
		}
		for decade := math.Floor(low); decade <= high; decade++ {
			for _, multiple := range []float64{1, 2, 5} {
				if at := decade + math.Log10(multiple); low <= at && at <= high {
					ticks = append(ticks, logTick(at))
				}
			}
		}
		return ticks
	}
	ticks := roundTicks(low, high, count, true)
	for i := range ticks {
		ticks[i] = logTick(ticks[i].Value)
	}
	return ticks
}

func logTick(at float64) gonum.Tick {
	return gonum.Tick{Value: at, Label: strconv.FormatFloat(math.Pow(10, at), 'g', 7, 64)}
}
