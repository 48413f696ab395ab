package simplex

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// subset draws size of the ids from first up to end.
func subset(r *rand.Rand, first, end, size int) (set Set) {
	for _, id := range r.Perm(end - first)[:size] {
		set = append(set, int32(first+id))
	}
	slices.Sort(set)
	return set
}

func randomSets(r *rand.Rand, count, vocabulary, largest int) (sets []Set) {
	for range count {
		sets = append(sets, subset(r, 0, vocabulary, 1+r.IntN(largest)))
	}
	return sets
}

func sharedBy(s, u []int32) (count int) {
	for _, id := range s {
		if slices.Contains(u, id) {
			count++
		}
	}
	return count
}

// bruteScore and bruteGrow follow docs/experiments/simplicial.md, with no index and nothing kept between cycles.
func bruteScore(sets []Set, u []int32, v int32, c Settings) (score, count float64, favoured bool) {
	for _, s := range sets {
		if k := sharedBy(s, u); !slices.Contains(s, v) {
			continue
		} else if count++; k > c.Overlap || k == len(s) {
			score, favoured = score+1, true
		} else {
			score -= c.Penalty
		}
	}
	return score, count, favoured
}

func bruteGrow(sets []Set, vocabulary, start int, c Settings) (stages []Simplex) {
	u := slices.Clone(sets[start])
	for range c.Cycles + 1 {
		stage := Simplex{IDs: slices.Sorted(slices.Values(u))}
		for _, s := range sets {
			if sharedBy(s, u) == len(s) {
				stage.Inside++
			}
			if sharedBy(s, u) == len(s) || sharedBy(s, u) >= c.Overlap {
				stage.Near++
			}
		}
		stages = append(stages, stage)
		var others []int32
		merit := map[int32]float64{}
		for v := range int32(vocabulary) {
			if score, count, favoured := bruteScore(sets, u, v, c); favoured && !slices.Contains(u, v) {
				others, merit[v] = append(others, v), score*math.Pow(count, c.WeightPower)
			}
		}
		slices.SortStableFunc(others, func(a, b int32) int { return cmp.Compare(merit[b], merit[a]) })
		u = append(u, others[:min(c.Add, len(others))]...)
	}
	return stages
}

func TestGrowthMatchesBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		vocabulary := 8 + r.IntN(30)
		sets := randomSets(r, 1+r.IntN(40), vocabulary, 8)
		c := Settings{Overlap: 1 + r.IntN(5), Add: 1 + r.IntN(4), Cycles: r.IntN(6), MinSize: r.IntN(15), Penalty: float64(r.IntN(8)) / 4, WeightPower: r.Float64()}
		g := NewIndex(sets, vocabulary).NewGrower(c)
		for range 3 {
			start := r.IntN(len(sets))
			stages := bruteGrow(sets, vocabulary, start, c)
			want := stages[len(stages)-1]
			for _, stage := range slices.Backward(stages) {
				if len(stage.IDs) > c.MinSize && stage.Closeness() >= want.Closeness() {
					want = stage
				}
			}
			got := g.Grow(start)
			slices.Sort(got.IDs)
			equal(t, "simplex", got, want)
			for v := range vocabulary {
				score, _, _ := bruteScore(sets, stages[len(stages)-1].IDs, int32(v), c)
				equal(t, "score at the last stage", g.score(v), score)
			}
		}
	}
}

func TestASetThatNoneIsNearIsNotPadded(t *testing.T) {
	g := NewIndex([]Set{{0}, {0, 1, 2}, {3, 4, 5}}, 6).NewGrower(Settings{Overlap: 2, Add: 2, Cycles: 3, MinSize: 3, Penalty: 1})
	equal(t, "simplex", g.Grow(0), Simplex{IDs: []int32{0}, Inside: 1, Near: 1})
}

