package safetensors

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/edsrzf/mmap-go"
)

// File is the tensors of one file. All its methods but Close are safe for concurrent use.
type File struct {
	tensors  map[string]Tensor
	starts   map[string]int // in bytes from the start of the file
	metadata map[string]string
	mapping  mmap.MMap // nil after Parse
}

// Open maps one file and checks its header against its size. If there is no such file, the error wraps fs.ErrNotExist.
func Open(path string) (*File, error) {
	mapping, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	f, err := parse(mapping)
	if err != nil {
		defer mapping.Unmap() //nolint:errcheck // the damage is the error to report
		if bytes.HasPrefix(mapping, []byte("version https://git-lfs")) {
			return nil, fmt.Errorf("%s is a Git LFS pointer, not the tensors: run `git lfs pull` in its repository", path)
		}
		return nil, damaged(path, err)
	}
	f.mapping = mapping
	return f, nil
}

// Parse reads a file that is already in memory. The tensors' Data are views of data.
func Parse(data []byte) (*File, error) {
	f, err := parse(data)
	if err != nil {
		return nil, damaged("the data", err)
	}
	return f, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("cannot read %s: %w; if it is the right file, delete it, then download or save it again", path, cause)
}

func mapFile(path string) (mmap.MMap, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: name a .safetensors file", path)
	}
	if info.Size() == 0 {
		return nil, damaged(path, errors.New("it is truncated to nothing"))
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
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.tensors)) }

// Tensor returns the named tensor without copying its data, and whether there is one.
func (f *File) Tensor(name string) (Tensor, bool) {
	t, ok := f.tensors[name]
	t.Shape = slices.Clone(t.Shape)
	return t, ok
}

// Metadata returns the header's free-form strings.
func (f *File) Metadata() map[string]string { return maps.Clone(f.metadata) }

// Release drops the named tensor's pages from resident memory, where the system allows it. Call it once the tensor
// has been copied elsewhere. Its Data stays valid, and is read from the file again if it is touched.
func (f *File) Release(name string) {
	if start, size := f.starts[name], len(f.tensors[name].Data); size > 0 && f.mapping != nil {
		dropPages(f.mapping[start-start%os.Getpagesize() : start+size])
	}
}

// Close unmaps the file. No tensor's Data may be used afterwards.
func (f *File) Close() error {
	mapping := f.mapping
	f.tensors, f.mapping = nil, nil
	if mapping == nil {
		return nil
	}
	return mapping.Unmap()
}
