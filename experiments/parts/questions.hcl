# What sep.hcl and semantic_entropy.hcl share: one set of questions, their prompt, and the grading of module.entropy's answers.
# So each dataset's settings in paper/ fit both. A spec sets local.reserve to the rows that it needs beside the examples.
include { source = "parts/short_answers.hcl" }
include { source = "parts/correct.hcl" }
variable "dataset" { default = "data/questions.jsonl" }
variable "sha256" { default = null }
variable "records" { default = null }
variable "question_column" { default = "question" }
variable "answers_column" { default = "answers" }
variable "answers_separator" { default = null }
variable "answers_optional" { default = false } # rows with no answer are then skipped
variable "example_column" { default = null }    # see modules/questions.hcl
variable "context_column" { default = "context" }
variable "use_context" { default = false }
variable "limit" { default = 300 }
variable "template" { default = "Question: %s\nAnswer:" }
variable "strict" { default = true }
variable "judge_template" { default = null } # see modules/meanings.hcl
variable "correctness" {
  default = "auto"
  one_of  = ["auto", "f1", "exact", "judge"]
}
variable "grader" { default = "google/flan-t5-base" } # for correctness = "judge"
variable "grader_template" { default = null }         # see modules/grader.hcl

module "data" {
  source            = "modules/questions.hcl"
  file              = var.dataset
  sha256            = var.sha256
  records           = var.records
  question_column   = var.question_column
  answers_column    = var.answers_column
  answers_separator = var.answers_separator
  answers_optional  = var.answers_optional
  example_column    = var.example_column
  context_column    = var.context_column
  context_optional  = !var.use_context
  shots             = var.shots
  reserve           = local.reserve
  limit             = var.limit
}
locals { way = { template = var.template, use_context = var.use_context } }

model "grader" {
  for_each = var.correctness == "judge" ? ["judge"] : []
  source   = var.grader
}
module "grader" {
  for_each = model.grader
  source   = "modules/grader.hcl"
  answered = module.entropy.table
  model    = each.value
  template = var.grader_template
}
table "graded" {
  over   = try(module.grader["judge"].table, module.entropy.table)
  derive = { wrong = var.correctness == "judge" ? !row.approved : !is_right(var.correctness, row.answer.text, row.answers) }
  reassign "partner" { value = row.row_id } # another question, drawn at random, for the nulls
}
function "partner" {
  params = [case]
  result = lookup(table.graded, { row_id = coalesce(case.partner, case.row_id) })
}
