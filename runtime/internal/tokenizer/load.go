package tokenizer

import (
	"encoding/json"
	"fmt"
	"os"
)

// Files opens a checkpoint's file by name (it may download it). A missing one gives an error that wraps
// fs.ErrNotExist.
type Files func(name string) (path string, err error)

// Load reads a checkpoint's tokenizer.
func Load(files Files) (*Tokenizer, error) {
	path, err := files("tokenizer.json")
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var s spec
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t, err := newTokenizer(&s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t.paths = []string{path}
	return t, nil
}
