package results

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"lmx/internal/atomicfile"
)

// Write stages a file. Like the other methods that stage, it may be called from several goroutines.
func (f *Folder) Write(name string, write func(io.Writer) error) error {
	hash, staged := sha256.New(), hiddenPath(f.dir, name, arriving)
	err := atomicfile.Write(staged, func(w io.Writer) error { return write(io.MultiWriter(w, hash)) })
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(f.shown, name), err)
	}
	info, err := os.Lstat(staged)
	if err == nil {
		f.note(func() { f.staged[name] = record{stamp: stampOf(info), SHA256: hex.EncodeToString(hash.Sum(nil))} })
	}
	return err
}

// Give stages a file that is the user's from then on, unless one of that name is there.
func (f *Folder) Give(name string, content []byte) error {
	if exists(f.path(name)) {
		return nil
	}
	f.note(func() { f.gifts[name] = true })
	return atomicfile.WriteBytes(hiddenPath(f.dir, name, arriving), content)
}

// WriteFolder stages the folder that create makes, in place of all that earlier runs wrote there. Its files are lasting.
func (f *Folder) WriteFolder(folder string, create func(dir string) error) error {
	made := hiddenPath(f.dir, folder, arriving)
	if err := os.MkdirAll(filepath.Dir(made), 0o777); err != nil {
		return err
	}
	if err := create(made); err != nil {
		return err
	}
	f.note(func() { f.replaced = append(f.replaced, folder) })
	return fs.WalkDir(os.DirFS(made), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return f.take(filepath.Join(made, file), path.Join(folder, file))
	})
}

// take stages a file that other code has written.
func (f *Folder) take(written, name string) error {
	if err := syncFile(written); err != nil {
		return err
	}
	r, err := recordOf(written)
	if err != nil {
		return err
	}
	r.Lasting = true
	f.note(func() { f.staged[name] = r })
	return os.Rename(written, hiddenPath(f.dir, name, arriving))
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (f *Folder) note(update func()) {
	f.staging.Lock()
	defer f.staging.Unlock()
	update()
}

// Commit puts the staged files in place of the last run's, or changes nothing. The file named index is the first to leave and
// the last to arrive, so it is never beside less than it lists.
func (f *Folder) Commit(owner Owner, index string) error {
	c := change{Format: format, Index: index, Leaving: map[string]stamp{}, Arriving: maps.Clone(f.gifts)}
	next := inventory{format, owner, maps.Clone(f.staged)}
	for name, r := range f.staged {
		info, err := os.Lstat(hiddenPath(f.dir, name, arriving))
		if err != nil || stampOf(info) != r.stamp { // as may happen where there are no locks
			return fmt.Errorf("another program changed %s as the results were written; run again", f.shown)
		}
		c.Arriving[name] = true
	}
	names := maps.Clone(f.inventory.Files)
	maps.Copy(names, f.staged)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		needed := c.Arriving[name] || slices.ContainsFunc(f.replaced, func(folder string) bool { return isUnder(name, folder) })
		r := f.inventory.Files[name]
		r.Lasting = r.Lasting || f.isInput(name)
		if r.Lasting && !needed {
			next.Files[name] = r
			continue
		}
		// A file that has changed, and is not in the way, is left to the user.
		info, err := f.replaceable(name)
		if err != nil && needed {
			return err
		}
		if info != nil {
			c.Leaving[name] = stampOf(info)
		}
	}

	text, err := json.MarshalIndent(next, "", "  ")
	if err == nil {
		err = atomicfile.WriteBytes(hiddenPath(f.dir, inventoryFile, arriving), text)
	}
	if err != nil {
		return err
	}
	c.Arriving[inventoryFile] = true
	if info, err := os.Lstat(f.path(inventoryFile)); err == nil {
		c.Leaving[inventoryFile] = stampOf(info)
	}
	if err := c.writeJournal(f.dir); err != nil {
		return err
	}
	return f.behindTwin(c, next)
}
