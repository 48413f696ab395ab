package hooks

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"

	"lmx/kernels"
)

// An Edit changes one point, or one head or expert there, for some tokens of one sequence.
type Edit struct {
	Point
	Encoder    bool
	Part       int // 0 at a site without parts
	Width      int // of the site, or of one part; unused over keys
	Columns    Columns
	First, End int // the tokens' positions; End may be Open

	Action  int32 // one of kernels' hook actions
	Scale   float32
	Vectors [][]float32 // none, one for every token, or one for each from First; with an element for each of the Columns

	// Formula, in place of those three, gives the new values of all these Parts at once.
	Formula *Formula
	Parts   []int
}

// Depth is the first layer whose work an edit of the point changes: −1 at the embedding.
func (p Point) Depth(layers int) int {
	switch {
	case p.Site == Embedding || p.Site == EmbeddingNormalized:
		return -1
	case !p.Site.Layered():
		return layers - 1
	}
	return p.Layer
}

// A Digest stands for what an edit does to a token, wherever in a sequence that is.
type Digest [sha256.Size]byte

// Digest is the same for two edits that do the same to any position that both cover.
func (e *Edit) Digest() Digest {
	first := 0
	if len(e.Vectors) > 1 {
		first = e.First
	}
	header := append([]byte(e.Site), 0)
	fields := []int{e.Layer, e.Part, int(e.Action), int(math.Float32bits(e.Scale)), len(e.Vectors), first, len(e.Columns.Runs())}
	for _, run := range e.Columns.Runs() {
		fields = append(fields, run.First, run.End)
	}
	for _, field := range fields {
		header = binary.LittleEndian.AppendUint64(header, uint64(field))
	}
	if e.Formula != nil {
		header = e.Formula.describe(fmt.Append(header, e.Parts))
	}
	hash := sha256.New()
	hash.Write(header)
	for _, vector := range e.Vectors {
		hash.Write(kernels.Bytes(vector))
	}
	return Digest(hash.Sum(nil))
}
