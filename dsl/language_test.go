package dsl_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"lmx/dsl"
	"lmx/internal/table"
)

func decode(text string) (v any) {
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		panic(err)
	}
	return v
}

func TestExpressions(t *testing.T) {
	l := newLab(t)
	for expr, want := range map[string]string{
		`[ln(0), sqrt(-1), 1 / 0, mean([]), pow(-1, 0.5)]`:                  `[null, null, null, null, null]`,
		`[sum([1, 2.5]), mean([1, 2]), log(8, 2), exp(0)]`:                  `[3.5, 1.5, 3, 1]`,
		`[length("añb"), length([1, 2]), length({ a = 1 })]`:                `[3, 2, 1]`,
		`token_f1("the red fox", ["a fox", "dog"])`:                         `0.6666666666666666`,
		`[exact_match("The Nile.", ["nile"]), exact_match("x", [1])]`:       `[true, false]`,
		`sort(shuffle(["a", "b", "c"], 1))`:                                 `["a", "b", "c"]`,
		`shuffle(range(20), [1, "a"]) == shuffle(range(20), [1, "b"])`:      `false`,
		`choice(range(20), "s") == shuffle(range(20), "s")[0]`:              `true`,
		`[for x in [{ a = 1 }, { b = 2 }] : try(x.a, 0)]`:                   `[1, 0]`,
		`[for x in [null, { a = 1 }] : x == null ? 0 : x.a]`:                `[0, 1]`,
		`[for x in [{ a = 1 }] : can(x.b) ? x.b : x.a]`:                     `[1]`,
		`[startswith("ab", "a"), endswith("ab", "a"), strcontains("", "")]`: `[true, false, true]`,
	} {
		equal(t, expr, l.apply(l.spec(`output "x" { value = ` + expr + ` }`)).outputs["x"], decode(want))
	}
}

func TestEqualityIsByContent(t *testing.T) {
	l := newLab(t)
	l.write("d.jsonl", `{"tags": ["x", "y"], "at": {"n": 1, "m": null}}`+"\n"+`{"tags": [], "at": {"n": 2, "m": [3]}}`)
	for expr, want := range map[string][]any{
		`row.tags == []`:                            {false, true},
		`row.tags != ["x", "y"]`:                    {false, true},
		`row.tags == ["y", "x"]`:                    {false, false},
		`toset(row.tags) == ["y", "x"]`:             {true, false},
		`setintersection(row.tags, ["x"]) == ["x"]`: {true, false},
		`row.at == { n = 1, m = null }`:             {true, false},
		`row.at == { n = 2, m = [3] }`:              {false, true},
		`tostring(row.at.n) == "1"`:                 {true, false},
		`contains([["x", "y"], ["z"]], row.tags)`:   {true, false},
		`contains([row.at.m], null)`:                {true, false},
		`[for t in [row.tags] : t == []][0]`:        {false, true},
		`"%{if row.tags == []}none%{endif}" != ""`:  {false, true},
	} {
		r := l.apply(l.spec(`dataset "d" { source = "d.jsonl" }
table "t" {
  over    = dataset.d
  sort_by = row.at.n
  derive  = { is = ` + expr + ` }
}`))
		equal(t, expr, r.column("table.t", "is"), want)
	}
}

func TestTableStagesApplyInOrder(t *testing.T) {
	l := newLab(t)
	l.write("d.jsonl", `{"word": "a", "tags": ["x", "y", "x"]}`+"\n"+`{"word": "b", "tags": []}`+"\n"+`{"word": "c", "tags": ["z"]}`)
	r := l.apply(l.spec(`
dataset "d" { source = "d.jsonl" }
table "t" {
  over    = dataset.d
  cross   = { tag = row.tags, k = [1, 2] }
  derive  = { name = "${row.word}${row.tag}${row.k}", loud = upper(row.name) }
  filter  = row.loud != "AY2"
  sort_by = [-row.k, row.tag]
  limit   = 5
}
table "sweep" {
  for_each = { two = 2, three = 3 }
  cross    = { i = range(each.value) }
}
output "sizes" { value = { for key, t in table.sweep : key => length(t) } }`))
	equal(t, "rows", r.column("t", "loud"), []any{"AX2", "AX2", "CZ2", "AX1", "AX1"})
	ids := r.column("t", "row_id")
	equal(t, "copies have their own ids", ids[0] != ids[1], true)
	equal(t, "sizes", r.outputs["sizes"], decode(`{"two": 2, "three": 3}`))
	equal(t, "an instance", r.column(`table.sweep["two"]`, "i"), []any{0.0, 1.0})
}

