package lang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/internal/table"
	"lmx/runtime/tensor"
)

// A tensorFunc is a function of tensors. It takes from least to most arguments.
type tensorFunc struct {
	least, most int
	build       func(*tensorCall) cty.Value
}

// A tensorCall reads a call's arguments. After the first that is wrong, null or not known well enough, all give stand-ins.
type tensorCall struct {
	args  []cty.Value
	parts []*Tensor // the tensors among them
	err   error
}

// callTensors runs a function of tensors, and reports its mistake at a place.
func callTensors(f tensorFunc, args []cty.Value, what string, at hcl.Range) (cty.Value, hcl.Diagnostics) {
	if len(args) < f.least || len(args) > f.most {
		return cty.DynamicVal, Errorf(at, "Wrong number of arguments", "With tensors, write %s.", what)
	}
	c := &tensorCall{args: args}
	switch v := f.build(c); {
	case c.err == nil:
		return v, nil
	case errors.Is(c.err, ErrNull) && isTensor(v.Type()):
		return cty.NullVal(tensorType), nil
	case errors.Is(c.err, ErrNull):
		return cty.NullVal(cty.DynamicPseudoType), nil
	case errors.Is(c.err, ErrUnknownShape) && (isTensor(v.Type()) || v.Type() == cty.Number):
		return UnknownTensor, nil
	case errors.Is(c.err, ErrUnknownShape):
		return cty.DynamicVal, nil
	}
	return cty.DynamicVal, Errorf(at, "Invalid tensor operation", "In %s, %v.", what, c.err)
}

// fail keeps the first error.
func (c *tensorCall) fail(err error) { c.err = cmp.Or(c.err, err) }

func (c *tensorCall) failf(format string, args ...any) { c.fail(fmt.Errorf(format, args...)) }

func (c *tensorCall) has(i int) bool { return i < len(c.args) }

// of returns a value as a tensor that the result is made of.
func (c *tensorCall) of(v cty.Value) *Tensor {
	t := AsTensor(v)
	c.fail(t.Err())
	c.parts = append(c.parts, t)
	return t
}

func (c *tensorCall) tensor(i int) *tensor.Tensor { return c.of(c.args[i]).Tensor }

// plain returns an argument that must be of a type and known.
func (c *tensorCall) plain(i int, name string, t Type) any {
	v, err := t.Convert(c.args[i])
	switch {
	case err != nil:
		c.failf("%s must be %v", name, err)
	case !v.IsWhollyKnown():
		c.fail(ErrUnknownShape)
	case v.IsNull():
		c.fail(ErrNull)
	default:
		plain, err := FromCty(v)
		c.fail(err)
		return plain
	}
	return nil
}

func (c *tensorCall) whole(i int, name string) int {
	x, _ := c.plain(i, name, Whole).(float64)
	return int(x)
}

func (c *tensorCall) axis(i int) string {
	name, _ := c.plain(i, "an axis's name", axisName).(string)
	return name
}

var axisName = Type{"string", primitive(cty.String)}

// axes reads a name or a list of names. Without the argument they are all of t's.
func (c *tensorCall) axes(i int, t *tensor.Tensor) (names []string) {
	if !c.has(i) {
		return t.Shape().Names()
	}
	given := c.plain(i, "the axes", Either(axisName, ListOf(axisName)))
	if name, isOne := given.(string); isOne {
		return []string{name}
	}
	for _, name := range asItems[any](given) {
		names = append(names, name.(string))
	}
	return names
}

// named returns the attributes of an object, in the order of their names.
func (c *tensorCall) named(v cty.Value, example string) (names []string, values map[string]cty.Value) {
	switch v = opened(v); {
	case v.IsNull():
		c.fail(ErrNull)
	case v.Type() != cty.DynamicPseudoType && !hasNames(v.Type()):
		c.failf("the axes must be an object, such as %s, not %s", example, describe(v))
	case !v.IsKnown():
		c.fail(ErrUnknownShape)
	default:
		values = Attributes(v)
	}
	return slices.Sorted(maps.Keys(values)), values
}

// result is a tensor that the call made, with the origin of its arguments.
func (c *tensorCall) result(t *tensor.Tensor) cty.Value {
	return c.resultFrom(t, joined(t.Shape(), c.parts))
}

// resultFrom computes a tensor with no axes at once, since that is a number.
func (c *tensorCall) resultFrom(t *tensor.Tensor, origin Origin) cty.Value {
	if c.fail(t.Err()); c.err != nil {
		return UnknownTensor
	}
	if len(t.Shape()) == 0 && !t.Varies() {
		values, err := t.Values()
		if c.fail(err); err != nil {
			return cty.UnknownVal(cty.Number)
		}
		return number(values[0])
	}
	inPass := t.Varies() && slices.ContainsFunc(c.parts, func(part *Tensor) bool { return part.InPass })
	return (&Tensor{Tensor: tensor.Keep(t), Origin: origin, InPass: inPass}).Value()
}

