package hub

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// DatasetScheme starts the address of a dataset's files, as pandas and huggingface_hub write it.
const DatasetScheme = "hf://"

// The Hub's own branches are the only ones whose slashes need no escaping.
var datasetAddress = regexp.MustCompile(`^hf://datasets/([^/@]+/[^/@]+)(?:@(refs/convert/[\w.-]+|refs/pr/\d+|[^/]+))?/(.+)$`)

// DatasetFiles downloads what an address such as hf://datasets/owner/name@revision/data/test-*.parquet names,
// unless it is cached. It returns the files' paths, sorted by name.
func DatasetFiles(ctx context.Context, address string, options Options) ([]string, error) {
	parts := datasetAddress.FindStringSubmatch(address)
	if parts == nil || !isName(parts[1]) || !isInside(parts[3]) {
		return nil, errors.New("a dataset's file is named as hf://datasets/OWNER/NAME/FILE, with an optional @REVISION after NAME")
	}
	name, pattern, revision := parts[1], parts[3], "main"
	if parts[2] != "" {
		revision, _ = url.PathUnescape(parts[2])
		if !isInside(revision) {
			return nil, errors.New("after @ comes a branch, a tag or a commit")
		}
	}
	isPattern := strings.ContainsAny(pattern, "*?[")
	names, landmark := []string{pattern}, pattern
	if isPattern {
		landmark = ".gitattributes"
	}
	r, err := newRepo("dataset", name, landmark, options)
	if err == nil {
		err = r.resolve(ctx, revision)
	}
	if err == nil && isPattern {
		names, err = r.match(ctx, pattern)
	}
	paths := make([]string, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		paths[i], err = r.File(ctx, names[i])
	}
	return paths, err
}

// A brace is itself, as in Python's patterns.
var literals = strings.NewReplacer("{", `\{`, "}", `\}`)

// match passes over hidden files, such as .gitattributes, unless the pattern asks for them.
func (r *Repo) match(ctx context.Context, pattern string) (names []string, err error) {
	all, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	if slices.Contains(all, pattern) {
		return []string{pattern}, nil
	}
	isHidden := func(name string) bool { return strings.HasPrefix(path.Base(name), ".") }
	for _, name := range all {
		matched, err := doublestar.Match(literals.Replace(pattern), name)
		if err != nil {
			return nil, err
		}
		if matched && (!isHidden(name) || isHidden(pattern)) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("none of its %d files matches; they include %q", len(all), all[:min(len(all), 10)])
	}
	return names, nil
}
