package graph

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"lmx/dsl/internal/blocks"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
)

var editSchema = &step.Schema{
	Type:  "edit",
	Named: true,
	Doc: "Names the attributes of an [intervention](#intervention-in-generate), which any step then takes with `intervention { use = edit.NAME }`. " +
		"They mean what they would if they were written in that step, so they may read its `row`, `each` and captures.",
}

// edits are a module's edit blocks, by name.
type edits map[string]*step.Body

func readEdits(all hcl.Blocks) (named edits, diags hcl.Diagnostics) {
	named = edits{}
	syntax := &step.Schema{Type: editSchema.Type, Named: true, Attributes: slices.DeleteFunc(slices.Clone(blocks.Intervention.Attributes), isUse)}
	for _, block := range all.OfType(editSchema.Type) {
		body, more := syntax.Parse(block)
		if diags = slices.Concat(diags, more, body.CheckName()); named[body.Name] != nil {
			diags = append(diags, step.Duplicate(body.String(), body.Range, named[body.Name].Range)...)
		}
		named[body.Name] = body
	}
	return named, diags
}

func isUse(a step.Attribute) bool { return a.Name == "use" }

// expand gives each intervention of a step the attributes of the edit that it uses, unless it has its own.
func (named edits) expand(body *step.Body) (diags hcl.Diagnostics) {
	for _, nested := range body.Blocks {
		use := nested.Attributes["use"]
		if nested.Schema != blocks.Intervention || use == nil {
			continue
		}
		reference, _ := hcl.AbsTraversalForExpr(use.Expr)
		name := ReferencedName(reference)
		if len(reference) != 2 || reference.RootName() != editSchema.Type {
			diags = append(diags, lang.Errorf(use.Expr.Range(), "Invalid reference", "\"use\" must name an edit block, as in edit.NAME.")...)
		} else if named[name] == nil {
			diags = append(diags, lang.Errorf(use.Expr.Range(), "Unknown reference", "The spec declares no edit.%s.%s", name, lang.Suggest(name, slices.Sorted(maps.Keys(named))))...)
		} else {
			own := nested.Attributes
			nested.Attributes = maps.Clone(named[name].Attributes)
			maps.Copy(nested.Attributes, own)
		}
	}
	return diags
}
