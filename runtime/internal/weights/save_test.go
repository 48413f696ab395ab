package weights

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"lmx/runtime/internal/pickle"
	"lmx/safetensors"
)

func TestSaveShardsAndReordersViews(t *testing.T) {
	view := func(shape, strides []int, values ...float32) stored {
		data := safetensors.FromFloat32s([]int{len(values)}, values).Data
		return stored{Tensor: pickle.Tensor{DType: safetensors.F32, Shape: shape, Strides: strides, Data: data}, release: func() {}}
	}
	source := &Source{tensors: map[string]stored{
		"plain":      view([]int{2, 1}, []int{1, 7}, 1, 2),
		"replaced":   view([]int{1}, []int{1}, 1),
		"transposed": view([]int{2, 3}, []int{1, 2}, 1, 2, 3, 4, 5, 6),
		"widened":    view([]int{3}, []int{0}, 9),
	}}
	changed := map[string]safetensors.Tensor{
		"added": safetensors.FromFloat32s([]int{1}, []float32{7}), "replaced": safetensors.FromFloat32s([]int{1}, []float32{8}),
	}
	folder := t.TempDir()
	if err := source.Save(t.Context(), folder, changed, 16); err != nil {
		t.Fatal(err)
	}
	paths, err := Locate(func(name string) (string, error) {
		_, err := os.Stat(filepath.Join(folder, name))
		return filepath.Join(folder, name), err
	})
	if err != nil {
		t.Fatal(err)
	}
	saved, err := Open(paths)
	if err != nil {
		t.Fatal(err)
	}
	defer saved.Close()
	got := map[string][]float32{}
	for name, tensor := range saved.tensors {
		got[name], _ = tensor.contiguous().Float32s()
	}
	want := map[string][]float32{"added": {7}, "plain": {1, 2}, "replaced": {8}, "transposed": {1, 3, 5, 2, 4, 6}, "widened": {9, 9, 9}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if shards, _ := filepath.Glob(filepath.Join(folder, "model-*-of-00003.safetensors")); len(shards) != 3 {
		t.Errorf("got the shards %v, want 3", shards)
	}
}

func TestAShardOutsideTheFolderIsRefused(t *testing.T) {
	index := filepath.Join(t.TempDir(), "index.json")
	for _, name := range []string{"../1", "/1", "sub/../../1", ""} {
		if err := os.WriteFile(index, []byte(`{"weight_map": {"w": "`+name+`"}}`), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := locateShards(index, func(name string) (string, error) { return name, nil }); err == nil {
			t.Errorf("the shard %q was accepted", name)
		}
	}
}
