package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lmx/internal/results"
	"lmx/internal/table"
)

// openFolder locks the folder of results, and refuses it if the run would destroy anything there that is not the spec's to replace.
func (w *walk) openFolder(ctx context.Context, dir string) (*results.Folder, error) {
	folder, err := results.Open(ctx, dir, func() { w.session.Display.Printf("Waiting for another run to finish writing to %s", dir) })
	if err != nil {
		return nil, err
	}
	if err := w.claimFolder(folder, dir); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func (w *walk) claimFolder(folder *results.Folder, dir string) error {
	previous, _ := readManifest(dir) // one that cannot be read is not adopted, and so is in the way
	owner, listed := folder.Owner()
	switch {
	case listed && !w.isOwner(folder, owner):
		return anotherSpec(dir, filepath.Join(dir, owner.Path))
	case !listed && previous != nil && !w.mayHaveWritten(previous):
		return anotherSpec(dir, previous.Spec)
	case previous != nil && len(previous.Targets) == 0 && len(w.Targets) > 0:
		return fmt.Errorf("%s holds the results of a whole run, and --target would leave only a part; use another --out, or none", dir)
	}
	if !listed {
		if err := adopt(folder, previous); err != nil {
			return err
		}
	}
	folder.Protect(w.pathsRead()...)
	names, layouts := []string{manifestFile, outputsFile, reportFile}, w.layouts()
	for _, n := range w.Nodes {
		for _, one := range w.states[n].instances {
			names = append(names, layouts[one].foreseen(n, one)...)
			if makesCheckpoint(n) {
				names = append(names, modelFiles(dir, layouts[one].checkpoint)...)
			}
		}
	}
	slices.Sort(names)
	return folder.Check(slices.Compact(names)...)
}

func anotherSpec(dir, spec string) error {
	return fmt.Errorf("%s holds the results of another spec, %s; use another --out, or move or delete that folder", dir, spec)
}

func (w *walk) asOwner(folder *results.Folder) results.Owner {
	place, err := results.RealPath(w.Path)
	if err != nil { // it was a pipe
		place = w.Path
	}
	path, err := filepath.Rel(folder.Dir(), place)
	if err != nil { // it is on another drive
		path = place
	}
	return results.Owner{Path: w.Secrets.Hide(filepath.ToSlash(path)), Place: table.ContentID(place), SHA256: w.hashOf(w.Path)}
}

// isOwner knows a spec by its place or, if it has been moved, by its text. A copy is another spec: it has other data beside it.
func (w *walk) isOwner(folder *results.Folder, owner results.Owner) bool {
	self, path := w.asOwner(folder), filepath.Join(folder.Dir(), owner.Path)
	return owner.Path == self.Path || owner.Place == self.Place || sameFile(path, w.Path) || owner.SHA256 == self.SHA256 && isMissing(path)
}

// mayHaveWritten judges by a manifest alone, which does not say from where its spec was named.
func (w *walk) mayHaveWritten(m *manifest) bool {
	if !isMissing(m.Spec) {
		return sameFile(m.Spec, w.Path)
	}
	return filepath.Base(m.Spec) == filepath.Base(w.Path) || m.SpecHash == w.hashOf(w.Path)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// adopt finds lmx's files in a folder that has no list of them, as the first release left it. m may be nil.
// Such a folder has no hashes, so a file counts as changed if it is younger than the run.
func adopt(folder *results.Folder, m *manifest) error {
	modified := func(name string) time.Time {
		info, err := os.Lstat(filepath.Join(folder.Dir(), name))
		if err != nil || !info.Mode().IsRegular() || !filepath.IsLocal(name) {
			return time.Time{}
		}
		return info.ModTime()
	}
	written := map[string]time.Time{} // the latest that lmx could have
	isCopy := true                    // and so its times say nothing
	if m != nil {
		end := modified(manifestFile)
		isCopy = end.Sub(m.Started.Add(time.Duration(m.Seconds*float64(time.Second)))).Abs() > 3*time.Second
		for _, name := range m.files() {
			written[name] = end
		}
		written[reportFile] = end.Add(10 * time.Second) // it may be finished after the manifest
	}
	lasting := map[string]bool{}
	checkpoints, _ := fs.Glob(os.DirFS(folder.Dir()), "checkpoints/*/"+checkpointMark)
	for _, mark := range checkpoints {
		for _, name := range modelFiles(folder.Dir(), filepath.ToSlash(filepath.Dir(mark))) {
			written[name], lasting[name] = modified(mark), true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if at := modified(name); at.IsZero() || !isCopy && at.After(written[name]) {
			continue
		}
		if err := folder.Adopt(name, lasting[name]); err != nil {
			return err
		}
	}
	return nil
}
