package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"

	"github.com/parquet-go/parquet-go"
)

// ReadParquet reads a file that WriteParquet wrote. Per-token data comes back
// as ordinary lists.
func ReadParquet(path string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t, err := readParquet(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func readParquet(file *os.File) (t *Table, err error) {
	// The library panics on some damaged files.
	defer func() {
		if cause := recover(); cause != nil {
			t, err = nil, fmt.Errorf("the file is damaged: %v", cause)
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	source, err := parquet.OpenFile(file, info.Size())
	if err != nil {
		return nil, err
	}
	if format, _ := source.Lookup(formatKey); format != formatVersion && format != formatWithJSON {
		return nil, fmt.Errorf("its %s is %q, and this lmx reads %q and %q", formatKey, format, formatVersion, formatWithJSON)
	}

	rowType := typeOfNode(source.Schema())
	t = &Table{}
	for _, f := range rowType.Fields {
		t.Columns = append(t.Columns, &Column{Name: f.Name, Type: f.Type})
	}
	reader := parquet.NewReader(source)
	defer reader.Close()
	schema := parquet.NewSchema("row", orderedGroup{fields: exactFields(source.Schema())})
	stored := make([]parquet.Row, 1)
	for range source.NumRows() {
		row := map[string]any{}
		if n, err := reader.ReadRows(stored); n == 0 {
			return nil, fmt.Errorf("the file is damaged: %w", err)
		}
		if err := schema.Reconstruct(&row, stored[0]); err != nil {
			return nil, err
		}
		for _, c := range t.Columns {
			c.Values = append(c.Values, fromStored(row[c.Name]))
		}
	}
	return t, nil
}

// An exactField reads its JSON with exactJSON.
type exactField struct{ parquet.Field }

func exactFields(group parquet.Node) (fields []parquet.Field) {
	for _, f := range group.Fields() {
		fields = append(fields, exactField{f})
	}
	return fields
}

func (f exactField) Fields() []parquet.Field { return exactFields(f.Field) }

func (f exactField) Type() parquet.Type {
	if isJSON(f.Field) {
		return exactJSON{f.Field.Type()}
	}
	return f.Field.Type()
}

// exactJSON keeps all the digits of whole numbers, which the library would round to floats.
type exactJSON struct{ parquet.Type }

func (exactJSON) AssignValue(dst reflect.Value, src parquet.Value) error {
	decoder := json.NewDecoder(bytes.NewReader(src.ByteArray()))
	decoder.UseNumber()
	var record map[string]any
	err := decoder.Decode(&record)
	dst.Set(reflect.ValueOf(record))
	return err
}

func isJSON(node parquet.Node) bool {
	return node.Leaf() && parquet.EqualTypes(node.Type(), parquet.JSON().Type())
}

func typeOfNode(node parquet.Node) Type {
	if node.Leaf() {
		switch node.Type().Kind() {
		case parquet.Boolean:
			return Bool.Type()
		case parquet.Int32, parquet.Int64:
			return Int.Type()
		case parquet.Float, parquet.Double:
			return Float.Type()
		}
		if isJSON(node) {
			return AnyObject
		}
		return String.Type()
	}
	var fields []Field
	for _, f := range node.Fields() {
		if f.Repeated() {
			return ListOf(typeOfNode(f.Fields()[0]))
		}
		fields = append(fields, Field{Name: f.Name(), Type: typeOfNode(f)})
	}
	return RecordOf(fields...)
}

// fromStored gives the library's values a table's types, in place.
func fromStored(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, field := range v {
			v[name] = fromStored(field)
		}
	case []any:
		for i, item := range v {
			v[i] = fromStored(item)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		x, _ := v.Float64()
		return Number(x)
	case int32:
		return int64(v)
	case float32:
		return Number(float64(v))
	case float64:
		return Number(v)
	}
	return v
}
