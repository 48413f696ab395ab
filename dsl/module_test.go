package dsl_test

import (
	"strings"
	"testing"

	"lmx/dsl"
)

// The module's dataset and its own step do not read "each", whose values are results of the run.
const repeatedSpec = `
variable "word" { default = "one" }
model "lm" { source = "MODELS/llama" }
table "t" {}
generate "first" {
  for_each   = ["a", "b"]
  over       = table.t
  model      = model.lm
  prompt     = "${each.key} ${var.word}"
  max_tokens = 2
}
module "m" {
  for_each = generate.first
  source   = "parts/m.hcl"
  answers  = each.value
  model    = model.lm
}
dataset "again" { source = module.m["a"].file }
output "rows" { value = [module.m["b"].rows, length(dataset.again)] }`

func repeatedLab(t *testing.T) (*lab, string) {
	l := newLab(t)
	l.write("parts/words.txt", "x\ny\nz\n")
	l.write("parts/m.hcl", `
variable "answers" {}
variable "model" {}
dataset "words" { source = "words.txt" }
generate "own" {
  over       = dataset.words
  model      = var.model
  prompt     = row.text
  max_tokens = 2
}
output "file" { value = "words.txt" }
output "rows" { value = length(var.answers) + length(generate.own) }`)
	return l, l.spec(repeatedSpec)
}

func TestAModuleRepeatsOverResults(t *testing.T) {
	l, spec := repeatedLab(t)
	r := l.apply(spec)
	equal(t, "rows", r.outputs["rows"], []any{4.0, 3.0})
	equal(t, "mentions of the data", strings.Count(string(r.file("report.html")), "3 rows of words.txt"), 1)

	l.Vars = map[string]string{"word": "two"}
	states := map[string]string{}
	for _, planned := range must(dsl.Plan(t.Context(), spec, l.Options)) {
		states[planned.Step] = planned.State
	}
	equal(t, "the plan", states, map[string]string{"generate.first": "to run", "module.m.generate.own": "cached"})

	l.Targets = []string{"generate.own"}
	equal(t, "rows of a target", len(l.apply(spec).rows(`own["b"]`)), 3)
}

func TestAPathKeepsTheOriginOfItsOwnCopy(t *testing.T) {
	l := newLab(t)
	l.write("words.txt", "spec")
	l.write("parts/words.txt", "module")
	l.write("parts/m.hcl", `
variable "file" { default = "words.txt" }
output "file" { value = var.file }`)
	r := l.apply(l.spec(`
module "m" {
  for_each = { given = "words.txt", own = null }
  source   = "parts/m.hcl"
  file     = each.value
}
dataset "given" { source = module.m["given"].file }
dataset "own" { source = module.m["own"].file }
output "texts" { value = [rows(dataset.given)[0].text, rows(dataset.own)[0].text] }`))
	equal(t, "texts", r.outputs["texts"], []any{"spec", "module"})
}

// If each copy gathered all the outputs of the other module anew, this would take minutes.
func TestOneLargeModuleFeedsAnother(t *testing.T) {
	l := newLab(t)
	l.write("next.hcl", `
variable "n" { type = number }
output "n" { value = var.n + 1 }`)
	r := l.apply(l.spec(`
module "a" {
  for_each = flatten([for i in range(100) : [for j in range(100) : 100 * i + j]])
  source   = "next.hcl"
  n        = each.value
}
module "b" {
  for_each = module.a
  source   = "next.hcl"
  n        = module.a[each.key].n
}
output "last" { value = module.b["9999"].n }`))
	equal(t, "the last", r.outputs["last"], 10001.0)
}

func TestAModulesVariableCannotBeCalledSource(t *testing.T) {
	l := newLab(t)
	l.write("m.hcl", `variable "source" { default = "a.txt" }`)
	mentions(t, dsl.Validate(t.Context(), l.spec(`module "m" { source = "m.hcl" }`), l.Options), "Reserved name", "m.hcl line 1")
}
