package table

import (
	"fmt"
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
		"token ids", "token values", "tensor"}[k]
}

// Type describes the values of a column.
type Type struct {
	Kind   Kind
	Elem   *Type   // of a List
	Fields []Field // of a Record, in the order they are shown
	// Sparse marks a Record whose values differ in their keys, and each keeps its own.
	// Fields has every key that occurs, or none if they are very many.
	Sparse bool
	// Axes are those that every tensor of a column has, as expressions see them. They are nil if they are not known.
	Axes []Axis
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

// AnyObject is the type of objects with any keys, and any values.
var AnyObject = Type{Kind: Record, Sparse: true}

// IsAnyObject reports whether t is a sparse record that does not list its keys.
func (t Type) IsAnyObject() bool { return t.Sparse && len(t.Fields) == 0 }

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

// HoldsSparse reports whether any part of a value may be a sparse record.
func (t Type) HoldsSparse() bool {
	if t.Kind == List {
		return t.Elem.HoldsSparse()
	}
	return t.Sparse || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.HoldsSparse() })
}

// Without removes the given kinds from a type, and then any list or record left
// with nothing in it. It reports whether anything remains.
func (t Type) Without(kinds ...Kind) (Type, bool) {
	switch {
	case t.Kind == List:
		elem, ok := t.Elem.Without(kinds...)
		return ListOf(elem), ok
	case t.Kind == Record && !t.Sparse:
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

// Project returns the parts of v that t describes.
func (t Type) Project(v any) any {
	switch v := v.(type) {
	case []any:
		return Map(v, t.Elem.Project)
	case map[string]any:
		if t.Sparse {
			return v
		}
		record := make(map[string]any, len(t.Fields))
		for _, f := range t.Fields {
			record[f.Name] = f.Type.Project(v[f.Name])
		}
		return record
	}
	return v
}
