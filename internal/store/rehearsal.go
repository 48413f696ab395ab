package store

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
)

func (b *Bucket) rehearse(key Key, record Record) {
	kept := slices.Clone(record)
	for i, part := range record {
		b.store.Rehearsed += int64(len(part))
		if i > 0 {
			kept[i] = b.store.noise.next(len(part))
		}
	}
	if b.madeUp == nil {
		b.madeUp = map[Key]bool{}
	}
	b.records[key], b.madeUp[key] = kept, true
}

// IsMadeUp reports whether a record was put in a rehearsal, and so is not on the disk.
func (b *Bucket) IsMadeUp(key Key) bool { return b.madeUp[key] }

// noise stands for any number of arrays in the memory of one. They must differ, or edits that are made from them would seem to be one.
// Its floats are small whole numbers, so that they will also do as token ids.
type noise struct {
	floats []byte
	start  int
}

func (n *noise) next(bytes int) []byte {
	const starts = 1 << 20
	if need := bytes + 4*starts; len(n.floats) < need {
		random := rand.New(rand.NewPCG(1, uint64(need)))
		n.floats = make([]byte, need+need/2)
		for i := 0; i+4 <= len(n.floats); i += 4 {
			binary.LittleEndian.PutUint32(n.floats[i:], math.Float32bits(float32(random.IntN(64))))
		}
	}
	n.start = (n.start + 4*17) % (4 * starts)
	return n.floats[n.start:][:bytes:bytes]
}
