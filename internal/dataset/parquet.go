package dataset

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	annotation "github.com/parquet-go/parquet-go/format"
)

// A parquetDecoder gives rows the values that they would have in JSON. A row's line is its number.
type parquetDecoder struct {
	reader  *parquet.GenericReader[any]
	fields  []parquet.Field
	columns []string
	wanted  []bool // the other columns are null, so their types need not be readable
	row     int
}

// recoverDamage is deferred around the library, which panics on some damaged files.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = errorAt(0, "the Parquet file is damaged: %v", cause)
	}
}

func newParquetDecoder(source io.Reader, options Options) (_ decoder, err error) {
	defer recoverDamage(&err)
	file, isFile := source.(*os.File)
	if !isFile {
		return nil, errorAt(0, "Parquet is read from a plain file: decompress it first")
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, errorAt(0, "this is not a whole Parquet file: %v", err)
	}
	d := &parquetDecoder{reader: parquet.NewGenericReader[any](content), fields: content.Schema().Fields()}
	for _, f := range d.fields {
		d.columns = append(d.columns, f.Name())
	}
	if d.columns, err = newSpellings(options.Columns).columns(d.columns, 0); err != nil {
		return nil, err
	}
	for _, name := range d.columns {
		d.wanted = append(d.wanted, options.wants(name))
	}
	return d, nil
}

func (d *parquetDecoder) next() (_ Record, err error) {
	defer recoverDamage(&err)
	read := make([]any, 1)
	if n, err := d.reader.Read(read); n == 0 && errors.Is(err, io.EOF) && int64(d.row) == d.reader.NumRows() {
		return Record{}, io.EOF
	} else if n == 0 || err != nil && !errors.Is(err, io.EOF) {
		return Record{}, errorAt(d.row+1, "the Parquet file is damaged: %v", err)
	}
	d.row++
	stored := read[0].(map[string]any)
	record := Record{Line: d.row, Columns: d.columns, Values: make([]any, len(d.fields))}
	for i, f := range d.fields {
		if !d.wanted[i] {
			continue
		}
		if record.Values[i], err = fromParquet(stored[f.Name()], f); err != nil {
			return Record{}, errorAt(d.row, "the column %q holds %v: leave it out, by naming the others in column blocks", f.Name(), err)
		}
	}
	return record, nil
}

// fromParquet converts what the library read for a node of the schema.
func fromParquet(v any, node parquet.Node) (_ any, err error) {
	var logical annotation.LogicalTypeValue
	if t := node.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	switch v := v.(type) {
	case nil:
		return nil, nil
	case []any:
		if _, isList := logical.(*annotation.ListType); isList && !node.Repeated() {
			// The item is inside a repeated group of one field, except in the oldest files.
			if node = node.Fields()[0]; len(node.Fields()) == 1 && node.(parquet.Field).Name() == "list" {
				node = node.Fields()[0]
			}
		}
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = fromParquet(v[i], node)
		}
		return v, err
	case map[string]any:
		for name, member := range v {
			if v[name], err = fromParquet(member, memberNode(node, name, logical)); err != nil {
				break
			}
		}
		return v, err
	}
	return fromParquetLeaf(v, node.Type(), logical)
}

func memberNode(node parquet.Node, name string, logical annotation.LogicalTypeValue) parquet.Node {
	if _, isMap := logical.(*annotation.MapType); isMap {
		node, name = node.Fields()[0], "value"
	}
	return node.Fields()[slices.IndexFunc(node.Fields(), func(f parquet.Field) bool { return f.Name() == name })]
}

func fromParquetLeaf(v any, t parquet.Type, logical annotation.LogicalTypeValue) (any, error) {
	value := reflect.Indirect(reflect.ValueOf(v)) // a map's optional values are pointers
	if !value.IsValid() {
		return nil, nil
	}
	v = value.Interface()
	switch logical := logical.(type) {
	case *annotation.DateType:
		return time.Unix(value.Int()*24*60*60, 0).UTC().Format(time.DateOnly), nil
	case *annotation.TimestampType:
		perSecond := int64(time.Second / logical.Unit.Value.Duration())
		moment := time.Unix(value.Int()/perSecond, value.Int()%perSecond*int64(logical.Unit.Value.Duration()))
		return moment.UTC().Format("2006-01-02T15:04:05.999999999"), nil
	case *annotation.IntType:
		if !logical.IsSigned && value.CanInt() {
			return numberOrText(strconv.FormatUint(uint64(value.Int())&(math.MaxUint64>>(64-logical.BitWidth)), 10)), nil
		}
	case nil, *annotation.StringType, *annotation.EnumType:
	default:
		return nil, fmt.Errorf("values of the type %s", t)
	}
	if bytes, ok := v.([]byte); ok {
		v = string(bytes)
	}
	switch text, isText := v.(string); {
	case len(text) > maxRowBytes:
		return nil, fmt.Errorf("text longer than the limit of %d MiB", maxRowBytes>>20)
	case isText && !utf8.ValidString(text):
		return nil, errors.New("bytes that are not UTF-8 text")
	case isText, value.Kind() == reflect.Bool:
		return v, nil
	case value.CanInt(), value.CanUint():
		return numberOrText(fmt.Sprint(v)), nil
	case !value.CanFloat():
		return nil, fmt.Errorf("values of the type %s", t)
	case math.IsNaN(value.Float()) || math.IsInf(value.Float(), 0):
		return nil, nil
	}
	return strconv.ParseFloat(fmt.Sprint(v), 64) // a float32 keeps the digits that it was saved with
}
