package hub

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

var commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)

// cache is one repository's part of the standard cache:
//
//	models--owner--name/blobs/ETAG               a file's content
//	models--owner--name/snapshots/COMMIT/FILE    a relative link to its blob
//	models--owner--name/refs/REVISION            the commit of a branch or tag
//	models--owner--name/.no_exist/COMMIT/FILE    empty: the commit has no such file
//	models--owner--name/trees/COMMIT.json        all the commit's files, if huggingface_hub has listed them
//	.locks/models--owner--name/ETAG.lock         held while the blob is written
//
// A dataset's folder starts with "datasets--", and may have lmx's own list of a commit's files, in .lmx-files-1/COMMIT.
type cache struct{ dir, locks string }

func newCache(root, kind, repo string) cache {
	folder := kind + "s--" + strings.ReplaceAll(repo, "/", "--")
	return cache{filepath.Join(root, folder), filepath.Join(root, ".locks", folder)}
}

func (c cache) blob(etag string) string { return filepath.Join(c.dir, "blobs", etag) }

func (c cache) snapshot(commit, file string) string {
	return filepath.Join(c.dir, "snapshots", commit, file)
}

// commit returns the commit that a revision is known to name, or "".
func (c cache) commit(revision string) string {
	if commitPattern.MatchString(revision) {
		return revision
	}
	text, _ := os.ReadFile(filepath.Join(c.dir, "refs", revision))
	return commitPattern.FindString(strings.TrimSpace(string(text)))
}

func (c cache) setCommit(revision, commit string) error {
	return writeAtomically(filepath.Join(c.dir, "refs", revision), commit)
}

func (c cache) knownMissing(commit, file string) bool {
	if isFile(filepath.Join(c.dir, ".no_exist", commit, file)) {
		return true
	}
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	text, err := os.ReadFile(filepath.Join(c.dir, "trees", commit+".json"))
	if err != nil || json.Unmarshal(text, &tree) != nil || tree.Version != 1 || len(tree.Files) == 0 {
		return false
	}
	_, listed := tree.Files[file]
	return !listed
}

// setMissing only saves a later request, so a cache that cannot be written is no error.
func (c cache) setMissing(commit, file string) {
	_ = writeAtomically(filepath.Join(c.dir, ".no_exist", commit, file), "")
}

// lock waits until no other process or goroutine is writing the blob.
func (c cache) lock(ctx context.Context, etag string) (*flock.Flock, error) {
	if err := errors.Join(os.MkdirAll(c.locks, 0o777), os.MkdirAll(c.blob(""), 0o777)); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(c.locks, etag+".lock"), flock.SetPermissions(0o664))
	_, err := lock.TryLockContext(ctx, 50*time.Millisecond)
	return lock, err
}

// link makes a blob appear in a snapshot.
func (c cache) link(etag, path string) error {
	target, err := filepath.Rel(filepath.Dir(path), c.blob(etag))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if isFile(path) {
		return nil // its link had outlived the blob, and works again
	}
	_ = os.Remove(path)
	if os.Symlink(target, path) == nil {
		return nil
	}
	// Without symbolic links, as is usual on Windows, the snapshot holds the file itself.
	return os.Rename(c.blob(etag), path)
}

func writeAtomically(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_ = file.Chmod(0o644) // caches are often shared between users; some file systems have no modes
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
