package engine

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

var moduleSchema = &step.Schema{
	Type:  "module",
	Named: true,
	Doc: "The blocks of another file. Every other attribute sets one of its variables, to any value, table or model, and its outputs are read as `module.NAME.OUTPUT`. " +
		"With `for_each` they are `module.NAME[KEY].OUTPUT`. Its steps are called `module.NAME.TYPE.STEP`, and add columns and draw samples as they would in the spec itself.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Literal: true, Doc: "The file's path from this one, as a plain string."},
	},
}

// A module is one use of a file: the spec itself, or a module block.
type module struct {
	prefix string // of its nodes' addresses
	name   string
	path   string
	caller *module
	// included has the paths of the files whose blocks it takes as its own.
	included []string
	// forEach is the node of its for_each, or nil. repeats has that of each module that has one, from the spec down to this.
	forEach *node
	repeats []*node
}

// call declares the nodes of a module block, and binds its variables.
func (s *Spec) call(caller *module, block *hcl.Block) hcl.Diagnostics {
	arguments, diags := block.Body.JustAttributes()
	m := &module{prefix: caller.prefix + "module." + block.Labels[0] + ".", name: block.Labels[0], caller: caller}
	diags = append(diags, (&step.Body{Schema: moduleSchema, Name: m.name, Range: block.DefRange}).CheckName()...)
	if !diags.HasErrors() {
		diags = s.locate(m, block, arguments["source"])
	}
	if diags.HasErrors() {
		return diags
	}
	s.modules[m.prefix], m.repeats = m, caller.repeats
	if a := arguments[ForEach.Name]; a != nil {
		m.forEach = &node{module: caller, root: m.prefix + a.Name, schema: moduleSchema, at: a.Range, expr: a.Expr}
		m.repeats, s.nodes = append(slices.Clip(m.repeats), m.forEach), append(s.nodes, m.forEach)
	}
	if diags = s.declare(m); diags.HasErrors() {
		return diags
	}

	declared := s.names(m, variableRoot)
	for _, a := range inSourceOrder(arguments) {
		switch variable := s.byAddress[m.prefix+variableRoot+"."+a.Name]; {
		case a.Name == "source", a.Name == ForEach.Name:
		case variable == nil:
			diags = append(diags, lang.Errorf(a.NameRange, "Unknown variable", "%s has no variable %q.%s", m.path, a.Name, lang.Suggest(a.Name, declared))...)
		default:
			variable.expr = a.Expr
		}
	}
	for _, name := range declared {
		switch n := s.byAddress[m.prefix+variableRoot+"."+name]; {
		case name == "source", name == ForEach.Name:
			diags = append(diags, lang.Errorf(n.at, "Reserved name", "A module block has a %q of its own, so it could never set this variable. Rename it.", name)...)
		case n.expr == nil && n.body.Attributes["default"] == nil && !diags.HasErrors():
			diags = append(diags, lang.Errorf(block.DefRange, "Missing required argument", "The variable %q of %s has no default. Set it here.", name, m.path)...)
		}
	}
	return diags
}

func (s *Spec) locate(m *module, block *hcl.Block, source *hcl.Attribute) hcl.Diagnostics {
	switch {
	case s.modules[m.prefix] != nil:
		return lang.Errorf(block.DefRange, "Duplicate declaration", "There is already a module %q.", m.name)
	case len(s.modules) == maxModules:
		return lang.Errorf(block.DefRange, "Too many modules", "A spec may use %d, counting those inside others.", maxModules)
	case source == nil:
		return lang.Errorf(block.DefRange, "Missing required argument", "A module block needs \"source\", the path of its file.")
	}
	path, diags := sourceFile(m.caller, source.Expr)
	if m.path = path; diags.HasErrors() {
		return diags
	}
	file, _ := os.Stat(m.path)
	for outer := m.caller; outer != nil; outer = outer.caller {
		if other, err := os.Stat(outer.path); err == nil && os.SameFile(file, other) {
			return lang.Errorf(source.Expr.Range(), "Cycle", "%s would hold itself.", m.path)
		}
	}
	return nil
}

// sourceFile finds the file that a module or an include block of a module names.
func sourceFile(m *module, source hcl.Expression) (string, hcl.Diagnostics) {
	given, diags := source.Value(nil)
	if diags.HasErrors() || given.Type() != cty.String || given.IsNull() {
		return "", lang.Errorf(source.Range(), "Invalid source", "This source is a path in quotes, with no references.")
	}
	path := filepath.Clean(lang.AsText(given))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(m.path), path)
	}
	if file, err := os.Stat(path); err != nil || file.IsDir() {
		return "", lang.Errorf(source.Range(), "Cannot read the file", "There is no file %s.", path)
	}
	return path, nil
}

// outputsRead finds the output of a module that a reference names, or all if it names none.
func (s *Spec) outputsRead(from *module, reference hcl.Traversal) (outputs []*node, diags hcl.Diagnostics) {
	name := referencedName(reference)
	m := s.modules[from.prefix+"module."+name+"."]
	if m == nil {
		var names []string
		for _, other := range s.modules {
			if other.caller == from {
				names = append(names, other.name)
			}
		}
		slices.Sort(names)
		return nil, lang.Errorf(reference.SourceRange(), "Unknown reference", "The spec declares no module.%s.%s", name, lang.Suggest(name, names))
	}
	names, only := s.names(m, outputSchema.Type), ""
	if m.forEach == nil {
		only = referencedName(reference[1:])
	} else if _, named := moduleKey(reference); named {
		only = referencedName(reference[2:])
	}
	if slices.Contains(names, only) {
		names = []string{only}
	} else if only != "" || len(names) == 0 {
		return nil, lang.Errorf(reference.SourceRange(), "Unknown reference", "%s has no output %q.%s", m.path, only, lang.Suggest(only, names))
	}
	for _, name := range names {
		outputs = append(outputs, s.byAddress[m.prefix+outputSchema.Type+"."+name])
	}
	return outputs, nil
}

// moduleKey returns the KEY of module.NAME["KEY"].
func moduleKey(reference hcl.Traversal) (key string, named bool) {
	if len(reference) < 3 {
		return "", false
	}
	return lang.StepName(reference[2])
}

// argument is the value of a module's variable. Null selects its default, as in any block.
func argument(n *node, call *step.Call) cty.Value {
	args := call.Decode(n.body)
	value, at := cty.NullVal(cty.DynamicPseudoType), args.Range("default")
	if n.expr != nil {
		var diags hcl.Diagnostics
		value, diags = lang.Evaluate(n.expr, call.Scope)
		at = n.expr.Range()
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
