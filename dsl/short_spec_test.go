package dsl_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
)

func TestShippedSpecsStayShort(t *testing.T) {
	for _, path := range slices.Concat(must(filepath.Glob("../experiments/*.hcl")), must(filepath.Glob("../experiments/*/*.hcl"))) {
		lines := strings.Split(string(must(os.ReadFile(path))), "\n")
		if at := slices.IndexFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > 140 }); at >= 0 || len(lines) > 201 {
			t.Errorf("%s has %d lines, and the first that passes 140 characters is %d", path, len(lines)-1, at+1)
		}
	}
}

func TestTheLastReleasesSpecsStillRun(t *testing.T) {
	l := newLab(t)
	archive, err := exec.CommandContext(t.Context(), "git", "-C", "..", "archive", "70a7a8b7b65ce27ef3ed1cd18efe122561eac5b8", "experiments").Output()
	if err != nil {
		t.Skip("the release is not in this checkout's history:", err)
	}
	extract := exec.CommandContext(t.Context(), "tar", "-x", "-C", l.dir)
	extract.Stdin = bytes.NewReader(archive)
	must(0, extract.Run())
	// The changelog lists these as corrected. A map may also gain keys.
	isCorrected := func(name, output string) bool {
		return name == "narrativity" || name == "sep_transfer" && output == "context"
	}
	added := cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return key == "shuffled" || key == "auto" })
	llama, judge := "model="+modelsDir+"/llama", "judge="+modelsDir+"/deberta-v3"
	for name, vars := range map[string][]string{
		"sep": {llama, judge, "limit=12", "samples=2", "max_tokens=2"}, "sep_transfer": {llama, judge, "limit=12", "samples=2", "max_tokens=1", "shots=1"},
		"semantic_entropy": {llama, judge, "limit=12", "samples=2", "max_tokens=2", "p_true_shots=1"},
		"correctness":      {"model=" + modelsDir + "/flan-t5"}, "patching": {llama, "limit=2"}, "narrativity": {llama, "limit=1", "interference_length=1"},
		"familiarity": {llama, "limit=8"}, "simplicial": {llama, "limit=300", "simplices=5", "top_k=4"},
		"critic": tinyCritic(), "longform": append(slices.Clip(tinyLongform), "limit=1"),
		"iti":        {llama, "limit=12", "sweep_limit=1", "rivals_limit=1", "transfer_limit=1", "documents_limit=1", "answers_limit=1", "shots=1", "primer=", "instruction="},
		"iti_judged": {llama, "judge_model=" + modelsDir + "/bart-classifier", "limit=2", "fit_questions=8", "judge_rows=16", "preface=", "shots=1", "max_tokens=2"},
	} {
		released, current := l.apply(filepath.Join(l.dir, "experiments", name+".hcl"), vars...), l.apply("../experiments/"+name+".hcl", vars...)
		for output, want := range released.outputs {
			got, kept := current.outputs[output]
			if equal(t, name+" keeps the output "+output, kept, true); !isCorrected(name, output) {
				equal(t, name+"'s "+output, got, want, cmpopts.EquateApprox(0, 1e-12), added)
			}
		}
	}
}

const grades = `
table "people" { cross = { n = range(40) } }
table "grades" {
  over   = table.people
  cross  = { drug = ["none", "weak", "strong"] }
  derive = { grade = row.n + { none = 0, weak = row.n % 2 * 2 - 1, strong = 2 + row.n % 3 }[row.drug] }
}
`