func TestMetricsAgainstHandCalculation(t *testing.T) {
	l := newLab(t)
	l.write("d.csv", "group,score,label\na,0.1,false\na,0.4,false\na,0.4,true\na,0.8,true\na,,true\nb,1,true\nb,2,true\n")
	r := l.apply(l.spec(`
dataset "d" { source = "d.csv" }
metric "auroc" {
  over  = dataset.d
  kind  = "auroc"
  score = row.score
  label = row.label
  by    = { group = row.group }
}
metric "means" {
  over  = dataset.d
  kind  = "mean"
  score = { share = row.label, score = row.score }
}
output "auroc" { value = metric.auroc.value }
output "means" { value = metric.means.value }
output "one_class" { value = metric.auroc.estimate["b"] }`))
	equal(t, "auroc", r.outputs["auroc"], decode(`{"a": 0.875, "b": null}`))
	equal(t, "missing", r.column("metric.auroc", "missing"), []any{int64(1), int64(0)})
	equal(t, "means", r.outputs["means"], map[string]any{"share": 5.0 / 7, "score": 4.7 / 6}, cmpopts.EquateApprox(0, 1e-12))
	oneClass := r.outputs["one_class"].(map[string]any)
	equal(t, "counts", []any{oneClass["positives"], oneClass["negatives"], oneClass["low"]}, []any{2.0, 0.0, nil})
	equal(t, "the note gives the counts", strings.Contains(oneClass["note"].(string), "2 true and 0 false"), true)
}

func TestPlotsOfEveryKind(t *testing.T) {
	l := newLab(t)
	r := l.apply(l.spec(`
table "t" { cross = { x = [1, 2, 3], series = ["<first>", "second"] } }
plot "p" {
  for_each   = ["line", "bar", "scatter", "histogram"]
  over       = table.t
  kind       = each.key
  x          = row.x
  y          = each.key == "histogram" ? null : 2
  series     = row.series
  references = { baseline = 1, undefined = null }
}`))
	for _, kind := range []string{"line", "bar", "scatter", "histogram"} {
		svg := string(r.file("plots/p@" + kind + ".svg"))
		equal(t, kind+" legend", []bool{strings.Contains(svg, "&lt;first&gt;"), strings.Contains(svg, "baseline"), strings.Contains(svg, "undefined")}, []bool{true, true, false})
		equal(t, kind+" PNG", string(r.file("plots/p@" + kind + ".png")[1:4]), "PNG")
	}
	equal(t, "plots in the default report", strings.Count(string(r.file("report.html")), "&lt;first&gt;") >= 4, true)
}

const limitSpec = `
variable "limit" { default = 5 }
variable "file" { default = "qa.jsonl" }
variable "seed" { default = 0 }
experiment { seed = var.seed }
dataset "qa" {
  source  = var.file
  reserve = 3
  limit   = var.limit
}`

func TestLimitIsAPrefixAndReservedRowsStayApart(t *testing.T) {
	l := newLab(t)
	lines := slices.Concat(questions(12), questions(12))
	l.writeLines("qa.jsonl", lines)
	slices.Reverse(lines)
	spec, reversed := l.spec(limitSpec), l.writeLines("reversed.jsonl", lines)

	few, all := l.apply(spec), l.apply(spec, "limit=100")
	equal(t, "dataset_rows", few.manifest.DatasetRows, 5)
	equal(t, "prefix", few.column("qa", "row_id"), all.column("qa", "row_id")[:5])
	equal(t, "reserved rows", few.column("qa.reserved", "question"), all.column("qa.reserved", "question"))
	for _, question := range all.column("qa.reserved", "question") {
		equal(t, "a reserved row or its copy is evaluated", slices.Contains(all.column("qa", "question"), question), false)
	}
	equal(t, "the file reversed", l.apply(spec, "file="+reversed).results(), few.results())
	equal(t, "another seed, the same rows", slices.Equal(l.apply(spec, "seed=1").column("qa", "n"), few.column("qa", "n")), false)
}

