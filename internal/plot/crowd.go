package plot

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
)

// A figure with more points than this is drawn by what the eye could tell apart, so that its size does not grow with them.
const mostPoints = 5000

func isCrowded(series []Series) bool {
	count := 0
	for _, s := range series {
		count += len(s.X)
	}
	return count > mostPoints
}

// drawCounts shades squares of a marker's size by how many points each holds. A lone point still shows.
func drawCounts(p pen, s Series, hue color.NRGBA) {
	const side, shades = vg.Length(3), 6
	columns, rows := int(p.Size().X/side)+1, int(p.Size().Y/side)+1
	counts := make([]int, columns*rows)
	for i, x := range s.X {
		if at := p.at(x, s.Y[i]); present(x) && present(s.Y[i]) && p.Contains(at) {
			at = at.Sub(p.Min)
			counts[max(0, int(at.Y/side))*columns+max(0, int(at.X/side))]++
		}
	}
	most := math.Log(float64(slices.Max(counts)) + 1)
	shadeOf := func(count int) int { return int(math.Ceil(shades*math.Log(float64(count)+1)/most - 1e-9)) }
	var paths [shades + 1]vg.Path
	for row := range rows {
		line := counts[row*columns:][:columns]
		for start, end := 0, 1; start < columns && most > 0; start, end = end, end+1 {
			shade := shadeOf(line[start])
			for end < columns && shadeOf(line[end]) == shade {
				end++
			}
			low := p.Min.Add(vg.Point{X: side * vg.Length(start), Y: side * vg.Length(row)})
			paths[shade] = append(paths[shade], vg.Rectangle{Min: low, Max: low.Add(vg.Point{X: side * vg.Length(end-start), Y: side})}.Path()...)
		}
	}
	for shade := 1; shade <= shades; shade++ {
		p.SetColor(faded(hue, 0.15+0.75*float64(shade)/shades))
		p.Fill(paths[shade])
	}
}

// thinned keeps of a path, in each narrow strip of the page, the first, lowest, highest and last points. They draw the same line.
func thinned(path []vg.Point) (kept []vg.Point) {
	const strip = 0.5
	for len(path) > 0 {
		end, low, high := 1, 0, 0
		for ; end < len(path) && path[end].X-path[0].X < strip; end++ {
			if path[end].Y < path[low].Y {
				low = end
			} else if path[end].Y > path[high].Y {
				high = end
			}
		}
		for _, i := range slices.Compact([]int{0, min(low, high), max(low, high), end - 1}) {
			kept = append(kept, path[i])
		}
		path = path[end:]
	}
	return kept
}
