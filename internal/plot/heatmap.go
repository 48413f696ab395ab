package plot

import (
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	gonum "gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Grid is the cells of a heat map.
type Grid struct {
	Columns, Rows GridAxis
	Values        []float64 // row by row
	Label         string    // of the colour bar
	Min, Max      *float64  // the ends of the colour bar; nil fits the data
	Center        *float64  // if set, colours diverge from white at this value
}

// A GridAxis names the columns, from the left, or the rows.
type GridAxis struct {
	Names []string // may repeat
	// Numeric names need not all be shown, and as rows they rise. Other rows are read downwards.
	Numeric bool
}

func (g *Grid) validate() error {
	columns, rows := len(g.Columns.Names), len(g.Rows.Names)
	switch {
	case max(columns, rows) > MaxCategories:
		return fmt.Errorf("a heat map can have %d columns and as many rows, not %d and %d", MaxCategories, columns, rows)
	case len(g.Values) != columns*rows:
		return fmt.Errorf("a heat map has %d values for %d columns and %d rows", len(g.Values), columns, rows)
	case slices.ContainsFunc([]*float64{g.Min, g.Max, g.Center}, func(v *float64) bool { return v != nil && !present(*v) }):
		return errors.New("the ends and the centre of a colour bar must be finite numbers")
	case g.Min != nil && g.Max != nil && *g.Min >= *g.Max:
		return fmt.Errorf("a colour bar cannot run from %v up to %v", *g.Min, *g.Max)
	}
	return nil
}

// Both ramps keep their order in grey and for colour-blind readers: viridis, and ColorBrewer's RdBu.
var (
	sequential = []uint32{0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725}
	diverging  = []uint32{0x2166ac, 0x4393c3, 0x92c5de, 0xd1e5f0, 0xf7f7f7, 0xfddbc7, 0xf4a582, 0xd6604d, 0xb2182b}
)

// A colorScale maps values to colours. Those beyond its ends take the ends' colours.
type colorScale struct {
	low, high float64
	center    *float64
}

func newColorScale(g *Grid, values extent) colorScale {
	if g.Center != nil {
		values.include(*g.Center)
	}
	low, high := values.padded(0)
	low, high = fixEnds(low, high, g.Min, g.Max)
	return colorScale{low, high, g.Center}
}

func (s colorScale) at(v float64) color.NRGBA {
	v = min(max(v, s.low), s.high)
	ramp, share := sequential, (v-s.low)/(s.high-s.low)
	if s.center != nil { // equal distances on either side are equally strong
		ramp, share = diverging, 0.5+0.5*(v-*s.center)/max(s.high-*s.center, *s.center-s.low)
	}
	place := share * float64(len(ramp)-1)
	i := min(max(int(place), 0), len(ramp)-2)
	channel := func(shift int) uint8 {
		from, to := float64(uint8(ramp[i]>>shift)), float64(uint8(ramp[i+1]>>shift))
		return uint8(math.Round(from + (place-float64(i))*(to-from)))
	}
	return color.NRGBA{channel(16), channel(8), channel(0), 0xff}
}

// seam is how far a cell reaches under those drawn after it, so that no background shows between them.
const seam vg.Length = 0.4

// rowPlace is the height at which a row is drawn.
func (g *Grid) rowPlace(row int) int {
	if g.Rows.Numeric {
		return row
	}
	return len(g.Rows.Names) - 1 - row
}

func (c *chart) addGrid(g *Grid) {
	c.y.include(g.Values...)
	if !c.y.any {
		return
	}
	scale := newColorScale(g, c.y)
	c.right = colorBarRoom
	c.marks = append(c.marks, mark{over: func(p pen) {
		columns := len(g.Columns.Names)
		for place := range g.Rows.Names {
			for column, v := range g.Values[g.rowPlace(place)*columns:][:columns] {
				x, y, fill := float64(column), float64(place), color.NRGBA{0xff, 0xff, 0xff, 0xff}
				if present(v) {
					fill = scale.at(v)
				}
				p.fill(fill, corners(p.at(x-0.5, y-0.5), p.at(x+0.5, y+0.5).Add(vg.Point{X: seam, Y: seam}))...)
			}
		}
		if g.showsValues() {
			writeValues(p, g, scale)
		}
		drawColorBar(p.Canvas, scale, g.Label)
	}})
}

// showsValues reports whether the cells are few enough for each to have its number.
func (g *Grid) showsValues() bool { return len(g.Columns.Names) <= 20 && len(g.Rows.Names) <= 48 }

// writeValues gives the greatest value three digits, and the others as many decimals as it has.
func writeValues(p pen, g *Grid, scale colorScale) {
	greatest, whole := 0.0, true
	for _, v := range g.Values {
		if present(v) {
			greatest, whole = max(greatest, math.Abs(v)), whole && v == math.Trunc(v)
		}
	}
	format, digits := byte('f'), 0
	if greatest >= 1e5 || greatest < 1e-3 && !whole {
		format, digits = 'g', 2
	} else if !whole {
		digits = max(0, 2-int(math.Log10(greatest)))
	}
	texts := make([]string, len(g.Values))
	for i, v := range g.Values {
		if !present(v) {
			continue
		}
		texts[i] = strconv.FormatFloat(v, format, digits, 64)
		if size, negative := strings.CutPrefix(texts[i], "-"); negative && strings.Trim(size, "0.") != "" {
			texts[i] = "−" + size
		} else {
			texts[i] = size
		}
	}
	style, columns := textStyle(8), len(g.Columns.Names)
	style.XAlign, style.YAlign = text.XCenter, text.YCenter
	style.Font.Size *= min(1, 0.9*(p.x(1)-p.x(0))/widestOf(texts, style))
	for i, v := range g.Values {
		if !present(v) {
			continue
		}
		if style.Color = ink; color.GrayModel.Convert(scale.at(v)).(color.Gray).Y < 130 {
			style.Color = color.White
		}
		p.FillText(style, p.at(float64(i%columns), float64(g.rowPlace(i/columns))), texts[i])
	}
}

const colorBarRoom vg.Length = 68

// drawColorBar draws to the right of the axes.
func drawColorBar(c draw.Canvas, scale colorScale, label string) {
	const steps, gap, width = 96, 9, 9
	left, height := c.Max.X+gap, c.Size().Y
	for i := range steps {
		bottom := c.Min.Y + height*vg.Length(i)/steps
		top := min(bottom+height/steps+seam, c.Max.Y)
		value := scale.low + (float64(i)+0.5)/steps*(scale.high-scale.low)
		c.FillPolygon(scale.at(value), corners(vg.Point{X: left, Y: bottom}, vg.Point{X: left + width, Y: top}))
	}
	style := textStyle(9)
	style.YAlign = text.YCenter
	var widest vg.Length
	for _, tick := range roundTicks(scale.low, scale.high, max(int(height/26), 5), false) {
		y := c.Min.Y + height*vg.Length((tick.Value-scale.low)/(scale.high-scale.low))
		c.StrokeLine2(draw.LineStyle{Color: ink, Width: 0.6}, left+width, y, left+width+3, y)
		c.FillText(style, vg.Point{X: left + width + 5, Y: y}, tick.Label)
		widest = max(widest, style.Width(tick.Label))
	}
	style = textStyle(10)
	style.Rotation, style.XAlign, style.YAlign = math.Pi/2, text.XCenter, text.YTop
	c.FillText(style, vg.Point{X: min(left+width+10+widest, c.Max.X+colorBarRoom-8), Y: c.Center().Y}, fit(label, style, height))
}

// labelGrid names the columns and rows, between edges that the cells touch.
func labelGrid(axes *gonum.Plot, g *Grid, width, height vg.Length) {
	columns, rows := g.Columns.shown(), g.Rows.shown()
	if g.Columns.Numeric {
		axes.X.Tick.Marker = sparseTicks(columns, width/(widestOf(columns, axes.X.Tick.Label)+8))
	} else {
		labelCategories(&axes.X, columns, width, height)
	}
	if g.Rows.Numeric {
		axes.Y.Tick.Marker = sparseTicks(rows, height/15)
	} else {
		axes.Y.Tick.Label.Font.Size = min(axes.Y.Tick.Label.Font.Size, 0.8*height/vg.Length(len(rows)))
		ticks := make(gonum.ConstantTicks, len(rows))
		for row, name := range rows {
			ticks[row] = gonum.Tick{Value: float64(g.rowPlace(row)), Label: fit(name, axes.Y.Tick.Label, 0.3*width)}
		}
		axes.Y.Tick.Marker = ticks
	}
	axes.X.Min, axes.X.Max = -0.5, float64(len(columns))-0.5
	axes.Y.Min, axes.Y.Max = -0.5, float64(len(rows))-0.5
}

// shown spells out the names that would be blank, as many tokens are.
func (a GridAxis) shown() []string {
	names := make([]string, len(a.Names))
	for i, name := range a.Names {
		names[i] = strings.NewReplacer("\n", `\n`, "\t", `\t`, "\r", `\r`).Replace(name)
		if strings.TrimSpace(names[i]) == "" {
			names[i] = "“" + name + "”"
		}
		if rest, negative := strings.CutPrefix(name, "-"); negative && a.Numeric {
			names[i] = "−" + rest
		}
	}
	return names
}

func widestOf(names []string, style text.Style) (widest vg.Length) {
	for _, name := range names {
		widest = max(widest, style.Width(name))
	}
	return widest
}

// sparseTicks names every place, or every 2nd, 5th, 10th…, so that there are at most room names.
func sparseTicks(names []string, room vg.Length) (ticks gonum.ConstantTicks) {
	every := max(int(roundStep(float64(len(names))/float64(room))), 1)
	for i := 0; i < len(names); i += every {
		ticks = append(ticks, gonum.Tick{Value: float64(i), Label: fit(names[i], textStyle(9), 80)})
	}
	return ticks
}
