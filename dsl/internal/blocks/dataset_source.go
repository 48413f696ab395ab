package blocks

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"lmx/dsl/internal/step"
	"lmx/internal/download"
	"lmx/internal/store"
)

var (
	startsURL      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)
	isSHA256       = regexp.MustCompile(`^[0-9a-f]{64}$`)
	unsafeFileName = regexp.MustCompile(`[^A-Za-z0-9._-]|\.$`)
)

// datasetSource is a file on this machine, and the name that the spec knows it by.
type datasetSource struct{ name, path, digest string }

func locateDataset(a *step.Args, cacheDir string) (s datasetSource, err error) {
	want := strings.ToLower(a.String("sha256"))
	if a.Has("sha256") && !isSHA256.MatchString(want) {
		a.Errorf("sha256", "Invalid value", "A SHA-256 is 64 hexadecimal digits.")
		return s, nil
	}
	if startsURL.MatchString(a.String("source")) {
		return fetchDataset(a, cacheDir, want)
	}
	s.path = a.Path("source")
	s.name = s.path
	if s.digest, err = store.Digest(s.path); err != nil {
		a.Errorf("source", "Cannot read the dataset", "%v", err)
	} else if want != "" && s.digest != want {
		a.Errorf("sha256", "Another file", "The SHA-256 of %s is %s.", s.path, s.digest)
	}
	return s, nil
}

// fetchDataset uses the cache's copy of a URL, unless there is none or it has another digest than the one wanted.
func fetchDataset(a *step.Args, cacheDir, want string) (s datasetSource, err error) {
	address, err := url.Parse(a.String("source"))
	if err != nil || address.Scheme != "https" || address.Host == "" {
		a.Errorf("source", "Invalid URL", "A dataset's URL must be well formed, and start with https://.")
		return s, nil
	}
	s.name = address.Redacted()
	s.path = filepath.Join(cacheDir, "downloads-1", store.KeyOf(address.String()).String()[:32],
		unsafeFileName.ReplaceAllString(path.Base(address.Path), "_"))
	if s.digest, err = store.Digest(s.path); err == nil && (want == "" || s.digest == want) {
		return s, nil
	}
	if err := download.File(a.Context, address, s.path, want, a.Session.Display); err != nil {
		return s, a.Fail("source", "Cannot download the dataset", fmt.Errorf("%s: %w", s.name, err))
	}
	s.digest, err = store.Digest(s.path)
	return s, err
}
