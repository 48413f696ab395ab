package plot

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAVennPutsEachNameInOneRegion(t *testing.T) {
	f := &Figure{Kind: Venn, Groups: []Group{{Members: []string{"both", "left", "\n", "both"}}, {Members: []string{"right", "both"}}}}
	got := slices.DeleteFunc(texts(t, f), func(text string) bool { return text == "\n" })
	if diff := cmp.Diff([]string{"left", `"\n"`, "both", "right"}, got[len(got)-4:]); diff != "" {
		t.Errorf("from the left (-want +got):\n%s", diff)
	}
	if f.Groups = f.Groups[:1]; f.Validate() == nil {
		t.Error("one set was accepted")
	}
}

func TestAComplexSaysWhatItLeavesOut(t *testing.T) {
	f := &Figure{Kind: Complex, Vertices: []string{"alone"}, Groups: slices.Repeat([]Group{{Members: []string{"a", "b", "c"}, Weight: 1}}, maxFaces+1)}
	for _, want := range []string{"alone", "c", "The 300 heaviest of 301 sets"} {
		if !slices.Contains(texts(t, f), want) {
			t.Errorf("the figure lacks %q", want)
		}
	}
}

func TestLogarithmicTicksStandAtTheirLogarithms(t *testing.T) {
	for ends, want := range map[[2]float64][]string{
		{0.9, 2000}: {"1", "10", "100", "1000"},
		{1.5, 60}:   {"2", "5", "10", "20", "50"},
		{9, 31}:     {"10", "15", "20", "25", "30"},
	} {
		var got []string
		for _, tick := range logTicks(math.Log10(ends[0]), math.Log10(ends[1]), 5) {
			if got = append(got, tick.Label); tick.Label == "10" && math.Abs(tick.Value-1) > 1e-12 {
				t.Errorf("10 stands at %v", tick.Value)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%v (-want +got):\n%s", ends, diff)
		}
	}
}

func TestWeightsCountInAHistogram(t *testing.T) {
	if got := (binning{0, 1, 2}).counts([]float64{0.5, 1.5, 1.2, 0.1}, []float64{3, 2, 5, math.NaN()}); !slices.Equal(got, []float64{3, 7}) {
		t.Errorf("got %v", got)
	}
}
