package lang

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"lmx/runtime/tensor"
)

// maxListedValues bounds a tensor that becomes lists, since cty takes fifty times the memory for each number.
const maxListedValues = 1 << 20

// number keeps an infinity, which a mask may need, and makes null of NaN.
func number(x float32) cty.Value {
	if math.IsNaN(float64(x)) {
		return cty.NullVal(cty.Number)
	}
	return cty.NumberFloatVal(float64(x))
}

// mayBeSingle reports whether a tensor has one value, or may prove to. Then it serves as a number.
func mayBeSingle(v cty.Value) bool {
	t := AsTensor(v)
	return isTensor(v.Type()) && !slices.ContainsFunc(t.Shape(), func(a tensor.Axis) bool { return a.Size != 1 && a.Size != tensor.Unknown })
}

// plainValues returns a tensor's values, or none if it is null or unknown.
func plainValues(t *Tensor) ([]float32, error) {
	switch {
	case t.InPass:
		return nil, errors.New("a tensor that is made of x, a capture or a parameter is neither a list nor a number; use where() to choose, and the functions of tensors")
	case t.Varies() || errors.Is(t.Err(), ErrUnknownShape) || errors.Is(t.Err(), ErrNull):
		return nil, nil
	case t.Shape().Elements() > maxListedValues:
		return nil, fmt.Errorf("a tensor of shape %v has too many values to list; the limit is %d", t.Shape(), maxListedValues)
	}
	return t.Values()
}

// asNumber returns a tensor of one value as a number, and any other as asLists does.
func asNumber(v cty.Value) (cty.Value, error) {
	if !mayBeSingle(v) {
		return asLists(v)
	}
	switch values, err := plainValues(AsTensor(v)); {
	case err != nil || v.IsNull():
		return cty.NullVal(cty.Number), err
	case !v.IsKnown() && !v.Type().Equals(tensorType) && AsTensor(v).Shape().Known():
		return cty.UnknownVal(cty.Number), nil
	case len(values) == 0:
		return cty.DynamicVal, nil
	default:
		return number(values[0]), nil
	}
}

// asLists returns a tensor as lists of numbers, nested in the order of its axes. Anything else is returned as it is.
func asLists(v cty.Value) (cty.Value, error) {
	if !actsAsTensor(v.Type()) {
		return v, nil
	}
	t := AsTensor(v)
	values, err := plainValues(t)
	switch {
	case err != nil || errors.Is(t.Err(), ErrUnknownShape):
		return cty.DynamicVal, err
	case v.IsNull():
		return cty.NullVal(cty.DynamicPseudoType), nil
	case !v.IsKnown():
		return cty.UnknownVal(listsType(len(t.Shape()))), nil
	}
	return nested(values, t.Shape().Sizes()), nil
}

func listsType(depth int) cty.Type {
	if depth == 0 {
		return cty.Number
	}
	return cty.List(listsType(depth - 1))
}

func nested(values []float32, sizes []int) cty.Value {
	if len(sizes) == 0 {
		return number(values[0])
	} else if sizes[0] == 0 {
		return cty.ListValEmpty(listsType(len(sizes) - 1))
	}
	items, each := make([]cty.Value, sizes[0]), len(values)/sizes[0]
	for i := range items {
		items[i] = nested(values[i*each:][:each], sizes[1:])
	}
	return cty.ListVal(items)
}

// transformTensors replaces every tensor in a value. The lists and maps around them become tuples and objects.
func transformTensors(v cty.Value, f func(cty.Value) (cty.Value, error)) (_ cty.Value, err error) {
	switch t := v.Type(); {
	case !holdsType(t, actsAsTensor):
		return v, nil
	case actsAsTensor(t):
		return f(v)
	case v.IsNull():
		return cty.NullVal(cty.DynamicPseudoType), nil
	case !v.IsKnown():
		return cty.DynamicVal, nil
	case hasNames(t):
		attributes := Attributes(v)
		for name, attribute := range attributes {
			if attributes[name], err = transformTensors(attribute, f); err != nil {
				return cty.DynamicVal, err
			}
		}
		return Object(attributes), nil
	}
	items := v.AsValueSlice()
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = transformTensors(items[i], f)
	}
	return cty.TupleVal(items), err
}

// Listed returns a value with each tensor in it as lists of numbers.
func Listed(v cty.Value) (cty.Value, error) { return transformTensors(v, asLists) }

// withoutShapes forgets the axes of the unknown tensors in a value, so that cty sees one type in all of them.
func withoutShapes(v cty.Value) cty.Value {
	isShaped := func(t cty.Type) bool { return isTensor(t) && !t.Equals(tensorType) }
	switch t := v.Type(); {
	case !holdsType(t, isShaped):
		return v
	case v.IsNull():
		return cty.NullVal(unshapedType(t))
	case !v.IsKnown():
		return cty.UnknownVal(unshapedType(t))
	}
	v, _ = transformTensors(v, func(v cty.Value) (cty.Value, error) { return withoutShapes(v), nil })
	return v
}

func unshapedType(t cty.Type) cty.Type {
	switch {
	case isTensor(t):
		return tensorType
	case t.IsListType():
		return cty.List(unshapedType(t.ElementType()))
	case t.IsObjectType():
		attributes := map[string]cty.Type{}
		for name, attribute := range t.AttributeTypes() {
			attributes[name] = unshapedType(attribute)
		}
		return cty.Object(attributes)
	case holdsType(t, isTensor):
		return cty.DynamicPseudoType
	}
	return t
}

// ShowTensor returns a tensor's shape, and its values too if it has no more than so many. It is false for anything but a known tensor.
func ShowTensor(v cty.Value, most int) (text string, ok bool, err error) {
	if !actsAsTensor(v.Type()) || v.IsNull() || !v.IsKnown() {
		return "", false, nil
	}
	t := AsTensor(v)
	if t.Shape().Elements() > most {
		return t.Shape().String(), true, nil
	}
	values, err := plainValues(t)
	if err != nil {
		return "", true, err
	}
	return t.Shape().String() + " " + nestedText(values, t.Shape().Sizes()), true, nil
}

func nestedText(values []float32, sizes []int) string {
	if len(sizes) == 0 {
		return strconv.FormatFloat(float64(values[0]), 'g', -1, 32)
	}
	items := make([]string, sizes[0])
	for i := range items {
		each := len(values) / sizes[0]
		items[i] = nestedText(values[i*each:][:each], sizes[1:])
	}
	return "[" + strings.Join(items, ", ") + "]"
}
