package lang

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"lmx/internal/table"
	"lmx/runtime/tensor"
)

// These are too large to be cty's own values.
var (
	tableType  = cty.Capsule("table", reflect.TypeFor[indexed]())
	handleType = cty.Capsule("handle", reflect.TypeFor[any]())

	opaqueTypes = map[table.Kind]cty.Type{
		table.TokenIDs:    cty.Capsule("token ids", reflect.TypeFor[any]()),
		table.TokenFloats: cty.Capsule("token values", reflect.TypeFor[any]()),
	}
)

const (
	tableAttribute  = "table"
	handleAttribute = "handle"
)

// TableValue wraps a table.
func TableValue(t *table.Table) cty.Value {
	return cty.CapsuleVal(tableType, &indexed{t, t.RowType(), map[string]map[string][]int{}, map[question]cty.Value{}, nil})
}

// StepValue is what a reference to a block gives: its attributes, with its table
// and its handle, either of which may be nil.
func StepValue(t *table.Table, handle any, attributes map[string]cty.Value) cty.Value {
	all := map[string]cty.Value{}
	maps.Copy(all, attributes)
	if t != nil {
		all[tableAttribute] = TableValue(t)
	}
	if handle != nil {
		all[handleAttribute] = cty.CapsuleVal(handleType, &handle)
	}
	return Object(all)
}

// OwnAttributes are an object's, without the table and the handle that a step's value has.
func OwnAttributes(v cty.Value) map[string]cty.Value {
	attributes := Attributes(v)
	maps.DeleteFunc(attributes, func(name string, part cty.Value) bool {
		return part.Type().Equals(handleType) || name == tableAttribute && part.Type().Equals(tableType)
	})
	return attributes
}

func capsule(v cty.Value, attribute string, want cty.Type) (any, bool) {
	if !v.IsKnown() || v.IsNull() {
		return nil, false
	}
	if v.Type().IsObjectType() && v.Type().HasAttribute(attribute) {
		return capsule(v.GetAttr(attribute), attribute, want)
	}
	if !v.Type().Equals(want) {
		return nil, false
	}
	return v.EncapsulatedValue(), true
}

// AsTable unwraps a table, or the table of a step. One that is spooled is read into memory.
func AsTable(v cty.Value) (*table.Table, bool) {
	if t, ok := asIndexed(v); ok {
		return t.Table, true
	}
	return nil, false
}

// PeekTable is AsTable for those who need no rows, or can take them in parts.
func PeekTable(v cty.Value) (*table.Table, bool) {
	if inside, ok := capsule(v, tableAttribute, tableType); ok {
		return inside.(*indexed).Table, true
	}
	return nil, false
}

func asIndexed(v cty.Value) (*indexed, bool) {
	inside, _ := capsule(v, tableAttribute, tableType)
	t, ok := inside.(*indexed)
	if ok && t.Spool != nil {
		if t.whole == nil {
			t.whole, _ = asIndexed(TableValue(t.Spool.Whole()))
		}
		t = t.whole
	}
	return t, ok
}

// AsHandle unwraps the handle of a step, if it is a T.
func AsHandle[T any](v cty.Value) (handle T, ok bool) {
	if inside, found := capsule(v, handleAttribute, handleType); found {
		handle, ok = (*inside.(*any)).(T)
	}
	return handle, ok
}

// CtyType returns the type that expressions see for a column whose values are not known yet.
func CtyType(t table.Type) cty.Type { return ctyType(t, false) }

// valueType is the type of what ToCty gives.
func valueType(t table.Type) cty.Type { return ctyType(t, true) }

func ctyType(t table.Type, known bool) cty.Type {
	switch {
	case t.Sparse && known:
		return sparseType
	case t.IsAnyObject():
		return cty.Map(cty.DynamicPseudoType)
	}
	switch t.Kind {
	case table.Unknown:
		return cty.DynamicPseudoType
	case table.Bool:
		return cty.Bool
	case table.Int, table.Float:
		return cty.Number
	case table.String:
		return cty.String
	case table.Activations:
		if known || t.Axes == nil {
			return tensorType
		}
		return TensorType(ShapeOf(t.Axes))
	case table.List:
		return cty.List(ctyType(*t.Elem, known))
	case table.Record:
		fields := make(map[string]cty.Type, len(t.Fields))
		for _, f := range t.Fields {
			fields[escape(f.Name)] = ctyType(f.Type, known)
		}
		return cty.Object(fields)
	}
	return opaqueTypes[t.Kind]
}

