package dataset

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// FolderFiles returns the files of one format in a folder and in those beneath it, in order of name. With no
// format, the files that can be read must all have the same one. Hidden files and folders are passed over.
func FolderFiles(folder, format string) ([]string, error) {
	byFormat := map[string][]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		hidden := path != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", folder, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst")
		if extension := strings.TrimPrefix(filepath.Ext(name), "."); formats[extension].newDecoder != nil {
			byFormat[extension] = append(byFormat[extension], filepath.Join(folder, path))
		}
		return nil
	})
	found := slices.Sorted(maps.Keys(byFormat))
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("the folder %s has no file of a format that can be read: %s", folder, strings.Join(Formats(), ", "))
	case format == "paragraphs":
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
