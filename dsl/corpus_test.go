package dsl_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
)

const candidatesSpec = `
variable "renormalize" { default = true }
variable "window" { default = 9 }
variable "limit" { default = 1000 }
variable "source" { default = "part*.txt" }
variable "format" { default = "paragraphs" }
model "lm" { source = "MODELS/llama" }
corpus "c" {
  source = var.source
  format = var.format
  unwrap = true
}
candidates "next" {
  corpus      = corpus.c
  model       = model.lm
  window      = var.window
  limit       = var.limit
  overlap     = 3
  top_k       = 12
  top_p       = 0.6
  renormalize = var.renormalize
  save        = true
}`

func corpusLab(t *testing.T) (*lab, string) {
	l := newLab(t)
	l.write("part1.txt", "\ufeffThe tide came\r\n  in at night.\r\n\r\n")
	l.write("part2.txt", "\n\nBy morning the boats were afloat.")
	return l, l.spec(candidatesSpec)
}

func TestCandidateSetsMatchTransformers(t *testing.T) {
	for _, device := range []string{"cpu", "sim"} {
		l, spec := corpusLab(t)
		l.Device.Name, l.Device.DType = device, "f32"
		for _, renormalize := range []string{"true", "false"} {
			sets := l.apply(spec, "renormalize="+renormalize).column("candidates.next", "ids")
			equal(t, device+", renormalize "+renormalize, decode(table.JSON(sets)), scaleFixture("sets."+renormalize))
		}
	}
}

func TestRaisingTheLimitOfCandidatesKeepsWholeWindows(t *testing.T) {
	l, spec := corpusLab(t)
	first := l.apply(spec, "limit=18")
	l.Device.Threads, l.Device.BatchTokens = 1, 5
	longer := l.apply(spec, "limit=20")
	equal(t, "the first sets", longer.rows("candidates.next")[:18], first.rows("candidates.next"))
	equal(t, "tokens: a start token, the overlap and two more, less the last", longer.manifest.TokensComputed, 1+3+2-1)
	equal(t, "tokens of a second run", l.apply(spec, "limit=20").manifest.TokensComputed, 0)
}

func TestMistakesInACorpus(t *testing.T) {
	l, spec := corpusLab(t)
	for want, vars := range map[string][]string{
		"has no rows of data":              {"source=" + l.write("empty.txt", " \n\n")},
		`has no text in the column "text"`: {"format=jsonl", "source=" + l.write("blank.jsonl", `{"text": " "}`+"\n"+`{"text": null}`)},
		`:2: there is no column "text"`:    {"format=jsonl", "source=" + l.write("late.jsonl", `{"text": "Some words."}`+"\n"+`{"txt": "a"}`)},
		"has no token after the overlap":   {"source=" + l.write("short.txt", "a")},
		"is 2048":                          {"window=2045"},
	} {
		_, err := l.try(spec, vars...)
		mentions(t, err, want)
	}
	l.apply(spec, "window=2044")
}

func idsOf(row map[string]any) (ids []int32) {
	for _, id := range row["ids"].([]any) {
		ids = append(ids, int32(id.(int64)))
	}
	return ids
}

func inside(set, simplex []int32) bool {
	return !slices.ContainsFunc(set, func(id int32) bool { return !slices.Contains(simplex, id) })
}

