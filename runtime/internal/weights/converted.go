package weights

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/edsrzf/mmap-go"

	"lmx/internal/atomicfile"
	"lmx/kernels"
)

// convertedFormat starts a file's name. It changes whenever a quantizer or a back end's layout does.
const convertedFormat = 1

// A converted matrix's file ends with the CRC-32C of the rest.
const checksumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// cacheOf names a file after the matrix's place in the model, and after the start of each part in case that order changes.
func (l *Loader) cacheOf(m kernels.Matrix) kernels.Cache {
	place := l.MatrixElements
	return func(layout string, size int, fill func([]byte)) []byte {
		name := sha256.New()
		fmt.Fprintln(name, place, layout, m.Format, m.Experts)
		for _, p := range m.Parts {
			fmt.Fprintln(name, p.DType, p.Rows, p.Cols, p.RowStride, p.ColStride)
			name.Write(p.Data[:min(len(p.Data), 64)])
		}
		path := filepath.Join(l.Converted, fmt.Sprintf("%d-%x", convertedFormat, name.Sum(nil)[:16]))
		if kept := l.mapWhole(path, size); kept != nil {
			return kept
		}
		data := make([]byte, size, size+checksumBytes)
		fill(data)
		if atomicfile.WriteBytes(path, binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))) == nil {
			if kept := l.mapWhole(path, size); kept != nil {
				return kept
			}
		}
		return data // a cache that is full or read-only costs only time
	}
}

// mapWhole returns nil for a file that is missing or damaged.
func (l *Loader) mapWhole(path string, size int) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil
	}
	if len(data) != size+checksumBytes || crc32.Checksum(data[:size], castagnoli) != binary.LittleEndian.Uint32(data[size:]) {
		_ = data.Unmap() // it fails only for a range that was never mapped
		return nil
	}
	l.mapped = append(l.mapped, data)
	return data[:size]
}
