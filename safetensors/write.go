package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"
)

// Write writes tensors and metadata, which may be nil, as one safetensors file. The same arguments always give the
// same bytes, and each tensor is aligned to the size of its elements. If a tensor is invalid, nothing is written.
func Write(w io.Writer, tensors map[string]Tensor, metadata map[string]string) error {
	whole := make(map[string]Pieces, len(tensors))
	for name, t := range tensors {
		whole[name] = Pieces{t.DType, t.Shape, [][]byte{t.Data}}
	}
	return WritePieces(w, whole, metadata)
}

// Pieces is a Tensor whose data is in several slices, one after another.
type Pieces struct {
	DType DType
	Shape []int
	Data  [][]byte
}

// WritePieces is Write for tensors that need never be in memory whole.
func WritePieces(w io.Writer, tensors map[string]Pieces, metadata map[string]string) error {
	// With the widest elements first, every tensor is aligned and no padding is needed, which the format forbids.
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int {
		return cmp.Or(cmp.Compare(elementBits[tensors[b].DType], elementBits[tensors[a].DType]), cmp.Compare(a, b))
	})
	header, err := encodeHeader(names, tensors, metadata)
	if err != nil {
		return err
	}
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, name := range names {
		for _, piece := range tensors[name].Data {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
	}
	return nil
}

func encodeHeader(names []string, tensors map[string]Pieces, metadata map[string]string) ([]byte, error) {
	fields := map[string]any{}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("metadata %q is not valid UTF-8", key)
		}
		fields[metadataKey] = metadata
	}
	offset := 0
	for _, name := range names {
		t, length := tensors[name], 0
		for _, piece := range t.Data {
			length += len(piece)
		}
		if name == metadataKey || !utf8.ValidString(name) {
			return nil, fmt.Errorf("a tensor cannot be named %q", name)
		}
		if err := checkLength(t.DType, t.Shape, length); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		shape := append([]int{}, t.Shape...) // a scalar's shape is [], never null
		fields[name] = entry{t.DType, shape, []int{offset, offset + length}}
		offset += length
	}
	header, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...)
	if len(header) > maxHeaderBytes {
		return nil, fmt.Errorf("the header would take %d bytes, over the format's limit of %d: write several files",
			len(header), maxHeaderBytes)
	}
	return header, nil
}
