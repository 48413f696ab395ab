package dataset

import (
	"encoding/json"
	"slices"
)

// A nestedDecoder follows a path of keys down to the rows. It walks the objects around them itself, so that
// a row has its own line and size, however large the whole file is.
type nestedDecoder struct {
	*jsonDecoder
	path  []string
	ready []Record // an outer member may follow the rows it belongs to, so they wait for their object's end
}

func (d *nestedDecoder) next() (record Record, err error) {
	for len(d.ready) == 0 {
		if err = d.seekObject(); err != nil {
			return Record{}, err
		}
		if d.ready, err = d.rowsOfObject(d.path); err != nil {
			return Record{}, err
		}
	}
	record, d.ready = d.ready[0], d.ready[1:]
	return record, nil
}

func (d *nestedDecoder) rowsOfObject(path []string) (rows []Record, err error) {
	if len(path) == 0 {
		record, err := d.readObject()
		return []Record{record}, err
	}
	line, found := d.line, false
	var keys []string
	var values []any
	err = d.items('}', func() error {
		key, err := d.readKey()
		if err != nil {
			return err
		}
		if !found && foldName(key) == foldName(path[0]) {
			found = true
			rows, err = d.rowsOfMember(key, path[1:])
			return err
		}
		value, err := d.readValue()
		keys, values = append(keys, key), append(values, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errorAt(line, "the object that starts here has no %q to take rows from, only %.40q", path[0], keys[:min(len(keys), 20)])
	}
	keys, err = d.names.columns(keys, line)
	for i := range rows {
		rows[i].inherit(keys, values)
	}
	return rows, err
}

// rowsOfMember reads an object, or a list of them.
func (d *nestedDecoder) rowsOfMember(key string, path []string) (rows []Record, err error) {
	readObject := func() error {
		if d.char != '{' {
			return d.unexpected("an object in " + key)
		}
		more, err := d.rowsOfObject(path)
		rows = append(rows, more...)
		return err
	}
	if d.char == '[' {
		err = d.items(']', readObject)
	} else {
		err = readObject()
	}
	return rows, err
}

func (r *Record) inherit(names []string, values []any) {
	r.Columns, r.Values = slices.Clip(r.Columns), append(r.Values, values...)
	for _, name := range names {
		for slices.Contains(r.Columns, name) {
			name = "outer_" + name
		}
		r.Columns = append(r.Columns, name)
	}
}

// items calls read at each item between the current bracket and closer.
func (d *nestedDecoder) items(closer rune, read func() error) error {
	d.advance()
	for d.skipBlanks(); !d.take(closer); {
		if err := read(); err != nil {
			return err
		}
		if d.skipBlanks(); !d.take(',') && d.char != closer {
			return d.unexpected("a comma or " + string(closer))
		}
	}
	return nil
}

func (d *nestedDecoder) skipBlanks() {
	for isBlank(d.char) {
		d.advance()
	}
}

// take moves past char, if it is next, and the blanks after it.
func (d *nestedDecoder) take(char rune) bool {
	if d.char != char {
		return false
	}
	d.advance()
	d.skipBlanks()
	return true
}

func (d *nestedDecoder) readKey() (string, error) {
	if d.char != '"' {
		return "", d.unexpected("a name in double quotes")
	}
	value, err := d.readValue()
	if err == nil && !d.take(':') {
		err = d.unexpected("a colon")
	}
	key, _ := value.(string)
	return key, err
}

func (d *nestedDecoder) readValue() (value any, err error) {
	line := d.startRow()
	if d.cutValue(); len(d.object) == 0 {
		return nil, d.unexpected("a value")
	}
	if !json.Valid(d.object) {
		if d.fault != nil {
			return nil, d.fault
		}
		return nil, errorAt(line, "the value that starts here is not valid JSON: %v", json.Unmarshal(d.object, &value))
	}
	return parseValue(d.object)
}

func (d *nestedDecoder) unexpected(wanted string) error {
	switch {
	case d.fault != nil:
		return d.fault
	case d.char == endOfText:
		return errorAt(d.line, "the file ends where %s should be: it may be cut short", wanted)
	}
	return errorAt(d.line, "found %q where %s should be", d.char, wanted)
}
