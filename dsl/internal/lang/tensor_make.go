package lang

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"lmx/internal/direction"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime/tensor"
)

// describedAxes reads a name, an object of lengths or coordinates, or a list of those. A name alone has an unknown length.
func (c *tensorCall) describedAxes(v cty.Value) (shape tensor.Shape) {
	switch t := v.Type(); {
	case !v.IsWhollyKnown():
		c.fail(ErrUnknownShape)
	case !v.IsNull() && t == cty.String:
		shape = tensor.Shape{{Name: c.newName(AsText(v)), Size: tensor.Unknown}}
	case !v.IsNull() && hasItems(t):
		for _, item := range v.AsValueSlice() {
			shape = append(shape, c.describedAxes(item)...)
		}
	default:
		names, values := c.named(v, "{ width = 768 }")
		for _, name := range names {
			shape = append(shape, c.describedAxis(c.newName(name), values[name]))
		}
	}
	return shape
}

func (c *tensorCall) describedAxis(name string, v cty.Value) tensor.Axis {
	own := &tensorCall{args: []cty.Value{v}}
	given := own.plain(0, fmt.Sprintf("the axis %q", name), Either(Whole, ListOf(Whole)))
	c.fail(own.err)
	if size, isLength := given.(float64); isLength && size >= 0 {
		return tensor.Axis{Name: name, Size: int(size)}
	} else if isLength {
		c.failf("the axis %q cannot have the length %v", name, size)
	}
	return tensor.Numbered(name, wholeNumbers(given))
}

func wholeNumbers(list any) []int {
	numbers := []int{}
	for _, x := range asItems[any](list) {
		numbers = append(numbers, int(table.AsFloat(x)))
	}
	return numbers
}

// newName refuses a name that cells() could not give a column.
func (c *tensorCall) newName(name string) string {
	if c.err == nil && (!hclsyntax.ValidIdentifier(name) || name == "value") {
		c.failf("an axis cannot be named %q; use letters, digits and underscores, but not \"value\"", name)
	}
	return name
}

func makeTensor(c *tensorCall) cty.Value {
	shape := c.describedAxes(c.args[1])
	values, err := Listed(c.args[0])
	switch c.fail(err); {
	case values.IsNull():
		c.fail(ErrNull)
	case c.err != nil:
	case values.Type() == cty.Number && !shape.Known():
		c.failf("one number needs the length of each axis, as in { width = 768 }")
	case !values.IsWhollyKnown():
		return c.result(Awaited(shape).Tensor)
	case values.Type() == cty.Number:
		return c.result(tensor.Expand(AsTensor(values).Tensor, shape))
	default:
		flat, err := flattened(nil, values, shape)
		for i := range shape {
			shape[i].Size = max(shape[i].Size, 0) // beneath an empty list
		}
		c.fail(err)
		return c.result(tensor.New(shape, flat))
	}
	return c.result(tensor.Scalar(0))
}

// flattened appends the numbers of nested lists, and fills in the lengths that the shape lacks.
func flattened(flat []float32, v cty.Value, shape tensor.Shape) (_ []float32, err error) {
	switch t := v.Type(); {
	case v.IsNull():
		return nil, errors.New("the list holds a null")
	case len(shape) == 0 && t == cty.Number:
		return append(flat, float32(float(v))), nil
	case len(shape) == 0 && t == cty.Bool:
		return append(flat, float32(table.AsFloat(v.True()))), nil
	case len(shape) == 0 || !hasItems(t):
		return nil, fmt.Errorf("the values must be lists of numbers, nested once for each axis, and one is %s", describe(v))
	case shape[0].Size == tensor.Unknown:
		shape[0].Size = v.LengthInt()
	case shape[0].Size != v.LengthInt():
		return nil, fmt.Errorf("a list has %d items, and the axis is (%v)", v.LengthInt(), shape[0])
	}
	for _, item := range v.Elements() {
		if flat, err = flattened(flat, item, shape[1:]); err != nil {
			return nil, err
		}
	}
	return flat, nil
}

func randomTensor(c *tensorCall) cty.Value {
	shape := c.describedAxes(c.args[0])
	if c.err == nil && !shape.Known() {
		c.failf("each axis needs its length, as in { width = 768 }")
	}
	if !c.args[1].IsWhollyKnown() {
		return c.result(Awaited(shape).Tensor)
	}
	plain, err := FromCty(c.args[1])
	c.fail(cmp.Or(err, tensor.Expand(tensor.Scalar(0), shape).Err()))
	seed := store.KeyOf("random 1", plain, shape.Elements())
	return c.result(tensor.Weights(shape, tensor.Lazy(func() (string, error) { return seed.String(), nil }, func() ([]float32, error) {
		return narrowed(direction.Random(shape.Elements(), seed.Uint64())), nil
	})))
}

func narrowed(wide []float64) []float32 {
	values := make([]float32, len(wide))
	for i, x := range wide {
		values[i] = float32(x)
	}
	return values
}

