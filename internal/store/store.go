package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	formatFile = "FORMAT"
	formatLine = "lmx store 1"
)

// Store is a folder of buckets. It is not safe for concurrent use, but any
// number of Stores may share the folder.
type Store struct {
	dir     string
	warn    func(string)
	buckets map[Key]*Bucket
}

// Open opens or creates the store in dir. It reports damaged chunks to warn.
func Open(dir string, warn func(string)) (*Store, error) {
	format, err := os.ReadFile(filepath.Join(dir, formatFile))
	switch found := strings.TrimSpace(string(format)); {
	case errors.Is(err, fs.ErrNotExist):
		err = WriteFile(filepath.Join(dir, formatFile), func(w io.Writer) error {
			_, err := fmt.Fprintln(w, formatLine)
			return err
		})
	case err == nil && found != formatLine:
		err = fmt.Errorf("its format is %.40q and this lmx reads %q; upgrade lmx or use another folder", found, formatLine)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache %s: %w", dir, err)
	}
	return &Store{dir: dir, warn: warn, buckets: map[Key]*Bucket{}}, nil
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

// Visit opens a bucket only for as long as use runs, so that a pass over many needs the memory of one.
func (s *Store) Visit(key Key, use func(*Bucket) error) error {
	b, err := s.open(key)
	if err != nil {
		return err
	}
	return errors.Join(use(b), b.close())
}

func (s *Store) open(key Key) (*Bucket, error) {
	name := key.String()
	b, err := openBucket(s, filepath.Join(s.dir, name[:2], name[2:32]))
	if err != nil {
		return nil, fmt.Errorf("reading the cache: %w", err)
	}
	return b, nil
}

// Folder names a folder for a result that is too large to be a record. It may not exist yet.
func (s *Store) Folder(key Key) string { return filepath.Join(s.dir, "folders", key.String()[:32]) }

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
