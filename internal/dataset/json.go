package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A jsonDecoder cuts the text into objects, which gives each a line and a size, and leaves parsing them
// to encoding/json. It takes an array or a sequence of objects, whatever the file is called.
type jsonDecoder struct {
	*cursor
	names     spellings
	arrayLine int // where the open array starts, or 0
	object    []byte
	keys      []string // of the previous record
	columns   []string // those keys, cleaned
}

func newJSONDecoder(source io.Reader, options Options) (decoder, error) {
	d := &jsonDecoder{cursor: newCursor(newTextReader(source)), names: newSpellings(options.Columns)}
	if len(options.Records) > 0 {
		return &nestedDecoder{jsonDecoder: d, path: options.Records}, d.fault
	}
	return d, d.fault
}

func (d *jsonDecoder) next() (Record, error) {
	if err := d.seekObject(); err != nil {
		return Record{}, err
	}
	return d.readObject()
}

func (d *jsonDecoder) readObject() (Record, error) {
	line := d.startRow()
	d.cutValue()
	if !json.Valid(d.object) {
		return Record{}, d.syntaxError(line)
	}
	keys, values, err := parseObject(d.object)
	if err != nil {
		return Record{}, errorAt(line, "%v", err)
	}
	if !slices.Equal(keys, d.keys) {
		if d.columns, err = d.names.columns(keys, line); err != nil {
			return Record{}, err
		}
		d.keys = keys
	}
	return Record{Line: line, Columns: d.columns, Values: values}, nil
}

// seekObject moves to the next '{', past the blanks and punctuation between records.
func (d *jsonDecoder) seekObject() error {
	for ; d.char != '{'; d.advance() {
		d.startRow()
		switch {
		case d.fault != nil:
			return d.fault
		case d.char == endOfText && d.arrayLine > 0:
			return errorAt(d.line, "the file ends inside the array that starts on line %d: it may be cut short", d.arrayLine)
		case d.char == endOfText:
			return io.EOF
		case d.char == '[' && d.arrayLine == 0:
			d.arrayLine = d.line
		case d.char == ']' && d.arrayLine > 0:
			d.arrayLine = 0
		case d.char != ',' && !isBlank(d.char):
			return errorAt(d.line, `found %q where a row should start: each row must be a JSON object, such as {"question": "..."}`, d.char)
		}
	}
	return nil
}

// cutValue copies text up to the end of the value that starts here, or to where that becomes hopeless.
func (d *jsonDecoder) cutValue() {
	d.object = d.object[:0]
	depth, quoted, escaped := 0, false, false
	for d.char != endOfText {
		char := d.char
		if depth == 0 && !quoted && strings.ContainsRune(",:]}", char) {
			return
		}
		d.object = utf8.AppendRune(d.object, char)
		d.advance()
		switch {
		case escaped:
			escaped = false
		case char == '"':
			quoted = !quoted
		case quoted && char == '\n':
			return
		case quoted:
			escaped = char == '\\'
		case char == '{' || char == '[':
			depth++
		case char == '}' || char == ']':
			if depth--; depth == 0 {
				return
			}
		}
	}
}

func (d *jsonDecoder) syntaxError(line int) error {
	err := json.NewDecoder(bytes.NewReader(d.object)).Decode(new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		if d.fault != nil {
			return d.fault
		}
		return errorAt(line, "the file ends inside the row that starts here: it may be cut short")
	}
	at := max(int(syntax.Offset)-1, 0)
	remedy := ""
	if bytes.HasSuffix(bytes.TrimSpace(d.object[:at]), []byte(",")) && strings.IndexByte("}]", d.object[at]) >= 0 {
		remedy = ": remove the comma before the bracket"
	}
	for _, word := range []string{"'", "NaN", "Infinity", "None", "True", "False"} {
		if bytes.HasPrefix(d.object[at:], []byte(word)) {
			remedy = ": JSON has double quotes, null, true and false, and no NaN or Infinity"
		}
	}
	if below := bytes.Count(d.object[:at], []byte("\n")); below > 0 {
		return errorAt(line, "the row that starts here is not valid JSON (on line %d, %v)%s", line+below, syntax, remedy)
	}
	return errorAt(line, "the row is not valid JSON (%v)%s", syntax, remedy)
}

// parseObject returns the members of a JSON object in order.
func parseObject(object []byte) (keys []string, values []any, err error) {
	parser := json.NewDecoder(bytes.NewReader(object))
	parser.UseNumber()
	if _, err := parser.Token(); err != nil {
		return nil, nil, err
	}
	for parser.More() {
		token, err := parser.Token()
		if err != nil {
			return nil, nil, err
		}
		var value any
		if err := parser.Decode(&value); err != nil {
			return nil, nil, err
		}
		key, _ := token.(string)
		keys, values = append(keys, key), append(values, plainValue(value))
	}
	return keys, values, nil
}

// parseValue returns the value of some valid JSON.
func parseValue(text []byte) (value any, err error) {
	parser := json.NewDecoder(bytes.NewReader(text))
	parser.UseNumber()
	err = parser.Decode(&value)
	return plainValue(value), err
}

// plainValue replaces each json.Number in a value.
func plainValue(value any) any {
	switch value := value.(type) {
	case json.Number:
		return numberOrText(string(value))
	case []any:
		for i, element := range value {
			value[i] = plainValue(element)
		}
	case map[string]any:
		for key, element := range value {
			value[key] = plainValue(element)
		}
	}
	return value
}

// numberOrText returns a JSON number as a float64, unless that could change an id's digits or overflow.
func numberOrText(text string) any {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.Abs(number) >= 1<<53 && !strings.ContainsAny(text, ".eE") {
		return text
	}
	return number
}
