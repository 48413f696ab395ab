package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// DatasetScheme starts the address of a dataset's files, as pandas and huggingface_hub write it.
const DatasetScheme = "hf://"

const maxListingBytes = 64 << 20

// The Hub's own branches are the only ones whose slashes need no escaping.
var datasetAddress = regexp.MustCompile(`^hf://datasets/([^/@]+/[^/@]+)(?:@(refs/convert/[\w.-]+|refs/pr/\d+|[^/]+))?/(.+)$`)

// DatasetFiles downloads what an address such as hf://datasets/owner/name@revision/data/test-*.parquet names,
// unless it is cached. It returns the files' paths, sorted by name. progress is as for [Open].
func DatasetFiles(ctx context.Context, address string, progress func(file string, done, total int64)) ([]string, error) {
	parts := datasetAddress.FindStringSubmatch(address)
	if parts == nil || !isName(parts[1]) || !isInside(parts[3]) {
		return nil, errors.New("a dataset's file is named as hf://datasets/OWNER/NAME/FILE, with an optional @REVISION after NAME")
	}
	name, pattern, revision := parts[1], parts[3], "main"
	if parts[2] != "" {
		if revision, _ = url.PathUnescape(parts[2]); !isInside(revision) {
			return nil, errors.New("after @ comes a branch, a tag or a commit")
		}
	}
	isPattern := strings.ContainsAny(pattern, "*?[")
	names, landmark := []string{pattern}, pattern
	if isPattern {
		landmark = ".gitattributes"
	}
	r, err := newRepo("dataset", name, landmark, progress)
	if err == nil {
		r.commit, err = r.resolve(ctx, revision)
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

func (r *Repo) match(ctx context.Context, pattern string) (names []string, err error) {
	all, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range all {
		matched, err := path.Match(pattern, name)
		if err != nil {
			return nil, err
		}
		if matched {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("none of its %d files matches; they include %q", len(all), all[:min(len(all), 10)])
	}
	return names, nil
}

// list returns the names of all the commit's files, sorted.
func (r *Repo) list(ctx context.Context) (names []string, err error) {
	saved := filepath.Join(r.cache.dir, ".lmx-files-1", r.commit)
	if text, err := os.ReadFile(saved); err == nil && json.Unmarshal(text, &names) == nil {
		return names, nil
	}
	if r.client.offline {
		return nil, fmt.Errorf("its list of files is needed, and %w", r.forbidden())
	}
	if names, err = r.client.list(ctx, r.commit); err != nil {
		return nil, err
	}
	text, _ := json.Marshal(names)
	_ = writeAtomically(saved, string(text)) // it only saves a later request
	return names, nil
}

func (c *client) list(ctx context.Context, commit string) (names []string, err error) {
	var listing struct {
		Siblings []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	err = c.retry(ctx, func() (bool, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, c.stallTimeout, fmt.Errorf("no reply in %v", c.stallTimeout))
		defer cancel()
		reply, err := c.send(ctx, http.MethodGet, fmt.Sprintf("api/%ss/%s/revision/%s", c.kind, c.repo, commit), 0)
		if err != nil {
			return false, err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return false, c.refusal(reply, commit)
		}
		if err := json.NewDecoder(io.LimitReader(reply.Body, maxListingBytes)).Decode(&listing); err != nil {
			return false, transient{error: fmt.Errorf("%s sent no list of files: %w", c.endpoint.Host, err)}
		}
		return false, nil
	})
	for _, file := range listing.Siblings {
		names = append(names, file.Name)
	}
	slices.Sort(names)
	return names, err
}
