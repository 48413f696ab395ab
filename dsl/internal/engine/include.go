package engine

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
func (s *Spec) blocksOf(m *module, path string) (blocks hcl.Blocks, diags hcl.Diagnostics) {
	body, diags := s.parseFile(path)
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
		included, more := s.include(m, block)
		blocks, diags = append(blocks, included...), append(diags, more...)
	}
	return blocks, diags
}

func (s *Spec) include(m *module, block *hcl.Block) (hcl.Blocks, hcl.Diagnostics) {
	body, diags := includeSchema.Parse(block)
	if diags.HasErrors() {
		return nil, diags
	}
	path, diags := sourceFile(m, body.Attributes["source"].Expr)
	if diags.HasErrors() || path == filepath.Clean(m.path) || slices.Contains(m.included, path) {
		return nil, diags
	} else if len(m.included) == maxModules {
		return nil, lang.Errorf(block.DefRange, "Too many files", "A file may include %d others.", maxModules)
	}
	m.included = append(m.included, path)
	return s.blocksOf(m, path)
}

// otherFiles has the path of every module and included file, by a name for the manifest.
func (s *Spec) otherFiles() map[string]string {
	paths := map[string]string{}
	add := func(m *module) {
		for _, path := range m.included {
			name, _ := filepath.Rel(filepath.Dir(m.path), path)
			paths[m.prefix+includeSchema.Type+"."+filepath.ToSlash(name)] = path
		}
	}
	add(s.top)
	for prefix, m := range s.modules {
		paths[prefix[:len(prefix)-1]] = m.path
		add(m)
	}
	return paths
}
