package running

import (
	"regexp"
	"slices"
	"strings"

	"lmx/dsl/internal/blocks/tabular"
	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/hosted"
	"lmx/internal/table"
)

var (
	verdictsAttribute = step.Attribute{Name: "verdicts", Type: lang.ListOf(lang.String), Doc: "For a model that judges: the words that it was asked to choose from, such as `[\"yes\", \"no\"]`."}
	verdictField      = tabular.Field("verdict", table.String, "The one that the answer [states](../guides/hosted.md#verdicts). It is null if that is none or several, or the answer was cut off or refused.")
)

var (
	clauseEnd = regexp.MustCompile(`[.,;:!](?:[\s*_"'”]|$)|[\n()—–]| - `)
	leadIn    = regexp.MustCompile(`^(?:(?:so|thus) )?(?:it|this|(?:the|my)(?: \w+){1,2}) is `)
	joiner    = regexp.MustCompile(`^(?:or|and) `)
	// declining is how a model refuses in its own words, which no server marks.
	declining = regexp.MustCompile(`\b(?:sorry|i apologi[sz]e|i (?:cannot|can not|can't|won't|will not|refuse|(?:must )?decline)|i(?: am|'m) (?:unable|not able))\b`)
)

const markup = " \t\r*_`\"'“”‘#[]"

// clausesOf splits a text at its punctuation, and leaves out case and Markdown.
func clausesOf(text string) (clauses []string) {
	for _, clause := range clauseEnd.Split(strings.ToLower(strings.ReplaceAll(text, "’", "'")), -1) {
		if clause = strings.Trim(clause, markup); clause != "" {
			clauses = append(clauses, clause)
		}
	}
	return clauses
}

// readVerdict returns the verdict that a whole reply states as its first or last clause, or nothing. A word inside a sentence
// is none, since "I have no idea" and "not entailment" hold one too.
func readVerdict(reply string, verdicts []string) (verdict string) {
	if _, answer, hasThought := strings.Cut(reply, "</think>"); hasThought {
		reply = answer
	}
	clauses, found := clausesOf(reply), false
	for i, clause := range clauses {
		bare := joiner.ReplaceAllString(clause, "")
		stated := strings.Trim(leadIn.ReplaceAllString(bare, ""), markup)
		at := slices.IndexFunc(verdicts, func(v string) bool { return strings.EqualFold(v, stated) })
		if declining.MatchString(clause) || at >= 0 && verdict != "" && verdicts[at] != verdict {
			return ""
		}
		if at >= 0 {
			verdict, found = verdicts[at], found || bare == clause && (i == 0 || i == len(clauses)-1)
		}
	}
	if !found {
		return ""
	}
	return verdict
}

// verdictOf is readVerdict for a hosted model's reply, which must be whole. A rehearsal's has the first.
func verdictOf(reply step.Reply, verdicts []string) string {
	switch {
	case reply.IsMadeUp:
		return verdicts[0]
	case reply.Finish != hosted.Stopped:
		return ""
	}
	return readVerdict(reply.Text, verdicts)
}

// verdictFields checks a step's verdicts, and returns the field that they add, if it has any.
func verdictFields(a *step.Args) []table.Field {
	if !a.Has("verdicts") {
		return nil
	}
	verdicts := a.Strings("verdicts")
	if a.Known("verdicts") && len(verdicts) == 0 {
		a.Errorf("verdicts", "Missing value", `"verdicts" must not be empty.`)
	}
	for _, verdict := range verdicts {
		if verdict == "" || readVerdict(verdict, verdicts) != verdict {
			a.Errorf("verdicts", "Invalid value", "No reply could state %q. Verdicts must be plain words or numbers, and differ by more than case.", verdict)
		}
	}
	return []table.Field{verdictField}
}
