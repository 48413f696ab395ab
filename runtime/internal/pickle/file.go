package pickle

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/edsrzf/mmap-go"

	"lmx/safetensors"
)

// Tensor is a strided array. The element at index (i, j, …) is number i·Strides[0] + j·Strides[1] + … of Data.
//
// Data runs from the first element to the last. It is little-endian, read-only, valid until the File is closed, and in
// the legacy format not aligned. Tied weights share it.
type Tensor struct {
	DType          safetensors.DType
	Shape, Strides []int
	Data           []byte
}

// File is a memory-mapped checkpoint. All its methods but Close are safe for concurrent use.
type File struct {
	mapping mmap.MMap
	views   map[string]*view
}

// Open maps a checkpoint, and checks that all its tensors lie inside it. Entries that are not tensors are left out.
func Open(path string) (*File, error) {
	mapping, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	views, err := parse(mapping)
	if err != nil {
		defer mapping.Unmap() //nolint:errcheck // the damage is the error to report
		if bytes.HasPrefix(mapping, []byte("version https://git-lfs")) {
			return nil, fmt.Errorf("%s is a Git LFS pointer, not the tensors: run `git lfs pull` in its repository", path)
		}
		return nil, unreadable(path, err)
	}
	return &File{mapping, views}, nil
}

func unreadable(path string, cause error) error {
	remedy := "if it is the right file, delete it, then download or save it again"
	if errors.As(cause, new(unsupported)) {
		remedy = "if you trust the file, load it in Python and save the weights as safetensors"
	}
	return fmt.Errorf("cannot read %s: %w; %s", path, cause, remedy)
}

func mapFile(path string) (mmap.MMap, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	if info.Size() == 0 {
		return nil, unreadable(path, errTruncated)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	mapping, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot map %s into memory: %w", path, err)
	}
	return mapping, nil
}

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.views)) }

// Tensor returns the named tensor without copying its data, and whether there is one.
func (f *File) Tensor(name string) (Tensor, bool) {
	v, ok := f.views[name]
	if !ok {
		return Tensor{}, false
	}
	start, end := v.extent()
	return Tensor{v.storage.dtype, slices.Clone(v.shape), slices.Clone(v.strides), f.mapping[start:end:end]}, true
}

// extent returns the tensor's range of bytes in the file.
func (v *view) extent() (start, end int) {
	size := v.storage.dtype.Size()
	start = v.storage.start + v.offset*size
	return start, start + v.span*size
}

// Release drops the named tensor's pages from resident memory, where the system allows it. Its Data stays valid.
func (f *File) Release(name string) {
	if v, ok := f.views[name]; ok && v.span > 0 {
		start, end := v.extent()
		dropPages(f.mapping[start-start%os.Getpagesize() : end])
	}
}

// Close unmaps the file. No tensor's Data may be used afterwards.
func (f *File) Close() error {
	if f.views == nil {
		return nil
	}
	f.views = nil
	return f.mapping.Unmap()
}
