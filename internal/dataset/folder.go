package dataset

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"lmx/internal/store"
)

var sparkFolders = []string{"_temporary", "_spark_metadata"}

// FilesBeneath returns the files in a folder and in those beneath it, in order of name. It passes over hidden
// files and folders, those that Spark keeps for itself, and lmx's own results and caches.
func FilesBeneath(folder string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", folder, err)
		}
		full := filepath.Join(folder, path)
		hidden := path != "." && (strings.HasPrefix(entry.Name(), ".") || slices.Contains(sparkFolders, entry.Name()))
		switch {
		case entry.IsDir() && (hidden || store.IsCache(full) || has(full, "lmx_checkpoint.json")):
			return fs.SkipDir
		case !hidden && !entry.IsDir() && !isResult(folder, path):
			files = append(files, full)
		}
		return nil
	})
	return files, err
}

// FolderFiles returns the [FilesBeneath] a folder that have one format. With no format, those that can be read must all have the same one.
func FolderFiles(folder, format string) ([]string, error) {
	files, err := FilesBeneath(folder)
	byFormat := map[string][]string{}
	for _, file := range files {
		name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(file), ".gz"), ".zst")
		if extension := strings.TrimPrefix(filepath.Ext(name), "."); formats[extension].newDecoder != nil {
			byFormat[extension] = append(byFormat[extension], file)
		}
	}
	found := slices.Sorted(maps.Keys(byFormat))
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("the folder %s has no file of a format that can be read: %s", folder, strings.Join(Formats(), ", "))
	case format == "paragraphs" || format == "document":
		format = "txt"
	case format == "" && len(found) > 1:
		return nil, fmt.Errorf("the folder %s has %s files: choose one format, or name the files", folder, strings.Join(found, " and "))
	case format == "":
		format = found[0]
	}
	if byFormat[format] == nil {
		return nil, fmt.Errorf("the folder %s has no %s file, only %s", folder, format, strings.Join(found, " and "))
	}
	return byFormat[format], nil
}

// resultFile matches the files that lmx apply writes in a format that can be read. Its group is the folder of results.
var resultFile = regexp.MustCompile(`^(|.*/)(?:manifest\.json|outputs\.json|tables/[^/.]+\.[^/]+\.parquet|sheets/[^/]+-[0-9a-f]{8}\.csv)$`)

// isResult looks no higher than the folder, so that a source may name the tables of a run on purpose.
func isResult(folder, path string) bool {
	match := resultFile.FindStringSubmatch(path)
	if match == nil {
		return false
	}
	results := filepath.Join(folder, match[1])
	var manifest struct {
		Version string `json:"lmx_version"`
	}
	text, _ := os.ReadFile(filepath.Join(results, "manifest.json"))
	return has(results, ".lmx-files.json") || json.Unmarshal(text, &manifest) == nil && manifest.Version != ""
}

func has(folder, name string) bool {
	_, err := os.Stat(filepath.Join(folder, name))
	return err == nil
}
