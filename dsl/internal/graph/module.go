package graph

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

const maxModules = 1000

var ModuleSchema = &step.Schema{
	Type:  "module",
	Named: true,
	Doc: "The blocks of another file. Every other attribute sets one of its variables, to any value, table or model, and its outputs are read as `module.NAME.OUTPUT`. " +
		"With `for_each` they are `module.NAME[KEY].OUTPUT`. Its steps are called `module.NAME.TYPE.STEP`, and add columns and draw samples as they would in the spec itself.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Literal: true, Doc: "The file's path from this one, as a plain string."},
	},
}

// A Module is one use of a file: the spec itself, or a module block.
type Module struct {
	Prefix string // of its nodes' addresses
	Name   string
	Path   string
	Caller *Module
	// included has the paths of the files whose blocks it takes as its own.
	included []string
	// ForEach is the node of its for_each, or nil. repeats has that of each module that has one, from the spec down to this.
	ForEach *Node
	Repeats []*Node
}

// call declares the nodes of a module block, and binds its variables.
func (g *Graph) call(caller *Module, block *hcl.Block) hcl.Diagnostics {
	arguments, diags := block.Body.JustAttributes()
	m := &Module{Prefix: caller.Prefix + "module." + block.Labels[0] + ".", Name: block.Labels[0], Caller: caller}
	diags = append(diags, (&step.Body{Schema: ModuleSchema, Name: m.Name, Range: block.DefRange}).CheckName()...)
	if !diags.HasErrors() {
		diags = g.locate(m, block, arguments["source"])
	}
	if diags.HasErrors() {
		return diags
	}
	g.modules[m.Prefix], m.Repeats = m, caller.Repeats
	if a := arguments[ForEach.Name]; a != nil {
		m.ForEach = &Node{Module: caller, Root: m.Prefix + a.Name, Schema: ModuleSchema, at: a.Range, Expr: a.Expr}
		m.Repeats, g.Nodes = append(slices.Clip(m.Repeats), m.ForEach), append(g.Nodes, m.ForEach)
	}
	if diags = g.declare(m); diags.HasErrors() {
		return diags
	}

	declared := g.names(m, VariableRoot)
	for _, a := range inSourceOrder(arguments) {
		switch variable := g.ByAddress[m.Prefix+VariableRoot+"."+a.Name]; {
		case a.Name == "source", a.Name == ForEach.Name:
		case variable == nil:
			diags = append(diags, lang.Errorf(a.NameRange, "Unknown variable", "%s has no variable %q.%s", m.Path, a.Name, lang.Suggest(a.Name, declared))...)
		default:
			variable.Expr = a.Expr
		}
	}
	for _, name := range declared {
		switch n := g.ByAddress[m.Prefix+VariableRoot+"."+name]; {
		case name == "source", name == ForEach.Name:
			diags = append(diags, lang.Errorf(n.at, "Reserved name", "A module block has a %q of its own, so it could never set this variable. Rename it.", name)...)
		case n.Expr == nil && n.Body.Attributes["default"] == nil && !diags.HasErrors():
			diags = append(diags, lang.Errorf(block.DefRange, "Missing required argument", "The variable %q of %s has no default. Set it here.", name, m.Path)...)
		}
	}
	return diags
}

func (g *Graph) locate(m *Module, block *hcl.Block, source *hcl.Attribute) hcl.Diagnostics {
	switch {
	case g.modules[m.Prefix] != nil:
		return lang.Errorf(block.DefRange, "Duplicate declaration", "There is already a module %q.", m.Name)
	case len(g.modules) == maxModules:
		return lang.Errorf(block.DefRange, "Too many modules", "A spec may use %d, counting those inside others.", maxModules)
	case source == nil:
		return lang.Errorf(block.DefRange, "Missing required argument", "A module block needs \"source\", the path of its file.")
	}
	path, diags := sourceFile(m.Caller, source.Expr)
	if m.Path = path; diags.HasErrors() {
		return diags
	}
	file, _ := os.Stat(m.Path)
	for outer := m.Caller; outer != nil; outer = outer.Caller {
		if other, err := os.Stat(outer.Path); err == nil && os.SameFile(file, other) {
			return lang.Errorf(source.Expr.Range(), "Cycle", "%s would hold itself.", m.Path)
		}
	}
	return nil
}

// sourceFile finds the file that a module or an include block of a module names.
func sourceFile(m *Module, source hcl.Expression) (string, hcl.Diagnostics) {
	given, diags := source.Value(nil)
	if diags.HasErrors() || given.Type() != cty.String || given.IsNull() {
		return "", lang.Errorf(source.Range(), "Invalid source", "This source is a path in quotes, with no references.")
	}
	path := filepath.Clean(lang.AsText(given))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(m.Path), path)
	}
	if file, err := os.Stat(path); err != nil || file.IsDir() {
		return "", lang.Errorf(source.Range(), "Cannot read the file", "There is no file %s.", path)
	}
	return path, nil
}

// OutputsRead finds the output of a module that a reference names, or all if it names none.
func (g *Graph) OutputsRead(from *Module, reference hcl.Traversal) (outputs []*Node, diags hcl.Diagnostics) {
	name := ReferencedName(reference)
	m := g.modules[from.Prefix+"module."+name+"."]
	if m == nil {
		var names []string
		for _, other := range g.modules {
			if other.Caller == from {
				names = append(names, other.Name)
			}
		}
		slices.Sort(names)
		return nil, lang.Errorf(reference.SourceRange(), "Unknown reference", "The spec declares no module.%s.%s", name, lang.Suggest(name, names))
	}
	names, only := g.names(m, OutputSchema.Type), ""
	if m.ForEach == nil {
		only = ReferencedName(reference[1:])
	} else if _, named := ModuleKey(reference); named {
		only = ReferencedName(reference[2:])
	}
	if slices.Contains(names, only) {
		names = []string{only}
	} else if only != "" || len(names) == 0 {
		return nil, lang.Errorf(reference.SourceRange(), "Unknown reference", "%s has no output %q.%s", m.Path, only, lang.Suggest(only, names))
	}
	for _, name := range names {
		outputs = append(outputs, g.ByAddress[m.Prefix+OutputSchema.Type+"."+name])
	}
	return outputs, nil
}

// ModuleKey returns the KEY of module.NAME["KEY"].
func ModuleKey(reference hcl.Traversal) (key string, named bool) {
	if len(reference) < 3 {
		return "", false
	}
	return lang.StepName(reference[2])
}

// Argument is the value of a module's variable. Null selects its default, as in any block.
func Argument(n *Node, call *step.Call) cty.Value {
	args := call.Decode(n.Body)
	value, at := cty.NullVal(cty.DynamicPseudoType), args.Range("default")
	if n.Expr != nil {
		var diags hcl.Diagnostics
		value, diags = lang.Evaluate(n.Expr, call.Scope)
		at = n.Expr.Range()
		call.Report(diags)
	}
	if value.IsNull() {
		value = args.Value("default")
	}
	want := declaredType(args)
	converted, err := lang.Conform(value, want)
	if err != nil {
		call.Report(wrongType(at, n, want, err))
	} else if converted.IsWhollyKnown() {
		call.Report(checkOneOf(n, converted))
	}
	return converted
}
