package plot

import (
	"image/color"
	"regexp"
	"strings"
	"unicode"

	gonum "gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// palette is Okabe and Ito's, less the yellow that is too pale on white.
var palette = []color.NRGBA{
	{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
	{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x55, 0x55, 0x55, 0xff},
}

var (
	ink       = color.NRGBA{0x22, 0x22, 0x22, 0xff}
	gridColor = color.NRGBA{0xe6, 0xe6, 0xe6, 0xff}
	markers   = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.RingGlyph{}, draw.CrossGlyph{}, draw.SquareGlyph{}, draw.TriangleGlyph{}, draw.PlusGlyph{}}
	dashes    = [][]vg.Length{{5, 3}, {1.2, 2}, {7, 2, 1.2, 2}, nil, {5, 2, 1.2, 2, 1.2, 2}, {14, 3}}
)

func seriesColor(i int) color.NRGBA { return palette[i%len(palette)] }

// barColor is light enough for whiskers to show on it. It pales with each round of the palette, since bars
// have no marker to tell them apart.
func barColor(i int) color.NRGBA {
	c, strength := seriesColor(i), 0.7/float64(1+i/len(palette))
	tint := func(channel uint8) uint8 { return 255 - uint8(strength*float64(255-channel)) }
	return color.NRGBA{tint(c.R), tint(c.G), tint(c.B), 0xff}
}

func faded(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(255 * opacity)
	return c
}

func seriesLine(i int) draw.LineStyle { return draw.LineStyle{Color: seriesColor(i), Width: 1.4} }

func seriesMarker(i int) draw.GlyphStyle {
	return draw.GlyphStyle{Color: seriesColor(i), Radius: 2.1, Shape: markers[i%len(markers)]}
}

func referenceLine(i int) draw.LineStyle {
	return draw.LineStyle{Color: color.NRGBA{0x44, 0x44, 0x44, 0xff}, Width: 0.9, Dashes: dashes[i%len(dashes)]}
}

func textStyle(size vg.Length) text.Style {
	return text.Style{
		Color:   ink,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		Handler: gonum.DefaultTextHandler,
	}
}

func styleAxis(axis *gonum.Axis, label string) {
	axis.Label.Text = label
	axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = textStyle(10).Font, ink
	axis.Label.Padding = 5
	axis.Tick.Label.Font, axis.Tick.Label.Color = textStyle(9).Font, ink
	axis.Tick.Length = 3
	axis.LineStyle = draw.LineStyle{Color: ink, Width: 0.6}
	axis.Tick.LineStyle = axis.LineStyle
	axis.Padding = 0
}

// fit returns a label as one line no wider than width, without the characters that XML forbids.
func fit(label string, style text.Style, width vg.Length) string {
	const longest = 400
	chars := []rune(strings.Join(strings.FieldsFunc(label, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == 0xfffe || r == 0xffff
	}), " "))
	if len(chars) <= longest && style.Width(string(chars)) <= width {
		return string(chars)
	}
	chars = chars[:min(len(chars), longest)]
	for len(chars) > 0 && style.Width(string(chars)+"…") > width {
		chars = chars[:len(chars)-1]
	}
	return string(chars) + "…"
}

// wordPattern ends a word after a space, or after the marks that join the parts of a name.
var wordPattern = regexp.MustCompile(`[^ _/]*[ _/]|[^ _/]+`)

// wrap breaks a label between words into lines no wider than width. ok is false if a word is wider, or
// if that takes more than maxLines.
func wrap(label string, style text.Style, width vg.Length, maxLines int) (wrapped string, ok bool) {
	var lines []string
	for _, word := range wordPattern.FindAllString(fit(label, style, width*vg.Length(maxLines+1)), -1) {
		if style.Width(word) > width {
			return "", false
		}
		if last := len(lines) - 1; last >= 0 && style.Width(lines[last]+word) <= width {
			lines[last] += word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), " \n", "\n"), len(lines) <= maxLines
}