func TestPlantedSimplicesAreRecovered(t *testing.T) {
	// Five simplices of 60 tokens, of which neighbours share 2, among sets of noise. Only half of
	// a shared token's sets favour it, so it takes a penalty below 1.
	const vocabulary, size, step = 1000, 60, 58
	r := rand.New(rand.NewPCG(2, 2))
	var sets []Set
	for i := range 2000 {
		sets = append(sets, subset(r, i%5*step, i%5*step+size, 25))
	}
	sets = append(sets, randomSets(r, 1000, vocabulary, 25)...)
	g := NewIndex(sets, vocabulary).NewGrower(Settings{Overlap: 8, Add: 5, Cycles: 12, MinSize: 25, Penalty: 0.5, WeightPower: 0.5})
	for start := range 20 {
		got := g.Grow(start)
		slices.Sort(got.IDs)
		equal(t, "simplex", got.IDs, subset(r, start%5*step, start%5*step+size, size))
	}
}

func TestCoverMatchesBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for trial := range 40 {
		vocabulary, largest := 20, 8
		simplices := randomSets(r, r.IntN(200), vocabulary-1, 12)
		if trial == 0 { // the counters' highest bit
			vocabulary, largest, simplices = MaxSetSize, MaxSetSize, append(simplices, subset(r, 0, MaxSetSize, MaxSetSize))
		}
		cover := NewCover(simplices, vocabulary)
		for _, s := range append(randomSets(r, 30, vocabulary, largest), subset(r, 0, vocabulary, largest)) {
			most := 0
			for _, u := range simplices {
				most = max(most, sharedBy(s, u))
			}
			first := func(n int) int { return slices.IndexFunc(simplices, func(u Set) bool { return sharedBy(s, u) >= n }) }
			overlap := 1 + r.IntN(largest)
			equal(t, "meeting", cover.Meet(s, overlap), Meeting{Shared: most, Inside: first(len(s)), Near: first(overlap)})
		}
	}
}

func TestCensusAndFacesByHand(t *testing.T) {
	census, faces := NewCensus(5), NewFaces([]int32{4, 1})
	for _, set := range []Set{{1, 2}, {1, 2}, {3}, {1, 2, 4}, {3}, {1, 2}} {
		census.Add(set)
		faces.Add(set)
	}
	equal(t, "sizes", census.Sizes[:4], []int{0, 2, 3, 1})
	equal(t, "growth", census.Growth(), []Point{{1, 1}, {2, 1}, {3, 2}, {4, 3}, {5, 3}, {6, 3}})
	equal(t, "ranks", census.Ranks(), []Point{{1, 3}, {2, 2}, {3, 1}})
	equal(t, "tokens", ByFrequency(census.Tokens), []int32{1, 2, 3, 4})
	equal(t, "faces", faces.List(), []Face{{[]int{1}, 3}, {[]int{0, 1}, 1}})
	equal(t, "nucleus", []int{Nucleus([]float64{0.5, 0.25, 0.125}, 0.75), Nucleus([]float64{0.5, 0.25, 0.125}, 0.99)}, []int{2, 3})
}

func TestPackedSetsComeBack(t *testing.T) {
	sets := append(randomSets(rand.New(rand.NewPCG(4, 4)), 50, 2000, MaxSetSize), Set{0, math.MaxInt32})
	frame := Pack(sets)
	got, err := Unpack(frame)
	equal(t, "sets", []any{got, err == nil}, []any{sets, true})
	for _, damaged := range [][]byte{frame[:len(frame)-1], encoder().EncodeAll([]byte{2, 1}, nil), encoder().EncodeAll([]byte{0xff, 0xff, 0xff, 0x7f}, nil)} {
		if _, err := Unpack(damaged); err == nil {
			t.Errorf("% .20x was read", damaged)
		}
	}
	// The stored layout: size 3, then 5, 6 and 300 as differences.
	got, _ = Unpack(encoder().EncodeAll([]byte{3, 5, 1, 0xa6, 0x02}, nil))
	equal(t, "layout", got, []Set{{5, 6, 300}})
}
