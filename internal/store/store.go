package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lmx/internal/atomicfile"
)

const (
	formatFile = "FORMAT"
	formatLine = "lmx store 1"
)

// Store is a folder of buckets. It is not safe for concurrent use, but any
// number of Stores may share the folder.
type Store struct {
	// User is noted beside what is opened from now on.
	User User
	// In a Rehearsal, records stay in memory with noise for their arrays. Rehearsed counts the bytes that they would take.
	Rehearsal bool
	Rehearsed int64

	dir     string
	warn    func(string)
	buckets map[Key]*Bucket
	noise   noise
}

// Locate returns the cache's folder: the one named, or else $LMX_CACHE, or else lmx in the user's cache folder.
func Locate(named string) (string, error) {
	if dir := cmp.Or(named, os.Getenv("LMX_CACHE")); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a cache folder with --cache or LMX_CACHE", err)
	}
	return filepath.Join(dir, "lmx"), nil
}

// Open opens or creates the store in dir. It reports damaged chunks to warn.
func Open(dir string, warn func(string)) (*Store, error) {
	found, err := checkFormat(dir)
	if err != nil {
		return nil, err
	}
	if !found {
		err = atomicfile.WriteBytes(filepath.Join(dir, formatFile), []byte(formatLine+"\n"))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache %s: %w", dir, err)
	}
	return &Store{dir: dir, warn: warn, buckets: map[Key]*Bucket{}}, nil
}

func checkFormat(dir string) (found bool, err error) {
	format, err := os.ReadFile(filepath.Join(dir, formatFile))
	switch line := strings.TrimSpace(string(format)); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err == nil && line != formatLine:
		err = fmt.Errorf("its format is %.40q and this lmx reads %q; upgrade lmx or use another folder", line, formatLine)
	}
	if err != nil {
		return false, fmt.Errorf("cannot use the cache %s: %w", dir, err)
	}
	return true, nil
}

// Refresh reads the chunks that other processes have committed to the open buckets.
func (s *Store) Refresh() error {
	for _, b := range s.buckets {
		if err := b.refresh(); err != nil {
			return fmt.Errorf("reading the cache: %w", err)
		}
	}
	return nil
}

// Bucket opens the bucket with the given key, and checks its chunks.
func (s *Store) Bucket(key Key) (*Bucket, error) {
	if b, ok := s.buckets[key]; ok {
		return b, nil
	}
	b, err := s.open(key)
	if err == nil {
		s.buckets[key] = b
	}
	return b, err
}

// Release closes a bucket, if it is open. None of its records may be used afterwards.
func (s *Store) Release(key Key) error {
	b, ok := s.buckets[key]
	if delete(s.buckets, key); !ok {
		return nil
	}
	return b.close()
}

// Visit opens a bucket only for as long as use runs, so that a pass over many needs the memory of one.
func (s *Store) Visit(key Key, use func(*Bucket) error) error {
	b, err := s.open(key)
	if err != nil {
		return err
	}
	return errors.Join(use(b), b.close())
}

func (s *Store) open(key Key) (*Bucket, error) {
	name, now := key.String(), time.Now()
	b := &Bucket{store: s, dir: filepath.Join(s.dir, name[:2], name[2:32]), records: map[Key]Record{}, loaded: map[string]bool{}, opened: now, lastCommit: now}
	if err := b.refresh(); err != nil {
		return nil, fmt.Errorf("reading the cache: %w", err)
	}
	return b, nil
}

// Folder names a folder for a result that is too large to be a record. It may not exist yet.
func (s *Store) Folder(key Key) string {
	dir := filepath.Join(s.dir, foldersFolder, key.String()[:32])
	_ = os.MkdirAll(filepath.Dir(dir), 0o777) // whoever writes to the folder reports a failure
	s.noteUse(dir)
	return dir
}

// Memo returns the record stored under key, computing and committing it first
// if there is none.
func (s *Store) Memo(key Key, compute func() (Record, error)) (Record, error) {
	b, err := s.Bucket(key)
	if err != nil {
		return nil, err
	}
	if record, ok := b.Get(key); ok {
		return record, nil
	}
	record, err := compute()
	if err != nil {
		return nil, err
	}
	if err := b.Put(key, record); err != nil {
		return nil, err
	}
	return record, b.Commit()
}

// Close commits what is pending. No record may be used afterwards.
func (s *Store) Close() error {
	var errs []error
	for _, b := range s.buckets {
		errs = append(errs, b.close())
	}
	s.buckets = nil
	return errors.Join(errs...)
}
