package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// outageMemory is how long a Hub that could not be reached is left alone, so that each optional file does not wait again.
const outageMemory = 30 * time.Second

var namePattern = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)

// Repo is a model's or a dataset's files: a folder, or one commit on the Hub. It is safe for concurrent use.
type Repo struct {
	folder string // if set, nothing else is

	client *client
	cache  cache
	commit string
	// landmark is a file to ask for, to learn a revision's commit. The Hub names that even if the file is absent.
	landmark string
	progress func(file string, done, total int64)
	outage   atomic.Pointer[outage]
}

type outage struct {
	cause error
	at    time.Time
}

// notExist is fs.ErrNotExist in other words.
type notExist struct{ error }

func (notExist) Is(target error) bool { return target == fs.ErrNotExist }

// Open opens source: a folder if there is one, and otherwise a name on the Hub, optionally as name@revision.
//
// progress, which may be nil, hears of each download as it advances. total is 0 while the size is unknown, and the
// last call for a file has done equal to total.
func Open(ctx context.Context, source string, progress func(file string, done, total int64)) (*Repo, error) {
	if source == "" {
		return nil, errors.New("no model is named: give a folder, or a Hugging Face name such as openai-community/gpt2")
	}
	folder, err := expandHome(source)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(folder)
	if err == nil && info.IsDir() {
		return &Repo{folder: folder}, nil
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
	r, err := newRepo("model", name, "config.json", progress)
	if err != nil {
		return nil, err
	}
	if r.commit, err = r.resolve(ctx, revision); err != nil {
		return nil, fmt.Errorf("model %q is not a folder, and %w", source, err)
	}
	return r, nil
}

func isName(name string) bool {
	return namePattern.MatchString(name) && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

func newRepo(kind, name, landmark string, progress func(file string, done, total int64)) (*Repo, error) {
	s, err := settingsFromEnv()
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	return &Repo{client: &client{s, kind, name}, cache: newCache(s.cacheDir, kind, name), landmark: landmark, progress: progress}, nil
}

func (r *Repo) resolve(ctx context.Context, revision string) (string, error) {
	if commit := r.cache.commit(revision); commit != "" {
		return commit, nil
	}
	m, err := r.stat(ctx, revision, r.landmark)
	if err != nil {
		return "", err
	}
	if m.commit == "" {
		return "", r.client.noSuchRepo()
	}
	if err := r.cache.setCommit(revision, m.commit); err != nil {
		return "", unwritable(err)
	}
	return m.commit, nil
}

// Revision returns the commit, or "" for a folder.
func (r *Repo) Revision() string { return r.commit }

// File returns the path of a file, named with forward slashes, and downloads it first if need be.
//
// The error wraps fs.ErrNotExist if the repository lacks the file, or if it is not cached and the Hub cannot be asked.
// It does not if a file that exists fails to download.
func (r *Repo) File(ctx context.Context, name string) (string, error) {
	if !isInside(name) {
		return "", fmt.Errorf("%q is not the name of a file inside a model's folder", name)
	}
	if r.folder != "" {
		return r.fileInFolder(name)
	}
	path := r.cache.snapshot(r.commit, name)
	if isFile(path) {
		return path, nil
	}
	if err := r.fetch(ctx, name, path); err != nil {
		return "", fmt.Errorf("%s of %s: %w", name, r.client.repo, err)
	}
	return path, nil
}

// Cached returns the path of a file that needs no download.
func (r *Repo) Cached(name string) (path string, ok bool) {
	if path = filepath.Join(r.folder, name); r.folder == "" {
		path = r.cache.snapshot(r.commit, name)
	}
	return path, isInside(name) && isFile(path)
}

func (r *Repo) fileInFolder(name string) (string, error) {
	path := filepath.Join(r.folder, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", notExist{fmt.Errorf("the folder %s has no %s", r.folder, name)}
	} else if err != nil {
		return "", err
	}
	return path, nil
}

func (r *Repo) fetch(ctx context.Context, name, path string) error {
	missing := notExist{errors.New("the repository has no such file")}
	if r.cache.knownMissing(r.commit, name) {
		return missing
	}
	m, err := r.stat(ctx, r.commit, name)
	if err != nil {
		return err
	}
	if !m.found {
		if m.commit == r.commit || r.servesCommit(ctx) {
			r.cache.setMissing(r.commit, name)
		}
		return missing
	}
	if m.commit != r.commit {
		return fmt.Errorf("%s offers commit %s in place of %s: check HF_ENDPOINT", r.client.endpoint.Host, m.commit, r.commit)
	}
	lock, err := r.cache.lock(ctx, m.etag)
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return unwritable(err)
	}
	defer lock.Close()
	if isFile(path) {
		return nil // whoever held the lock fetched it
	}
	d := download{client: r.client, metadata: m, file: name, progress: r.progress}
	if err := d.to(ctx, r.cache.blob(m.etag)); errors.As(err, new(transient)) {
		return fmt.Errorf("%w; run again to continue the download", err)
	} else if err != nil {
		return err
	}
	return r.cache.link(m.etag, path)
}

// servesCommit tells a mirror's bare 404 for an absent file from that of a wrong endpoint, which must not be remembered.
func (r *Repo) servesCommit(ctx context.Context) bool {
	m, err := r.stat(ctx, r.commit, r.landmark)
	return err == nil && m.commit == r.commit
}

// stat asks the Hub about a file, if it can be asked.
func (r *Repo) stat(ctx context.Context, revision, name string) (metadata, error) {
	if r.client.offline {
		return metadata{}, r.forbidden()
	}
	if last := r.outage.Load(); last != nil && time.Since(last.at) < outageMemory {
		return metadata{}, last.cause
	}
	m, err := r.client.stat(ctx, revision, name)
	if errors.As(err, new(transient)) {
		err = notExist{fmt.Errorf("it is not in the cache at %s, while %s cannot be reached: %w",
			r.client.cacheDir, r.client.endpoint.Host, err)}
		r.outage.Store(&outage{err, time.Now()})
	}
	return m, err
}

func (r *Repo) forbidden() error {
	return notExist{fmt.Errorf("it is not in the cache at %s, while HF_HUB_OFFLINE forbids downloads", r.client.cacheDir)}
}

func unwritable(cause error) error {
	return fmt.Errorf("the model cache cannot be written (%w): set HF_HOME to a folder that can", cause)
}

// isInside reports whether a slash-separated name stays beneath the folder it is joined to.
func isInside(name string) bool { return fs.ValidPath(name) && name != "." && filepath.IsLocal(name) }
