package verify

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"lmx/safetensors"
)

// Small references for published models, made by make_reference.py --columns 128.
//
//go:embed references/*.safetensors
var builtin embed.FS

// FindReference returns the reference that goes with a model, given its folder or its Hugging Face name:
// reference.safetensors in the folder, or the one that lmx carries for a few published models.
func FindReference(source string) (*Reference, error) {
	beside := filepath.Join(source, "reference.safetensors")
	if _, err := os.Stat(beside); err == nil {
		return ReadReference(beside)
	}
	data, err := builtin.ReadFile("references/" + strings.ReplaceAll(source, "/", "--") + ".safetensors")
	if err != nil {
		return nil, fmt.Errorf("there is no reference for %s; make one with verify/python/make_reference.py and name it with --reference", source)
	}
	file, err := safetensors.Parse(data)
	if err != nil {
		return nil, err
	}
	return readReference(file)
}
