package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Group is a set of things by name.
type Group struct {
	Name    string
	Members []string
	Weight  float64 // in a Complex; one that is not above 0 is left out
}

const (
	maxVertices = 64
	// maxFaces is how many of a complex's heaviest faces are drawn. More would only make one blot.
	maxFaces = 300
)

func (f *Figure) validateGroups() error {
	if f.Kind == Venn && len(f.Groups) != 2 && len(f.Groups) != 0 {
		return fmt.Errorf("a Venn diagram shows 2 sets, not %d", len(f.Groups))
	}
	if f.Kind == Complex && len(f.vertices()) > maxVertices {
		return fmt.Errorf("a complex can show %d vertices, not %d", maxVertices, len(f.vertices()))
	}
	return nil
}

// distinct keeps the first of equal names.
func distinct(names []string) (kept []string) {
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			seen[name], kept = true, append(kept, name)
		}
	}
	return kept
}

func (f *Figure) vertices() []string {
	names := slices.Clone(f.Vertices)
	for _, g := range f.Groups {
		names = append(names, g.Members...)
	}
	return distinct(names)
}

// visible spells out a name that has nothing but white space.
func visible(name string) string {
	if strings.TrimSpace(name) == "" {
		return strconv.Quote(name)
	}
	return name
}

func (c *chart) addComplex(f *Figure) {
	faces := slices.DeleteFunc(slices.Clone(f.Groups), func(g Group) bool { return !present(g.Weight) || g.Weight <= 0 || len(g.Members) == 0 })
	if len(faces) == 0 {
		return
	}
	c.y.include(0)
	slices.SortStableFunc(faces, func(a, b Group) int { return cmp.Compare(b.Weight, a.Weight) })
	m, names := mark{key: swatch(faded(seriesColor(0), 0.4))}, f.vertices()
	if len(faces) > maxFaces {
		m.name, faces = fmt.Sprintf("The %d heaviest of %d sets", maxFaces, len(faces)), faces[:maxFaces]
	}
	const labelRoom vg.Length = 48
	angle := func(i int) float64 { return math.Pi/2 - 2*math.Pi*(float64(i)+0.5)/float64(len(names)) }
	corner := func(p pen, i int, beyond vg.Length) vg.Point {
		radius := min(p.Size().X, p.Size().Y)/2 - labelRoom + beyond
		return p.Center().Add(vg.Point{X: vg.Length(math.Cos(angle(i))), Y: vg.Length(math.Sin(angle(i)))}.Scale(radius))
	}
	m.under = func(p pen) {
		for _, face := range slices.Backward(faces) {
			var points []vg.Point
			for i, name := range names {
				if slices.Contains(face.Members, name) {
					points = append(points, corner(p, i, 0))
				}
			}
			drawFace(p, points, math.Log1p(face.Weight)/math.Log1p(faces[0].Weight))
		}
	}
	m.over = func(p pen) {
		for i, name := range names {
			style := textStyle(8)
			style.Rotation, style.YAlign = angle(i), text.YCenter
			if math.Cos(angle(i)) < 0 {
				style.Rotation, style.XAlign = angle(i)+math.Pi, text.XRight
			}
			p.DrawGlyph(draw.GlyphStyle{Color: ink, Radius: 1.2, Shape: draw.CircleGlyph{}}, corner(p, i, 0))
			p.FillText(style, corner(p, i, 6), fit(visible(name), textStyle(8), labelRoom-6))
		}
	}
	c.marks = append(c.marks, m)
}

// drawFace takes a strength from 0 to 1.
func drawFace(p pen, points []vg.Point, strength float64) {
	switch strength *= strength; len(points) {
	case 1:
		p.DrawGlyph(draw.GlyphStyle{Color: faded(seriesColor(0), 0.15+0.7*strength), Radius: 4, Shape: draw.CircleGlyph{}}, points[0])
	case 2:
		p.stroke(draw.LineStyle{Color: faded(seriesColor(0), 0.1+0.8*strength), Width: vg.Length(0.4 + strength)}, points...)
	default:
		p.fill(faded(seriesColor(1), 0.012+0.2*strength), points...)
		p.stroke(draw.LineStyle{Color: faded(seriesColor(1), 0.05+0.5*strength), Width: 0.4}, append(points, points[0])...)
	}
}

func (c *chart) addVenn(f *Figure) {
	if len(f.Groups) == 0 {
		return
	}
	c.y.include(0)
	left, right := distinct(f.Groups[0].Members), distinct(f.Groups[1].Members)
	shared := map[string]bool{}
	for _, name := range right {
		shared[name] = true
	}
	var regions [3][]string
	for _, name := range left {
		if shared[name] {
			regions[1] = append(regions[1], name)
			delete(shared, name)
		} else {
			regions[0] = append(regions[0], name)
		}
	}
	regions[2] = slices.DeleteFunc(right, func(name string) bool { return !shared[name] })

	// Two ellipses cut the width into thirds.
	centre := func(p pen, sixths int) vg.Point {
		return vg.Point{X: p.Min.X + p.Size().X*vg.Length(sixths)/6, Y: p.Center().Y}
	}
	for i, g := range f.Groups {
		c.marks = append(c.marks, mark{name: g.Name, key: swatch(faded(seriesColor(i), 0.3)), over: func(p pen) {
			outline := make([]vg.Point, 97)
			for k := range outline {
				sin, cos := math.Sincos(2 * math.Pi * float64(k) / float64(len(outline)-1))
				outline[k] = centre(p, 2+2*i).Add(vg.Point{X: vg.Length(cos*0.33) * p.Size().X, Y: vg.Length(sin*0.49) * p.Size().Y})
			}
			p.fill(faded(seriesColor(i), 0.13), outline...)
			p.stroke(seriesLine(i), outline...)
		}})
	}
	c.marks = append(c.marks, mark{over: func(p pen) {
		const lineHeight vg.Length = 11
		style := textStyle(9)
		style.XAlign, style.YAlign = text.XCenter, text.YCenter
		for i, names := range regions {
			shown := min(len(names), int(0.55*p.Size().Y/lineHeight))
			var lines []string
			for _, name := range names[:shown] {
				lines = append(lines, fit(visible(name), style, p.Size().X/6))
			}
			if shown < len(names) {
				lines = append(lines, fmt.Sprintf("and %d more", len(names)-shown))
			}
			p.FillText(style, centre(p, 1+2*i), strings.Join(lines, "\n"))
		}
	}})
}