// ColumnType returns as much of a column's type as an expression's type tells.
func ColumnType(t cty.Type) table.Type {
	switch {
	case t == cty.Bool:
		return table.Bool.Type()
	case t == cty.Number:
		return table.Float.Type()
	case t == cty.String:
		return table.String.Type()
	case isTensor(t) && t.Equals(tensorType):
		return table.Activations.Type()
	case isTensor(t):
		return ColumnOf(AsTensor(cty.UnknownVal(t)).Shape())
	case t.IsListType(), t.IsSetType(), t.IsTupleType():
		return table.ListOf(ColumnType(elementType(t)))
	case t.IsObjectType():
		var fields []table.Field
		for _, name := range slices.Sorted(maps.Keys(t.AttributeTypes())) {
			fields = append(fields, table.Field{Name: unescape(name), Type: ColumnType(t.AttributeType(name))})
		}
		return table.RecordOf(fields...)
	}
	for kind, opaque := range opaqueTypes {
		if t.Equals(opaque) {
			return kind.Type()
		}
	}
	return table.Unknown.Type()
}

// TypeOf is ColumnType for a value. A tensor that is known has its axes in itself, and not in its type.
func TypeOf(v cty.Value) table.Type {
	if isTensor(v.Type()) && v.IsKnown() && !v.IsNull() {
		return ColumnOf(AsTensor(v).Shape())
	}
	return ColumnType(v.Type())
}

// ColumnOf is the type of a column of tensors with one shape. With no axes they are numbers.
func ColumnOf(shape tensor.Shape) table.Type {
	if len(shape) == 0 {
		return table.Float.Type()
	}
	return table.Type{Kind: table.Activations, Axes: AxesOf(shape)}
}

// elementType returns the one type of a collection's elements, if there is one.
func elementType(t cty.Type) cty.Type {
	if t.IsCollectionType() {
		return t.ElementType()
	}
	if t.IsTupleType() && t.Length() > 0 {
		types := t.TupleElementTypes()
		if !slices.ContainsFunc(types, func(other cty.Type) bool { return !other.Equals(types[0]) }) {
			return types[0]
		}
	}
	return cty.DynamicPseudoType
}

// ToCty converts a table's value. Of a record that is not sparse, it takes the fields that t has.
func ToCty(v any, t table.Type) cty.Value {
	switch inside := v.(type) {
	case nil:
		return cty.NullVal(valueType(t))
	case bool:
		return cty.BoolVal(inside)
	case int64:
		return cty.NumberIntVal(inside)
	case float64:
		return cty.NumberFloatVal(inside)
	case string:
		return Text(inside)
	case *table.Tensor:
		return Stored(inside).Value()
	case []any:
		if len(inside) == 0 {
			return cty.ListValEmpty(valueType(*t.Elem))
		}
		items := make([]cty.Value, len(inside))
		for i, item := range inside {
			items[i] = ToCty(item, *t.Elem)
		}
		return cty.ListVal(items)
	case map[string]any:
		if t.Sparse {
			return sparseValue(inside, t)
		}
		fields := make(map[string]cty.Value, len(t.Fields))
		for _, f := range t.Fields {
			fields[escape(f.Name)] = ToCty(inside[f.Name], f.Type)
		}
		return cty.ObjectVal(fields)
	}
	boxed := v
	return cty.CapsuleVal(opaqueTypes[t.Kind], &boxed)
}

// FromCty converts to a table's value. What is unknown or infinite becomes null.
func FromCty(v cty.Value) (any, error) {
	v = opened(v)
	t := v.Type()
	switch {
	case !v.IsKnown() || v.IsNull():
		return nil, nil
	case t == cty.Bool:
		return v.True(), nil
	case t == cty.String:
		return AsText(v), nil
	case t == cty.Number:
		x, _ := v.AsBigFloat().Float64()
		return table.Number(x), nil
	case t.Equals(tableType), t.Equals(handleType):
		return nil, fmt.Errorf("a whole block or table is not a value; name one of its attributes, or use rows()")
	case isTensor(t):
		return AsTensor(v).Store()
	case t.IsCapsuleType():
		return *v.EncapsulatedValue().(*any), nil
	}
	list, record := []any{}, map[string]any{}
	named := t.IsObjectType() || t.IsMapType()
	for key, element := range v.Elements() {
		item, err := FromCty(element)
		if err != nil {
			return nil, err
		}
		if named {
			record[AsText(key)] = item
		} else {
			list = append(list, item)
		}
	}
	if named {
		return record, nil
	}
	return list, nil
}

// HoldsOpaque reports whether a type has a part that expressions cannot read.
func HoldsOpaque(t cty.Type) bool {
	return holdsType(t, func(part cty.Type) bool { return part.IsCapsuleType() && !isSparse(part) })
}

func holdsType(t cty.Type, matches func(cty.Type) bool) bool {
	holds := func(part cty.Type) bool { return holdsType(part, matches) }
	switch {
	case t.IsCollectionType():
		return holds(t.ElementType())
	case t.IsTupleType():
		return slices.ContainsFunc(t.TupleElementTypes(), holds)
	case t.IsObjectType():
		return slices.ContainsFunc(slices.Collect(maps.Values(t.AttributeTypes())), holds)
	}
	return matches(t)
}
