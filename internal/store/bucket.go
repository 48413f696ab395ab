package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lmx/internal/atomicfile"
	"lmx/internal/mapped"
)

const (
	chunkSuffix = ".chunk"
	// A chunk is committed when it is this large, or as old as commitInterval.
	commitBytes = 32 << 20
	// Larger chunks are mapped, so that activations stay on disk until they are
	// read. Mapping the small ones too would run into the system's limit.
	mapBytes = 256 << 10
)

// commitInterval bounds what a crash can lose. It grows with a step's age, so that a week's chunks
// stay well under the 65,530 mappings that Linux allows a process.
func commitInterval(age time.Duration) time.Duration {
	return min(max(age/100, 2*time.Second), time.Minute)
}

// Bucket is a set of records.
type Bucket struct {
	store      *Store
	dir        string
	records    map[Key]Record
	madeUp     map[Key]bool
	loaded     map[string]bool // the chunks' paths
	pending    []byte
	opened     time.Time
	lastCommit time.Time
	mappings   [][]byte
}

func (b *Bucket) refresh() error {
	entries, err := os.ReadDir(b.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(b.dir, entry.Name())
		if !strings.HasSuffix(path, chunkSuffix) || b.loaded[path] {
			continue
		}
		switch err := b.load(path); {
		case errors.Is(err, errDamaged):
			b.store.warn(fmt.Sprintf("%s is damaged; its rows will be computed again", path))
			os.Remove(path)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return nil
}

func (b *Bucket) load(path string) error {
	if b.loaded[path] = true; len(b.loaded) == 1 {
		b.store.noteUse(b.dir)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < mapBytes {
		chunk, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		return b.add(chunk)
	}
	chunk, err := mapped.Map(file)
	if err != nil {
		return err
	}
	defer mapped.Reading(len(chunk))
	if err := b.add(chunk); err != nil {
		return errors.Join(err, mapped.Unmap(chunk)) // Windows cannot delete a file that is mapped
	}
	b.mappings = append(b.mappings, chunk)
	return nil
}

func (b *Bucket) add(chunk []byte) error {
	records, err := parseChunk(chunk)
	maps.Copy(b.records, records)
	return err
}

// Get returns a committed record, which is valid until the store is closed, or the visit ends.
func (b *Bucket) Get(key Key) (Record, bool) {
	record, ok := b.records[key]
	return record, ok
}

// Put copies a record into the pending chunk, and commits that if it is due.
func (b *Bucket) Put(key Key, record Record) error {
	if b.store.Rehearsal {
		b.rehearse(key, record)
		return nil
	}
	b.pending = appendRecord(b.pending, key, record)
	if len(b.pending) >= commitBytes || time.Since(b.lastCommit) >= commitInterval(time.Since(b.opened)) {
		return b.Commit()
	}
	return nil
}

// Commit writes the pending records to disk, and makes them visible to Get.
func (b *Bucket) Commit() error {
	if len(b.pending) == 0 {
		return nil
	}
	chunk := sealChunk(b.pending)
	b.pending, b.lastCommit = nil, time.Now()
	path := filepath.Join(b.dir, strings.ToLower(rand.Text())+chunkSuffix)
	err := atomicfile.WriteBytes(path, chunk)
	if err == nil {
		err = b.load(path)
	}
	if err != nil {
		return fmt.Errorf("writing to the cache: %w", err)
	}
	return nil
}

func (b *Bucket) close() error {
	errs := []error{b.Commit()}
	for _, m := range b.mappings {
		errs = append(errs, mapped.Unmap(m))
	}
	b.records, b.mappings = nil, nil
	return errors.Join(errs...)
}
