package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/dataset"
	"lmx/internal/table"
)

var columnBlock = &step.Schema{
	Type:  "column",
	Named: true,
	Doc:   "Chooses, renames and types a column. With any `column` blocks the dataset has only those columns; with none, all of the file's.",
	Attributes: []step.Attribute{
		{Name: "from", Type: lang.String, Doc: "The column's name in the file, in any letter case, or a path into it: `answers.text` takes `text` from an object, or from each in a list. By default, the block's name."},
		{Name: "type", Type: lang.TypeConstraint, Literal: true, Doc: "`string`, `number`, `bool`, or a `list(…)` of one. Values are converted: a single value becomes a list of one, and lists inside a list are flattened."},
		{Name: "separator", Type: lang.String, Doc: "Splits text into the items of a list, which are trimmed."},
		{Name: "optional", Type: lang.Bool, Default: false, Doc: "Allows rows that have no value."},
	},
}

type datasetColumn struct {
	args            *step.Args
	name, from      string
	typ             table.Type
	typed, optional bool
	separator       string
	notWhole        bool // whether it has had a value that is not a whole number
}

func declaredColumns(a *step.Args) (columns []*datasetColumn) {
	for _, b := range a.Nested("column") {
		c := &datasetColumn{
			args: b, name: b.Name, from: cmp.Or(b.String("from"), b.Name),
			optional: b.Bool("optional"), separator: b.String("separator"),
		}
		if expr := b.Expr("type"); expr != nil {
			declared, diags := typeexpr.Type(expr)
			a.Report(diags)
			c.typ, c.typed = lang.ColumnType(declared), true
			for declared.IsListType() {
				declared = declared.ElementType()
			}
			if !declared.IsPrimitiveType() && !diags.HasErrors() {
				b.Errorf("type", "Invalid type", "A column's type is string, number, bool or a list of one. Leave it out to read objects as they are.")
			}
		}
		if b.Has("separator") && (c.typ.Kind != table.List || c.separator == "") {
			b.Errorf("separator", "Invalid separator", "A separator must not be empty, and needs a type such as list(string).")
		}
		columns = append(columns, c)
	}
	return columns
}

func (c *datasetColumn) isIn(record dataset.Record) bool {
	_, found := record.Get(c.from)
	return found
}

// suggestRecords names a list whose objects have the column that the record lacks.
func (c *datasetColumn) suggestRecords(record dataset.Record) string {
	for _, name := range record.Columns {
		if inner, _ := record.Get(name + "." + c.from); len(step.Items[any](inner)) > 0 {
			return fmt.Sprintf(" The objects in %q have it: to make them the rows, name that list in \"records\".", name)
		}
	}
	return ""
}

// errLongNumbers means that a column's whole numbers must all be text, since some are too long to be numbers.
var errLongNumbers = errors.New("some whole numbers are too long")

var isLongNumber = regexp.MustCompile(`^-?[1-9]\d{15,}$`)

func isWhole(v any) bool {
	text, _ := v.(string)
	number, isNumber := v.(float64)
	return isNumber && number == math.Trunc(number) || isLongNumber.MatchString(text)
}

func (c *datasetColumn) read(record dataset.Record, asText bool) (v any, err error) {
	v, _ = record.Get(c.from)
	switch {
	case v == nil && c.optional:
		return nil, nil
	case v == nil:
		return nil, errors.New("there is no value; fill it in, or set optional = true")
	case asText:
		c.typ = table.String.Type()
	case !c.typed:
		c.notWhole = c.notWhole || !isWhole(v)
		if c.typ, err = c.typ.Widen(v); err != nil && !c.notWhole {
			err = errLongNumbers
		} else if err != nil {
			err = fmt.Errorf("%w; write null for a missing value, or give it a type in a column block", err)
		}
		return v, err
	}
	if text, ok := v.(string); ok && c.separator != "" {
		items := []any{}
		for item := range strings.SplitSeq(text, c.separator) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		v = items
	}
	return coerce(v, c.typ)
}

func coerce(v any, want table.Type) (_ any, err error) {
	if want.Kind == table.List {
		items, ok := v.([]any)
		if !ok {
			items = []any{v}
		}
		converted := make([]any, 0, len(items))
		for _, item := range items {
			if _, isList := item.([]any); isList && want.Elem.Kind != table.List {
				inner, err := coerce(item, want)
				if err != nil {
					return nil, err
				}
				converted = append(converted, inner.([]any)...)
			} else if item, err = coerce(item, *want.Elem); err != nil {
				return nil, err
			} else {
				converted = append(converted, item)
			}
		}
		return converted, nil
	}

	var text string
	switch v := v.(type) {
	case string:
		text = v
	case float64:
		text = strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		text = strconv.FormatBool(v)
	default:
		found, _ := table.Type{}.Widen(v)
		return nil, fmt.Errorf("expected a %s, found %s", want, found.Kind)
	}
	switch want.Kind {
	case table.Float:
		if x, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && table.Number(x) != nil {
			return x, nil
		}
		return nil, fmt.Errorf("%.40q is not a number: write it as in -1234.5", text)
	case table.Bool:
		if b, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text))); err == nil {
			return b, nil
		}
		return nil, fmt.Errorf("%.40q is not true, false, 1 or 0", text)
	}
	return text, nil
}
