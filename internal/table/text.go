package table

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"lmx/internal/progress"
)

// Text returns a string as it is, and any other value as JSON.
func Text(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return JSON(v)
}

// JSON returns a value on one line, with no character that a terminal obeys.
func JSON(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // a table's numbers are finite
	}
	var safe strings.Builder
	for _, r := range strings.TrimSuffix(text.String(), "\n") {
		// encoding/json escapes only the controls below the space.
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// WriteJSONL writes an object for each row, with the columns in order.
func (t *Table) WriteJSONL(w io.Writer) error {
	out := bufio.NewWriter(w)
	for row := range t.Len() {
		separator := "{"
		for _, c := range t.Columns {
			fmt.Fprintf(out, "%s%s:%s", separator, JSON(c.Name), JSON(c.Values[row]))
			separator = ","
		}
		fmt.Fprintln(out, "}")
	}
	return out.Flush()
}

// flatten spreads records over columns with dotted names.
func flatten(columns []*Column) (flat []*Column) {
	for _, c := range columns {
		if c.Type.Kind != Record || c.Type.Sparse {
			flat = append(flat, c)
		} else {
			flat = append(flat, flatten(c.fields())...)
		}
	}
	return flat
}

// fields has a column for each field of a column of records.
func (c *Column) fields() (fields []*Column) {
	for _, f := range c.Type.Fields {
		values := Map(c.Values, func(v any) any { record, _ := v.(map[string]any); return record[f.Name] })
		fields = append(fields, &Column{Name: c.Name + "." + f.Name, Type: f.Type, Values: values})
	}
	return fields
}

// WriteCSV writes the table with records spread over columns, lists as JSON, and
// null as an empty cell. Text that a spreadsheet would run as a formula gets an
// apostrophe in front. If w is a terminal, pass printable to escape its controls.
func (t *Table) WriteCSV(w io.Writer, printable bool) error {
	cell := func(v any) string {
		text, isText := v.(string)
		if v == nil {
			return ""
		} else if !isText {
			return JSON(v)
		}
		if start := strings.TrimLeft(text, " \n"); start != "" && strings.ContainsRune("=+-@\t\r", rune(start[0])) {
			text = "'" + text
		}
		if printable {
			return progress.PrintableLines(text)
		}
		return text
	}
	columns := flatten(t.Columns)
	out := csv.NewWriter(w)
	cells := make([]string, len(columns))
	for row := -1; row < t.Len(); row++ {
		for i, c := range columns {
			if cells[i] = cell(c.Name); row >= 0 {
				cells[i] = cell(c.Values[row])
			}
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}
