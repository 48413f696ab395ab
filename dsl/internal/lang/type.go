package lang

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"lmx/internal/table"
)

// Type is what an attribute accepts.
type Type struct {
	// Name is how the manual and messages call it.
	Name    string
	convert func(cty.Value) (cty.Value, bool)
}

const anyName = "any value"

// The types of attributes.
var (
	Any         = Type{anyName, func(v cty.Value) (cty.Value, bool) { return v, true }}
	String      = Type{"string", primitive(cty.String, cty.Number, cty.Bool)}
	Number      = Type{"number", primitive(cty.Number)}
	Bool        = Type{"bool", primitive(cty.Bool)}
	Whole       = Type{"whole number", whole}
	Key         = Type{"string, number or bool", func(v cty.Value) (cty.Value, bool) { return v, v.Type().IsPrimitiveType() }}
	Activations = Type{"activations", asActivations}
	// AnyTensor also takes a number, which is a tensor with no axes.
	AnyTensor = Type{"tensor", func(v cty.Value) (cty.Value, bool) { return v, actsAsTensor(v.Type()) || v.Type() == cty.Number }}
	// TypeConstraint is for attributes that are read, not evaluated.
	TypeConstraint = Type{Name: "type"}
	Table          = Type{"table", func(v cty.Value) (cty.Value, bool) { _, ok := PeekTable(v); return v, ok }}
)

// Convert returns v as this type. Null, and a value of unknown type, pass.
func (t Type) Convert(v cty.Value) (cty.Value, error) {
	if v.IsNull() || v.Type() == cty.DynamicPseudoType || isSparse(v.Type()) && !v.IsKnown() {
		return v, nil
	}
	if t.Name != anyName {
		v = opened(v)
	}
	converted, ok := t.convert(v)
	if !ok && actsAsTensor(v.Type()) {
		converted, ok = t.convertTensor(v)
	}
	if !ok {
		return cty.DynamicVal, fmt.Errorf("%s, not %s", withArticle(t.Name), describe(v))
	}
	return converted, nil
}

// convertTensor takes a tensor of one value for a number, or if that is 0 or 1 for a bool, and any for lists of numbers.
func (t Type) convertTensor(v cty.Value) (cty.Value, bool) {
	single, _ := asNumber(v) // what cannot be listed is refused as a tensor
	lists, err := asLists(v)
	forms := []cty.Value{single, lists}
	if !single.IsKnown() && mayBeSingle(v) {
		forms = append(forms, cty.UnknownVal(cty.Number), cty.UnknownVal(cty.Bool))
	} else if single.RawEquals(cty.Zero) || single.RawEquals(cty.NumberIntVal(1)) {
		forms = append(forms, cty.BoolVal(!single.RawEquals(cty.Zero)))
	}
	for i := 0; i < len(forms) && err == nil; i++ {
		if converted, err := t.Convert(forms[i]); err == nil {
			return converted, true
		}
	}
	return v, false
}

// isKey reports whether a type is, or is made of, [Key].
func (t Type) isKey() bool { return strings.Contains(t.Name, Key.Name) }

func withArticle(name string) string {
	switch {
	case name == anyName, name == "activations", name == "token ids", name == "token values":
		return name
	case name[0] == 'o':
		return "an " + name
	}
	return "a " + name
}

func describe(v cty.Value) string {
	t := v.Type()
	_, isTable := PeekTable(v)
	switch {
	case isTable:
		return "a table"
	case t.IsObjectType() && t.HasAttribute(handleAttribute):
		return "another kind of block"
	case isTensor(t) && AsTensor(v).Err() == nil:
		return "a tensor of shape " + AsTensor(v).Shape().String()
	case t == cty.Number && v.IsKnown():
		return "the number " + v.AsBigFloat().Text('g', 10)
	case v.IsKnown() && !v.IsNull() && (t.IsListType() || t.IsTupleType()) && slices.ContainsFunc(v.AsValueSlice(), cty.Value.IsNull):
		return "a list that holds null"
	case t.IsTupleType() && elementType(t) != cty.DynamicPseudoType:
		return "a list of " + elementType(t).FriendlyName()
	case t.IsTupleType():
		return "a list of mixed values"
	}
	return withArticle(t.FriendlyName())
}

// primitive never reads a string as a number or a bool, though cty would: that
// could only be checked once the rows exist.
func primitive(want cty.Type, also ...cty.Type) func(cty.Value) (cty.Value, bool) {
	return func(v cty.Value) (cty.Value, bool) {
		for _, t := range also {
			if v.Type() == t {
				converted, err := convert.Convert(v, want)
				return converted, err == nil
			}
		}
		return v, v.Type().Equals(want)
	}
}

