package sampler

import (
	"math"
	"slices"
	"testing"

	"lmx/kernels"
)

// Seed 0 scrambles to 0, so these are the top bits of SplitMix64's first outputs from that state.
func TestUniformIsSplitMix64(t *testing.T) {
	for n, output := range []uint64{0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4, 0x06c45d188009454f} {
		if got, want := Uniform(0, n), float32(output>>40)/(1<<24); got != want {
			t.Errorf("number %d is %v, want %v", n, got, want)
		}
	}
}

func TestNeighbouringSeedsAreIndependent(t *testing.T) {
	const seeds, side = 16_000, 4
	var cells [side * side]float64
	for seed := range uint64(seeds) {
		cells[side*int(side*Uniform(seed, 1))+int(side*Uniform(seed+1, 0))]++
	}
	chiSquared, expected := 0.0, float64(seeds)/(side*side)
	for _, count := range cells {
		chiSquared += (count - expected) * (count - expected) / expected
	}
	if chiSquared > 37.7 { // the 99.9th percentile for 15 degrees of freedom
		t.Errorf("χ² is %.1f for the counts %v", chiSquared, cells)
	}
}

func TestARowTakesTheCheapestRoute(t *testing.T) {
	const vocabulary = 10 * kernels.MaxTopK
	for _, c := range []struct {
		row   Row
		route route
		kept  int
	}{
		{Row{}, fromTop, 1},
		{Row{Settings: Settings{TopK: 9, TopP: 0.5}}, fromTop, 1},
		{Row{Settings: Settings{Temperature: 1}, Shortlist: 5}, fromTop, 5},
		{Row{Settings: Settings{Temperature: 1}}, fromWhole, vocabulary},
		{Row{Settings: Settings{Temperature: 1, TopK: 2 * vocabulary, TopP: 1}}, fromWhole, vocabulary},
		{Row{Settings: Settings{Temperature: 1, TopK: kernels.MaxTopK, TopP: 0.5}}, fromTop, kernels.MaxTopK},
		{Row{Settings: Settings{Temperature: 1, TopK: kernels.MaxTopK + 1}}, fromTruncated, kernels.MaxTopK + 1},
		{Row{Settings: Settings{Temperature: 1, TopP: 0.5}}, fromTruncated, vocabulary},
	} {
		if route, kept := c.row.route(vocabulary); route != c.route || kept != c.kept {
			t.Errorf("%+v takes route %d and keeps %d, want %d and %d", c.row, route, kept, c.route, c.kept)
		}
	}
}

func TestScoresDecideAmongAShortlist(t *testing.T) {
	shortlist := []Choice{{Token: 70, LogProb: -1}, {Token: 80, LogProb: -2}, {Token: 90, LogProb: -3}}
	scores := []float32{float32(math.Log(0.1)), float32(math.Log(0.3)), float32(math.Log(0.6))}
	for _, c := range []struct {
		settings Settings
		tokens   []int32
		chances  []float64
	}{
		{Settings{}, []int32{90, 90, 90}, []float64{1, 1, 1}},
		{Settings{Temperature: 1}, []int32{90, 80, 70}, []float64{0.6, 0.3, 0.1}},
		{Settings{Temperature: 1, TopK: 2}, []int32{90, 80, 80}, []float64{6.0 / 9, 3.0 / 9, 3.0 / 9}},
		{Settings{Temperature: 1, TopP: 0.7}, []int32{90, 80, 80}, []float64{6.0 / 9, 3.0 / 9, 3.0 / 9}},
		{Settings{Temperature: 0.5}, []int32{90, 90, 80}, []float64{36.0 / 46, 36.0 / 46, 9.0 / 46}},
	} {
		row := Row{Settings: c.settings, Uniforms: []float32{0.1, 0.7, 0.95}}
		for i, got := range row.ChooseByScore(shortlist, scores) {
			own := shortlist[slices.IndexFunc(shortlist, func(s Choice) bool { return s.Token == c.tokens[i] })]
			if got.Token != own.Token || got.LogProb != own.LogProb || math.Abs(math.Exp(float64(got.SamplingLogProb))-c.chances[i]) > 1e-6 {
				t.Errorf("%+v, draw %d: got %+v, want %+v with the chance %v", c.settings, i, got, own, c.chances[i])
			}
		}
	}
}

func TestEqualScoresGoToTheEarlierToken(t *testing.T) {
	got := Row{Uniforms: []float32{0.9}}.ChooseByScore([]Choice{{Token: 5}, {Token: 3}, {Token: 4}}, []float32{0, 1, 1})
	if got[0].Token != 3 {
		t.Errorf("chose token %d", got[0].Token)
	}
}
