package dataset

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

const (
	// xmlText names an element's own text, where it has attributes or children too.
	xmlText     = "text"
	maxXMLDepth = 200
)

// An xmlDecoder makes a row of each element whose path ends with the given names.
type xmlDecoder struct {
	parser  *xml.Decoder
	text    *io.LimitedReader // stops a long row, since the parser reads each token whole
	names   spellings
	path    []string
	open    []xml.StartElement // the elements around the current place
	met     []string           // some names of elements that were not rows
	rowName string             // of the first row

	rowLine   int
	rowOffset int64
}

// An element is its attributes and children, by name in order of appearance, and all the text inside it.
type element struct {
	names   []string
	members map[string][]any
	text    []byte
	ownText bool
}

func newXMLDecoder(source io.Reader, options Options) (decoder, error) {
	text := &io.LimitedReader{R: newTextReader(source)}
	parser := xml.NewDecoder(text)
	parser.CharsetReader = func(charset string, text io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(charset), "utf-16") {
			return text, nil // its byte-order mark has already had it decoded
		}
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return nil, errorAt(1, "the encoding %.40q is unknown: save the file with the UTF-8 encoding", charset)
		}
		return encoding.NewDecoder().Reader(text), nil
	}
	return &xmlDecoder{parser: parser, text: text, names: newSpellings(options.Columns), path: options.Records}, nil
}

func (d *xmlDecoder) next() (Record, error) {
	for {
		d.rowLine, _ = d.parser.InputPos()
		d.rowOffset, d.text.N = d.parser.InputOffset(), maxRowBytes+bufferBytes
		token, err := d.token(len(d.open))
		if errors.Is(err, io.EOF) && d.rowName == "" && len(d.path) > 0 && len(d.met) > 0 {
			return Record{}, errorAt(0, "there is no element %q to take rows from, only %.40q", strings.Join(d.path, "."), d.met)
		} else if err != nil {
			return Record{}, err
		}
		switch token := token.(type) {
		case xml.EndElement:
			d.open = d.open[:len(d.open)-1]
		case xml.StartElement:
			if d.isRow(token.Name.Local) {
				d.rowName = cmp.Or(d.rowName, token.Name.Local)
				if len(d.path) == 0 && !strings.EqualFold(d.rowName, token.Name.Local) {
					return Record{}, errorAt(d.rowLine, `the root holds both <%.40s> and <%.40s>: name the rows' element in "records", or write "*" there for every child`, d.rowName, token.Name.Local)
				}
				return d.readRow(token)
			}
			if d.open = append(d.open, token); len(d.met) < 20 && !slices.Contains(d.met, token.Name.Local) {
				d.met = append(d.met, token.Name.Local)
			}
		}
	}
}

func (d *xmlDecoder) isRow(name string) bool {
	if len(d.path) == 0 || slices.Equal(d.path, []string{"*"}) {
		return len(d.open) == 1
	}
	outer := len(d.path) - 1
	return outer <= len(d.open) && strings.EqualFold(name, d.path[outer]) &&
		slices.EqualFunc(d.open[len(d.open)-outer:], d.path[:outer], func(e xml.StartElement, name string) bool {
			return strings.EqualFold(e.Name.Local, name)
		})
}

func (d *xmlDecoder) token(depth int) (xml.Token, error) {
	token, err := d.parser.Token()
	syntax, malformed := errors.AsType[*xml.SyntaxError](err)
	switch {
	case d.parser.InputOffset()-d.rowOffset > maxRowBytes:
		return nil, errorAt(d.rowLine, "the row is longer than the limit of %d MiB: take the rows from an element inside it", maxRowBytes>>20)
	case malformed && syntax.Msg == "unexpected EOF":
		return nil, errorAt(syntax.Line, "the file ends inside an element: it may be cut short")
	case malformed:
		return nil, errorAt(syntax.Line, "the XML is not well formed (%s): use UTF-8, close every element, and write & as &amp; and < as &lt;", syntax.Msg)
	case depth > maxXMLDepth:
		return nil, errorAt(d.rowLine, "the elements are nested deeper than the limit of %d: close those that are left open", maxXMLDepth)
	}
	return token, err
}

func (d *xmlDecoder) readRow(start xml.StartElement) (Record, error) {
	e, err := d.readElement(start, len(d.open)+1)
	if err != nil {
		return Record{}, err
	}
	record := Record{Line: d.rowLine, Values: e.values(), fromXML: true}
	record.Columns = e.names
	described := len(record.Columns)
	for _, outer := range slices.Backward(d.open) {
		around := newElement(outer)
		described = len(record.Columns) // the root comes last
		record.inherit(around.names, around.values())
	}
	record.Columns, err = d.names.columns(record.Columns, d.rowLine)
	if err != nil {
		return Record{}, err
	}
	record.Description = record.Columns[described:]
	return record, nil
}

func (d *xmlDecoder) readElement(start xml.StartElement, depth int) (*element, error) {
	e := newElement(start)
	for {
		token, err := d.token(depth)
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.CharData:
			e.text, e.ownText = append(e.text, token...), e.ownText || strings.TrimSpace(string(token)) != ""
		case xml.StartElement:
			child, err := d.readElement(token, depth+1)
			if err != nil {
				return nil, err
			}
			e.add(token.Name.Local, child.value())
			e.text = append(e.text, child.text...)
		case xml.EndElement:
			if e.ownText {
				e.add(xmlText, strings.TrimSpace(string(e.text)))
			}
			return e, nil
		}
	}
}

func newElement(start xml.StartElement) *element {
	e := &element{members: map[string][]any{}}
	for _, a := range start.Attr {
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" {
			e.add(a.Name.Local, a.Value)
		}
	}
	return e
}

func (e *element) add(name string, value any) {
	if e.members[name] == nil {
		e.names = append(e.names, name)
	}
	e.members[name] = append(e.members[name], value)
}

// values has a value for each name: a list if the name is repeated.
func (e *element) values() []any {
	values := make([]any, len(e.names))
	for i, name := range e.names {
		if values[i] = e.members[name]; len(e.members[name]) == 1 {
			values[i] = e.members[name][0]
		}
	}
	return values
}

func (e *element) value() any {
	values := e.values()
	switch {
	case len(values) == 0:
		return nil
	case len(values) == 1 && e.ownText:
		return values[0]
	}
	object := make(map[string]any, len(values))
	for i, name := range e.names {
		object[name] = values[i]
	}
	return object
}