func unaryFunc(f func(*tensor.Tensor) *tensor.Tensor) tensorFunc {
	return tensorFunc{1, 1, func(c *tensorCall) cty.Value { return c.result(f(c.tensor(0))) }}
}

func binaryFunc(f func(a, b *tensor.Tensor) *tensor.Tensor) tensorFunc {
	return tensorFunc{2, 2, func(c *tensorCall) cty.Value { return c.result(f(c.tensor(0), c.tensor(1))) }}
}

// alongFunc is a function of a tensor and, optionally, some of its axes.
func alongFunc(f func(t *tensor.Tensor, axes ...string) *tensor.Tensor) tensorFunc {
	return tensorFunc{1, 2, func(c *tensorCall) cty.Value {
		t := c.tensor(0)
		return c.result(f(t, c.axes(1, t)...))
	}}
}

func swapped(f func(a, b *tensor.Tensor) *tensor.Tensor) func(a, b *tensor.Tensor) *tensor.Tensor {
	return func(a, b *tensor.Tensor) *tensor.Tensor { return f(b, a) }
}

func isTrue(t *tensor.Tensor) *tensor.Tensor { return tensor.Not(tensor.Not(t)) }

// An operator is what one of HCL's does to tensors.
type operator struct {
	name string
	tensorFunc
}

var operators = map[*hclsyntax.Operation]operator{
	hclsyntax.OpNegate:     {"-a", unaryFunc(tensor.Neg)},
	hclsyntax.OpLogicalNot: {"!a", unaryFunc(tensor.Not)},
	hclsyntax.OpAdd:        {"a + b", binaryFunc(tensor.Add)},
	hclsyntax.OpSubtract:   {"a - b", binaryFunc(tensor.Sub)},
	hclsyntax.OpMultiply:   {"a * b", binaryFunc(tensor.Mul)},
	hclsyntax.OpDivide:     {"a / b", binaryFunc(tensor.Div)},
	hclsyntax.OpModulo: {"a % b", binaryFunc(func(a, b *tensor.Tensor) *tensor.Tensor {
		ratio := tensor.Div(a, b)
		toZero := tensor.Where(tensor.Less(ratio, tensor.Scalar(0)), ceil(ratio), tensor.Floor(ratio))
		return tensor.Sub(a, tensor.Mul(b, toZero))
	})},
	hclsyntax.OpLessThan:           {"a < b", binaryFunc(tensor.Less)},
	hclsyntax.OpLessThanOrEqual:    {"a <= b", binaryFunc(tensor.AtMost)},
	hclsyntax.OpGreaterThan:        {"a > b", binaryFunc(swapped(tensor.Less))},
	hclsyntax.OpGreaterThanOrEqual: {"a >= b", binaryFunc(swapped(tensor.AtMost))},
	hclsyntax.OpEqual:              {"a == b", binaryFunc(tensor.Equal)},
	hclsyntax.OpNotEqual:           {"a != b", binaryFunc(func(a, b *tensor.Tensor) *tensor.Tensor { return tensor.Not(tensor.Equal(a, b)) })},
	hclsyntax.OpLogicalAnd:         {"a && b", binaryFunc(func(a, b *tensor.Tensor) *tensor.Tensor { return tensor.Where(a, isTrue(b), tensor.Scalar(0)) })},
	hclsyntax.OpLogicalOr:          {"a || b", binaryFunc(func(a, b *tensor.Tensor) *tensor.Tensor { return tensor.Where(a, tensor.Scalar(1), isTrue(b)) })},
}

func ceil(t *tensor.Tensor) *tensor.Tensor { return tensor.Neg(tensor.Floor(tensor.Neg(t))) }

// onTensors reports whether an operator acts on each element. A test for null does not, nor does one of token ids for equality.
func onTensors(op *hclsyntax.Operation, operands ...cty.Value) bool {
	has := func(matches func(cty.Type) bool) bool {
		return slices.ContainsFunc(operands, func(v cty.Value) bool { return matches(v.Type()) })
	}
	if op == hclsyntax.OpEqual || op == hclsyntax.OpNotEqual {
		onlyIDs := !has(isTensor) && !has(opaqueTypes[table.TokenFloats].Equals) && !has(cty.Number.Equals)
		return has(actsAsTensor) && !onlyIDs && !has(hasItems) && !slices.ContainsFunc(operands, cty.Value.IsNull)
	}
	return has(actsAsTensor)
}
