package lang

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

const maxListed = 24

// Suggest returns a sentence that offers the choice nearest to a wrong name, or
// else lists the choices. It starts with a space, and is empty if there are none.
func Suggest(wrong string, choices []string) string {
	nearest, least := "", max(2, len(wrong)/3)+1
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		if d := levenshtein.Distance(strings.ToLower(wrong), strings.ToLower(choice), nil); d < least {
			nearest, least = choice, d
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf(" Did you mean %q?", nearest)
	case len(choices) == 0 || len(choices) > maxListed:
		return ""
	}
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = strconv.Quote(choice)
	}
	return " The choices are " + strings.Join(quoted, ", ") + "."
}

// Errorf returns one error that points at a place in the source.
func Errorf(at hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}}
}