func TestFunctionsIncludesAndInlineBlocks(t *testing.T) {
	l := newLab(t)
	l.write("parts/words.hcl", `
include { source = "parts/words.hcl" }
variable "mark" { default = "!" }
function "shout" {
  params = [text, times]
  result = "${upper(text)}${join("", [for i in range(times) : var.mark])}"
}
function "scaled" {
  params = [x]
  result = x / metric.mean.value
}`)
	r := l.apply(l.spec(grades+`
include { source = "parts/words.hcl" }
metric "mean" {
  over  = table.people
  score = row.n
}
table "t" {
  over   = table.people
  filter = row.n == 39
  derive = { said = shout("hi", row.n - 37), share = scaled(row.n), same = row.other.n }
  join   = { other = { table = table.people, on = { n = row.n } } }
}
output "row" { value = [for r in rows(table.t) : [r.said, r.share, r.same]] }`), "mark=?")
	equal(t, "the row", r.outputs["row"], any([]any{[]any{"HI??", 2.0, 39.0}}))
	mentions(t, stringError(r.file("manifest.json")), "include.parts/words.hcl")

	for _, c := range [][]string{
		{`output "o" { value = shuot("a", 1) }`, `no function "shuot"`, `"shout"`},
		{`output "o" { value = shout("a") }`, "Write shout(text, times)"},
		{`output "o" { value = shout([], 1) }`, "words.hcl line 6", "in the call of shout()"},
		{"function \"f\" {\nparams = [x]\nresult = f(x)\n}", "Cycle", "function.f"},
		{"function \"f\" {\nparams = [x]\nresult = row.x\n}", "There is no row here"},
		{"function \"f\" {\nparams = [x, \"y\"]\nresult = x\n}", "without quotes"},
		{"function \"upper\" {\nparams = []\nresult = 1\n}", "Reserved name"},
		{`variable "mark" {}`, "There is already a var.mark"},
		{`include { source = "none.hcl" }`, "There is no file"},
		{`table "t" { join = { other = { tabel = 1 } } }`, `Did you mean "table"?`},
		{`table "t" { join = var.mark }`, `"join" is a block`},
	} {
		spec := l.spec("include { source = \"parts/words.hcl\" }\ntable \"one\" {}\nmetric \"mean\" {\nover = table.one\nscore = 1\n}\n" + c[0])
		mentions(t, dsl.Validate(t.Context(), spec, l.Options), c[1:]...)
	}
}

type stringError string

func (e stringError) Error() string { return string(e) }

func TestANamedEditIsItsAttributesWrittenOut(t *testing.T) {
	l := newLab(t)
	const named = "edit \"push\" {\nadd = local.v\nscale = row.k\ntoken = 0\n}\n"
	want := l.apply(l.spec(edited(l.copyModel("llama"), `intervention {; add = local.v; scale = row.k; token = "all"; }`)))
	got := l.apply(l.spec(named + edited("llama", `intervention = { use = edit.push, token = "all" }`)))
	equal(t, "the results, and the tokens computed again", []any{got.outputs, got.manifest.TokensComputed}, []any{want.outputs, 0})
	mentions(t, dsl.Validate(t.Context(), l.spec(named+edited("llama", "intervention { use = edit.psuh }")), l.Options), `Did you mean "push"?`)
}

func TestAFilterComesAsEarlyAsItCan(t *testing.T) {
	const spec = `
model "lm" { source = "MODELS/llama" }
table "rows" { cross = { n = range(4) } }
score "s" {
  over         = table.rows
  cross        = { m = [1, 2] }
  model        = model.lm
  prompt       = [10 * row.n + row.m]
  continuation = [for i in range(row.m) : 5]
  derive       = { twice = 2 * row.s.tokens }
  filter       = FILTER
}
output "kept" { value = [for r in rows(score.s) : 10 * r.n + r.twice] }`
	for _, c := range []struct {
		filter string
		kept   []any
		tokens int
	}{{"row.n == 1", []any{12.0, 14.0}, 3}, {"row.n + row.m == 1", []any{2.0}, 1}, {"row.twice == 4 && row.n < 2", []any{4.0, 14.0}, 12}} {
		l := newLab(t)
		r := l.apply(l.spec(strings.Replace(spec, "FILTER", c.filter, 1)))
		equal(t, c.filter, []any{r.outputs["kept"], r.manifest.TokensComputed}, []any{c.kept, c.tokens})
	}
}

