package entropy

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type judge func(premise, hypothesis string) Verdict

// run returns the clusters, and the pairs of each round as premise and hypothesis joined.
func run(texts []string, strict bool, verdict judge) (clusters []int, rounds [][]string) {
	c := NewClustering(texts, strict)
	for pairs := c.Next(); len(pairs) > 0; pairs = c.Next() {
		var round []string
		for _, p := range slices.Backward(pairs) {
			c.Record(p, verdict(texts[p.Premise], texts[p.Hypothesis]))
			round = slices.Insert(round, 0, texts[p.Premise]+texts[p.Hypothesis])
		}
		rounds = append(rounds, round)
	}
	return c.Clusters(), rounds
}

// oneByOne is the paper's algorithm, asking only what it must.
func oneByOne(texts []string, strict bool, verdict judge) (clusters []int, asked map[string]bool) {
	asked = map[string]bool{}
	ask := func(a, b string) Verdict { asked[a+b] = true; return verdict(a, b) }
	equivalent := func(a, b string) bool {
		if a == b {
			return true
		}
		if strict {
			return ask(a, b) == Entailment && ask(b, a) == Entailment
		}
		return ask(a, b) != Contradiction && ask(b, a) != Contradiction && (ask(a, b) != Neutral || ask(b, a) != Neutral)
	}
	var founders []string
	for _, text := range texts {
		cluster := slices.IndexFunc(founders, func(founder string) bool { return equivalent(founder, text) })
		if cluster < 0 {
			cluster, founders = len(founders), append(founders, text)
		}
		clusters = append(clusters, cluster)
	}
	return clusters, asked
}

func TestBatchedClusteringAsksExactlyWhatOneByOneAsks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 2000 {
		var table [8][8]Verdict // neither symmetric nor transitive, as real judges are not
		for i := range 64 {
			table[i/8][i%8] = Verdict(min(random.IntN(4), 2))
		}
		verdict := func(a, b string) Verdict { return table[a[0]-'a'][b[0]-'a'] }
		texts := make([]string, random.IntN(12))
		for i := range texts {
			texts[i] = string(rune('a' + random.IntN(8)))
		}
		strict := trial%2 == 0
		got, rounds := run(texts, strict, verdict)
		want, needed := oneByOne(texts, strict, verdict)
		if !slices.Equal(got, want) {
			t.Fatalf("%v, strict %v: clusters %v, want %v", texts, strict, got, want)
		}
		if asked := slices.Sorted(slices.Values(slices.Concat(rounds...))); !slices.Equal(asked, slices.Sorted(maps.Keys(needed))) {
			t.Fatalf("%v, strict %v: asked %v, but needed %v", texts, strict, asked, needed)
		}
	}
}

func TestRoundsHoldEveryCertainPair(t *testing.T) {
	// Both a and b would take c. It stays with a, so b is never compared with it.
	clusters, rounds := run([]string{"a", "b", "a", "c", "d"}, true, func(a, b string) Verdict {
		if a == "c" || b == "c" {
			return Entailment
		}
		return Neutral
	})
	want := [][]string{{"ab", "ac", "ad"}, {"ca", "bd"}}
	if !slices.Equal(clusters, []int{0, 1, 0, 0, 2}) || !slices.EqualFunc(rounds, want, slices.Equal) {
		t.Errorf("clusters %v after rounds %v", clusters, rounds)
	}
}

func TestIdenticalAndEmptyAnswersNeedNoJudge(t *testing.T) {
	if clusters, rounds := run([]string{"", "", ""}, true, nil); !slices.Equal(clusters, []int{0, 0, 0}) || rounds != nil {
		t.Errorf("clusters %v after rounds %v", clusters, rounds)
	}
}

func TestUnansweredPairsAreAskedAgain(t *testing.T) {
	c := NewClustering([]string{"a", "b", "c"}, true)
	c.Record(c.Next()[1], Contradiction)
	if got := c.Next(); !slices.Equal(got, []Pair{{0, 1}}) {
		t.Errorf("asked for %v", got)
	}
}