func TestSimplicialOutputsFollowFromTheSets(t *testing.T) {
	l := newLab(t)
	vars := []string{"model=" + modelsDir + "/llama", "limit=1203", "window=50", "top_k=4", "top_p=0.7", "simplices=70", "cycles=3", "add=10", "overlap=2", "min_size=20", "save=true"}
	r := l.apply("../experiments/simplicial.hcl", vars...)
	var train, test [][]int32
	counts, distinct, growth := make([]int, 320), map[string]bool{}, map[string]any{}
	for i, row := range r.rows("candidates.next") {
		set := idsOf(row)
		distinct[table.JSON(set)] = true
		growth[strconv.Itoa(i+1)] = int64(len(distinct))
		if equal(t, "every fourth window is held out", row["test"], i/50%4 == 3); row["test"] == true {
			test = append(test, set)
			continue
		}
		train = append(train, set)
		for _, id := range set {
			counts[id]++
		}
	}
	share := func(sets [][]int32, simplices ...[]int32) (total float64) {
		for _, set := range sets {
			total += table.AsFloat(slices.ContainsFunc(simplices, func(u []int32) bool { return inside(set, u) }))
		}
		return total / float64(len(sets))
	}
	// An overlap of 2 makes a set near, and leaves out those of one token.
	shareNear := func(simplices ...[]int32) float64 {
		var near, large float64
		for _, set := range test {
			large += table.AsFloat(len(set) >= 2)
			near += table.AsFloat(slices.ContainsFunc(simplices, func(u []int32) bool {
				return len(slices.DeleteFunc(slices.Clone(set), func(id int32) bool { return !slices.Contains(u, id) })) >= 2
			}))
		}
		return near / large
	}
	near := cmpopts.EquateApprox(0, 1e-9)
	var simplices [][]int32
	for _, row := range r.rows(`complex.plus["grown"]`) {
		simplices = append(simplices, idsOf(row))
		equal(t, "training sets inside", number(row, "inside"), share(train, idsOf(row))*float64(len(train)), near)
	}
	frequent := make([]int32, len(counts))
	for id := range frequent {
		frequent[id] = int32(id)
	}
	slices.SortStableFunc(frequent, func(a, b int32) int { return counts[b] - counts[a] })
	for _, row := range r.rows(`coverage.unseen["grown"]`) {
		first := simplices[:int(number(row, "simplices"))]
		largest := len(slices.MaxFunc(first, func(a, b []int32) int { return len(a) - len(b) }))
		equal(t, "coverage and baseline", []float64{number(row, "covered.value"), number(row, "baseline.value")}, []float64{share(test, first...), share(test, frequent[:largest])}, near)
		equal(t, "near and its baseline", []float64{number(row, "near.value"), number(row, "baseline_near.value")}, []float64{shareNear(first...), shareNear(frequent[:largest])}, near)
	}
	var ungrown [][]int32
	for i, row := range r.rows(`complex.plus["ungrown"]`) {
		start := slices.Sorted(slices.Values(idsOf(row)))
		isTraining := slices.ContainsFunc(train, func(set []int32) bool { return slices.Equal(set, start) })
		equal(t, "an ungrown simplex is the training set that the grown one started from", isTraining && inside(start, simplices[i]), true)
		ungrown = append(ungrown, start)
	}
	equal(t, "near, and the nulls", []any{r.outputs["near"], r.outputs["ungrown_near"], r.outputs["ungrown_coverage"]},
		[]any{shareNear(simplices...), shareNear(ungrown...), share(test, ungrown...)}, near)
	equal(t, "coverage", r.outputs["coverage"], share(test, simplices...), near)
	if c := number(r.outputs, "coverage"); c <= 0 || c >= 1 {
		t.Errorf("a coverage of %v tests nothing", c)
	}

	var n, x, y, xx, xy float64
	for _, row := range r.rows("census.all.growth") {
		equal(t, "distinct sets", row["distinct"], growth[table.Text(row["contexts"])])
		u, v := math.Log(number(row, "contexts")), math.Log(number(row, "distinct"))
		n, x, y, xx, xy = n+1, x+u, y+v, xx+u*u, xy+u*v
	}
	equal(t, "heaps_beta", r.outputs["heaps_beta"], (n*xy-x*y)/(n*xx-x*x), near)
	if !strings.Contains(string(r.file("plots/laws@heaps.svg")), "Power law") {
		t.Error("the plot of Heaps' law lacks the fitted line")
	}
	if page := string(r.file("report.html")); strings.Contains(page, "0 rows of") || !strings.Contains(page, ">essays.txt<") {
		t.Error("the report should name the corpus, with no count of rows")
	}

	l = newLab(t)
	l.Device.Threads, l.Device.BatchTokens = 1, 37
	equal(t, "on one thread", l.apply("../experiments/simplicial.hcl", vars...).results(), r.results())
}

func TestTheSimplicialControlFailsWithNoGrowth(t *testing.T) {
	_, err := newLab(t).try("../experiments/controls/simplicial.hcl", "model="+modelsDir+"/llama", "limit=64", "simplices=5", "cycles=0")
	mentions(t, err, "growth_beats_no_growth")
}

func TestSimplicialWithNothingHeldOut(t *testing.T) {
	r := newLab(t).apply("../experiments/simplicial.hcl", "model="+modelsDir+"/llama", "limit=1", "simplices=2")
	equal(t, "outputs", []any{r.outputs["coverage"], r.outputs["heaps_beta"], r.outputs["near"]}, []any{nil, nil, nil})
}

func TestAPlanDoesNotTakeACensus(t *testing.T) {
	l, spec := corpusLab(t)
	l.apply(spec)
	spec = l.spec(candidatesSpec + `
census "all" { sets = candidates.next }`)
	state := func() string { return must(dsl.Plan(t.Context(), spec, l.Options))[1].State }
	equal(t, "before the run", state(), "to run")
	l.apply(spec)
	equal(t, "after it", state(), "cached")
}

func TestACorpusNeedsItsSource(t *testing.T) {
	l := newLab(t)
	_, err := l.try(l.spec(`corpus "c" {}`))
	mentions(t, err, "Missing required argument", `"source"`)
}
