package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// A file this fresh could change again within the same tick of a coarse clock. Tests shorten it.
var settleTime = 2 * time.Second

// A stamp changes whenever its file's content does. A program can set the time of modification back, but not the time of change.
// It has no device number, which differs between the hosts that share a file system.
type stamp struct {
	Inode             uint64
	Size              int64
	Modified, Changed int64 // in nanoseconds
}

// FileDigest returns the SHA-256 of a file in hex. It reads the file only if its stamp is new to the store.
func (s *Store) FileDigest(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path) // the commits of a Hub model share its unchanged files
	}
	if err != nil {
		return "", err
	}
	mark, ok := stampOf(path)
	if !ok || time.Since(time.Unix(0, mark.Changed)).Abs() < settleTime {
		return Digest(path)
	}
	// A digest is true even in a rehearsal, and slow to make again.
	defer func(was bool) { s.Rehearsal = was }(s.Rehearsal)
	s.Rehearsal = false
	record, err := s.Memo(KeyOf("file digest", path, mark), func() (Record, error) {
		digest, err := Digest(path)
		return Record{[]byte(digest)}, err
	})
	if err != nil {
		return "", err
	}
	return string(record[0]), nil
}

// FileDigests returns each file's by its name.
func (s *Store) FileDigests(paths []string) (digests map[string]string, err error) {
	digests = map[string]string{}
	for _, path := range paths {
		if digests[filepath.Base(path)], err = s.FileDigest(path); err != nil {
			return nil, err
		}
	}
	return digests, nil
}

// ConvertedFolder names the folder for the quantized weights of a model whose files have these digests.
func (s *Store) ConvertedFolder(digests map[string]string) string {
	return s.Folder(KeyOf("converted weights", digests))
}

// Digest reads files one after another, and returns their SHA-256 in hex.
func Digest(paths ...string) (string, error) {
	hash := sha256.New()
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
