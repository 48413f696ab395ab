package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"lmx/internal/download"
)

var namePattern = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)

// Options are what the downloads of one run share.
type Options = download.Options

// Repo is a model's or a dataset's files: a folder, or one commit on the Hub. It is safe for concurrent use.
type Repo struct {
	folder *folder // if set, nothing else is

	client *client
	cache  cache
	commit string
	// landmark is a file to ask for, to learn a revision's commit. The Hub names that even if the file is absent.
	landmark string
	warnOnce sync.Once
}

// notExist is fs.ErrNotExist in other words.
type notExist struct{ error }

func (notExist) Is(target error) bool { return target == fs.ErrNotExist }

// OpenFiles is Open for a repository that holds something other than a model.
func OpenFiles(ctx context.Context, source string, options Options) (*Repo, error) {
	r, err := Open(ctx, source, options)
	if err != nil {
		return nil, retitled{err}
	}
	return r, nil
}

// retitled is an error that does not call its source a model.
type retitled struct{ error }

func (r retitled) Error() string { return strings.TrimPrefix(r.error.Error(), "model ") }
func (r retitled) Unwrap() error { return r.error }

// Open opens source: a folder if there is one, and otherwise a name on the Hub, optionally as name@revision.
func Open(ctx context.Context, source string, options Options) (*Repo, error) {
	if source == "" {
		return nil, errors.New("no model is named: give a folder, or a Hugging Face name such as openai-community/gpt2")
	}
	dir, err := expandHome(source)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(dir)
	if err == nil && info.IsDir() {
		return &Repo{folder: &folder{dir: dir}}, nil
	}
	if err == nil {
		return nil, fmt.Errorf("model %q is a file: name the folder that holds config.json and the weights", source)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("model %q: %w", source, err)
	}
	name, revision, pinned := strings.Cut(source, "@")
	if !isName(name) {
		return nil, fmt.Errorf("model %q: there is no such folder, and a Hugging Face name looks like owner/name", source)
	}
	if !pinned {
		revision = "main"
	}
	if !isInside(revision) {
		return nil, fmt.Errorf("model %q: after @ comes a branch, a tag or a commit", source)
	}
	r, err := newRepo("model", name, "config.json", options)
	if err != nil {
		return nil, err
	}
	if err := r.resolve(ctx, revision); err != nil {
		return nil, fmt.Errorf("model %q is not a folder, and %w", source, err)
	}
	return r, nil
}

