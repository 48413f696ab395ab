package dsl_test

import (
	"strings"
	"testing"

	"lmx/dsl"
)

func TestAConsoleNeedsOnlyItsStreams(t *testing.T) {
	l, spec := repeatedLab(t)
	l.apply(spec)
	l.Targets = []string{"table.t"}
	var out strings.Builder
	lines := strings.NewReader("module.m[\"a\"].rows\nkeys(module.m)\nmodule.m[\"a\"].row\n1\n")
	mentions(t, dsl.Console{In: lines, Out: &out}.Run(t.Context(), spec, l.Options), `Did you mean "rows"?`)
	equal(t, "values", out.String(), "4\n[\"a\",\"b\"]\n")
}
