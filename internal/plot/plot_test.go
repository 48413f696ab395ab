package plot

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

func example(kind Kind) *Figure {
	return &Figure{
		Kind: kind, Title: "Title", XLabel: "Layer", YLabel: "AUROC", Categories: []string{"a", "b", "c"},
		Series:     []Series{{Name: "probe", X: []float64{0, 1, 2}, Y: []float64{.6, .7, .8}, Low: []float64{.5, .6, .7}, High: []float64{.7, .8, .9}}},
		References: []Reference{{Name: "chance", Y: 0.5}},
		Densities:  true,
		Grid:       Grid{Columns: GridAxis{[]string{"0", "1"}, true}, Rows: GridAxis{Names: []string{"the", "\n", "the"}}, Values: []float64{0, 1, 2, 3, 4, math.NaN()}},
	}
}

// texts returns the text of a figure's SVG, which must be well formed and hold only shapes and text.
func texts(t *testing.T, f *Figure) (all []string) {
	t.Helper()
	svg, err := f.SVG()
	if err != nil || bytes.Contains(svg, []byte("NaN")) || bytes.Contains(svg, []byte("Inf")) {
		t.Fatalf("%+v: not drawn with finite numbers (error: %v)", f, err)
	}
	for parser := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := parser.Token()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if !slices.Contains([]string{"svg", "g", "path", "text"}, token.Name.Local) {
				t.Fatalf("the SVG has a <%s>", token.Name.Local)
			}
		case xml.CharData:
			all = append(all, string(token))
		}
	}
}

func TestEqualFiguresGiveEqualBytes(t *testing.T) {
	for _, kind := range Kinds() {
		for _, render := range []func(*Figure) ([]byte, error){(*Figure).SVG, (*Figure).PNG} {
			first, err := render(example(kind))
			second, _ := render(example(kind))
			if err != nil || !bytes.Equal(first, second) {
				t.Errorf("%s: two drawings differ (error: %v)", kind, err)
			}
		}
	}
	picture, _ := example(Line).PNG()
	if size, err := png.DecodeConfig(bytes.NewReader(picture)); err != nil || size.Width != 1300 {
		t.Errorf("the PNG is %+v (error: %v)", size, err)
	}
}

func TestLabelsStayText(t *testing.T) {
	const markup = "</text><script>$x$ &"
	f := example(Bar)
	f.Title, f.XLabel, f.YLabel, f.Categories[0] = markup, markup, markup+"\x00\uffff", markup
	f.Series[0].Name, f.References[0].Name = markup, markup
	if found := slices.DeleteFunc(texts(t, f), func(s string) bool { return s != markup }); len(found) != 6 {
		t.Errorf("%d of 6 labels are shown as written", len(found))
	}
}

func TestMissingValuesLeaveGaps(t *testing.T) {
	series := Series{X: []float64{5, 4, 3, 2, 1, 0}, Y: []float64{1, 2, math.NaN(), 1, 2, 3}}
	var canvas recorder.Canvas
	same := func(v float64) vg.Length { return vg.Length(v) }
	lineMark(series, 0).over(pen{draw.NewCanvas(&canvas, 10, 10), same, same})
	var lines [][]vg.Length
	for _, action := range canvas.Actions {
		if stroke, ok := action.(*recorder.Stroke); ok {
			var xs []vg.Length
			for _, component := range stroke.Path {
				xs = append(xs, component.Pos.X)
			}
			lines = append(lines, xs)
		}
	}
	if got := fmt.Sprint(lines); got != "[[0 1 2] [4 5]]" {
		t.Errorf("the lines pass through x = %s", got)
	}
}

func TestLegendHasRoomOfItsOwn(t *testing.T) {
	f := example(Line)
	for i := range 30 {
		f.Series = append(f.Series, Series{Name: strings.Repeat("long name ", i+1)})
	}
	s, err := newSheet(f)
	if err != nil || len(s.legend.entries) != 32 {
		t.Fatalf("the legend lacks entries (error: %v)", err)
	}
	for _, entry := range s.legend.entries {
		right := entry.x + keyWidth + keyGap + textStyle(legendSize).Width(entry.label)
		bottom := s.height - margin - s.titleHeight - vg.Length(entry.row+1)*legendRowHeight
		if right > s.width-2*margin+1e-9 || bottom < s.axesHeight-1e-9 {
			t.Errorf("%q reaches x = %v, y = %v", entry.label, right, bottom)
		}
	}
}