func TestABaselineIsPairedAndShownByDefault(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(grades + `
metric "grade" {
  over     = table.grades
  filter   = row.n > 0 || row.drug != "none"
  score    = row.grade
  by       = { drug = row.drug }
  baseline = { drug = "none" }
}
metric "by_hand" {
  over   = table.grades
  filter = row.n > 0 && row.drug == "strong"
  score  = row.grade
  minus  = row.n
}
plot "grade" { over = metric.grade }
report {
  section "Grades" { metrics = { Grade = metric.grade } }
}
output "difference" { value = metric.grade.difference }
output "by_hand" { value = metric.by_hand.estimate }`))
	strong, weak := at(r.outputs, "difference.strong").(map[string]any), at(r.outputs, "difference.weak")
	equal(t, "the gain, and the row with no partner", []any{strong["value"], strong["rows"], strong["missing"]}, []any{3.0, 39.0, 1.0})
	for _, field := range []string{"low", "high", "p_value"} {
		equal(t, field, strong[field], at(r.outputs, "by_hand."+field), cmpopts.EquateApprox(0, 1e-12))
	}
	// The grades spread from 0 to 43, so only a paired test can see a gain of 3. For the weak drug, a paired t-test gives 0.87 and a sign test 1.
	if p := number(weak, "p_value"); number(strong, "p_value") > 0.01 || number(strong, "low") < 2.5 || p < 0.87 || p > 1 {
		t.Errorf("the differences are %v and %v", strong, weak)
	}
	mentions(t, stringError(r.file("plots/grade.svg")), ">Drug<", ">Grade<", ">strong<")
	headings := regexp.MustCompile(`<th[^>]*>(?:<[^>]+>)*([^<]+)`).FindAllStringSubmatch(string(r.file("report.html")), 5)
	for i, want := range []string{"Drug", "Grade", "Grade less the baseline", "p of Grade", "Rows"} {
		mentions(t, stringError(headings[i][1]), want)
	}
	shown := regexp.MustCompile(`(?s)<table>.*?</table>`).FindString(string(r.file("report.html")))
	equal(t, "the baseline less itself, which has no interval, is shown as a record", strings.Contains(shown, "missing: "), false)
	_, err := l.try(l.spec(grades + "metric \"m\" {\nover = table.grades\nscore = 1\nby = { drug = row.drug }\nbaseline = { drug = \"None\" }\n}"))
	mentions(t, err, `No row has the keys {"drug":"None"}`)
}

func TestMetricsThatShareScoresKeepTheirHeadings(t *testing.T) {
	const spec = grades + `
metric "scaled" {
  for_each = { Once = 1, Twice = 2 }
  over     = table.grades
  filter   = row.drug == "none"
  score    = { grade = each.value * row.grade, loss = -each.value * row.grade }
  by       = { drug = row.drug }
}
metric "plain" {
  over   = table.grades
  filter = row.drug == "none"
  score  = row.n
  by     = { drug = row.drug }
}
report {
  section "Side by side" { metrics = METRICS }
}`
	// The grades are 0 to 39, whose mean is 19.5.
	for metrics, want := range map[string]string{
		`metric.scaled`: `^ Name Drug Once Twice Rows grade none 19\.500 .* 39\.000 .* loss none −19\.500 .* −39\.000 `,
		`merge(metric.scaled, { N = metric.plain })`: `^ Drug Once, grade Once, loss Twice, grade Twice, loss N Rows none 19\.500 `,
	} {
		l := newLab(t)
		page := string(l.apply(l.spec(strings.Replace(spec, "METRICS", metrics, 1))).file("report.html"))
		shown := regexp.MustCompile(`(\s*<[^>]+>\s*)+`).ReplaceAllString(regexp.MustCompile(`(?s)<table>.*?</table>`).FindString(page), " ")
		if !regexp.MustCompile(want).MatchString(shown) {
			t.Errorf("%s is shown as %q", metrics, shown)
		}
	}
}

func TestPivotsAndGroups(t *testing.T) {
	const spec = grades + `
table "wide" {
  over      = table.grades
  filter    = row.n < 2 && row.grade >= 0
  group_by  = { n = row.n }
  pivot     = { with = { key = row.drug, value = row.grade } }
  aggregate = { gain = row.with.strong - row.with.none }
}
table "centred" {
  over   = table.grades
  group  = { own = { by = row.n, aggregate = { mean = mean(row.grade), size = length(row.grade) } } }
  derive = { above = row.grade - row.own.mean }
  filter = row.n == 3
}
output "wide" { value = [for r in rows(table.wide) : [r.with.none, r.with.weak, r.gain]] }
output "centred" { value = [for r in rows(table.centred) : [r.above, r.own.size]] }`
	l := newLab(t)
	equal(t, "outputs", l.apply(l.spec(spec)).outputs, map[string]any{
		"wide": []any{[]any{0.0, nil, 2.0}, []any{1.0, 2.0, 3.0}}, "centred": []any{[]any{-1.0, 3.0}, []any{0.0, 3.0}, []any{1.0, 3.0}},
	})
	_, err := l.try(l.spec(strings.Replace(spec, "{ n = row.n }\n  pivot", "{ n = 0 }\n  pivot", 1)))
	mentions(t, err, "Two values for one field")
}

func TestPerplexityRunsWithItsDefaultText(t *testing.T) {
	r := newLab(t).apply("../experiments/perplexity.hcl", "model="+modelsDir+"/llama", "limit=50")
	equal(t, "tokens", r.outputs["tokens"], 50.0)
}
