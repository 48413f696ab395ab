package engine

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lmx/internal/store"
	"lmx/internal/table"
)

const (
	tablesFolder  = "tables"
	tensorsFolder = "tensors"
	plotsFolder   = "plots"
	probesFolder  = "probes"
)

// folder writes the files of a run, several at a time.
type folder struct {
	dir       string
	group     errgroup.Group
	streaming sync.Mutex

	checkpoints map[string]bool
}

func (f *folder) add(name string, write func(io.Writer) error) string {
	f.group.Go(func() error { return store.WriteFile(filepath.Join(f.dir, name), write) })
	return name
}

func (f *folder) addBytes(name string, content []byte) string {
	return f.add(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func (w *walk) write(dir string, outputs []Output, started time.Time) error {
	previous, _ := readManifest(dir)
	f := &folder{dir: dir, checkpoints: map[string]bool{}}
	f.group.SetLimit(w.session.Threads())
	m := w.manifest(started)
	for _, n := range w.nodes {
		for _, one := range w.states[n].instances {
			m.Steps = append(m.Steps, f.addStep(n, one)...)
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
	f.add("report.html", w.page(m, outputs).Write)
	f.addBytes(manifestFile, indented(m))
	if err := f.group.Wait(); err != nil {
		return err
	}
	if previous != nil {
		removeStale(dir, previous.files(), m.files())
	}
	for _, folder := range []string{".", tablesFolder, tensorsFolder, plotsFolder, probesFolder, sheetsFolder, checkpointsFolder} {
		store.RemoveUnfinished(filepath.Join(dir, folder), started)
	}
	return nil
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

// removeStale deletes the files of steps that the spec no longer has.
func removeStale(dir string, before, now []string) {
	kept := map[string]bool{}
	for _, name := range now {
		kept[name] = true
	}
	for _, name := range before {
		ours := slices.Contains([]string{tablesFolder, tensorsFolder, plotsFolder, probesFolder}, path.Dir(name))
		if ours && filepath.IsLocal(name) && !kept[name] {
			os.Remove(filepath.Join(dir, name))
		}
	}
}

func (f *folder) addStep(n *node, one *instance) []stepEntry {
	name, modules := fileName(n.name), ""
	for _, key := range one.keys {
		name += "@" + fileName(key)
	}
	for m := n.module; m.caller != nil; m = m.caller {
		modules = "module." + fileName(m.name) + "." + modules
	}
	base := modules + n.root + "." + name
	name = modules + name
	main := stepEntry{Step: one.address, Seconds: seconds(one.elapsed)}
	if t := one.result.Table; t != nil {
		f.addTable(&main, base, t, one.address, true)
	}
	if stream := one.result.Stream; stream != nil {
		// Streams read the store, which serves one caller at a time.
		main.Table = f.add(path.Join(tablesFolder, base+".parquet"), func(w io.Writer) error {
			f.streaming.Lock()
			defer f.streaming.Unlock()
			return stream(w)
		})
	}
	plotName := name
	if one.result.Figure != nil { // a plot block may have the same name
		plotName = base
	}
	for _, extension := range slices.Sorted(maps.Keys(one.result.Files)) {
		main.Plots = append(main.Plots, f.addBytes(path.Join(plotsFolder, plotName+extension), one.result.Files[extension]))
	}
	if v := one.result.Verdict; v != nil {
		main.Passed = &v.Passed
	}
	if one.result.Probe != nil {
		main.Probe = f.addBytes(path.Join(probesFolder, name+".safetensors"), one.result.Probe)
	}
	if one.result.Sheet != nil {
		main.Sheet = f.addSheet(name, one.result.Sheet)
	}
	if c := one.result.Checkpoint; c != nil {
		main.Checkpoint = path.Join(checkpointsFolder, name)
		if f.checkpoints[main.Checkpoint] { // a bake and a train of one name
			main.Checkpoint = path.Join(checkpointsFolder, base)
		}
		f.checkpoints[main.Checkpoint] = true
		f.group.Go(func() error { return writeCheckpoint(filepath.Join(f.dir, main.Checkpoint), c) })
	}
	entries := []stepEntry{main}
	for _, name := range slices.Sorted(maps.Keys(one.result.Parts)) {
		if t := one.result.Parts[name]; t.Len() > 0 {
			part := stepEntry{Step: one.address + "." + name}
			// A part with ids of its own may repeat each row of its input many times.
			f.addTable(&part, base+"."+name, t, one.address, t.Columns[0].Origin != one.address)
			entries = append(entries, part)
		}
	}
	return entries
}

// addTable writes a step's own columns whole. Of earlier steps' columns it
// leaves out the bulky parts, or all if inherited is false.
func (f *folder) addTable(entry *stepEntry, base string, t *table.Table, origin string, inherited bool) {
	saved := &table.Table{Columns: t.Columns[:1:1], Spool: t.Spool}
	var own []*table.Column
	for _, c := range t.Columns[1:] {
		if c.Origin == origin {
			own, saved.Columns = append(own, c), append(saved.Columns, c)
		} else if light, ok := c.Type.Without(table.Activations, table.TokenIDs, table.TokenFloats); ok && inherited {
			saved.Columns = append(saved.Columns, &table.Column{Name: c.Name, Type: light, Values: c.Values})
		}
	}
	entry.Rows = new(t.Len())
	entry.Table = f.add(path.Join(tablesFolder, base+".parquet"), saved.WriteParquet)
	if tensors := table.Tensors(own); tensors != nil {
		entry.Tensors = f.add(path.Join(tensorsFolder, base+".safetensors"), tensors.Write)
	}
}

// fileName is name if every file system can hold it and tell it from others.
// Otherwise it is a safe likeness with a hash.
func fileName(name string) string {
	safe := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	if safe == name && len(name) <= 64 {
		return name
	}
	return safe[:min(len(safe), 64)] + "~" + table.ContentID(name)[:8]
}