func TestTicksAreRound(t *testing.T) {
	for want, ticks := range map[string]struct {
		low, high float64
		whole     bool
	}{"0.4 0.5 0.6 0.7 0.8 0.9": {0.37, 0.93, false}, "0 1 2": {-0.05, 2.05, true}, "−0.2 0.0 0.2 0.4 0.6": {-0.3, 0.6, false}} {
		var labels []string
		for _, tick := range roundTicks(ticks.low, ticks.high, 7, ticks.whole) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHistogramCounts(t *testing.T) {
	for _, c := range []struct {
		values []float64
		bins   int
		want   []float64
	}{
		{[]float64{0, 0.4, 0.5, 1.9, 2, math.NaN()}, 4, []float64{2, 1, 0, 2}},
		{[]float64{1, 2, 2, 4}, 0, []float64{1, 2, 0, 1}},
		{[]float64{0, 1, 2, 3, 4, 5, 6, 7, 8}, 4, []float64{3, 3, 3}},
		{[]float64{7, 7}, 0, []float64{2}},
	} {
		if got := newBinning([]Series{{X: c.values}}, c.bins).counts(c.values, nil); !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, want %v", c.values, got, c.want)
		}
	}
}

func TestAwkwardValuesStillDraw(t *testing.T) {
	awkward := []float64{0, 1, 1 + 1e-15, -3, 0.5, 1e-300, 1e17, -1e99, 1e300, math.NaN(), math.Inf(1)}
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 600 {
		n := random.IntN(4)
		pick := func() []float64 {
			values := make([]float64, n)
			for i := range values {
				values[i] = awkward[random.IntN(len(awkward))]
			}
			return values
		}
		f := &Figure{Kind: Kinds()[trial%5], Densities: true, XLog: trial%11 < 4 && trial%5 == 0, YLog: trial%7 > 1 && trial%2 == 0 && trial%5 == 0, Categories: make([]string, n), Series: []Series{{X: pick(), Y: pick(), Low: pick(), High: pick()}}}
		f.Grid = Grid{Columns: GridAxis{make([]string, n), trial%2 == 0}, Rows: GridAxis{[]string{"a"}, trial%3 == 0}, Values: pick()}
		switch trial % 7 {
		case 0:
			f.YMin, f.Grid.Min = new(0.5), new(0.5)
		case 1:
			f.YMax, f.Grid.Max, f.Bins = new(-1.0), new(-1.0), 3
		case 2:
			f.Grid.Center = new(0.0)
		}
		texts(t, f)
	}
	for _, kind := range Kinds() {
		if !slices.Contains(texts(t, &Figure{Kind: kind, Densities: true, References: example(kind).References}), "No values to show") {
			t.Errorf("an empty %s does not say so", kind)
		}
	}
}

func TestHeatmapCellsLieUnderTheirNames(t *testing.T) {
	for _, numeric := range []bool{false, true} {
		f := &Figure{Kind: Heatmap, Grid: Grid{Columns: GridAxis{Names: []string{"a", "b"}}, Rows: GridAxis{[]string{"0", "1"}, numeric}, Values: []float64{0, 1, 2, math.NaN()}}}
		encoded, _ := f.PNG()
		picture, err := png.Decode(bytes.NewReader(encoded))
		if err != nil {
			t.Fatal(err)
		}
		first, second := 150, 450 // pixels from the top
		if numeric {
			first, second = second, first
		}
		// The ends and the middle of viridis, and white for the missing value.
		for want, at := range map[uint32][2]int{0x440154: {300, first}, 0x21918c: {900, first}, 0xfde725: {300, second}, 0xffffff: {900, second}} {
			r, g, b, _ := picture.At(at[0], at[1]).RGBA()
			if got := r>>8<<16 | g>>8<<8 | b>>8; got != want {
				t.Errorf("numeric rows %v: the colour at %v is %06x, want %06x", numeric, at, got, want)
			}
		}
	}
	names := slices.DeleteFunc(texts(t, example(Heatmap)), func(s string) bool { return s != "the" && s != `\n` })
	if !slices.Equal(names, []string{"the", `\n`, "the"}) {
		t.Errorf("the rows are named %q", names)
	}
}

func TestDensityOfTwoPoints(t *testing.T) {
	// The bandwidth is h = √2 · 2^-0.2, and at either point the density is (φ(0) + φ(2/h)) / 2h.
	heights := density([]float64{-1, 1}, -1, 1)
	if got := heights[0]; math.Abs(got-0.20533) > 1e-4 || math.Abs(heights[len(heights)-1]-got) > 1e-12 {
		t.Errorf("the density is %v at -1 and %v at 1", got, heights[len(heights)-1])
	}
}

func TestBadFiguresAreExplained(t *testing.T) {
	for want, spoil := range map[string]func(*Figure){
		`not "pie"`:                    func(f *Figure) { f.Kind = "pie" },
		"has 1 y values for 3 places":  func(f *Figure) { f.Series[0].Y = []float64{1} },
		"has 3 low and 0 high ends":    func(f *Figure) { f.Series[0].High = nil },
		"can show 48 series":           func(f *Figure) { f.Series = make([]Series, 100) },
		"from 2 to 30 inches":          func(f *Figure) { f.Width = 800 },
		"cannot run from 1 up to 0":    func(f *Figure) { f.YMin, f.YMax = new(1.0), new(0.0) },
		"from 1 to 1000 bins, not -1":  func(f *Figure) { f.Bins = -1 },
		"show 200 categories, not 201": func(f *Figure) { f.Categories = make([]string, 201) },
	} {
		f := example(Line)
		spoil(f)
		if _, err := f.PNG(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFigureDoesNotGrowWithItsPoints(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), Series{}
	for range 300_000 {
		s.X, s.Y = append(s.X, random.NormFloat64()), append(s.Y, random.NormFloat64())
	}
	for _, kind := range []Kind{Scatter, Line} {
		if svg, err := (&Figure{Kind: kind, Series: []Series{s}}).SVG(); err != nil || len(svg) > 500_000 || len(svg) < 20_000 {
			t.Errorf("a %s takes %d bytes; %v", kind, len(svg), err)
		}
	}
	spike := []vg.Point{{X: 0, Y: 1}, {X: 0.1, Y: 2}, {X: 0.2, Y: 9}, {X: 0.3, Y: 3}, {X: 0.4, Y: 2}, {X: 5, Y: 0}}
	if got := thinned(spike); !slices.Equal(got, []vg.Point{spike[0], spike[2], spike[4], spike[5]}) {
		t.Errorf("a line is thinned to %v", got)
	}
}

func TestASmallHeatMapShowsItsValues(t *testing.T) {
	f := example(Heatmap)
	f.Grid.Values = []float64{2.986, -1.898, -0.001, 0.56, 1, math.NaN()}
	shown := texts(t, f)
	for _, want := range []string{"2.99", "−1.90", "0.00", "0.56", "1.00"} {
		if !slices.Contains(shown, want) {
			t.Errorf("%s is not among %q", want, shown)
		}
	}
}
