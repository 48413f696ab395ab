package safetensors

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// fixture comes from verify/python/make_safetensors_fixtures.py.
const fixture = "testdata/python.safetensors"

func TestReadsPythonsFile(t *testing.T) {
	f := open(t, fixture)
	floats := []float32{0, 1, -2.5, 1.0 / (1 << 20), 49152, float32(math.Inf(1))}
	for name, want := range map[string][]float32{
		"float64": floats, "float32": floats, "float16": floats, "bfloat16": floats, "scalar": {7}, "empty": {},
	} {
		tensor, _ := f.Tensor(name)
		if got, err := tensor.Float32s(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, want)
		}
	}
	signed, unsigned := []int64{0, -128, 127}, []int64{0, 1, 255}
	for name, want := range map[string][]int64{
		"int64": signed, "int32": signed, "int16": signed, "int8": signed,
		"uint32": unsigned, "uint16": unsigned, "uint8": unsigned, "bool": {1, 0},
	} {
		tensor, _ := f.Tensor(name)
		if got, err := tensor.Int64s(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, want)
		}
	}
	narrow, _ := f.Tensor("float8_e4m3fn")
	_, err := narrow.Float32s()
	wantError(t, err, "F8_E4M3")
	_, err = narrow.Int64s()
	wantError(t, err, "F8_E4M3")
	equal(t, f.Metadata(), map[string]string{"format": "pt"})

	check(t, f.Close())
	if _, ok := f.Tensor("float32"); ok {
		t.Error("a closed file still hands out tensors")
	}
}

func TestWriteRoundTrips(t *testing.T) {
	original := open(t, fixture)
	file := encode(t, all(original), original.Metadata())
	for range 10 {
		equal(t, encode(t, all(original), original.Metadata()), file)
	}
	copied := open(t, save(t, t.TempDir(), "copy", file))
	equal(t, all(copied), all(original))
	equal(t, copied.Metadata(), original.Metadata())
	for name, tensor := range copied.tensors {
		if start := copied.starts[name]; start%tensor.DType.Size() != 0 {
			t.Errorf("%s starts at byte %d", name, start)
		}
	}
	equal(t, len(open(t, save(t, t.TempDir(), "none", encode(t, nil, nil))).Names()), 0)
}

func TestPythonReadsOurFile(t *testing.T) {
	python := os.Getenv("LMX_TEST_PYTHON")
	if python == "" {
		t.Skip("set LMX_TEST_PYTHON to an interpreter with torch and safetensors")
	}
	tensors := all(open(t, fixture))
	tensors["scalar"] = FromFloat32s(nil, []float32{7})
	tensors["int64"] = FromInt64s([]int{3}, []int64{0, -128, 127})
	ours := save(t, t.TempDir(), "ours", encode(t, tensors, map[string]string{"note": "<é>"}))
	const compare = `
import sys, safetensors
def read(path): return dict(safetensors.deserialize(open(path, "rb").read()))
assert read(sys.argv[1]) == read(sys.argv[2])
assert safetensors.safe_open(sys.argv[1], "numpy").metadata() == {"note": "<\u00e9>"}`
	if out, err := exec.Command(python, "-c", compare, ours, fixture).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestWriteRefuses(t *testing.T) {
	one := FromFloat32s(nil, []float32{1})
	for want, tensors := range map[string]map[string]Tensor{
		`tensor "w": shape [2] of F32 needs 8 bytes, not 4`: {"a": one, "w": FromFloat32s([]int{2}, []float32{1})},
		`unknown element type "float"`:                      {"w": {DType: "float"}},
		`cannot be named "__metadata__"`:                    {metadataKey: one},
		`cannot be named "\xff"`:                            {"\xff": one},
	} {
		var out bytes.Buffer
		wantError(t, Write(&out, tensors, nil), want)
		equal(t, out.Len(), 0)
	}
	wantError(t, Write(new(bytes.Buffer), nil, map[string]string{"k": "\xff"}), "UTF-8")
}

func withHeader(header string, dataBytes int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, dataBytes))
}

func TestOpenRefuses(t *testing.T) {
	const w = `"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}`
	changed := func(from, to string) []byte { return withHeader("{"+strings.Replace(w, from, to, 1)+"}", 4) }
	for want, file := range map[string][]byte{
		"truncated to nothing":                      nil,
		"truncated, with only 3 bytes":              {1, 2, 3},
		"truncated, with 2 of its header's":         withHeader("{"+w+"}", 4)[:10],
		"truncated, with 3 of its tensors' 4 bytes": withHeader("{"+w+"}", 3),
		"2 stray bytes":                             withHeader("{"+w+"}", 6),
		"does not start as":                         []byte("<!doctype html>"),
		"not a JSON object":                         withHeader("{"+w, 4),
		`"w" occurs twice`:                          withHeader("{"+w+","+w+"}", 4),
		"offsets [0 4], but should start at 4":      withHeader("{"+w+`,"x"`+w[3:]+"}", 8),
		"offsets [0 -4]":                            changed("4]", "-4]"),
		"offsets [0]":                               changed(",4]", "]"),
		`unknown element type "F31"`:                changed("F32", "F31"),
		"needs 8 bytes, not 4":                      changed("[1]", "[2]"),
		"impossible shape [-1 -1]":                  changed("[1]", "[-1,-1]"),
		"impossible shape [4611686018427387905]":    changed("[1]", "[4611686018427387905]"), // wraps around to 4 bytes
	} {
		path := save(t, t.TempDir(), "model.safetensors", file)
		_, err := Open(path)
		wantError(t, err, path, want, "download or save it again")
	}
	pointer := save(t, t.TempDir(), "model.safetensors", []byte("version https://git-lfs.github.com/spec/v1\n"))
	_, err := Open(pointer)
	wantError(t, err, pointer, "git lfs pull")
	_, err = Open(t.TempDir())
	wantError(t, err, "not a regular file")
	if _, err := Open("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}

func FuzzParse(f *testing.F) {
	seed, err := os.ReadFile(fixture)
	check(f, err)
	f.Add(seed)
	f.Add(withHeader(`{"w":{"dtype":"F4","shape":[2],"data_offsets":[0,1]}}`, 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		c, err := parse(file)
		if err != nil {
			return
		}
		again, err := parse(encode(t, c.tensors, c.metadata))
		check(t, err)
		for name, tensor := range c.tensors {
			_, _ = tensor.Float32s()
			_, _ = tensor.Int64s()
			if got := again.tensors[name]; !slices.Equal(got.Shape, tensor.Shape) || !bytes.Equal(got.Data, tensor.Data) {
				t.Errorf("%q changed when written again", name)
			}
		}
	})
}

func open(t *testing.T, path string) *File {
	t.Helper()
	f, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

func all(f *File) map[string]Tensor {
	tensors := map[string]Tensor{}
	for _, name := range f.Names() {
		tensors[name], _ = f.Tensor(name)
	}
	return tensors
}

func encode(t *testing.T, tensors map[string]Tensor, metadata map[string]string) []byte {
	t.Helper()
	var out bytes.Buffer
	check(t, Write(&out, tensors, metadata))
	return out.Bytes()
}

func save(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, data, 0o666))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