func isName(name string) bool {
	return namePattern.MatchString(name) && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

func newRepo(kind, name, landmark string, options Options) (*Repo, error) {
	s, err := settingsFromEnv()
	if err != nil {
		return nil, err
	}
	s.offline = s.offline || options.Offline
	return &Repo{client: newClient(s, kind, name, options), cache: newCache(s.cacheDir, kind, name), landmark: landmark}, nil
}

// Name returns the name on the Hub, or a folder's full path.
func (r *Repo) Name() (string, error) {
	if r.folder != nil {
		return filepath.Abs(r.folder.dir)
	}
	return r.client.repo, nil
}

// Revision returns the commit, or "" for a folder.
func (r *Repo) Revision() string { return r.commit }

// File returns the path of a file, named with forward slashes, and downloads it first if need be.
//
// The error wraps fs.ErrNotExist if the repository lacks the file. It does not if the Hub cannot be reached, or a download fails.
// Under HF_HUB_OFFLINE, or without access to a cached repository, a file of which nothing is known counts as lacking.
func (r *Repo) File(ctx context.Context, name string) (string, error) {
	if !isInside(name) {
		return "", fmt.Errorf("%q is not the name of a file inside a model's folder", name)
	}
	if r.folder != nil {
		return r.folder.file(name)
	}
	path := r.cache.snapshot(r.commit, name)
	if isFile(path) {
		return path, nil
	}
	err := r.fetch(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && !errors.As(err, new(notExist)) {
		err = errors.New(err.Error()) // such as a cache that was deleted meanwhile
	}
	if err != nil {
		return "", fmt.Errorf("%s of %s: %w", name, r.client.repo, err)
	}
	return path, nil
}

// RareFile is File for one that is seldom needed, so that the cache of a working model may never have been asked about it.
// If the whole Hub is down or out of reach, it counts as lacking, with a warning.
func (r *Repo) RareFile(ctx context.Context, name string) (string, error) {
	_, cached := r.Cached(name)
	_, opened := r.Cached(r.landmark)
	if r.folder != nil || r.client.offline || cached || !opened {
		return r.File(ctx, name)
	}
	if _, known := r.cache.has(r.commit, name); known || r.client.isReachable(ctx, r.commit, r.landmark) {
		return r.File(ctx, name)
	}
	err := fmt.Errorf("%s cannot be reached, so %s is taken to have no %s", r.client.endpoint.Host, r.client.repo, name)
	r.warnOnce.Do(func() { r.client.Warnf("%v", err) })
	return "", notExist{err}
}

// Cached returns the path of a file that needs no download.
func (r *Repo) Cached(name string) (path string, ok bool) {
	if r.folder != nil {
		path = filepath.Join(r.folder.dir, name)
	} else {
		path = r.cache.snapshot(r.commit, name)
	}
	return path, isInside(name) && isFile(path)
}

var errNoSuchFile = notExist{errors.New("the repository has no such file")}

func (r *Repo) fetch(ctx context.Context, name string) error {
	has, known := r.cache.has(r.commit, name)
	switch {
	case known && !has:
		return errNoSuchFile
	case r.client.offline && has:
		return r.forbidden()
	case r.client.offline:
		return notExist{r.forbidden()}
	}
	m, err := r.stat(ctx, r.commit, name)
	switch {
	case errors.As(err, new(noAccess)) && isFile(r.cache.snapshot(r.commit, r.landmark)):
		return r.withoutAccess(ctx, name, err)
	case errors.As(err, new(*download.Transient)):
		return fmt.Errorf("%w; try again later, or set HF_HUB_OFFLINE=1 to use only what is cached", err)
	case err != nil:
		return err
	}
	return r.record(ctx, name, m)
}

// record puts the Hub's answer in the cache: the file, or a mark that there is none.
func (r *Repo) record(ctx context.Context, name string, m metadata) error {
	if m.found {
		return r.download(ctx, name, m)
	}
	if m.commit != r.commit {
		// A mirror's bare 404 for an absent file looks like that of a proxy with nothing behind it.
		landmark, err := r.stat(ctx, r.commit, r.landmark)
		switch {
		case err != nil:
			return err
		case landmark.commit == r.commit:
		case name == r.landmark:
			return errNoSuchFile
		default:
			return fmt.Errorf("%s answers 404 for %s too: check the commit, HF_ENDPOINT and any proxy", r.client.endpoint.Host, r.landmark)
		}
	}
	r.cache.setMissing(r.commit, name)
	return errNoSuchFile
}

// withoutAccess settles whether a cached repository has a file, when the Hub refuses to serve it. A gated one still lists its files.
func (r *Repo) withoutAccess(ctx context.Context, name string, refusal error) error {
	names, err := r.list(ctx)
	switch {
	case errors.As(err, new(noAccess)):
		r.warnOnce.Do(func() {
			r.client.Warnf("%s is taken to have only the files that are cached, since %v", r.client.repo, refusal)
		})
		return notExist{refusal}
	case err != nil:
		return fmt.Errorf("%w; or set HF_HUB_OFFLINE=1 to use only what is cached", refusal)
	case slices.Contains(names, name):
		return refusal
	}
	return errNoSuchFile
}

// stat asks the Hub about a file that the cache knows nothing of.
func (r *Repo) stat(ctx context.Context, revision, name string) (metadata, error) {
	m, err := r.client.stat(ctx, revision, name)
	if errors.As(err, new(*download.Transient)) {
		err = fmt.Errorf("it is not in the cache at %s, while %s cannot be reached: %w", r.client.cacheDir, r.client.endpoint.Host, err)
	}
	return m, err
}

func (r *Repo) forbidden() error {
	if r.client.Offline {
		return download.ErrOffline
	}
	return fmt.Errorf("it is not in the cache at %s, while HF_HUB_OFFLINE forbids downloads", r.client.cacheDir)
}

func unwritable(cause error) error {
	return fmt.Errorf("the model cache cannot be written (%w): set HF_HOME to a folder that can", cause)
}

// isInside reports whether a slash-separated name stays beneath the folder it is joined to.
func isInside(name string) bool { return fs.ValidPath(name) && name != "." && filepath.IsLocal(name) }
