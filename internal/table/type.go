package table

import (
	"fmt"
	"maps"
	"slices"
)

// Kind says which Go type holds a value. Any value may also be nil.
type Kind int

const (
	Unknown     Kind = iota // only nil has been seen
	Bool                    // bool
	Int                     // int64
	Float                   // float64, always finite
	String                  // string
	List                    // []any
	Record                  // map[string]any
	TokenIDs                // []int32
	TokenFloats             // []float32, one for each token
	Activations             // *Tensor
)

func (k Kind) String() string {
	return [...]string{"null", "bool", "number", "number", "string", "list", "object",
		"token ids", "token values", "activations"}[k]
}

// Type describes the values of a column.
type Type struct {
	Kind   Kind
	Elem   *Type   // of a List
	Fields []Field // of a Record, in the order they are shown
}

// Field is a named part of a record.
type Field struct {
	Name string
	Type Type
	Doc  string
}

// ListOf returns the type of a list.
func ListOf(elem Type) Type { return Type{Kind: List, Elem: &elem} }

// RecordOf returns the type of a record.
func RecordOf(fields ...Field) Type { return Type{Kind: Record, Fields: fields} }

// Type returns the type of a kind that has no parts.
func (k Kind) Type() Type { return Type{Kind: k} }

// Field returns the type of a record's field, and whether there is one.
func (t Type) Field(name string) (Type, bool) {
	for _, f := range t.Fields {
		if f.Name == name {
			return f.Type, true
		}
	}
	return Type{}, false
}

// FieldNames lists a record's fields in order.
func (t Type) FieldNames() []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

func (t Type) String() string {
	if t.Kind == List {
		return fmt.Sprintf("list(%s)", t.Elem)
	}
	return t.Kind.String()
}

// Holds reports whether any part of a value may be of a kind.
func (t Type) Holds(kind Kind) bool {
	if t.Kind == List {
		return t.Elem.Holds(kind)
	}
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Holds(kind) })
}

// Without removes the given kinds from a type, and then any list or record left
// with nothing in it. It reports whether anything remains.
func (t Type) Without(kinds ...Kind) (Type, bool) {
	switch t.Kind {
	case List:
		elem, ok := t.Elem.Without(kinds...)
		return ListOf(elem), ok
	case Record:
		var fields []Field
		for _, f := range t.Fields {
			if kept, ok := f.Type.Without(kinds...); ok {
				fields = append(fields, Field{Name: f.Name, Type: kept})
			}
		}
		return RecordOf(fields...), len(fields) > 0
	}
	return t, !slices.Contains(kinds, t.Kind)
}

// Widen returns the narrowest type that holds t's values and v as well. A
// record's missing fields are null.
func (t Type) Widen(v any) (Type, error) {
	kind := kindOf(v)
	switch {
	case kind == Unknown, kind == Int && t.Kind == Float:
		return t, nil
	case t.Kind == Unknown, kind == Float && t.Kind == Int:
		t = kind.Type()
	case kind != t.Kind:
		return t, fmt.Errorf("it mixes %s and %s values", t.Kind, kind)
	}
	var err error
	switch v := v.(type) {
	case []any:
		var elem Type
		if t.Elem != nil {
			elem = *t.Elem
		}
		for _, item := range v {
			if elem, err = elem.Widen(item); err != nil {
				return t, err
			}
		}
		t.Elem = &elem
	case map[string]any:
		t.Fields = slices.Clone(t.Fields)
		for _, name := range slices.Sorted(maps.Keys(v)) {
			i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name })
			if i < 0 {
				i, t.Fields = len(t.Fields), append(t.Fields, Field{Name: name})
			}
			if t.Fields[i].Type, err = t.Fields[i].Type.Widen(v[name]); err != nil {
				return t, err
			}
		}
	}
	return t, nil
}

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

// Project returns the parts of v that t describes.
func (t Type) Project(v any) any {
	switch v := v.(type) {
	case []any:
		return Map(v, t.Elem.Project)
	case map[string]any:
		record := make(map[string]any, len(t.Fields))
		for _, f := range t.Fields {
			record[f.Name] = f.Type.Project(v[f.Name])
		}
		return record
	}
	return v
}