func whole(v cty.Value) (cty.Value, bool) {
	if v.Type() != cty.Number || !v.IsKnown() {
		return v, v.Type() == cty.Number
	}
	x, _ := v.AsBigFloat().Float64()
	return v, x == math.Trunc(x) && math.Abs(x) <= 1<<53
}

// Handle is the type of a reference to a block whose handle is a T.
func Handle[T any](name string) Type {
	return Type{name, func(v cty.Value) (cty.Value, bool) { _, ok := AsHandle[T](v); return v, ok }}
}

// ListOf is the type of a list with no nulls.
func ListOf(elem Type) Type {
	return Type{"list of " + elem.Name, func(v cty.Value) (cty.Value, bool) {
		t := v.Type()
		if !t.IsListType() && !t.IsTupleType() && !t.IsSetType() {
			return v, false
		}
		if !v.IsKnown() {
			_, err := elem.Convert(cty.UnknownVal(elementType(t)))
			return v, err == nil
		}
		items := v.AsValueSlice()
		for i, item := range items {
			var err error
			if items[i], err = elem.Convert(item); err != nil || item.IsNull() {
				return v, false
			}
		}
		return cty.TupleVal(items), true
	}}
}

// Either accepts what a or b does.
func Either(a, b Type) Type {
	return Type{a.Name + " or " + b.Name, func(v cty.Value) (cty.Value, bool) {
		if converted, ok := a.convert(v); ok {
			return converted, true
		}
		return b.convert(v)
	}}
}

// MapOf is the type of an object whose attributes are all of one type.
func MapOf(elem Type) Type {
	return Type{"map of " + elem.Name, func(v cty.Value) (cty.Value, bool) {
		if !v.Type().IsObjectType() && !v.Type().IsMapType() {
			return v, false
		}
		if !v.IsKnown() && v.Type().IsMapType() {
			_, err := elem.Convert(cty.UnknownVal(v.Type().ElementType()))
			return v, err == nil
		}
		if !v.IsKnown() {
			for _, t := range v.Type().AttributeTypes() {
				if _, err := elem.Convert(cty.UnknownVal(t)); err != nil {
					return v, false
				}
			}
			return v, true
		}
		fields := v.AsValueMap()
		for name, field := range fields {
			var err error
			if fields[name], err = elem.Convert(field); err != nil {
				return v, false
			}
		}
		return cty.ObjectVal(fields), true
	}}
}

// Estimate is the type of a number, or of an object with a value, low and high.
var Estimate = Either(Number, Type{"estimate", func(v cty.Value) (cty.Value, bool) {
	t := v.Type()
	lacks := func(name string) bool {
		return !t.HasAttribute(name) || t.AttributeType(name) != cty.Number && t.AttributeType(name) != cty.DynamicPseudoType
	}
	return v, t.IsObjectType() && !slices.ContainsFunc([]string{"value", "low", "high"}, lacks)
}})

// TokenIDs is the type of a step's token ids, or of a list of whole numbers.
var TokenIDs = Type{"token ids", Either(Type{convert: primitive(opaqueTypes[table.TokenIDs])}, ListOf(Whole)).convert}

// Data is the type of an object that has a JSON form.
var Data = Type{"object", func(v cty.Value) (cty.Value, bool) { return v, hasNames(v.Type()) && !HoldsOpaque(v.Type()) }}

// Message is the type of a turn of a chat: Data whose role is a string, and whose content, if it has any, is one too.
var Message = Type{"{role, content, …}", func(v cty.Value) (cty.Value, bool) {
	if _, ok := Data.convert(v); !ok || !v.IsKnown() && v.Type().IsMapType() {
		return v, ok
	}
	fields := map[string]cty.Value{}
	if v.IsKnown() {
		maps.Copy(fields, v.AsValueMap())
	} else {
		for name, t := range v.Type().AttributeTypes() {
			fields[name] = cty.UnknownVal(t)
		}
	}
	for _, name := range []string{"role", "content"} {
		if field, has := fields[name]; has {
			var err error
			if fields[name], err = String.Convert(field); err != nil {
				return v, false
			}
		}
	}
	has := func(name string) bool { field, ok := fields[name]; return ok && !field.IsNull() }
	return cty.ObjectVal(fields), has("role") && slices.ContainsFunc([]string{"content", "tool_calls", "reasoning_content", "thinking", "reasoning"}, has)
}}
