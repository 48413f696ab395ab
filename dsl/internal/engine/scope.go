package engine

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"

	"lmx/dsl/internal/graph"
)

// scope has what a node refers to, in the copy of its module that keys name.
func (w *walk) scope(n *graph.Node, keys []string) *hcl.EvalContext {
	return lang.NewScope(w.namesSeen(n, keys).objects())
}

func (w *walk) namesSeen(n *graph.Node, keys []string) names {
	seen := keys[:len(n.Sees().Repeats)]
	byRoot, outputs := names{}, map[*graph.Module]map[string]cty.Value{}
	for _, needed := range n.Needs {
		switch m := needed.Module; {
		case needed.Name == "":
		case m == n.Sees():
			byRoot.set(needed.Root, needed.Name, w.valueAt(needed, seen))
		case outputs[m] == nil:
			outputs[m] = map[string]cty.Value{}
			fallthrough
		default:
			outputs[m][needed.Name] = w.valueAt(needed, seen)
		}
	}
	for m, values := range outputs {
		if m.ForEach != nil {
			values = byKey(values)
		}
		byRoot.set(graph.ModuleSchema.Type, m.Name, lang.Object(values))
	}
	return byRoot
}

// withModuleKey adds "each" for a variable that a module block with for_each sets.
func (w *walk) withModuleKey(n *graph.Node, keys []string, scope *hcl.EvalContext) *hcl.EvalContext {
	if last := len(n.Sees().Repeats); last < len(keys) {
		return withEach(scope, keys[last], w.valueAt(n.Module.ForEach, keys))
	}
	return scope
}

func (w *walk) valueAt(n *graph.Node, keys []string) cty.Value {
	value := w.states[n].value
	for _, key := range keys {
		value = lang.Attribute(value, key)
	}
	return value
}

// byKey turns each output's value for each key into each key's outputs.
func byKey(outputs map[string]cty.Value) map[string]cty.Value {
	copies := names{}
	for name, values := range outputs {
		for key, value := range lang.Attributes(values) {
			copies.set(key, name, value)
		}
	}
	return copies.objects()
}

func withEach(scope *hcl.EvalContext, key string, value cty.Value) *hcl.EvalContext {
	scope = scope.NewChild()
	scope.Variables = map[string]cty.Value{graph.EachRoot: lang.Object(map[string]cty.Value{"key": lang.Text(key), "value": value})}
	return scope
}

type names map[string]map[string]cty.Value

func (n names) set(outer, inner string, value cty.Value) {
	if n[outer] == nil {
		n[outer] = map[string]cty.Value{}
	}
	n[outer][inner] = value
}

func (n names) objects() map[string]cty.Value {
	objects := map[string]cty.Value{}
	for outer, values := range n {
		objects[outer] = lang.Object(values)
	}
	return objects
}
