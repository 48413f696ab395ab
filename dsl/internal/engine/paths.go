package engine

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"

	"lmx/dsl/internal/graph"
)

// resolve places a path that an expression of n gave, and notes that the run reads it.
func (w *walk) resolve(n *graph.Node, keys []string, expr hcl.Expression, path string) string {
	placed := w.place(n, keys, expr, path)
	w.reads.Store(placed, true)
	return placed
}

// pathsRead lists the files and folders that the spec has named so far, with the
// matches of a pattern, and the links in a folder.
func (w *walk) pathsRead() (paths []string) {
	for key := range w.reads.Range {
		path := key.(string)
		matches, _ := filepath.Glob(path) // a path need not be a valid pattern
		paths = append(append(paths, path), matches...)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	return paths
}

// place gives a path to whoever wrote its first element: the command line, a variable file, the spec or a module.
func (w *walk) place(n *graph.Node, keys []string, expr hcl.Expression, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir := filepath.Dir(n.Module.Path)
	seen := map[*graph.Node]bool{}
	var trace func(*graph.Node, []string, hcl.Expression)
	trace = func(from *graph.Node, keys []string, expr hcl.Expression) {
		m := from.Sees()
		for _, reference := range expr.Variables() {
			sources := []*graph.Node{w.ByAddress[m.Prefix+reference.RootName()+"."+graph.ReferencedName(reference)]}
			switch reference.RootName() {
			case graph.ModuleSchema.Type:
				sources, _ = w.OutputsRead(m, reference)
			case graph.EachRoot:
				trace(from, keys, from.Each())
			}
			for _, source := range sources {
				if source == nil || seen[source] {
					continue
				}
				own, holds := w.copyHolding(source, keys[:len(m.Repeats)], reference, path)
				switch seen[source] = true; {
				case source.Schema == graph.LocalsSchema, source.Schema == graph.FunctionSchema:
					trace(source, own, source.Expr)
				case !holds:
				case source.Schema == graph.OutputSchema:
					dir = filepath.Dir(source.Module.Path)
					trace(source, own, source.Body.Attributes["value"].Expr)
				case source.Schema == graph.VariableSchema && source.Expr != nil:
					if given, _ := lang.Evaluate(source.Expr, w.withModuleKey(source, own, w.scope(source, own))); !given.IsNull() {
						dir = filepath.Dir(m.Caller.Path)
						trace(source, own, source.Expr)
					}
				case source.Schema == graph.VariableSchema && m == w.Top:
					dir = cmp.Or(w.Inputs[source.Name].Dir, dir)
				}
			}
		}
	}
	trace(n, keys, expr)
	return filepath.Join(dir, path)
}

// copyHolding completes keys, which may lack the last, to name a copy of n whose value starts the path.
// That is the copy which the reference names, if it does.
func (w *walk) copyHolding(n *graph.Node, keys []string, reference hcl.Traversal, path string) (_ []string, found bool) {
	value := w.valueAt(n, keys)
	if len(keys) == len(n.Module.Repeats) {
		return keys, startsPath(value, path)
	}
	copies := lang.Attributes(value)
	candidates := slices.Sorted(maps.Keys(copies))
	if key, named := graph.ModuleKey(reference); named && slices.Contains(candidates, key) {
		candidates = []string{key}
	}
	for _, key := range candidates {
		if startsPath(copies[key], path) {
			return append(slices.Clip(keys), key), true
		}
	}
	return nil, false
}

// startsPath reports whether a string in v is path, or a folder that leads to it.
func startsPath(v cty.Value, path string) bool {
	for _, part := range cty.DeepValues(v) {
		if part.Type() == cty.String && part.IsKnown() && !part.IsNull() && lang.AsText(part) != "" {
			start := strings.TrimSuffix(filepath.ToSlash(lang.AsText(part)), "/")
			if strings.HasPrefix(filepath.ToSlash(path)+"/", start+"/") {
				return true
			}
		}
	}
	return false
}
