package simplex

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// A Point is a count at a place on an axis.
type Point struct{ At, Count int }

// A Census counts a stream of sets. It keeps a hash of each distinct one.
type Census struct {
	Contexts int
	Sizes    [MaxSetSize + 1]int // how many sets have each size
	Tokens   []int               // how many sets hold each token

	repeats map[[16]byte]int32
	growth  []Point
	scratch []byte
}

// NewCensus returns an empty Census for ids below vocabulary.
func NewCensus(vocabulary int) *Census {
	return &Census{Tokens: make([]int, vocabulary), repeats: map[[16]byte]int32{}}
}

// nextOnLogScale gives about twenty whole numbers for each factor of ten.
func nextOnLogScale(n int) int { return max(n+1, int(math.Round(float64(n)*1.122))) }

// Add counts the next context's set.
func (c *Census) Add(set Set) {
	c.scratch = c.scratch[:0]
	for _, id := range set {
		c.Tokens[id]++
		c.scratch = binary.LittleEndian.AppendUint32(c.scratch, uint32(id))
	}
	hash := sha256.Sum256(c.scratch)
	c.repeats[[16]byte(hash[:])]++
	c.Sizes[len(set)]++
	if c.Contexts++; c.growth == nil || c.Contexts == nextOnLogScale(c.growth[len(c.growth)-1].At) {
		c.growth = append(c.growth, Point{c.Contexts, len(c.repeats)})
	}
}

// Growth returns how many of the first so many sets are distinct, at even steps of a log scale and at the end.
func (c *Census) Growth() []Point {
	if c.growth == nil || c.growth[len(c.growth)-1].At == c.Contexts {
		return c.growth
	}
	return append(slices.Clip(c.growth), Point{c.Contexts, len(c.repeats)})
}

// Ranks returns how often the set of each rank occurs, from rank 1, at even steps of a log scale.
func (c *Census) Ranks() (points []Point) {
	counts := slices.Sorted(maps.Values(c.repeats))
	for rank := 1; rank <= len(counts); rank = nextOnLogScale(rank) {
		points = append(points, Point{rank, int(counts[len(counts)-rank])})
	}
	return points
}
