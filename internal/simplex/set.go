package simplex

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxSetSize is the most tokens in a Set.
const MaxSetSize = 256

// A Set is distinct token ids in ascending order.
type Set = []int32

// Nucleus returns how many of the first probabilities it takes to reach p, or all of them.
func Nucleus(probabilities []float64, p float64) int {
	sum := 0.0
	for i, probability := range probabilities {
		if sum += probability; sum >= p {
			return i + 1
		}
	}
	return len(probabilities)
}

// maxPackedBytes is above what the longest context's sets could take.
const maxPackedBytes = 1 << 30

var (
	errDamaged = errors.New("stored sets are damaged")

	// Their options are constant and valid.
	encoder = sync.OnceValue(func() *zstd.Encoder { e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)); return e })
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxPackedBytes))
		return d
	})
)

// Pack makes a zstd frame of varints: each set's size, and then each id less the one before it.
func Pack(sets []Set) []byte {
	var plain []byte
	for _, set := range sets {
		plain = binary.AppendUvarint(plain, uint64(len(set)))
		previous := int32(0)
		for _, id := range set {
			plain, previous = binary.AppendUvarint(plain, uint64(id-previous)), id
		}
	}
	return encoder().EncodeAll(plain, nil)
}

// Unpack undoes Pack.
func Unpack(frame []byte) (sets []Set, _ error) {
	plain, err := decoder().DecodeAll(frame, nil)
	if err != nil {
		return nil, errDamaged
	}
	next := func(most uint64) uint64 {
		n, width := binary.Uvarint(plain)
		if width <= 0 || n > most {
			plain, err = nil, errDamaged
			return 0
		}
		plain = plain[width:]
		return n
	}
	for len(plain) > 0 {
		set, id := make(Set, next(MaxSetSize)), uint64(0)
		for i := range set {
			id += next(math.MaxInt32 - id)
			set[i] = int32(id)
		}
		sets = append(sets, set)
	}
	return sets, err
}
