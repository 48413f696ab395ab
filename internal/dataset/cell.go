package dataset

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A kind says how to read the cells of a column. Deciding by column keeps the answer "1945" a string
// beside "Paris", and the question "[1]" from becoming a list.
type kind int

const (
	textKind kind = iota
	numberKind
	boolKind
	listKind // also objects
	verbatimKind
)

// kindOf infers a column's kind from its cells that are not empty.
func kindOf(cells []string) kind {
	if len(cells) == 0 {
		return textKind
	}
	if !slices.ContainsFunc(cells, func(cell string) bool { _, ok := exactNumber(cell); return !ok }) {
		return numberKind
	}
	if !slices.ContainsFunc(cells, func(cell string) bool { return !isBool(cell) }) {
		return boolKind
	}
	lists := 0
	for _, cell := range cells {
		if !opensLiteral(cell) {
			continue
		}
		if _, err := parseLiteral(cell); err == nil || opensQuotedList.MatchString(cell) {
			lists++
		}
	}
	if 2*lists >= len(cells) {
		return listKind
	}
	return textKind
}

var opensQuotedList = regexp.MustCompile(`^\[\s*["'“‘]`)

// value reads a cell. One that does not fit the kind stays text, unless it is a broken list.
func (k kind) value(cell string) (any, error) {
	switch {
	case cell == "":
		return nil, nil
	case k == verbatimKind:
		return cell, nil
	case k == numberKind:
		if number, ok := exactNumber(cell); ok {
			return number, nil
		}
	case k == boolKind && isBool(cell):
		return strings.EqualFold(cell, "true"), nil
	case k == listKind && opensLiteral(cell):
		return parseLiteral(strings.TrimSpace(cell))
	}
	if opensQuotedList.MatchString(cell) && strings.HasSuffix(cell, "]") {
		return parseLiteral(cell) // where most rows have one answer, a few may still list several
	}
	return cell, nil
}

func opensLiteral(cell string) bool {
	cell = strings.TrimSpace(cell)
	return strings.HasPrefix(cell, "[") || strings.HasPrefix(cell, "{")
}

func isBool(cell string) bool {
	return strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false")
}

// exactNumber parses a number that loses nothing by being one: no zero, sign or digit as it was written.
// It allows the forms in which Python prints a float, such as 2.0 and 1e-05.
func exactNumber(cell string) (float64, bool) {
	number, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(math.Abs(number) < 1<<53) {
		return 0, false
	}
	plain := strconv.FormatFloat(number, 'f', -1, 64)
	return number, cell == plain || cell == plain+".0" || cell == strconv.FormatFloat(number, 'e', -1, 64)
}
