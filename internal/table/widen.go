package table

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// maxSparseFields keeps a type small when the keys are data, such as each question's choices.
const maxSparseFields = 1000

// Widen returns the narrowest type that holds t's values and v as well.
func (t Type) Widen(v any) (Type, error) {
	t, _, err := t.widen(v)
	return t, err
}

// widen also reports whether the type grew. Most values leave it as it is, and then nothing is copied.
func (t Type) widen(v any) (_ Type, grew bool, err error) {
	switch kind := kindOf(v); {
	case kind == Unknown, kind == Int && t.Kind == Float:
		return t, false, nil
	case t.Kind == Unknown, kind == Float && t.Kind == Int:
		t, grew = outline(v), true
	case kind != t.Kind:
		return t, false, mixes(t.Kind, kind)
	}
	var more bool
	switch v := v.(type) {
	case []any:
		t, more, err = t.widenItems(v)
	case map[string]any:
		t, more, err = t.widenFields(v)
	}
	return t, grew || more, err
}

// outline is the type of v, with the types of its parts unknown.
func outline(v any) Type {
	switch v := v.(type) {
	case []any:
		return ListOf(Type{})
	case map[string]any:
		return RecordOf(fieldsBeyond(nil, v)...)
	}
	return kindOf(v).Type()
}

func (t Type) widenItems(list []any) (_ Type, grew bool, _ error) {
	for _, item := range list {
		elem, more, err := t.Elem.widen(item)
		if err != nil {
			return t, false, err
		}
		if more {
			t, grew = ListOf(elem), true
		}
	}
	return t, grew, nil
}

func (t Type) widenFields(record map[string]any) (_ Type, grew bool, _ error) {
	if t.IsAnyObject() {
		return t, false, nil
	}
	shared := 0
	for _, f := range t.Fields {
		if _, has := record[f.Name]; has {
			shared++
		}
	}
	differs := shared < len(t.Fields) || shared < len(record)
	if shared < len(record) {
		t.Fields, grew = slices.Concat(t.Fields, fieldsBeyond(t.Fields, record)), true
	}
	for i, f := range t.Fields {
		wider, more, err := f.Type.widen(record[f.Name])
		if err != nil {
			return t, false, err
		}
		if more && !grew {
			t.Fields, grew = slices.Clone(t.Fields), true
		}
		if more {
			t.Fields[i].Type = wider
		}
	}
	if t.Sparse && grew || !t.Sparse && differs {
		t, grew = t.sparse(), true
	}
	return t, grew, nil
}

// fieldsBeyond returns a field of unknown type for each of a record's keys that known lacks.
func fieldsBeyond(known []Field, record map[string]any) (fields []Field) {
	rest := maps.Clone(record)
	for _, f := range known {
		delete(rest, f.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		fields = append(fields, Field{Name: name})
	}
	return fields
}

// sparse marks a record whose values differ in their keys. One with a model's tensors or tokens
// has no JSON form to be stored in, so its missing fields are null instead.
func (t Type) sparse() Type {
	t.Sparse = !slices.ContainsFunc([]Kind{TokenIDs, TokenFloats, Activations}, t.Holds)
	if t.Sparse && len(t.Fields) > maxSparseFields {
		return AnyObject
	}
	return t
}

// Union returns the narrowest type that holds the values of two others.
func (t Type) Union(other Type) (_ Type, err error) {
	switch {
	case other.Kind == Unknown, t.Kind == Float && other.Kind == Int:
		return t, nil
	case t.Kind == Unknown, t.Kind == Int && other.Kind == Float:
		return other, nil
	case t.Kind != other.Kind:
		return t, mixes(t.Kind, other.Kind)
	case t.Kind == Activations && !reflect.DeepEqual(t.Axes, other.Axes):
		return Activations.Type(), nil
	case t.Kind == List:
		elem, err := t.Elem.Union(*other.Elem)
		return ListOf(elem), err
	case t.IsAnyObject() || other.IsAnyObject():
		return AnyObject, nil
	}
	names, fields := t.FieldNames(), slices.Clone(t.Fields)
	for _, f := range other.Fields {
		i := slices.Index(names, f.Name)
		if i < 0 {
			fields = append(fields, f)
		} else if fields[i].Type, err = fields[i].Type.Union(f.Type); err != nil {
			return t, err
		}
	}
	t.Fields = fields
	if t.Sparse || other.Sparse || len(fields) > min(len(names), len(other.Fields)) {
		t = t.sparse()
	}
	return t, nil
}

func mixes(a, b Kind) error { return fmt.Errorf("it mixes %s and %s values", a, b) }

func kindOf(v any) Kind {
	switch v.(type) {
	case nil:
		return Unknown
	case bool:
		return Bool
	case int64:
		return Int
	case float64:
		return Float
	case string:
		return String
	case []any:
		return List
	case map[string]any:
		return Record
	case []int32:
		return TokenIDs
	case []float32:
		return TokenFloats
	case *Tensor:
		return Activations
	}
	panic(fmt.Sprintf("table: %T is not a value", v))
}
