package engine

import (
	"path"
	"slices"
	"strings"

	"lmx/dsl/internal/step"
	"lmx/internal/table"

	"lmx/dsl/internal/graph"
)

const (
	manifestFile = "manifest.json"
	outputsFile  = "outputs.json"
	reportFile   = "report.html"
)

// A layout names the files of one instance in the folder of results.
type layout struct {
	name       string // its modules, name and keys
	typedName  string // with its block's type too
	checkpoint string // empty unless it makes one
}

// layouts needs no results, so it also serves before the run.
func (w *walk) layouts() map[*instance]layout {
	layouts, checkpoints := map[*instance]layout{}, map[string]bool{}
	for _, n := range w.Nodes {
		modules := ""
		for m := n.Module; m.Caller != nil; m = m.Caller {
			modules = "module." + fileName(m.Name) + "." + modules
		}
		for _, one := range w.states[n].instances {
			name := fileName(n.Name)
			for _, key := range one.keys {
				name += "@" + fileName(key)
			}
			l := layout{name: modules + name, typedName: modules + n.Root + "." + name}
			if makesCheckpoint(n) {
				l.checkpoint = path.Join("checkpoints", l.name)
				if checkpoints[l.checkpoint] { // a bake and a train of one name
					l.checkpoint = path.Join("checkpoints", l.typedName)
				}
				checkpoints[l.checkpoint] = true
			}
			layouts[one] = l
		}
	}
	return layouts
}

func makesCheckpoint(n *graph.Node) bool { return n.Root == "bake" || n.Root == "train" }

// part is the layout of a step's further table.
func (l layout) part(name string) layout { return layout{typedName: l.typedName + "." + name} }

func (l layout) table() string   { return path.Join("tables", l.typedName+".parquet") }
func (l layout) tensors() string { return path.Join("tensors", l.typedName+".safetensors") }
func (l layout) probe() string   { return path.Join("probes", l.name+".safetensors") }

func (l layout) autoencoder() string { return path.Join("autoencoders", l.name) }

// sheet depends on the content, so that a new sheet never takes the place of one that someone has filled in.
func (l layout) sheet(content []byte) string {
	return path.Join("sheets", l.name+"-"+table.ContentID(string(content))[:8]+".csv")
}

func (l layout) plot(extension string) string {
	if l.checkpoint != "" { // a plot block may have a training's name
		return path.Join("plots", l.typedName+extension)
	}
	return path.Join("plots", l.name+extension)
}

// foreseen lists the files that an instance will write, from the outline of its result. A checkpoint's are not known.
func (l layout) foreseen(n *graph.Node, one *instance) (names []string) {
	addTable := func(l layout, t *table.Table) {
		names = append(names, l.table())
		if slices.ContainsFunc(ownColumns(t, one.address), func(c *table.Column) bool { return c.Type.Holds(table.Activations) }) {
			names = append(names, l.tensors())
		}
	}
	if one.result.Table != nil {
		addTable(l, one.result.Table)
	}
	for name, t := range one.result.Parts {
		addTable(l.part(name), t)
	}
	switch {
	case n.Root == "candidates":
		names = append(names, l.table())
	case n.Root == "plot", n.Root == "train":
		names = append(names, l.plot(".png"), l.plot(".svg"))
	case n.Root == "sae" && n.Body.Attributes["source"] == nil:
		names = append(names, path.Join(l.autoencoder(), "cfg.json"), path.Join(l.autoencoder(), "sae_weights.safetensors"))
	case n.Root == "probe" && slices.ContainsFunc(n.Body.Blocks, func(b *step.Body) bool { return b.Schema.Type == "save" }):
		names = append(names, l.probe())
	}
	return names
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