// items returns the tensors of a list. Of one that is unknown, it returns one that stands for any.
func (c *tensorCall) items(i int) (tensors []*tensor.Tensor, isKnown bool) {
	switch list := c.args[i]; {
	case list.IsNull():
		c.fail(ErrNull)
	case list.Type() != cty.DynamicPseudoType && !hasItems(list.Type()):
		c.failf("it needs a list, not %s", describe(list))
	case !list.IsKnown():
		return []*tensor.Tensor{c.of(cty.UnknownVal(elementType(list.Type()))).Tensor}, false
	case list.LengthInt() == 0:
		c.fail(ErrNull)
	default:
		for _, item := range list.AsValueSlice() {
			tensors = append(tensors, c.of(item).Tensor)
		}
		return tensors, true
	}
	return []*tensor.Tensor{tensor.Failed(c.err)}, true
}

func stackTensors(c *tensorCall) cty.Value {
	items, isKnown := c.items(0)
	axis := c.newName(c.axis(1))
	t := tensor.Stack(axis, items...)
	if !isKnown && t.Err() == nil {
		shape := slices.Clone(t.Shape())
		shape[shape.Index(axis)].Size = tensor.Unknown
		t = Awaited(shape).Tensor
	}
	return c.result(t)
}

// totalTensors is sum or mean, along axes or over a list.
func totalTensors(isMean bool) tensorFunc {
	return tensorFunc{1, 2, func(c *tensorCall) cty.Value {
		if c.has(1) || !hasItems(c.args[0].Type()) {
			return alongFunc(map[bool]func(*tensor.Tensor, ...string) *tensor.Tensor{false: tensor.Sum, true: tensor.Mean}[isMean]).build(c)
		}
		items, _ := c.items(0)
		total := tensor.Total(items)
		if isMean {
			total = tensor.Div(total, tensor.Scalar(float64(len(items))))
		}
		return c.result(total)
	}}
}

func shapeObject(c *tensorCall) cty.Value {
	sizes := map[string]cty.Value{}
	for _, a := range c.tensor(0).Shape() {
		sizes[a.Name] = cty.NumberIntVal(int64(a.Size))
		if a.Size == tensor.Unknown {
			sizes[a.Name] = cty.UnknownVal(cty.Number)
		}
	}
	return Object(sizes)
}

func cells(c *tensorCall) cty.Value {
	t := c.of(c.args[0])
	values, err := plainValues(t)
	fields := map[string]cty.Value{"value": cty.UnknownVal(cty.Number)}
	for _, a := range t.Shape() {
		fields[a.Name] = fields["value"]
	}
	if c.fail(err); c.err != nil || t.Varies() {
		return cty.UnknownVal(cty.List(Object(fields).Type()))
	} else if len(values) == 0 {
		return cty.ListValEmpty(Object(fields).Type())
	}
	list := make([]cty.Value, len(values))
	for i, value := range values {
		rest := i
		for _, a := range slices.Backward(t.Shape()) {
			fields[a.Name], rest = cty.NumberIntVal(int64(a.Coordinate(rest%a.Size))), rest/a.Size
		}
		fields["value"] = number(value)
		list[i] = Object(fields)
	}
	return cty.ListVal(list)
}

func at(c *tensorCall) cty.Value {
	whole := c.of(c.args[0])
	t, layers := whole.Tensor, whole.Layers
	names, choices := c.named(c.args[1], "{ layer = 7 }")
	for _, name := range names {
		a, _ := t.Shape().Axis(name)
		if t = c.choose(t, name, choices[name]); name == tensor.Layer && t.Err() == nil && choices[name].Type() == cty.Number && choices[name].IsKnown() && a.Size > 0 {
			place, _ := a.Place(int(float(choices[name])))
			layers = []int{a.Coordinate(place)}
		}
	}
	origin := joined(t.Shape(), []*Tensor{whole})
	origin.Layers = layers
	return c.resultFrom(t, origin)
}

func (c *tensorCall) choose(t *tensor.Tensor, axis string, choice cty.Value) *tensor.Tensor {
	if !hasItems(choice.Type()) || choice.IsNull() {
		return tensor.At(t, axis, c.of(choice).Tensor)
	} else if !choice.IsWhollyKnown() {
		return tensor.Take(t, axis, Awaited(tensor.Shape{{Name: axis, Size: tensor.Unknown}}).Tensor)
	}
	return tensor.Among(t, axis, c.describedAxis(axis, choice).Coordinates)
}

func sliceTensor(c *tensorCall) cty.Value {
	t, axis, end := c.tensor(0), c.axis(1), math.MaxInt
	if !cty.TupleVal(c.args[2:]).IsWhollyKnown() {
		return c.result(c.choose(t, axis, cty.UnknownVal(cty.List(cty.Number))))
	} else if c.has(3) {
		end = c.whole(3, "the end")
	}
	return c.result(tensor.Slice(t, axis, c.whole(2, "the start"), end))
}

// rename goes by way of names that no axis has, so that two can trade theirs.
func rename(c *tensorCall) cty.Value {
	t := c.tensor(0)
	names, _ := c.named(c.args[1], `{ head = "sender" }`)
	renamed, _ := c.plain(1, "the names", MapOf(axisName)).(map[string]any)
	for _, name := range names {
		t = tensor.Rename(t, name, "#"+name)
	}
	for _, name := range names {
		to, _ := renamed[name].(string)
		t = tensor.Rename(t, "#"+name, c.newName(to))
	}
	return c.result(t)
}
