package entropy

// A Verdict is a judge's opinion of what a premise says about a hypothesis.
type Verdict uint8

// The verdicts of natural language inference.
const (
	Contradiction Verdict = iota
	Neutral
	Entailment
)

// A Pair names two samples by their index in the texts given to [NewClustering].
type Pair struct{ Premise, Hypothesis int }

const undecided = -1

// A Clustering groups texts by meaning. Each text joins the first cluster whose first member is
// equivalent to it, or else opens a cluster. Identical texts share a cluster without being judged.
//
//	for pairs := c.Next(); len(pairs) > 0; pairs = c.Next() {
//		for _, p := range pairs {
//			c.Record(p, judge(texts[p.Premise], texts[p.Hypothesis]))
//		}
//	}
//	clusters := c.Clusters()
type Clustering struct {
	strict   bool
	original []int // the first sample with the same text
	founder  []int // for originals: the first member of their cluster, or undecided
	rejected []int // for originals: no sample below this index takes them
	verdicts map[Pair]Verdict
}

// NewClustering starts a clustering of texts. If strict, two texts are equivalent when each entails the
// other. Otherwise they are when neither contradicts the other and at least one entails the other.
func NewClustering(texts []string, strict bool) *Clustering {
	c := &Clustering{
		strict:   strict,
		original: make([]int, len(texts)),
		founder:  make([]int, len(texts)),
		rejected: make([]int, len(texts)),
		verdicts: map[Pair]Verdict{},
	}
	first := make(map[string]int, len(texts))
	for i, text := range texts {
		if _, seen := first[text]; !seen {
			first[text] = i
		}
		c.original[i], c.founder[i] = first[text], undecided
	}
	return c
}

// Next returns the unjudged pairs that the result is certain to depend on, and none once the clustering
// is complete. A pair is returned again until its verdict is recorded.
func (c *Clustering) Next() []Pair {
	var pairs []Pair
	for i := range c.founder {
		if c.original[i] != i || c.founder[i] != undecided {
			continue
		}
		if pair, needed := c.advance(i); needed {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// advance offers sample i to the earlier clusters in turn, as far as the known verdicts allow.
func (c *Clustering) advance(i int) (pair Pair, needed bool) {
	for ; c.rejected[i] < i; c.rejected[i]++ {
		earlier := c.rejected[i]
		if c.original[earlier] != earlier {
			continue
		}
		if c.founder[earlier] == undecided {
			return Pair{}, false // it may yet open a cluster, which would have first claim
		}
		if c.founder[earlier] != earlier {
			continue
		}
		forward, known := c.verdicts[Pair{earlier, i}]
		if !known {
			return Pair{earlier, i}, true
		}
		if c.rulesOut(forward) {
			continue
		}
		backward, known := c.verdicts[Pair{i, earlier}]
		if !known {
			return Pair{i, earlier}, true
		}
		if !c.rulesOut(backward) && (forward == Entailment || backward == Entailment) {
			c.founder[i] = earlier
			return Pair{}, false
		}
	}
	c.founder[i] = i
	return Pair{}, false
}

func (c *Clustering) rulesOut(v Verdict) bool {
	return v == Contradiction || c.strict && v == Neutral
}

// Record notes the judge's verdict on a pair. Pairs may be recorded in any order.
func (c *Clustering) Record(p Pair, v Verdict) {
	c.verdicts[Pair{c.original[p.Premise], c.original[p.Hypothesis]}] = v
}

// Clusters returns each sample's cluster, numbered from 0 in order of first appearance.
// It panics if [Clustering.Next] still has pairs to ask for.
func (c *Clustering) Clusters() []int {
	if len(c.Next()) > 0 {
		panic("entropy: Clusters called before every pair was judged")
	}
	clusters := make([]int, len(c.founder))
	opened := 0
	for i := range clusters {
		if founder := c.founder[c.original[i]]; founder != i {
			clusters[i] = clusters[founder]
			continue
		}
		clusters[i] = opened
		opened++
	}
	return clusters
}
