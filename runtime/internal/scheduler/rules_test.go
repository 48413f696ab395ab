package scheduler

import (
	"math"
	"slices"
	"testing"

	"lmx/runtime/internal/hooks"
	"lmx/runtime/internal/kvcache"
)

func TestAStopCutsTheTextWhereverItLies(t *testing.T) {
	for _, c := range []struct {
		tokens, stops []string
		text          string
		kept          int
	}{
		{[]string{"a", "b\nc", "d"}, []string{"\n"}, "ab", 2},
		{[]string{"a", "\n", "d"}, []string{"\n"}, "a", 1},
		{[]string{"a", " Q", "u", ":"}, []string{"Qu:"}, "a ", 2},
		{[]string{"x", "ab.cd!"}, []string{"!", "."}, "xab", 2},
		{[]string{"Q", "u", "x:"}, []string{"Qu:"}, "Qux:", 3},
	} {
		var a answer
		for _, token := range c.tokens {
			if sure := a.safeTokens(c.stops); sure > c.kept {
				t.Errorf("%q: %d tokens are said to stay, and only %d do", c.tokens, sure, c.kept)
			}
			a.starts = append(a.starts, len(a.text))
			if a.become(append(a.text, token...), c.stops) {
				break
			}
		}
		if string(a.text) != c.text || len(a.starts) != c.kept {
			t.Errorf("%q with the stops %q: got %q in %d tokens, want %q in %d", c.tokens, c.stops, a.text, len(a.starts), c.text, c.kept)
		}
	}
}

func scaling(scale float32, layer, first, end int) hooks.Edit {
	return hooks.Edit{Point: hooks.Point{Site: hooks.Residual, Layer: layer}, Scale: scale, First: first, End: end}
}

func TestTokensAreAlikeOnlyUnderTheSameEditsInOrder(t *testing.T) {
	r := &Runner{chains: chains{}}
	identify := func(edits ...hooks.Edit) []kvcache.Token {
		return r.identify([]int32{7, 7, 7, 7}, edits, digests(edits), false, false)
	}
	inEncoder := scaling(2, 0, 0, hooks.Open)
	inEncoder.Encoder = true
	reference := identify(scaling(2, 0, 1, 3), scaling(3, 0, 2, hooks.Open))
	for name, c := range map[string]struct {
		tokens []kvcache.Token
		alike  []bool
	}{
		"no edit":         {identify(), []bool{true, false, false, false}},
		"the encoder's":   {identify(inEncoder), []bool{true, false, false, false}},
		"the other order": {identify(scaling(3, 0, 2, hooks.Open), scaling(2, 0, 1, 3)), []bool{true, true, false, true}},
		"a longer edit":   {identify(scaling(2, 0, 0, 3), scaling(3, 0, 2, 4)), []bool{false, true, true, true}},
	} {
		for i, want := range c.alike {
			if (c.tokens[i] == reference[i]) != want {
				t.Errorf("%s: token %d is %v beside %v", name, i, c.tokens[i], reference[i])
			}
		}
	}
}

func TestASweepEntersWhereItFirstDiffersOrIsRead(t *testing.T) {
	common := scaling(1, 0, 0, hooks.Open)
	for name, c := range map[string]struct {
		edit        hooks.Edit
		captures    []hooks.Capture
		layer, from int
	}{
		"an edit":               {scaling(2, 5, 3, 4), nil, 5, 3},
		"one past the prompt":   {scaling(2, 5, 9, 10), nil, 5, 7},
		"a capture below":       {scaling(2, 5, 3, 4), []hooks.Capture{{Site: hooks.Residual, Layers: []int{6, 2}, First: 1}}, 2, 1},
		"an edit of the lowest": {scaling(2, 0, 3, 4), nil, 0, 0},
	} {
		s := &scoring{keys: make([]kvcache.Token, 12)}
		s.Prompt, s.Edits, s.Captures = 8, []hooks.Edit{common, c.edit}, c.captures
		if layer, from := s.firstChange(1, 8); layer != c.layer || from != c.from {
			t.Errorf("%s: enters at layer %d and token %d, want %d and %d", name, layer, from, c.layer, c.from)
		}
	}
}

func TestRunsAreCutWhereItemsDiffer(t *testing.T) {
	got := runs([]int{1, 1, 2, 1}, func(a, b int) bool { return a == b })
	if !slices.EqualFunc(got, [][]int{{1, 1}, {2}, {1}}, slices.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestDivergenceSkipsWhatCannotHappen(t *testing.T) {
	log := func(x float64) float32 { return float32(math.Log(x)) }
	got := divergence([]float32{log(0.5), log(0.5), log(0)}, []float32{log(0.25), log(0.75), log(0)})
	if want := 0.5 * math.Log(4.0/3); math.Abs(float64(got)-want) > 1e-7 {
		t.Errorf("got %v, want %v", got, want)
	}
}
