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
		{[]float64{7, 7}, 0, []float64{2}},
	} {
		if got := newBinning([]Series{{X: c.values}}, c.bins).counts(c.values); !slices.Equal(got, c.want) {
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
		f := &Figure{Kind: Kinds()[trial%4], Categories: make([]string, n), Series: []Series{{X: pick(), Y: pick(), Low: pick(), High: pick()}}}
		switch trial % 5 {
		case 0:
			f.YMin = new(0.5)
		case 1:
			f.YMax, f.Bins = new(-1.0), 3
		}
		texts(t, f)
	}
	if !slices.Contains(texts(t, &Figure{Kind: Line}), "No values to show") {
		t.Error("an empty figure does not say so")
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
