// Package tensorfile reads the arrays of a safetensors or .npz file as tensors, each when its values are first needed.
package tensorfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"lmx/runtime/tensor"
	"lmx/safetensors"
)

// A File is the names and shapes of some arrays. It holds nothing open.
type File struct {
	Path     string
	Shapes   map[string][]int
	Metadata map[string]string

	digest      func(path string) (string, error)
	columnMajor map[string]bool
	read        func(name string) ([]float32, error)
}

// Open reads a file's headers. digest identifies its content.
func Open(path string, digest func(path string) (string, error)) (f *File, err error) {
	f = &File{Path: path, Shapes: map[string][]int{}, digest: digest, columnMajor: map[string]bool{}}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".safetensors":
		f.read, err = f.readSafetensors, f.openSafetensors()
	case ".npz":
		f.read, err = f.readNPZ, f.openNPZ()
	default:
		err = fmt.Errorf("%s is neither a .safetensors nor an .npz file; save the tensors as one of those", path)
	}
	return f, err
}

// Names lists the arrays in order.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.Shapes)) }

// Has reports whether there is an array of that name.
func (f *File) Has(name string) bool {
	_, has := f.Shapes[name]
	return has
}

// Tensor returns an array, each of whose dimensions is one or more axes. An axis of unknown length takes what is left of its dimension.
func (f *File) Tensor(name string, dimensions ...tensor.Shape) *tensor.Tensor {
	sizes := f.Shapes[name]
	if !f.Has(name) {
		return tensor.Failed(fmt.Errorf("%s has no tensor %q", f.Path, name))
	}
	misfit := tensor.Failed(fmt.Errorf("%q in %s has the shape %v, which does not fit %v", name, f.Path, sizes, slices.Concat(dimensions...)))
	if len(sizes) != len(dimensions) {
		return misfit
	}
	dimensions = slices.Clone(dimensions)
	for i, axes := range dimensions {
		if len(axes) == 1 && axes[0].Size == tensor.Unknown {
			dimensions[i] = tensor.Shape{{Name: axes[0].Name, Size: sizes[i]}}
		} else if axes.Elements() != sizes[i] {
			return misfit
		}
	}
	names := slices.Concat(dimensions...).Names()
	if f.columnMajor[name] {
		slices.Reverse(dimensions)
	}
	key := func() (string, error) {
		digest, err := f.digest(f.Path)
		return digest + "/" + name, err
	}
	stored := tensor.Weights(slices.Concat(dimensions...), tensor.Lazy(key, func() ([]float32, error) {
		values, err := f.read(name)
		if err == nil && len(values) != slices.Concat(dimensions...).Elements() {
			err = errors.New("the file has changed since it was opened")
		}
		if err != nil {
			return nil, fmt.Errorf("reading %q from %s: %w", name, f.Path, err)
		}
		return values, nil
	}))
	return tensor.Keep(tensor.Arrange(stored, names...))
}

func (f *File) openSafetensors() error {
	file, err := safetensors.Open(f.Path)
	if err != nil {
		return err
	}
	for _, name := range file.Names() {
		t, _ := file.Tensor(name)
		f.Shapes[name] = t.Shape
	}
	f.Metadata = file.Metadata()
	return file.Close()
}

func (f *File) readSafetensors(name string) ([]float32, error) {
	file, err := safetensors.Open(f.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t, _ := file.Tensor(name)
	return floats(t)
}

func floats(t safetensors.Tensor) ([]float32, error) {
	wholes, err := t.Int64s()
	if err != nil {
		return t.Float32s()
	}
	values := make([]float32, len(wholes))
	for i, n := range wholes {
		values[i] = float32(n)
	}
	return values, nil
}

// numpyTypes are those that are read. An array of objects is a pickle, and never is.
var numpyTypes = map[string]safetensors.DType{
	"<f2": "F16", "<f4": "F32", "<f8": "F64", "|i1": "I8", "<i2": "I16", "<i4": "I32", "<i8": "I64", "|u1": "U8", "<u2": "U16", "<u4": "U32", "|b1": "BOOL",
}

// eachArray calls use with the header of each array of an .npz file, and with what follows that.
func (f *File) eachArray(use func(name string, header npy.Header, data io.Reader) error) error {
	archive, err := zip.OpenReader(f.Path)
	if err != nil {
		return fmt.Errorf("%s is not an .npz file, or is cut short: %w", f.Path, err)
	}
	defer archive.Close()
	for _, member := range archive.File {
		data, err := member.Open()
		var array *npy.Reader
		if err == nil {
			array, err = readHeader(data)
		}
		if err != nil {
			return fmt.Errorf("%s in %s is not an array: %w", member.Name, f.Path, err)
		}
		if err := errors.Join(use(strings.TrimSuffix(member.Name, ".npy"), array.Header, data), data.Close()); err != nil {
			return err
		}
	}
	return nil
}

func readHeader(data io.Reader) (_ *npy.Reader, err error) {
	defer func() {
		if recover() != nil { // the library does so where the header's keys are out of order
			err = errors.New("its header is damaged")
		}
	}()
	return npy.NewReader(data)
}

func (f *File) openNPZ() error {
	return f.eachArray(func(name string, header npy.Header, _ io.Reader) error {
		f.Shapes[name], f.columnMajor[name] = header.Descr.Shape, header.Descr.Fortran
		return nil
	})
}

func (f *File) readNPZ(wanted string) (values []float32, _ error) {
	err := f.eachArray(func(name string, header npy.Header, data io.Reader) (err error) {
		t := safetensors.Tensor{DType: numpyTypes[strings.Trim(header.Descr.Type, "'")], Shape: header.Descr.Shape}
		switch {
		case name != wanted:
			return nil
		case t.DType == "":
			return fmt.Errorf("its type is %s; save it as little-endian floats or integers", header.Descr.Type)
		}
		length := int64(t.DType.Size())
		for _, size := range t.Shape {
			length *= int64(size)
		}
		if t.Data, err = io.ReadAll(io.LimitReader(data, length+1)); err == nil { // reading to its end checks the archive's checksum
			values, err = floats(t)
		}
		return err
	})
	return values, err
}
