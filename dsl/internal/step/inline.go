package step

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"lmx/dsl/internal/lang"
)

// withInlineBlocks returns a body in which each attribute that names a nested block is that block: sampling = { n = 10 }, or
// for blocks with names capture = { last = { token = -1 } }. All the blocks are then in the order in which they are written.
func (s *Schema) withInlineBlocks(written *hclsyntax.Body) (_ *hclsyntax.Body, diags hcl.Diagnostics) {
	body := *written
	body.Attributes, body.Blocks = hclsyntax.Attributes{}, slices.Clone(written.Blocks)
	for name, attribute := range written.Attributes {
		at := slices.IndexFunc(s.Blocks, func(b *Schema) bool { return b.Type == name })
		if at < 0 {
			body.Attributes[name] = attribute
			continue
		}
		members, more := membersOf(attribute)
		if diags = append(diags, more...); !s.Blocks[at].Named {
			body.Blocks = append(body.Blocks, inlineBlock(name, attribute, members))
			continue
		}
		for label, member := range members {
			attributes, more := membersOf(member)
			block := inlineBlock(name, member, attributes)
			block.Labels, block.LabelRanges = []string{label}, []hcl.Range{member.NameRange}
			body.Blocks, diags = append(body.Blocks, block), append(diags, more...)
		}
	}
	slices.SortFunc(body.Blocks, func(a, b *hclsyntax.Block) int { return cmp.Compare(a.TypeRange.Start.Byte, b.TypeRange.Start.Byte) })
	return &body, diags
}

func inlineBlock(blockType string, written *hclsyntax.Attribute, attributes hclsyntax.Attributes) *hclsyntax.Block {
	return &hclsyntax.Block{
		Type: blockType, TypeRange: written.NameRange, OpenBraceRange: written.NameRange, CloseBraceRange: written.SrcRange,
		Body: &hclsyntax.Body{Attributes: attributes, SrcRange: written.SrcRange, EndRange: written.SrcRange},
	}
}

// membersOf takes apart an attribute that is written as an object with plain names.
func membersOf(attribute *hclsyntax.Attribute) (hclsyntax.Attributes, hcl.Diagnostics) {
	object, isObject := lang.Written(attribute.Expr).(*hclsyntax.ObjectConsExpr)
	if !isObject {
		return nil, lang.Errorf(attribute.Expr.Range(), "Invalid block", "%q is a block, so it must be written out, as in %[1]s = { … }.", attribute.Name)
	}
	members := hclsyntax.Attributes{}
	for _, item := range object.Items {
		key, diags := item.KeyExpr.Value(nil)
		if key, _ = lang.String.Convert(key); diags.HasErrors() || !key.IsKnown() || key.IsNull() || members[lang.AsText(key)] != nil {
			return nil, lang.Errorf(item.KeyExpr.Range(), "Invalid name", "The names in %q must differ, and be plain words or strings.", attribute.Name)
		}
		members[lang.AsText(key)] = &hclsyntax.Attribute{
			Name: lang.AsText(key), Expr: item.ValueExpr, NameRange: item.KeyExpr.Range(), SrcRange: hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range()),
		}
	}
	return members, nil
}
