package dataset

import (
	"fmt"
	"regexp"
	"strings"
)

// A notation is a way to write numbers, with or without marks between thousands.
type notation struct {
	pattern *regexp.Regexp
	toPlain *strings.Replacer
}

var pointNotation, commaNotation = newNotation(".", ","), newNotation(",", ".")

func newNotation(decimal, thousands string) *notation {
	thousands += " \u00a0\u202f'’"
	replacements := []string{decimal, ".", "−", "-"}
	for _, mark := range thousands {
		replacements = append(replacements, string(mark), "")
	}
	pattern := fmt.Sprintf(`^[-+−]?(\d+|[1-9]\d{0,2}([%s]\d{3})+)([%s]\d+)?([eE][-+]?\d+)?$`, thousands, decimal)
	return &notation{regexp.MustCompile(pattern), strings.NewReplacer(replacements...)}
}

// notationsOf reports whether a cell is a number with a decimal point, and with a decimal comma. 1,234 is both.
func notationsOf(cell string) (point, comma bool) {
	return pointNotation.pattern.MatchString(cell), commaNotation.pattern.MatchString(cell)
}

func isNotNumber(cell string) bool {
	point, comma := notationsOf(cell)
	return !point && !comma
}

// A numberStyle is what is known of how a file writes numbers.
type numberStyle struct {
	point, comma bool // whether it has that decimal mark
	semicolons   bool // spreadsheets separate with them where the comma is the decimal mark
}

// learn takes note of a number that has only one reading.
func (s *numberStyle) learn(cell string) {
	if point, comma := notationsOf(cell); point != comma {
		s.point, s.comma = s.point || point, s.comma || comma
	}
}

// plain rewrites a number as 1234.5 is written, and returns other text as it is.
func (s numberStyle) plain(cell string) (string, error) {
	if strings.Trim(cell, "-0123456789") == "" {
		return cell, nil
	}
	point, comma := notationsOf(cell)
	if point && comma && strings.ContainsAny(cell, ".,") {
		switch {
		case s.point != s.comma:
			point = s.point
		case s.comma || s.semicolons || strings.Contains(cell, ","):
			return "", fmt.Errorf(`which could be %s or %s: set decimal to "." or ",", or give the column the type string`,
				pointNotation.toPlain.Replace(cell), commaNotation.toPlain.Replace(cell))
		}
	}
	switch {
	case point:
		return pointNotation.toPlain.Replace(cell), nil
	case comma:
		return commaNotation.toPlain.Replace(cell), nil
	}
	return cell, nil
}