func TestFormsOfOneDatasetGiveTheSameRows(t *testing.T) {
	l := newLab(t)
	spec := l.spec(`
variable "file" {}
dataset "qa" {
  source = var.file
  column "question" { type = string }
  column "answers" { type = list(string) }
}`)
	clean := l.apply(spec, "file="+l.write("a.jsonl", `{"question": "Legs?", "answers": ["8"]}`+"\n"+`{"question": "Agent?", "answers": ["007"]}`))
	for name, text := range map[string]string{
		"b.json": `[{"answers": 8, "extra": 1, "Question": "Legs?"}, {"answers": "007", "Question": "Agent?"}]`,
		"c.csv":  "\ufeffQuiz\r\n QUESTION ;Answers\r\n\r\nLegs?;8\r\nAgent?;007\r\n",
	} {
		equal(t, name, l.apply(spec, "file="+l.write(name, text)).results(), clean.results())
	}
	_, err := l.try(spec, "file="+l.write("d.jsonl", `{"question": "a", "answers": []}`+"\n"+`{"question": "b"}`))
	mentions(t, err, "d.jsonl:2", `"answers"`, "no value")
}

func TestAPathBelongsToWhoeverWroteIt(t *testing.T) {
	l := newLab(t)
	for _, place := range []string{"specs", "vars", "work"} {
		l.write(place+"/data/d.jsonl", `{"place": "`+place+`"}`)
	}
	spec := l.write("specs/s.hcl", `
variable "dir" { default = "data" }
variable "name" { default = "d" }
locals { path = "${var.dir}/${var.name}.jsonl" }
dataset "d" { source = local.path }
output "place" { value = rows(dataset.d)[0].place }`)
	t.Chdir(filepath.Join(l.dir, "work"))
	equal(t, "default", l.apply(spec).outputs["place"], "specs")
	equal(t, "only the name given", l.apply(spec, "name=d").outputs["place"], "specs")
	equal(t, "--var", l.apply(spec, "dir=data").outputs["place"], "work")
	l.VarFiles = []string{l.write("vars/v.hcl", `dir = "data"`)}
	equal(t, "--var-file", l.apply(spec).outputs["place"], "vars")
	equal(t, "--var over --var-file", l.apply(spec, "dir=data/").outputs["place"], "work")
}

func TestVariablesTakeTheirTypes(t *testing.T) {
	l := newLab(t)
	spec := l.spec(`
variable "n" { default = 1 }
variable "text" { default = "" }
variable "layers" {
  type    = list(number)
  default = []
}
output "all" { value = [var.n, var.text, var.layers] }`)
	equal(t, "values", l.apply(spec, "n=2.5", "text=007,=${x}", "layers=[1, 2]").outputs["all"], decode(`[2.5, "007,=${x}", [1, 2]]`))
	_, err := l.try(spec, "n=many")
	mentions(t, err, `"n" was given "many"`, "number")
	_, err = l.try(spec, "layer=[1]")
	mentions(t, err, `Did you mean "layers"?`)
}

// The guide's examples build on each other, so together they are one spec.
func TestTheGuideRuns(t *testing.T) {
	l := newLab(t)
	var text strings.Builder
	for _, example := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../docs/guides/language.md")), -1) {
		text.Write(example[1])
	}
	// One of lmx's own tables keeps its ids, so other answers leave the same rows reserved.
	ids := &table.Column{Name: table.IDColumn, Type: table.String.Type()}
	asked := &table.Column{Name: "question", Type: table.String.Type()}
	answers := &table.Column{Name: "answers", Type: table.ListOf(table.String.Type())}
	for i := range 13 {
		ids.Values, asked.Values = append(ids.Values, table.ContentID(fmt.Sprint(i))), append(asked.Values, fmt.Sprintf("What is %d?", i))
		answers.Values = append(answers.Values, []any{"unknown"})
	}
	apply := func() *run {
		var file strings.Builder
		equal(t, "writing", (&table.Table{Columns: []*table.Column{ids, asked, answers}}).WriteParquet(&file), nil)
		return l.apply(l.spec(text.String()), "model="+modelsDir+"/llama", "dataset="+l.write("q.parquet", file.String()))
	}
	first := apply()
	equal(t, "accuracy of a random model", first.outputs["accuracy"], 0.0)
	for _, row := range first.rows("generate.answer")[:4] {
		answers.Values[slices.Index(asked.Values, row["question"])] = []any{at(row, "answer.text")}
	}
	equal(t, "accuracy when four of ten answers are its own replies", apply().outputs["accuracy"], 0.4)
}

