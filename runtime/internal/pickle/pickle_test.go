package pickle

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lmx/safetensors"
)

// The fixtures come from verify/python/make_pickle_fixtures.py.
var checkpoints = []string{"zip.bin", "zip_protocol4.bin", "legacy.bin"}

// gather returns a tensor's elements in row-major order.
func gather(t Tensor) []byte {
	size := t.DType.Size()
	if len(t.Shape) == 0 {
		return t.Data[:size]
	}
	if slices.Contains(t.Shape, 0) {
		return nil
	}
	var out []byte
	for i := range t.Shape[0] {
		out = append(out, gather(Tensor{t.DType, t.Shape[1:], t.Strides[1:], t.Data[i*t.Strides[0]*size:]})...)
	}
	return out
}

func TestMatchesPyTorch(t *testing.T) {
	expected, err := safetensors.Open("testdata/expected.safetensors")
	check(t, err)
	defer expected.Close()
	for _, name := range checkpoints {
		t.Run(name, func(t *testing.T) {
			f, err := Open(filepath.Join("testdata", name))
			check(t, err)
			if !slices.Equal(f.Names(), expected.Names()) {
				t.Fatalf("got %v, want %v", f.Names(), expected.Names())
			}
			for _, name := range f.Names() {
				got, _ := f.Tensor(name)
				want, _ := expected.Tensor(name)
				f.Release(name)
				if got.DType != want.DType || !slices.Equal(got.Shape, want.Shape) || !bytes.Equal(gather(got), want.Data) {
					t.Errorf("%s: got %v, want %v", name, got, want)
				}
			}
			base, _ := f.Tensor("base")
			if sliced, _ := f.Tensor("sliced"); &sliced.Data[0] != &base.Data[4*8] || len(sliced.Data) != 4*9 {
				t.Error("a view is not elements 8 to 16 of its base's own bytes")
			}
			check(t, f.Close())
			check(t, f.Close())
			if _, ok := f.Tensor("base"); ok {
				t.Error("a closed file still hands out tensors")
			}
		})
	}
}

// Pieces of pickles, as Python 2 spelt them.
const (
	twoFloats = "(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x02tQ"
	dictStart = "\x80\x02}U\x01w"
)

func tensorOf(storage, offsetShapeStrides string) string {
	return "ctorch._utils\n_rebuild_tensor_v2\n(" + storage + offsetShapeStrides + "\x89NtR"
}

func withTensor(offsetShapeStrides string) []byte {
	return archive(zip.Store, dictStart+tensorOf(twoFloats, offsetShapeStrides)+"s.")
}

// archive holds a pickle and one storage of eight bytes, then any further names and contents.
func archive(method uint16, program string, more ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for record := range slices.Chunk(append([]string{"data.pkl", program, "data/0", "abcdefgh"}, more...), 2) {
		entry, _ := w.CreateHeader(&zip.FileHeader{Name: "archive/" + record[0], Method: method})
		_, _ = entry.Write([]byte(record[1]))
	}
	_ = w.Close()
	return out.Bytes()
}

func TestPython2OrderedDict(t *testing.T) {
	program := "\x80\x02ccollections\nOrderedDict\n]](U\x01w" + tensorOf(twoFloats, "K\x01))") + "ea\x85R."
	f, err := Open(save(t, archive(zip.Store, program)))
	check(t, err)
	defer f.Close()
	if w, _ := f.Tensor("w"); string(w.Data) != "efgh" {
		t.Errorf("got %v, want the second float", w)
	}
}

func TestRefusals(t *testing.T) {
	modern, legacy := fixture(t, "zip.bin"), fixture(t, "legacy.bin")
	const huge = "\x8a\x06\x00\x00\x00\x00\x00\x01" // 2⁴⁰
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"object":            {fixture(t, "object.bin"), `"argparse.Namespace", and only plain tensors are read; if you trust`},
		"call":              {archive(zip.Store, "cbuiltins\nprint\n)R."), `asks for "builtins.print"`},
		"call, protocol 4":  {archive(zip.Store, "\x8c\x08builtins\x8c\x05print\x93)R."), `asks for "builtins.print"`},
		"instance":          {archive(zip.Store, "(ibuiltins\nprint\n."), "opcode 0x69"},
		"nested":            {fixture(t, "nested.bin"), "not a state dict"},
		"empty":             {nil, "truncated; if it is the right file, delete it"},
		"truncated zip":     {modern[:len(modern)/2], "truncated"},
		"truncated legacy":  {legacy[:len(legacy)-1], "truncated"},
		"flipped bit":       {bytes.Replace(modern, []byte("weight"), []byte("weighu"), 1), "checksum"},
		"pointer":           {[]byte("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
		"web page":          {[]byte("<!doctype html>"), "does not start as"},
		"compressed":        {archive(zip.Deflate, "}."), "compressed"},
		"big-endian":        {archive(zip.Store, "}.", "byteorder", "big"), "big-endian"},
		"long string":       {archive(zip.Store, "X\xff\xff\xff\xff"), "truncated"},
		"endless":           {archive(zip.Store, strings.Repeat("(", maxSteps+1)), "steps"},
		"empty stack":       {archive(zip.Store, "N(\x85."), "never made"},
		"past the end":      {withTensor("K\x01K\x02\x85K\x01\x85"), "does not fit its storage of 2"},
		"negative stride":   {withTensor("K\x00K\x02\x85J\xff\xff\xff\xff\x85"), "impossible size -1"},
		"overflowing":       {withTensor("K\x00" + huge + "\x85" + huge + "\x85"), "does not fit"},
		"endlessly repeats": {withTensor("K\x00" + huge + "\x85K\x00\x85"), "does not fit"},
		"strides missing":   {withTensor("K\x00K\x02\x85)"), "1 dimensions but 0 strides"},
		"short storage":     {archive(zip.Store, strings.Replace(twoFloats, "Float", "Double", 1)+"."), "8 bytes, not 16"},
		"absent storage":    {archive(zip.Store, strings.Replace(twoFloats, "\x010", "\x011", 1)+"."), `record "data/1"`},
	} {
		path := save(t, c.file)
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want the path and %q", name, err, c.want)
		}
	}
}

func TestEveryTruncationFails(t *testing.T) {
	for _, name := range checkpoints {
		file := fixture(t, name)
		for n := range file {
			if _, err := parse(file[:n]); err == nil {
				t.Fatalf("%s cut to %d bytes was accepted", name, n)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range checkpoints {
		f.Add(fixture(f, name))
	}
	f.Add([]byte(dictStart + tensorOf(twoFloats, "K\x00K\x02\x85K\x01\x85") + "s."))
	f.Fuzz(func(t *testing.T, input []byte) {
		// As a pickle in a sound archive too, since the checksum would stop most changes to one.
		for _, file := range [][]byte{input, archive(zip.Store, string(input))} {
			views, _ := parse(file)
			for name, v := range views {
				if start, end := v.extent(); start < 0 || end < start || end > len(file) {
					t.Fatalf("%q spans %d to %d of %d bytes", name, start, end, len(file))
				}
				last := 0
				for i, n := range v.shape {
					last += (n - 1) * v.strides[i]
				}
				if !slices.Contains(v.shape, 0) && last != v.span-1 {
					t.Fatalf("%q ends at element %d of %d", name, last, v.span)
				}
			}
		}
	})
}

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	check(t, err)
	return data
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "pytorch_model.bin")
	check(t, os.WriteFile(path, data, 0o666))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
