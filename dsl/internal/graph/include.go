package graph

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

var includeSchema = &step.Schema{
	Type:     "include",
	Repeated: true,
	Doc: "Takes the blocks of another file as if they were written here. Unlike a module's, they share this file's names, and their paths start from this file's folder. " +
		"A file is taken once, however often it is included.",
	Attributes: []step.Attribute{
		{Name: "source", Type: lang.String, Required: true, Literal: true, Doc: "The file's path, as a plain string."},
	},
}

// blocksOf returns the blocks of one of a module's files, with those of each file that it includes in that block's place.
func (g *Graph) blocksOf(m *Module, path string) (blocks hcl.Blocks, diags hcl.Diagnostics) {
	body, diags := g.parseFile(path)
	if diags.HasErrors() {
		return nil, diags
	}
	var syntax hcl.BodySchema
	for _, schema := range Schemas {
		syntax.Blocks = append(syntax.Blocks, schema.Header())
	}
	content, diags := body.Content(&syntax)
	for _, block := range content.Blocks {
		if block.Type != includeSchema.Type {
			blocks = append(blocks, block)
			continue
		}
		included, more := g.include(m, block)
		blocks, diags = append(blocks, included...), append(diags, more...)
	}
	return blocks, diags
}

func (g *Graph) include(m *Module, block *hcl.Block) (hcl.Blocks, hcl.Diagnostics) {
	body, diags := includeSchema.Parse(block)
	if diags.HasErrors() {
		return nil, diags
	}
	path, diags := sourceFile(m, body.Attributes["source"].Expr)
	if diags.HasErrors() || path == filepath.Clean(m.Path) || slices.Contains(m.included, path) {
		return nil, diags
	} else if len(m.included) == maxModules {
		return nil, lang.Errorf(block.DefRange, "Too many files", "A file may include %d others.", maxModules)
	}
	m.included = append(m.included, path)
	return g.blocksOf(m, path)
}

// OtherFiles has the path of every module and included file, by a name for the manifest.
func (g *Graph) OtherFiles() map[string]string {
	paths := map[string]string{}
	add := func(m *Module) {
		for _, path := range m.included {
			name, _ := filepath.Rel(filepath.Dir(m.Path), path)
			paths[m.Prefix+includeSchema.Type+"."+filepath.ToSlash(name)] = path
		}
	}
	add(g.Top)
	for prefix, m := range g.modules {
		paths[prefix[:len(prefix)-1]] = m.Path
		add(m)
	}
	return paths
}
