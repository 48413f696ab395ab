package lang

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/runtime/tensor"
)

// reference is the meaning of a.b[0].
func reference(e *hclsyntax.ScopeTraversalExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		root, diags := e.Traversal[:1].TraverseAbs(scope)
		return traverse(root, diags, e.Traversal[1:])
	}
}

// traversal is the meaning of f(x).b[0].
func traversal(e *hclsyntax.RelativeTraversalExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		source, diags := e.Source.Value(scope)
		return traverse(source, diags, e.Traversal)
	}
}

// index is the meaning of a[key].
func index(e *hclsyntax.IndexExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		collection, diags := e.Collection.Value(scope)
		key, more := e.Key.Value(scope)
		return traverse(collection, append(diags, more...), hcl.Traversal{hcl.TraverseIndex{Key: key, SrcRange: e.BracketRange}})
	}
}

func traverse(v cty.Value, diags hcl.Diagnostics, steps hcl.Traversal) (cty.Value, hcl.Diagnostics) {
	for i := 0; i < len(steps) && !diags.HasErrors(); i++ {
		if isSparse(v.Type()) {
			name, _ := StepName(steps[i])
			v = openedFor(v, name)
		}
		if actsAsTensor(v.Type()) && !v.IsNull() {
			v, diags = indexTensor(v, steps[i])
		} else if diags = checkIndex(v, steps[i]); diags == nil {
			v, diags = steps[i].TraversalStep(v)
		}
	}
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	return v, diags
}

// checkIndex gives the index and the length where they do not fit, which HCL's own message leaves out.
func checkIndex(list cty.Value, step hcl.Traverser) hcl.Diagnostics {
	index, isIndex := step.(hcl.TraverseIndex)
	if t := list.Type(); !isIndex || !list.IsKnown() || list.IsNull() || !t.IsListType() && !t.IsTupleType() ||
		index.Key.Type() != cty.Number || !index.Key.IsKnown() || index.Key.IsNull() {
		return nil
	}
	switch place, length := float(index.Key), list.LengthInt(); {
	case place < 0:
		return Errorf(step.SourceRange(), "Invalid index", "The index is %v, and a list counts from 0. To count from its end, write element(list, %[1]v).", place)
	case length == 0:
		return Errorf(step.SourceRange(), "Invalid index", "The index is %v, but the list is empty.", place)
	case place >= float64(length):
		return Errorf(step.SourceRange(), "Invalid index", "The index is %v, but the list has a length of %d, so its last index is %d.", place, length, length-1)
	}
	return nil
}

// indexTensor takes a tensor for a list along its first axis.
func indexTensor(v cty.Value, step hcl.Traverser) (cty.Value, hcl.Diagnostics) {
	index, isIndex := step.(hcl.TraverseIndex)
	if !isIndex || index.Key.Type() == cty.String {
		return cty.DynamicVal, Errorf(step.SourceRange(), "Unsupported attribute", "This is %s, which has no attributes. Choose from it with at(), as in at(t, { layer = 7 }).", describe(v))
	}
	return callTensors(tensorFunc{2, 2, func(c *tensorCall) cty.Value {
		t := c.tensor(0)
		if len(t.Shape()) == 0 {
			c.failf("the tensor has no axis")
			return c.result(t)
		}
		first := t.Shape()[0]
		if !index.Key.IsKnown() || first.Size == tensor.Unknown {
			return c.result(tensor.Take(t, first.Name, Awaited(nil).Tensor))
		}
		place, err := tensor.Axis{Name: "index", Size: first.Size}.Place(c.whole(1, "the index"))
		if c.fail(err); c.err != nil {
			return c.result(t)
		}
		c.args[1], c.parts = Object(map[string]cty.Value{first.Name: cty.NumberIntVal(int64(first.Coordinate(place)))}), nil
		return at(c)
	}}, []cty.Value{v, index.Key}, "t[index]", step.SourceRange())
}

// StepName returns the name in .name or ["name"].
func StepName(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return unescape(step.Name), true
	case hcl.TraverseIndex:
		if key, err := String.Convert(step.Key); err == nil && key.IsKnown() && !key.IsNull() {
			return AsText(key), step.Key.Type() == cty.String
		}
	}
	return "", false
}
