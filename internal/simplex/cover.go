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

// Meet returns the most tokens that a set shares with any simplex, and the first simplex that holds it whole, or −1.
func (c *Cover) Meet(set Set) (shared, first int) {
	var held [MaxSetSize][]uint64
	rows := held[:0]
	for _, id := range set {
		if c.holders[id] != nil {
			rows = append(rows, c.holders[id])
		}
	}
	for word := range c.words {
		// 64 counters at once: plane p has bit p of each.
		var planes [9]uint64
		for _, row := range rows {
			for p, carry := 0, row[word]; carry != 0; p++ {
				planes[p], carry = planes[p]^carry, planes[p]&carry
			}
		}
		most, leaders := 0, ^uint64(0)
		for p := len(planes) - 1; p >= 0; p-- {
			if leaders&planes[p] != 0 {
				most, leaders = most|1<<p, leaders&planes[p]
			}
		}
		if most == len(set) {
			return most, 64*word + bits.TrailingZeros64(leaders)
		}
		shared = max(shared, most)
	}
	return shared, -1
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
