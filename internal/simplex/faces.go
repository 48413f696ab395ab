package simplex

import (
	"maps"
	"slices"
)

// MaxVertices is the most tokens that Faces takes.
const MaxVertices = 64

// Faces counts what remains of sets when only some tokens are kept.
type Faces struct {
	bits   map[int32]uint64
	counts map[uint64]int
}

// A Face is some of the tokens, by their places in the list, and how many sets hold just those.
type Face struct {
	Vertices []int
	Count    int
}

// NewFaces takes at most MaxVertices distinct tokens.
func NewFaces(tokens []int32) *Faces {
	f := &Faces{map[int32]uint64{}, map[uint64]int{}}
	for i, id := range tokens {
		f.bits[id] = 1 << i
	}
	return f
}

// Add counts a set, unless it has none of the tokens.
func (f *Faces) Add(set Set) {
	var face uint64
	for _, id := range set {
		face |= f.bits[id]
	}
	if face != 0 {
		f.counts[face]++
	}
}

// List returns the faces so far, in a fixed order.
func (f *Faces) List() (faces []Face) {
	for _, bits := range slices.Sorted(maps.Keys(f.counts)) {
		face := Face{Count: f.counts[bits]}
		for i := range MaxVertices {
			if bits>>i&1 == 1 {
				face.Vertices = append(face.Vertices, i)
			}
		}
		faces = append(faces, face)
	}
	return faces
}
