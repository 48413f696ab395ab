package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

const (
	lengthBytes    = 8           // the header's length precedes it
	maxHeaderBytes = 100_000_000 // the format's own limit
	metadataKey    = "__metadata__"
)

// entry is a tensor's description in the header. Offsets count from the end of the header.
type entry struct {
	DType   DType `json:"dtype"`
	Shape   []int `json:"shape"`
	Offsets []int `json:"data_offsets"`
}

// parse checks that the tensors tile the bytes after the header exactly.
func parse(file []byte) (*File, error) {
	header, err := cutHeader(file)
	if err != nil {
		return nil, err
	}
	entries, metadata, err := decodeHeader(header)
	if err != nil {
		return nil, fmt.Errorf("its header is damaged (%w)", err)
	}
	names := slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		return cmp.Or(slices.Compare(entries[a].Offsets, entries[b].Offsets), cmp.Compare(a, b))
	})
	base, end := lengthBytes+len(header), 0
	for _, name := range names {
		offsets := entries[name].Offsets
		if len(offsets) != 2 || offsets[0] != end || offsets[1] < end {
			return nil, fmt.Errorf("tensor %q has the offsets %v, but should start at %d", name, offsets, end)
		}
		end = offsets[1]
	}
	data := file[base:]
	if end > len(data) {
		return nil, fmt.Errorf("it is truncated, with %d of its tensors' %d bytes", len(data), end)
	}
	if end < len(data) {
		return nil, fmt.Errorf("it has %d stray bytes after its last tensor", len(data)-end)
	}
	f := &File{tensors: map[string]Tensor{}, starts: map[string]int{}, metadata: metadata}
	for _, name := range names {
		e := entries[name]
		t := Tensor{e.DType, e.Shape, data[e.Offsets[0]:e.Offsets[1]:e.Offsets[1]]}
		if err := t.check(); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		f.tensors[name], f.starts[name] = t, base+e.Offsets[0]
	}
	return f, nil
}

func cutHeader(file []byte) ([]byte, error) {
	if len(file) < lengthBytes {
		return nil, fmt.Errorf("it is truncated, with only %d bytes", len(file))
	}
	length, rest := binary.LittleEndian.Uint64(file), file[lengthBytes:]
	if length > maxHeaderBytes {
		return nil, errors.New("it does not start as a safetensors file does")
	}
	if length > uint64(len(rest)) {
		return nil, fmt.Errorf("it is truncated, with %d of its header's %d bytes", len(rest), length)
	}
	return rest[:length], nil
}

// decodeHeader walks the header key by key, since decoding into a map would hide a name that occurs twice.
func decodeHeader(header []byte) (entries map[string]entry, metadata map[string]string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(header))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid(header) {
		return nil, nil, errors.New("not a JSON object")
	}
	entries = map[string]entry{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, nil, err
		}
		name, _ := key.(string)
		if _, seen := entries[name]; seen {
			return nil, nil, fmt.Errorf("%q occurs twice", name)
		}
		if name == metadataKey {
			err = decoder.Decode(&metadata)
		} else {
			var e entry
			err = decoder.Decode(&e)
			entries[name] = e
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return entries, metadata, nil
}
