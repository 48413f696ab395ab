package plot

import (
	"math"
	"strconv"
	"strings"

	gonum "gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// An extent is the range of the values that an axis must show.
type extent struct {
	min, max   float64
	any        bool
	fractional bool // some value is not a whole number
}

func (e *extent) include(values ...float64) {
	for _, v := range values {
		if !present(v) {
			continue
		}
		if !e.any {
			e.min, e.max, e.any = v, v, true
		}
		e.min, e.max = min(e.min, v), max(e.max, v)
		e.fractional = e.fractional || v != math.Trunc(v)
	}
}

// padded widens the range by a share of itself at both ends, or gives it a width if it has next to none.
func (e extent) padded(share float64) (low, high float64) {
	margin := share * (e.max - e.min)
	if e.max-e.min <= max(1e-12*math.Abs(e.max), 1/maxMagnitude) {
		margin = max(0.5, 0.05*math.Abs(e.max))
	}
	return e.min - margin, e.max + margin
}

// roundStep returns the least of 1, 2 and 5 times a power of ten that is not below step.
func roundStep(step float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(step))))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= step*(1-1e-9) {
			return multiple * power
		}
	}
	return 10 * power
}

// roundTicks marks at most count+1 round values from low to high, all with the same number of decimals.
func roundTicks(low, high float64, count int, whole bool) gonum.ConstantTicks {
	step := roundStep((high - low) / float64(count))
	if whole {
		step = max(step, 1)
	}
	decimals := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	first := math.Ceil(low/step - 1e-9)
	var ticks gonum.ConstantTicks
	for i := range count + 1 {
		value := (first + float64(i)) * step
		if value > high+step*1e-9 {
			break
		}
		label := strconv.FormatFloat(value, 'f', decimals, 64)
		if decimals > 5 || step >= 1e6 {
			label = strconv.FormatFloat(value, 'g', 13, 64)
		}
		if value < 0 {
			label = "−" + strings.TrimPrefix(label, "-")
		}
		ticks = append(ticks, gonum.Tick{Value: min(max(value, low), high), Label: label})
	}
	return ticks
}

// labelCategories names the places 0, 1, 2… of an axis: level if the names fit, and otherwise upright.
func labelCategories(axis *gonum.Axis, categories []string, width, height vg.Length) {
	ticks := make(gonum.ConstantTicks, len(categories))
	style := axis.Tick.Label
	room := width / vg.Length(max(len(categories), 1))
	level := true
	for i, category := range categories {
		label, fits := wrap(category, style, room-4, 3)
		ticks[i], level = gonum.Tick{Value: float64(i), Label: label}, level && fits
	}
	if !level {
		axis.Tick.Label.Font.Size = min(style.Font.Size, room)
		for i, category := range categories {
			ticks[i].Label = fit(category, axis.Tick.Label, 0.4*height) + " " // clear of the tick
		}
		axis.Tick.Label.Rotation = math.Pi / 2
		axis.Tick.Label.XAlign, axis.Tick.Label.YAlign = text.XRight, text.YCenter
	}
	axis.Min, axis.Max = -0.6, float64(max(len(categories), 1))-0.4
	axis.Tick.Marker = ticks
}
