package store

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

var temporaryName = regexp.MustCompile(`^\.[A-Z2-7]{26}\.tmp$`)

// TemporaryBeside names a file or folder that is to become path.
func TemporaryBeside(path string) string {
	return filepath.Join(filepath.Dir(path), "."+rand.Text()+".tmp")
}

// RemoveUnfinished deletes from a folder the temporaries that killed processes left before some time.
func RemoveUnfinished(dir string, before time.Time) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && temporaryName.MatchString(entry.Name()) && info.ModTime().Before(before) {
			os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// WriteFile creates or replaces a file, and its folders, so that a reader or a
// crash sees the whole of it or none.
func WriteFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := TemporaryBeside(path)
	file, err := os.Create(temporary)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 1<<16)
	if err = write(buffer); err == nil {
		err = errors.Join(buffer.Flush(), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		os.Remove(temporary)
	}
	return err
}

// WriteBytes is WriteFile for content that is at hand.
func WriteBytes(path string, content []byte) error {
	return WriteFile(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// A file this fresh could change again within the same tick of a coarse clock.
const settleTime = 2 * time.Second

// FileDigest returns the SHA-256 of a file in hex. It reads the file only if
// its path, size or modification time is new to the store.
func (s *Store) FileDigest(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if time.Since(info.ModTime()).Abs() < settleTime {
		return Digest(path)
	}
	// A digest is true even in a rehearsal, and slow to make again.
	defer func(was bool) { s.Rehearsal = was }(s.Rehearsal)
	s.Rehearsal = false
	record, err := s.Memo(KeyOf("file digest", path, info.Size(), info.ModTime().UnixNano()), func() (Record, error) {
		digest, err := Digest(path)
		return Record{[]byte(digest)}, err
	})
	if err != nil {
		return "", err
	}
	return string(record[0]), nil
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
