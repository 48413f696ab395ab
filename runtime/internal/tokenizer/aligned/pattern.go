package aligned

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// Pattern is a literal string, or a regular expression in Oniguruma's syntax.
type Pattern struct {
	String string
	Regex  string
}

// Matcher reports the matches in runes, from left to right.
type Matcher func(runes []rune, match func(start, end int))

func (p Pattern) Compile() (Matcher, error) {
	switch {
	case p.String != "":
		return MatchLiteral([]rune(p.String)), nil
	case p.Regex == "":
		return nil, errors.New("a pattern is empty")
	case Scanners[p.Regex] != nil:
		return Scanners[p.Regex].MatchAll, nil
	}
	return MatchRegex(p.Regex)
}

func MatchLiteral(literal []rune) Matcher {
	return func(runes []rune, match func(start, end int)) {
		for i := 0; i < len(runes); i++ {
			if runes[i] == literal[0] && (Text{Runes: runes[i:]}).hasPrefix(literal) {
				match(i, i+len(literal))
				i += len(literal) - 1
			}
		}
	}
}

// MatchEach matches single runes.
func MatchEach(in func(rune) bool) Matcher {
	return func(runes []rune, match func(start, end int)) {
		for i, r := range runes {
			if in(r) {
				match(i, i+1)
			}
		}
	}
}

func MatchRegex(expr string) (Matcher, error) {
	if construct := foreignConstruct(expr); construct != "" {
		return nil, fmt.Errorf("pattern %q: %q is not supported", expr, construct)
	}
	re, err := regexp2.Compile(expr, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("pattern %q is not supported: %w", expr, err)
	}
	return func(runes []rune, match func(start, end int)) {
		// Matching fails only on a time or stack limit, and neither is set.
		all, _ := re.FindAllRunesIndex(runes, -1)
		for _, m := range all {
			match(m[0], m[1])
		}
	}, nil
}

var (
	regexElement = regexp.MustCompile(`(?s)\\[pP]\{[^}]*\}|\\.|\{\d*,?\d*\}\+|\{,\d+\}|\(\?[a-z]*m|&&|\[\^?\]?|.`)
	foreignCount = regexp.MustCompile(`^(\{.*\}\+|\{,.*|\(\?.*m)$`)
)

// foreignConstruct finds syntax that Oniguruma and regexp2 would both accept, and read differently.
func foreignConstruct(expr string) string {
	inClass := false
	for _, element := range regexElement.FindAllString(expr, -1) {
		switch {
		case element == `\h`, element == `\H`, element == `\R`, element == `\X`, element == `\K`:
			return element
		case inClass && (element == "&&" || strings.HasPrefix(element, "[")):
			return element
		case inClass:
			inClass = element != "]"
		case foreignCount.MatchString(element):
			return element
		default:
			inClass = strings.HasPrefix(element, "[")
		}
	}
	return ""
}
