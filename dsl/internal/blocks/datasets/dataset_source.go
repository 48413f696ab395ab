package datasets

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
	"lmx/internal/hub"
	"lmx/internal/secret"
	"lmx/internal/store"
	"lmx/internal/urlcache"
)

var (
	startsURL = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)
	isSHA256  = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// DatasetSource is some files on this machine, and the name that the spec knows them by.
type DatasetSource struct {
	Name  string
	Paths []string
	// Written, in place of files, has the spec's own rows as JSON Lines.
	Written string
	// Digest is the SHA-256 of the files, one after another.
	Digest string
}

func LocateDataset(a *step.Args) (s DatasetSource, err error) {
	want := strings.ToLower(a.String("sha256"))
	if a.Has("sha256") && !isSHA256.MatchString(want) {
		a.Errorf("sha256", "Invalid value", "A SHA-256 is 64 hexadecimal digits.")
		return s, nil
	}
	switch s.Name = a.String("source"); {
	case strings.HasPrefix(s.Name, hub.DatasetScheme):
		if s.Paths, err = hub.DatasetFiles(a.Context, s.Name, a.Session.Downloads()); err != nil {
			return s, a.Fail("source", "Cannot download the dataset", fmt.Errorf("%s: %w", s.Name, err))
		}
	case startsURL.MatchString(s.Name):
		return fetchDataset(a, want)
	default:
		s.Name = a.Path("source")
		s.Paths, err = matchFiles(s.Name, a.String("source"), a.String("format"))
	}
	if err == nil {
		err = s.exclude(a.Strings("exclude"))
	}
	if err == nil {
		s.Digest, err = store.Digest(s.Paths...)
	}
	if err != nil {
		a.Errorf("source", "Cannot read the dataset", "%v", err)
	} else if want != "" && s.Digest != want {
		a.Errorf("sha256", "Another file", "The SHA-256 of %s is %s.", s.Name, s.Digest)
	}
	return s, nil
}

// exclude drops the files whose names match a pattern, unless the source names the file itself.
func (s *DatasetSource) exclude(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "/") {
			return fmt.Errorf("%q in \"exclude\" must be a pattern for a file's own name, with no folder and with each [ closed", pattern)
		}
		s.Paths = slices.DeleteFunc(s.Paths, func(file string) bool {
			matches, _ := path.Match(pattern, filepath.Base(file))
			return matches && filepath.Base(file) != filepath.Base(s.Name)
		})
	}
	if len(s.Paths) == 0 {
		return fmt.Errorf("\"exclude\" leaves no file of %s", s.Name)
	}
	return nil
}

// shortName is a file's path inside the folder that the source names, or else its own name.
func (s DatasetSource) shortName(file string) string {
	if name, err := filepath.Rel(s.Name, file); err == nil && name != "." && filepath.IsLocal(name) {
		return filepath.ToSlash(name)
	}
	return filepath.Base(file)
}

// matchFiles returns the file at a path, or a folder's files of one format. If there is neither, it takes the path as a pattern.
func matchFiles(path, written, format string) ([]string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return dataset.FolderFiles(path, format)
	} else if err == nil || !strings.ContainsAny(written, "*?[") {
		return []string{path}, nil
	}
	// The folders that lead to the spec are not part of the pattern.
	dir, pattern := path, ""
	for range strings.Split(filepath.ToSlash(written[strings.IndexAny(written, "*?["):]), "/") {
		dir, pattern = filepath.Dir(dir), filepath.Join(filepath.Base(dir), pattern)
	}
	paths, err := glob(dir, pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// As in a shell, a pattern passes over hidden files, such as those that macOS leaves beside others.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return strings.HasPrefix(filepath.Base(path), ".") || err == nil && info.IsDir()
	})
	if len(paths) == 0 {
		return nil, fmt.Errorf("no file matches %s", path)
	}
	return paths, nil
}

// glob lets ** stand for any number of folders, which it walks as it would a folder that is the source.
func glob(dir, pattern string) ([]string, error) {
	pattern = filepath.ToSlash(pattern)
	if !slices.Contains(strings.Split(pattern, "/"), "**") {
		return filepath.Glob(filepath.Join(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(dir), pattern))
	}
	pattern = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern)
	if !doublestar.ValidatePattern(pattern) {
		return nil, doublestar.ErrBadPattern
	}
	files, err := dataset.FilesBeneath(dir)
	return slices.DeleteFunc(files, func(file string) bool {
		inside, _ := filepath.Rel(dir, file)
		return !doublestar.MatchUnvalidated(pattern, filepath.ToSlash(inside))
	}), err
}

func fetchDataset(a *step.Args, want string) (s DatasetSource, err error) {
	address, err := url.Parse(a.String("source"))
	if err != nil || address.Scheme != "https" || address.Host == "" {
		a.Errorf("source", "Invalid URL", "A dataset's URL must be well formed, and start with https:// or hf://.")
		return s, nil //nolint:nilerr // The diagnostic reports it, and the parser's message could quote a password.
	}
	s.Name = secret.HideURLs(address.String())
	a.Session.Secrets.FindInSource(a.String("source"))
	cached, err := urlcache.Get(a.Context, address, want, a.Session.CacheDir, a.Session.Downloads())
	if err != nil {
		return s, a.Fail("source", "Cannot download the dataset", fmt.Errorf("%s: %w", s.Name, err))
	}
	s.Paths, s.Digest = []string{cached.Path}, cached.SHA256
	return s, nil
}
