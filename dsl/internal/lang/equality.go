package lang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// binary is the meaning of an operator with two operands.
func binary(e *hclsyntax.BinaryOpExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		a, aDiags := e.LHS.Value(scope)
		b, bDiags := e.RHS.Value(scope)
		failed := aDiags.HasErrors() || bDiags.HasErrors()
		if op := operators[e.Op]; onTensors(e.Op, a, b) {
			if failed {
				return cty.DynamicVal, append(aDiags, bDiags...)
			}
			return callTensors(op.tensorFunc, []cty.Value{a, b}, op.name, e.Range())
		}
		if isComparison := e.Op.Type == cty.Bool && e.Op.ShortCircuit == nil; !isComparison {
			run := *e
			run.LHS, run.RHS = evaluated(e.LHS, a, aDiags), evaluated(e.RHS, b, bDiags)
			v, diags := run.Value(nil)
			return unlessFailed(unlessUntyped(v, a, b), diags), diags
		} else if failed {
			return cty.UnknownVal(cty.Bool), append(aDiags, bDiags...)
		}
		v, diags := comparison(e, a, b)
		return unlessUntyped(v, a, b), diags
	}
}

// unlessFailed forgets the type of a failed operation, which may have been one on tensors, so that it causes no further errors.
func unlessFailed(v cty.Value, diags hcl.Diagnostics) cty.Value {
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

// unlessUntyped forgets the type of an unknown result if an operand, or its items, may yet prove to be tensors.
func unlessUntyped(result cty.Value, operands ...cty.Value) cty.Value {
	if !result.IsKnown() && slices.ContainsFunc(operands, func(v cty.Value) bool {
		return !v.IsNull() && (v.Type() == cty.DynamicPseudoType || hasItems(v.Type()) && slices.Contains(itemTypes(v.Type()), cty.DynamicPseudoType))
	}) {
		return cty.DynamicVal
	}
	return result
}

// unaryOperator is the meaning of -a and !a.
func unaryOperator(e *hclsyntax.UnaryOpExpr) meaning {
	return func(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		a, diags := e.Val.Value(scope)
		if op := operators[e.Op]; !diags.HasErrors() && onTensors(e.Op, a) {
			return callTensors(op.tensorFunc, []cty.Value{a}, op.name, e.Range())
		}
		run := *e
		run.Val = evaluated(e.Val, a, diags)
		v, diags := run.Value(nil)
		return unlessUntyped(v, a), diags
	}
}

// comparison refuses operands of different kinds, which HCL would find unequal or convert.
func comparison(e *hclsyntax.BinaryOpExpr, a, b cty.Value) (cty.Value, hcl.Diagnostics) {
	a, b = whollyOpened(a), whollyOpened(b)
	var err, otherErr error
	if !a.IsNull() && !b.IsNull() {
		a, err = Listed(a)
		b, otherErr = Listed(b)
	}
	if err := cmp.Or(err, otherErr); err != nil {
		return cty.UnknownVal(cty.Bool), Errorf(e.Range(), "Wrong type", "In this comparison, %v.", err)
	} else if err := checkComparable(a.Type(), b.Type()); err != nil && !holdsType(cty.TupleVal([]cty.Value{a, b}).Type(), actsAsTensor) {
		return cty.UnknownVal(cty.Bool), Errorf(e.Range(), "Wrong type", "This compares %v.", err)
	} else if e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual {
		return equality(e, a, b)
	}
	return ordering(e, a, b)
}

// equality goes by content. In HCL's own, a column's list never equals a literal, which is a tuple.
func equality(e *hclsyntax.BinaryOpExpr, a, b cty.Value) (cty.Value, hcl.Diagnostics) {
	if !a.IsWhollyKnown() || !b.IsWhollyKnown() {
		return cty.UnknownVal(cty.Bool), nil
	}
	return cty.BoolVal(same(a, b) == (e.Op == hclsyntax.OpEqual)), nil
}

func ordering(e *hclsyntax.BinaryOpExpr, a, b cty.Value) (cty.Value, hcl.Diagnostics) {
	run := *e
	run.LHS, run.RHS = evaluated(e.LHS, a, nil), evaluated(e.RHS, b, nil)
	return run.Value(nil)
}

func hasItems(t cty.Type) bool { return t.IsListType() || t.IsTupleType() || t.IsSetType() }
func hasNames(t cty.Type) bool { return t.IsMapType() || t.IsObjectType() }

// kindName names the values that can be compared with those of a type.
func kindName(t cty.Type) string {
	switch {
	case t == cty.String:
		return "text"
	case hasItems(t):
		return "a list"
	case hasNames(t):
		return "an object"
	}
	return withArticle(t.FriendlyName())
}

// A clash is the kinds of two values that are never equal.
type clash [2]string

func (c clash) Error() string { return c[0] + " with " + c[1] + "; " + c.remedy() }

func (c clash) remedy() string {
	has := func(kind string) bool { return slices.Contains(c[:], kind) }
	switch {
	case has("a list"):
		return "use contains(), or pick one item"
	case has("an object"):
		return "name one of the object's attributes"
	case has("text") && has("a number"):
		return "convert one of them with tonumber() or tostring(), or give the dataset's column a type"
	case has("text") && has("a bool"):
		return "convert one of them with tobool() or tostring(), or give the dataset's column a type"
	}
	return "write true or false, or turn a bool into a number with x ? 1 : 0"
}

// checkComparable returns the clash between two types, or between the parts of them that a comparison would pair.
func checkComparable(s, t cty.Type) error {
	switch {
	case s == cty.DynamicPseudoType || t == cty.DynamicPseudoType:
		return nil
	case kindName(s) != kindName(t):
		return clash{kindName(s), kindName(t)}
	case s.IsTupleType() && t.IsTupleType():
		for i := range min(s.Length(), t.Length()) {
			if err := checkComparable(s.TupleElementType(i), t.TupleElementType(i)); err != nil {
				return err
			}
		}
	case s.IsObjectType() && t.IsObjectType():
		theirs := t.AttributeTypes()
		for _, name := range slices.Sorted(maps.Keys(s.AttributeTypes())) {
			if other, shared := theirs[name]; shared {
				if err := checkComparable(s.AttributeType(name), other); err != nil {
					return err
				}
			}
		}
	case hasItems(s) || hasNames(s):
		return checkComparable(elementType(s), elementType(t))
	}
	return nil
}

// same compares two known values. If either is a set, order and repeats do not count.
func same(a, b cty.Value) bool {
	a, b = opened(a), opened(b)
	switch s, t := a.Type(), b.Type(); {
	case a.IsNull() || b.IsNull():
		return a.IsNull() && b.IsNull()
	case hasItems(s) && hasItems(t) && (s.IsSetType() || t.IsSetType()):
		these, those := a.AsValueSlice(), b.AsValueSlice()
		return newBag(these).holdsAll(those) && newBag(those).holdsAll(these)
	case hasItems(s) && hasItems(t):
		return a.LengthInt() == b.LengthInt() && slices.EqualFunc(a.AsValueSlice(), b.AsValueSlice(), same)
	case hasNames(s) && hasNames(t):
		return maps.EqualFunc(a.AsValueMap(), b.AsValueMap(), same)
	case s == cty.Number && t == cty.Number:
		// cty compares decimal forms, so that 0.1 is the same at any precision. That is slow, so it comes last.
		return a.AsBigFloat().Cmp(b.AsBigFloat()) == 0 || float(a) == float(b) && a.RawEquals(b)
	}
	return a.RawEquals(b)
}

// keyOf returns a text that two known values share if they are the same, and seldom otherwise.
func keyOf(v cty.Value) string {
	v = opened(v)
	switch t := v.Type(); {
	case v.IsNull() || !v.IsKnown():
		return ""
	case t == cty.String:
		return v.AsString()
	case t == cty.Number:
		return strconv.FormatFloat(float(v)+0, 'g', -1, 64) // adding 0 turns -0 into 0
	case t == cty.Bool:
		return strconv.FormatBool(v.True())
	case t.IsCapsuleType():
		return fmt.Sprintf("%p", v.EncapsulatedValue())
	}
	var keys []string
	for name, item := range v.Elements() {
		if hasNames(v.Type()) {
			keys = append(keys, name.AsString()+"="+keyOf(item))
		} else {
			keys = append(keys, keyOf(item))
		}
	}
	slices.Sort(keys) // a set is the same as any list with its items
	return strings.Join(slices.Compact(keys), ",")
}

// A bag finds known values by their content.
type bag map[string][]cty.Value

func newBag(values []cty.Value) bag {
	b := make(bag, len(values))
	for _, v := range values {
		b.add(v)
	}
	return b
}

// add reports whether v is new.
func (b bag) add(v cty.Value) bool {
	key := keyOf(v)
	if holds(b[key], v) {
		return false
	}
	b[key] = append(b[key], v)
	return true
}

func (b bag) holds(v cty.Value) bool { return holds(b[keyOf(v)], v) }

func (b bag) holdsAll(values []cty.Value) bool {
	return !slices.ContainsFunc(values, func(v cty.Value) bool { return !b.holds(v) })
}

func holds(list []cty.Value, value cty.Value) bool {
	return slices.ContainsFunc(list, func(item cty.Value) bool { return same(item, value) })
}
