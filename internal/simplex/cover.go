package simplex

import (
	"cmp"
	"math/bits"
	"slices"
)

// A Cover holds, for each token, a bit for each simplex that has it. It is safe for concurrent use.
type Cover struct {
	words   int
	holders [][]uint64
}

// NewCover takes the ids of each simplex, which are below vocabulary.
func NewCover(simplices [][]int32, vocabulary int) *Cover {
	c := &Cover{words: (len(simplices) + 63) / 64, holders: make([][]uint64, vocabulary)}
	for u, ids := range simplices {
		for _, id := range ids {
			if c.holders[id] == nil {
				c.holders[id] = make([]uint64, c.words)
			}
			c.holders[id][u/64] |= 1 << (u % 64)
		}
	}
	return c
}

// A Meeting is how a set lies among the simplices.
type Meeting struct {
	Shared int // the most tokens that it shares with any one
	Inside int // the first that holds it whole, or −1
	Near   int // the first that has at least the given overlap with it, or −1
}

// Meet compares a set with every simplex.
func (c *Cover) Meet(set Set, overlap int) Meeting {
	m := Meeting{Inside: -1, Near: -1}
	var held [MaxSetSize][]uint64
	rows := held[:0]
	for _, id := range set {
		if c.holders[id] != nil {
			rows = append(rows, c.holders[id])
		}
	}
	for word := range c.words {
		var shared counters
		for _, row := range rows {
			shared.add(row[word])
		}
		most := shared.most()
		if m.Shared = max(m.Shared, most); m.Near < 0 && most >= overlap {
			m.Near = 64*word + shared.firstReaching(overlap)
		}
		if most == len(set) {
			m.Inside = 64*word + shared.firstReaching(most)
			break
		}
	}
	return m
}

// counters are 64 numbers up to MaxSetSize: plane p has bit p of each.
type counters [9]uint64

// add adds 1 to those whose bits are set.
func (c *counters) add(carry uint64) {
	for p := 0; carry != 0; p++ {
		c[p], carry = c[p]^carry, c[p]&carry
	}
}

func (c *counters) most() (most int) {
	leaders := ^uint64(0)
	for p := len(c) - 1; p >= 0; p-- {
		if leaders&c[p] != 0 {
			most, leaders = most|1<<p, leaders&c[p]
		}
	}
	return most
}

// firstReaching finds the first that is at least n. It compares from the lowest bit, so that higher bits overrule.
func (c *counters) firstReaching(n int) int {
	reaching := ^uint64(0)
	for p, plane := range c {
		if n>>p&1 == 1 {
			reaching &= plane
		} else {
			reaching |= plane
		}
	}
	return bits.TrailingZeros64(reaching)
}

// ByFrequency returns the tokens whose count is above 0, the most frequent first, with ties in order of id.
func ByFrequency(counts []int) (ids []int32) {
	for id, count := range counts {
		if count > 0 {
			ids = append(ids, int32(id))
		}
	}
	slices.SortStableFunc(ids, func(a, b int32) int { return cmp.Compare(counts[b], counts[a]) })
	return ids
}
