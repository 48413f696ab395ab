package step

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"lmx/dsl/internal/lang"
)

// Body is a block whose syntax fits its schema.
type Body struct {
	Schema     *Schema
	Name       string
	Range      hcl.Range
	Attributes hcl.Attributes
	Blocks     []*Body
}

// Header returns the block's entry in its parent's HCL schema.
func (s *Schema) Header() hcl.BlockHeaderSchema {
	if s.Named {
		return hcl.BlockHeaderSchema{Type: s.Type, LabelNames: []string{"name"}}
	}
	return hcl.BlockHeaderSchema{Type: s.Type}
}

// Parse checks a block's syntax against the schema, which extra adds to.
func (s *Schema) Parse(block *hcl.Block, extra ...Attribute) (*Body, hcl.Diagnostics) {
	var syntax hcl.BodySchema
	for _, a := range slices.Concat(s.Attributes, extra) {
		syntax.Attributes = append(syntax.Attributes, hcl.AttributeSchema{Name: a.Name})
	}
	for _, nested := range s.Blocks {
		syntax.Blocks = append(syntax.Blocks, nested.Header())
	}
	written, diags := s.withInlineBlocks(block.Body.(*hclsyntax.Body))
	content, more := written.Content(&syntax)
	diags = append(diags, more...)
	body := &Body{Schema: s, Range: block.DefRange, Attributes: content.Attributes}
	if s.Named {
		body.Name = block.Labels[0]
	}

	// A misspelt attribute is one mistake, not also a missing one.
	misspelt := diags.HasErrors()
	for _, a := range s.Attributes {
		if a.Required && content.Attributes[a.Name] == nil && !misspelt {
			diags = append(diags, lang.Errorf(block.DefRange, "Missing required argument",
				"A %s block needs %q. %s", s.Type, a.Name, a.Doc)...)
		}
	}
	for _, block := range content.Blocks {
		schema := s.Blocks[slices.IndexFunc(s.Blocks, func(b *Schema) bool { return b.Type == block.Type })]
		nested, more := schema.Parse(block)
		diags = append(diags, more...)
		for _, earlier := range body.Blocks {
			if earlier.Schema == schema && earlier.Name == nested.Name && !schema.Repeated {
				diags = append(diags, Duplicate(nested.String(), nested.Range, earlier.Range)...)
			}
		}
		body.Blocks = append(body.Blocks, nested)
	}
	return body, diags
}

// Duplicate reports a second declaration of something.
func Duplicate(what string, second, first hcl.Range) hcl.Diagnostics {
	return lang.Errorf(second, "Duplicate declaration", "There is already a %s, on line %d.", what, first.Start.Line)
}

func (b *Body) String() string {
	if b.Schema.Named {
		return fmt.Sprintf("%s %q", b.Schema.Type, b.Name)
	}
	return b.Schema.Type + " block"
}

// CheckName reports a name that a reference could not spell.
func (b *Body) CheckName() hcl.Diagnostics {
	if !b.Schema.Named || hclsyntax.ValidIdentifier(b.Name) {
		return nil
	}
	return lang.Errorf(b.Range, "Invalid name",
		"A name starts with a letter, and holds only letters, digits, underscores and dashes.")
}

// Walk visits each attribute that is evaluated, here and in nested blocks.
func (b *Body) Walk(visit func(Attribute, hcl.Expression)) {
	for _, a := range b.Schema.Attributes {
		if given := b.Attributes[a.Name]; given != nil && !a.Literal {
			visit(a, given.Expr)
		}
	}
	for _, nested := range b.Blocks {
		nested.Walk(visit)
	}
}
