package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A chunk is the magic, then records, then the CRC-32C of all that came before.
// A record is its key, the number of its parts, and each part after its length.
// Counts and lengths are unsigned varints.
const chunkMagic = "LMXCHNK1"

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("damaged chunk")
)

// Record is one result: by convention a JSON document, then the arrays it
// describes. The bytes of a stored record are read-only.
type Record [][]byte

func appendRecord(chunk []byte, key Key, record Record) []byte {
	if len(chunk) == 0 {
		chunk = append(chunk, chunkMagic...)
	}
	chunk = append(chunk, key[:]...)
	chunk = binary.AppendUvarint(chunk, uint64(len(record)))
	for _, part := range record {
		chunk = binary.AppendUvarint(chunk, uint64(len(part)))
		chunk = append(chunk, part...)
	}
	return chunk
}

func sealChunk(chunk []byte) []byte {
	return binary.LittleEndian.AppendUint32(chunk, crc32.Checksum(chunk, castagnoli))
}

// parseChunk returns records that point into chunk.
func parseChunk(chunk []byte) (map[Key]Record, error) {
	end := len(chunk) - crc32.Size
	if end < len(chunkMagic) || !bytes.HasPrefix(chunk, []byte(chunkMagic)) ||
		crc32.Checksum(chunk[:end], castagnoli) != binary.LittleEndian.Uint32(chunk[end:]) {
		return nil, errDamaged
	}
	rest := chunk[len(chunkMagic):end]
	size := func() (int, bool) {
		n, width := binary.Uvarint(rest)
		if width <= 0 || n > uint64(len(rest)-width) {
			return 0, false
		}
		rest = rest[width:]
		return int(n), true
	}
	records := map[Key]Record{}
	for len(rest) > 0 {
		var key Key
		rest = rest[copy(key[:], rest):]
		parts, ok := size()
		if !ok {
			return nil, errDamaged
		}
		var record Record
		for range parts {
			n, ok := size()
			if !ok {
				return nil, errDamaged
			}
			record, rest = append(record, rest[:n:n]), rest[n:]
		}
		records[key] = record
	}
	return records, nil
}
