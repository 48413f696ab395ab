package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// parseLiteral reads a list or object written in JSON, or as Python prints one, which is what pandas
// puts in a CSV cell. NumPy prints arrays without commas, so a list may do without them.
func parseLiteral(text string) (any, error) {
	if json.Valid([]byte(text)) {
		return parseValue([]byte(text))
	}
	p := &pythonParser{rest: text}
	value, err := p.value(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = errors.New("text follows the closing bracket")
	}
	return value, err
}

type pythonParser struct{ rest string }

const maxLiteralDepth = 100

var errUnclosed = errors.New("a bracket or quote is not closed")

// take skips space, and then prefix if that is next.
func (p *pythonParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeftFunc(p.rest, unicode.IsSpace), prefix)
	return found
}

func (p *pythonParser) value(depth int) (any, error) {
	switch {
	case depth > maxLiteralDepth:
		return nil, fmt.Errorf("it is nested more than %d deep", maxLiteralDepth)
	case p.take("["):
		return p.list("]", depth)
	case p.take("("):
		return p.list(")", depth)
	case p.take("{"):
		return p.object(depth)
	case p.take("array("):
		return p.array(depth)
	case p.take("'"):
		return p.quoted('\'')
	case p.take(`"`):
		return p.quoted('"')
	}
	return p.word()
}

func (p *pythonParser) list(closer string, depth int) (any, error) {
	list := []any{}
	for !p.take(closer) {
		element, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		list = append(list, element)
		p.take(",")
	}
	return list, nil
}

func (p *pythonParser) object(depth int) (any, error) {
	object := map[string]any{}
	for !p.take("}") {
		key, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		name, isText := key.(string)
		if !isText || !p.take(":") {
			return nil, errors.New("each member of an object needs a quoted name and a colon")
		}
		if object[name], err = p.value(depth + 1); err != nil {
			return nil, err
		}
		p.take(",")
	}
	return object, nil
}

// array reads the rest of array([...], dtype=object), as NumPy prints an array inside an object.
func (p *pythonParser) array(depth int) (any, error) {
	list, err := p.value(depth + 1)
	if err != nil {
		return nil, err
	}
	var closed bool
	if _, p.rest, closed = strings.Cut(p.rest, ")"); !closed {
		return nil, errUnclosed
	}
	return list, nil
}

func (p *pythonParser) quoted(quote byte) (any, error) {
	var text strings.Builder
	for p.rest != "" {
		if p.rest[0] == quote {
			p.rest = p.rest[1:]
			return text.String(), nil
		}
		char, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil { // an escape that Go lacks: the other quote, or a backslash that Python keeps
			char, rest = '\\', p.rest[1:]
			if strings.HasPrefix(rest, "'") || strings.HasPrefix(rest, `"`) {
				char, rest = rune(rest[0]), rest[1:]
			}
		}
		text.WriteRune(char)
		p.rest = rest
	}
	return nil, errUnclosed
}

func (p *pythonParser) word() (any, error) {
	end := strings.IndexFunc(p.rest, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",:])}", r) })
	if end < 0 {
		return nil, errUnclosed
	}
	if end == 0 {
		return nil, fmt.Errorf("%q is out of place", p.rest[:1])
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	switch word {
	case "None", "nan", "null":
		return nil, nil
	case "True", "true", "False", "false":
		return strings.EqualFold(word, "true"), nil
	}
	number := strings.TrimSuffix(word, ".") // NumPy prints 2.0 as "2."
	if strings.IndexByte("-0123456789", word[0]) < 0 || !json.Valid([]byte(number)) {
		return nil, fmt.Errorf("%.20q is not in straight quotes", word)
	}
	return numberOrText(number), nil
}
