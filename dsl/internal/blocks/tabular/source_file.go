package tabular

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"lmx/dsl/internal/step"
	"lmx/internal/hub"
)

// LocalSource returns a block's source as a path if it is one, and otherwise as it is written, for the Hub.
func LocalSource(a *step.Args) string {
	source := a.String("source")
	if _, err := os.Stat(a.Path("source")); source != "" && (err == nil || strings.HasPrefix(source, ".")) {
		source = a.Path("source")
		if err != nil && filepath.IsLocal(source) {
			source = "./" + source // a missing folder must not be looked up as a name
		}
	}
	return source
}

// FilesWithin returns what finds the files of a folder within a source, which is itself a folder or a repository on the Hub.
func FilesWithin(a *step.Args, source, folder string) (func(name string) (string, error), error) {
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		return func(name string) (string, error) {
			file := filepath.Join(source, folder, name)
			_, err := os.Stat(file)
			return file, err
		}, nil
	}
	repo, err := hub.OpenFiles(a.Context, source, a.Session.Downloads())
	return func(name string) (string, error) {
		if name = path.Join(folder, name); !filepath.IsLocal(name) {
			return "", os.ErrNotExist
		}
		return repo.File(a.Context, name)
	}, err
}

// FileDigester identifies files by their content, and remembers that in the cache.
func FileDigester(a *step.Args) func(path string) (string, error) {
	return func(path string) (string, error) {
		cache, err := a.Session.Store()
		if err != nil {
			return "", err
		}
		return cache.FileDigest(path)
	}
}

// RefuseSource reports what is wrong with a block's source: as a failure of the run if it could not be fetched, and otherwise as a mistake.
func RefuseSource(a *step.Args, what string, err error) (step.Result, error) {
	if _, offline := errors.AsType[*url.Error](err); offline || errors.Is(err, context.Canceled) {
		return step.Result{}, a.Fail("source", "Cannot fetch the "+what, err)
	}
	a.Errorf("source", "Cannot use the "+what, "%v", err)
	return step.Result{}, nil
}
