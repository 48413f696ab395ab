package safetensors

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// OpenShards opens the tensors that a model.safetensors.index.json lists, as one File.
//
// shard turns the name of each shard into a path, and may download it first. It is only given names that stay inside
// the index's folder. If it is nil, the shards are looked for in that folder.
func OpenShards(indexPath string, shard func(name string) (path string, err error)) (*File, error) {
	tensorsOf, err := readIndex(indexPath)
	if err != nil {
		return nil, err
	}
	if shard == nil {
		shard = func(name string) (string, error) { return filepath.Join(filepath.Dir(indexPath), name), nil }
	}
	all := &File{tensors: map[string]mappedTensor{}, metadata: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(tensorsOf)) {
		path, err := shard(name)
		if err == nil {
			err = all.addShard(path, tensorsOf[name])
		}
		if err != nil {
			_ = all.Close()
			return nil, fmt.Errorf("shard %q of %s: %w", name, indexPath, err)
		}
	}
	return all, nil
}

// readIndex returns the names of the tensors in each shard.
func readIndex(path string) (map[string][]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &index); err != nil {
		return nil, damaged(path, err)
	}
	if len(index.WeightMap) == 0 {
		return nil, damaged(path, errors.New(`it has no tensors under "weight_map"`))
	}
	tensorsOf := map[string][]string{}
	for _, tensor := range slices.Sorted(maps.Keys(index.WeightMap)) {
		shard := index.WeightMap[tensor]
		if !filepath.IsLocal(shard) {
			return nil, fmt.Errorf("%s names the shard %q: shards must lie inside the index's folder", path, shard)
		}
		tensorsOf[shard] = append(tensorsOf[shard], tensor)
	}
	return tensorsOf, nil
}

func (f *File) addShard(path string, names []string) error {
	shard, err := Open(path)
	if err != nil {
		return err
	}
	f.mappings = append(f.mappings, shard.mappings...)
	for _, name := range names {
		t, ok := shard.tensors[name]
		if !ok {
			return damaged(path, fmt.Errorf("it lacks the tensor %q, which the index places there", name))
		}
		f.tensors[name] = t
	}
	for key, value := range shard.metadata {
		if _, set := f.metadata[key]; !set {
			f.metadata[key] = value
		}
	}
	return nil
}
