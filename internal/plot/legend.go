package plot

import (
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	legendSize      vg.Length = 9
	legendRowHeight vg.Length = 14
	keyWidth        vg.Length = 20
	keyGap          vg.Length = 5
	entryGap        vg.Length = 14
)

// A legend is rows of entries in a strip of their own, so that it covers no data.
type legend struct {
	width   vg.Length
	entries []legendEntry
	rows    int
	rowEnd  vg.Length
}

type legendEntry struct {
	label string
	key   drawKey
	x     vg.Length
	row   int
}

// A drawKey draws a sample of a series, keyWidth wide, to the right of a point.
type drawKey func(c draw.Canvas, left vg.Point)

func (l *legend) add(name string, key drawKey) {
	style := textStyle(legendSize)
	label := fit(name, style, l.width-keyWidth-keyGap)
	if label == "" {
		return
	}
	width := keyWidth + keyGap + style.Width(label)
	if l.rows == 0 || l.rowEnd+width > l.width {
		l.rows++
		l.rowEnd = 0
	}
	l.entries = append(l.entries, legendEntry{label: label, key: key, x: l.rowEnd, row: l.rows - 1})
	l.rowEnd += width + entryGap
}

func (l *legend) height() vg.Length { return vg.Length(l.rows) * legendRowHeight }

func (l *legend) draw(c draw.Canvas, topLeft vg.Point) {
	style := textStyle(legendSize)
	style.YAlign = text.YCenter
	for _, entry := range l.entries {
		left := topLeft.Add(vg.Point{X: entry.x, Y: -(vg.Length(entry.row) + 0.5) * legendRowHeight})
		entry.key(c, left)
		c.FillText(style, left.Add(vg.Point{X: keyWidth + keyGap}), entry.label)
	}
}
