package lang

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// maxListed leaves room for the names of all sites.
const maxListed = 40

// Suggest returns a sentence that offers the choice nearest to a wrong name, or
// else lists the choices. It starts with a space, and is empty if there are none.
func Suggest(wrong string, choices []string) string {
	nearest, least := "", max(2, len(wrong)/3)+1
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		if d := levenshtein.Distance(strings.ToLower(wrong), strings.ToLower(choice), nil); d < least {
			nearest, least = choice, d
		}
	}
	// What is more than a slip may be another tool's name, as mlp_post is for mlp_hidden, and then the nearest is the wrong one.
	word, _, _ := strings.Cut(wrong, "_")
	alike := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.HasPrefix(choice, word+"_") })
	switch {
	case least > 1 && len(alike) > 1 && len(alike) <= maxListed && slices.Contains(alike, nearest):
		return " Did you mean one of " + quotedList(alike) + "?"
	case nearest != "":
		return fmt.Sprintf(" Did you mean %q?", nearest)
	case len(choices) == 0 || len(choices) > maxListed:
		return ""
	}
	return " The choices are " + quotedList(choices) + "."
}

func quotedList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Errorf returns one error that points at a place in the source.
func Errorf(at hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}}
}
