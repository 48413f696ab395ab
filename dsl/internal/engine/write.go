package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lmx/internal/results"
	"lmx/internal/table"
)

// A writer stages the files of a run, several at a time.
type writer struct {
	folder    *results.Folder
	group     errgroup.Group
	streaming sync.Mutex
}

func (f *writer) add(name string, write func(io.Writer) error) string {
	f.group.Go(func() error { return f.folder.Write(name, write) })
	return name
}

func (f *writer) addBytes(name string, content []byte) string {
	return f.add(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// write puts the run's results in place of the last run's, or changes nothing.
func (w *walk) write(ctx context.Context, dir string, outputs []Output, started time.Time) (err error) {
	folder, err := w.openFolder(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	f := &writer{folder: folder}
	f.group.SetLimit(w.session.Threads())
	m, layouts := w.manifest(started), w.layouts()
	for _, n := range w.Nodes {
		for _, one := range w.states[n].instances {
			m.Steps = append(m.Steps, f.addStep(layouts[one], one)...)
		}
	}
	values := map[string]any{}
	for _, output := range outputs {
		values[output.Name] = output.Value
	}
	f.addBytes(outputsFile, indented(values))
	if err := f.group.Wait(); err != nil {
		return err
	}

	m.Seconds = seconds(time.Since(started))
	f.add(reportFile, w.page(m, outputs).Write)
	f.addBytes(manifestFile, indented(m))
	if err := f.group.Wait(); err != nil {
		return err
	}
	return folder.Commit(w.asOwner(folder), manifestFile)
}

// indented encodes values that are known to be finite.
func indented(v any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return text.Bytes()
}

func (f *writer) addStep(l layout, one *instance) []stepEntry {
	main := stepEntry{Step: one.address, Seconds: seconds(one.elapsed)}
	if t := one.result.Table; t != nil {
		f.addTable(&main, l, t, one.address, true)
	}
	if stream := one.result.Stream; stream != nil {
		// Streams read the store, which serves one caller at a time.
		main.Table = f.add(l.table(), func(w io.Writer) error {
			f.streaming.Lock()
			defer f.streaming.Unlock()
			return stream(w)
		})
	}
	for _, extension := range slices.Sorted(maps.Keys(one.result.Files)) {
		main.Plots = append(main.Plots, f.addBytes(l.plot(extension), one.result.Files[extension]))
	}
	if v := one.result.Verdict; v != nil {
		main.Passed = &v.Passed
	}
	if one.result.Probe != nil {
		main.Probe = f.addBytes(l.probe(), one.result.Probe)
	}
	for name, content := range one.result.Autoencoder {
		main.Autoencoder = path.Dir(f.addBytes(path.Join(l.autoencoder(), name), content))
	}
	if sheet := one.result.Sheet; sheet != nil {
		main.Sheet = l.sheet(sheet)
		f.group.Go(func() error { return f.folder.Give(l.sheet(sheet), sheet) })
	}
	if c := one.result.Checkpoint; c != nil {
		main.Checkpoint = l.checkpoint
		f.group.Go(func() error { return writeCheckpoint(f.folder, l.checkpoint, c) })
	}
	entries := []stepEntry{main}
	for _, name := range slices.Sorted(maps.Keys(one.result.Parts)) {
		if t := one.result.Parts[name]; t.Len() > 0 {
			part := stepEntry{Step: one.address + "." + name}
			f.addTable(&part, l.part(name), t, one.address, partInherits(t, one.address))
			entries = append(entries, part)
		}
	}
	return entries
}

// partInherits is false for a part with ids of its own, which may repeat each row of its input many times.
func partInherits(t *table.Table, origin string) bool { return t.Columns[0].Origin != origin }

func (f *writer) addTable(entry *stepEntry, l layout, t *table.Table, origin string, inherited bool) {
	entry.Rows = new(t.Len())
	entry.Table = f.add(l.table(), savedTable(t, origin, inherited).WriteParquet)
	if tensors := table.Tensors(ownColumns(t, origin)); tensors != nil {
		entry.Tensors = f.add(l.tensors(), tensors.Write)
	}
}

// savedTable has a step's own columns whole. Of earlier steps' columns it
// leaves out the bulky parts, or all if inherited is false.
func savedTable(t *table.Table, origin string, inherited bool) *table.Table {
	saved := &table.Table{Columns: t.Columns[:1:1], Spool: t.Spool}
	for _, c := range t.Columns[1:] {
		if c.Origin == origin {
			saved.Columns = append(saved.Columns, c)
		} else if light, ok := c.Type.Without(table.Activations, table.TokenIDs, table.TokenFloats); ok && inherited {
			saved.Columns = append(saved.Columns, &table.Column{Name: c.Name, Type: light, Values: c.Values})
		}
	}
	return saved
}

func ownColumns(t *table.Table, origin string) []*table.Column {
	return slices.DeleteFunc(slices.Clone(t.Columns[1:]), func(c *table.Column) bool { return c.Origin != origin })
}