func TestTheTutorialRuns(t *testing.T) {
	l := newLab(t)
	var text strings.Builder
	for _, example := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../docs/guides/tutorial.md")), -1) {
		text.Write(example[1])
	}
	l.write("experiments/data/reviews.csv", string(must(os.ReadFile("../experiments/data/reviews.csv"))))
	l.Vars, l.OutDir = map[string]string{"model": modelsDir + "/llama"}, filepath.Join(l.dir, "out")
	// A random model may fail the tutorial's check.
	result, err := dsl.Apply(t.Context(), l.spec(text.String()), l.Options)
	if result == nil {
		t.Fatal(err)
	}
	equal(t, "points of the curve", len((&run{dir: result.Dir}).rows("table.curve")), 8)
}

func TestTheReadmesSpecRuns(t *testing.T) {
	l := newLab(t)
	example := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindSubmatch(must(os.ReadFile("../README.md")))[1]
	data := filepath.ToSlash(must(filepath.Abs("../experiments")))
	r := l.apply(l.spec(strings.NewReplacer("HuggingFaceTB/SmolLM2-135M-Instruct", "MODELS/llama", "experiments", data).Replace(string(example))))
	equal(t, "answers", len(r.rows("generate.answer")), 50)
}

func TestFilesOfRemovedStepsAreRemoved(t *testing.T) {
	l := newLab(t)
	l.OutDir = filepath.Join(l.dir, "out")
	l.write("out/tables/notes.txt", "mine")
	for _, text := range []string{`table "old" {}`, `table "new" { for_each = ["../A", "a"] }`} {
		must(dsl.Apply(t.Context(), l.spec(text), l.Options))
	}
	var names []string
	for _, entry := range must(os.ReadDir(filepath.Join(l.OutDir, "tables"))) {
		names = append(names, regexp.MustCompile(`~\w+`).ReplaceAllString(entry.Name(), "~HASH"))
	}
	equal(t, "files", names, []string{"notes.txt", "table.new@___a~HASH.parquet", "table.new@a.parquet"})
}

func TestNullIsTheSameAsLeavingOut(t *testing.T) {
	l := newLab(t)
	l.writeLines("qa.jsonl", questions(10))
	const spec = `
model "lm" { source = "MODELS/llama" }
dataset "qa" { source = "qa.jsonl" }
split "cv" {
  over        = dataset.qa
  validation  = 0.25
  inner_folds = null
}
score "s" {
  over         = dataset.qa
  model        = model.lm
  prompt       = row.question
  continuation = " a"
  intervention {
    add      = null
    multiply = 0.5
    zero     = null
  }
}`
	without := regexp.MustCompile(`.*= null\n`).ReplaceAllString(spec, "")
	equal(t, "results", l.apply(l.spec(spec)).results(), l.apply(l.spec(without)).results())
}

func TestASweepKeepsAColumnOfAnyName(t *testing.T) {
	l := newLab(t)
	l.write("d.csv", "source row\nseven\n")
	r := l.apply(l.spec(`
model "lm" { source = "MODELS/llama" }
dataset "d" { source = "d.csv" }
generate "g" {
  over       = dataset.d
  cross      = { k = [1, 2] }
  model      = model.lm
  prompt     = "a"
  max_tokens = 1
}
output "kept" { value = rows(generate.g)[*]["source row"] }`))
	equal(t, "the column", r.outputs["kept"], []any{"seven", "seven"})
}
