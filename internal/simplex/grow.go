package simplex

import (
	"cmp"
	"math"
	"slices"
)

// An Index is training sets, with the sets that hold each token. It is safe for concurrent use.
type Index struct {
	sets    []Set
	sizes   []uint16
	holders [][]int32
}

// NewIndex indexes sets whose ids are below vocabulary.
func NewIndex(sets []Set, vocabulary int) *Index {
	x := &Index{sets: sets, sizes: make([]uint16, len(sets)), holders: make([][]int32, vocabulary)}
	counts := make([]int, vocabulary)
	for _, set := range sets {
		for _, id := range set {
			counts[id]++
		}
	}
	for id, count := range counts {
		x.holders[id] = make([]int32, 0, count)
	}
	for s, set := range sets {
		x.sizes[s] = uint16(len(set))
		for _, id := range set {
			x.holders[id] = append(x.holders[id], int32(s))
		}
	}
	return x
}

// Settings say how a simplex grows.
type Settings struct {
	Overlap     int     // i: the tokens that a set must share with the simplex to be near it
	Add, Cycles int     // how many tokens are added at a time, and how often
	MinSize     int     // d_min: the result is larger than this, if any stage is
	Penalty     float64 // what a set that is not near takes from a token's score; one that is adds 1
	WeightPower float64 // a token's weight is its frequency to this power
}

// A Simplex is a set of tokens u, with the terms of its closeness.
type Simplex struct {
	// IDs are in order of how strongly each token marks the sets that are near.
	IDs []int32 `json:"ids"`
	// Inside counts the training sets s ⊆ u, and Near those and the others with |s ∩ u| ≥ i.
	Inside int `json:"inside"`
	Near   int `json:"near"`
}

// Closeness is Inside over Near.
func (s Simplex) Closeness() float64 { return float64(s.Inside) / float64(s.Near) }

// A Grower grows one simplex at a time. As u only grows, a set that favours its tokens does so from
// then on. So a simplex reads each entry of the index at most twice, however many cycles it takes.
type Grower struct {
	*Index
	Settings
	weights []float64

	members   []int32
	isMember  []bool
	shared    []uint16 // |s ∩ u|
	undecided []int32  // the sets that do not yet favour their tokens
	favour    []int32  // how many sets favour each token
}

// NewGrower returns a Grower for one goroutine.
func (x *Index) NewGrower(settings Settings) *Grower {
	g := &Grower{
		Index: x, Settings: settings, weights: make([]float64, len(x.holders)),
		isMember: make([]bool, len(x.holders)), shared: make([]uint16, len(x.sets)), favour: make([]int32, len(x.holders)),
	}
	// Normalising the weights would not change which tokens are best.
	for id, holders := range x.holders {
		g.weights[id] = math.Pow(float64(len(holders)), settings.WeightPower)
	}
	return g
}

// Grow starts from one of the sets. Of the stages above MinSize it returns the first of greatest
// closeness, and if there is none, the last.
func (g *Grower) Grow(start int) Simplex {
	g.reset()
	g.add(g.sets[start])
	best := g.stage()
	for range g.Cycles {
		next := g.bestTokens()
		if len(next) == 0 {
			break
		}
		g.add(next)
		if stage := g.stage(); len(best.IDs) <= g.MinSize || stage.Inside*best.Near > best.Inside*stage.Near {
			best = stage
		}
	}
	return best
}

func (g *Grower) reset() {
	clear(g.isMember)
	clear(g.shared)
	clear(g.favour)
	g.members, g.undecided = g.members[:0], g.undecided[:0]
	for s := range g.sets {
		g.undecided = append(g.undecided, int32(s))
	}
}

func (g *Grower) add(tokens []int32) {
	shared, favour := g.shared, g.favour
	for _, id := range tokens {
		g.members, g.isMember[id] = append(g.members, id), true
		for _, s := range g.holders[id] {
			shared[s]++
		}
	}
	g.undecided = slices.DeleteFunc(g.undecided, func(s int32) bool {
		if int(shared[s]) <= g.Overlap && shared[s] != g.sizes[s] {
			return false
		}
		for _, id := range g.sets[s] {
			favour[id]++
		}
		return true
	})
}

func (g *Grower) stage() (stage Simplex) {
	for s, shared := range g.shared {
		if shared == g.sizes[s] {
			stage.Inside++
		} else if int(shared) >= g.Overlap {
			stage.Near++
		}
	}
	stage.Near += stage.Inside
	// Favour alone would put the commonest tokens first in every simplex.
	mark := func(id int32) float64 { return float64(g.favour[id]) / math.Pow(float64(len(g.holders[id])), 0.75) }
	ranked := make([]scored, len(g.members))
	for i, id := range g.members {
		ranked[i] = scored{id, mark(id)}
	}
	slices.SortFunc(ranked, byScore)
	stage.IDs = idsOf(ranked)
	return stage
}

type scored struct {
	id    int32
	score float64
}

func byScore(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id)) }

func idsOf(list []scored) []int32 {
	ids := make([]int32, len(list))
	for i := range list {
		ids[i] = list[i].id
	}
	return ids
}

func (g *Grower) score(id int) float64 {
	favour := int(g.favour[id])
	return float64(favour) - float64(g.Penalty*float64(len(g.holders[id])-favour))
}

// bestTokens ranks the tokens that some set favours and that are not yet in u. Without the first
// condition a small u would be padded past MinSize with the rarest tokens, whose scores are least negative.
func (g *Grower) bestTokens() []int32 {
	var best []scored
	for id, favour := range g.favour {
		if favour == 0 || g.isMember[id] {
			continue
		}
		token := scored{int32(id), g.score(id) * g.weights[id]}
		if len(best) < g.Add || token.score > best[len(best)-1].score {
			at, _ := slices.BinarySearchFunc(best, token, byScore)
			best = slices.Insert(best[:min(len(best), g.Add-1)], at, token)
		}
	}
	return idsOf(best)
}
