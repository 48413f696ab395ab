package graph

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func parse(t *testing.T, spec, module string) (*Graph, error) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("spec.hcl", []byte(spec), 0o666), os.WriteFile("m.hcl", []byte(module), 0o666)); err != nil {
		t.Fatal(err)
	}
	return Parse(Request{Path: "spec.hcl"})
}

func addresses(nodes []*Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Address())
	}
	return list
}

const backwards = `
output "both" { value = [local.n, length(table.other)] }
output "count" { value = local.n }
locals { n = length(table.second) }
table "second" { over = table.first }
table "first" { cross = { x = [1] } }
table "other" { cross = { y = [1] } }
`

func TestNodesFollowWhatTheyNeed(t *testing.T) {
	g, err := parse(t, backwards, "")
	if err != nil {
		t.Fatal(err)
	}
	order := addresses(g.Nodes)
	for _, pair := range [][2]string{{"table.first", "table.second"}, {"table.second", "local.n"}, {"local.n", "output.count"}, {"table.other", "output.both"}} {
		if first := slices.Index(order, pair[0]); first < 0 || first > slices.Index(order, pair[1]) {
			t.Errorf("%s is not before %s in %v", pair[0], pair[1], order)
		}
	}
	if steps := addresses(g.ByAddress["output.count"].StepsNeeded()); !slices.Equal(steps, []string{"table.second"}) {
		t.Errorf("the output reads the steps %v", steps)
	}
}

func TestATargetKeepsTheOutputsThatNeedNothingMore(t *testing.T) {
	g, err := parse(t, backwards, "")
	if err = errors.Join(err, g.Target([]string{"table.second"})); err != nil {
		t.Fatal(err)
	}
	if got := addresses(g.Nodes); !slices.Equal(got, []string{"table.first", "table.second", "local.n", "output.count"}) {
		t.Errorf("kept %v", got)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	const call = `module "m" { source = "m.hcl" }`
	for _, c := range []struct{ spec, module, place, cause string }{
		{"locals {\n a = local.b\n b = local.a\n}", "", "spec.hcl line", "local.b"},
		{"locals { alpha = 1 }\noutput \"o\" { value = local.alhpa }", "", "spec.hcl line 2", `Did you mean`},
		{"locals { a = 1 }\nlocals { a = 2 }", "", "spec.hcl line 2", "local.a"},
		{"locals { a = 1 }\n" + call, `output "o" { value = local.a }`, "m.hcl line 1", "local.a"},
		{call, "\nreport {}", "m.hcl line 2", "A module cannot have a report block"},
		{call, call, "m.hcl line 1", "m.hcl"},
		{"locals { a = " + strings.Repeat("[", maxNesting), "", "spec.hcl line 1", "Nested too deeply"},
	} {
		_, err := parse(t, c.spec, c.module)
		if !errors.Is(err, ErrSpec) || !strings.Contains(err.Error(), c.place) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.60s\ngives %v\nwant %q at %s", c.spec, err, c.cause, c.place)
		}
	}
}
