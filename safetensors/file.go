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

// File is a set of memory-mapped tensors, from one file or from several shards.
// All its methods but Close are safe for concurrent use.
type File struct {
	tensors  map[string]mappedTensor
	metadata map[string]string
	mappings []mmap.MMap
}

type mappedTensor struct {
	Tensor
	mapping mmap.MMap
	start   int
}

// Open maps one file and checks its header against its size. If there is no such file, the error wraps fs.ErrNotExist.
func Open(path string) (*File, error) {
	mapping, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	c, err := parse(mapping)
	if err != nil {
		defer mapping.Unmap() //nolint:errcheck // the damage is the error to report
		if bytes.HasPrefix(mapping, []byte("version https://git-lfs")) {
			return nil, fmt.Errorf("%s is a Git LFS pointer, not the tensors: run `git lfs pull` in its repository", path)
		}
		return nil, damaged(path, err)
	}
	f := &File{map[string]mappedTensor{}, c.metadata, []mmap.MMap{mapping}}
	for name, t := range c.tensors {
		f.tensors[name] = mappedTensor{t, mapping, c.starts[name]}
	}
	return f, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("cannot read %s: %w; delete the file, then download or save it again", path, cause)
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
	return t.Tensor, ok
}

// Metadata returns the header's free-form strings. Where shards disagree, the first by name wins.
func (f *File) Metadata() map[string]string { return maps.Clone(f.metadata) }

// Release drops the named tensor's pages from resident memory, where the system allows it. Call it once the tensor
// has been copied elsewhere. Its Data stays valid, and is read from the file again if it is touched.
func (f *File) Release(name string) {
	if t := f.tensors[name]; len(t.Data) > 0 && t.mapping != nil {
		pageStart := t.start - t.start%os.Getpagesize()
		dropPages(t.mapping[pageStart : t.start+len(t.Data)])
	}
}

// Close unmaps the file. No tensor's Data may be used afterwards.
func (f *File) Close() error {
	var err error
	for _, mapping := range f.mappings {
		err = errors.Join(err, mapping.Unmap())
	}
	f.tensors, f.mappings = nil, nil
	return err
}
