# How often does each rule for grading an answer agree with the labels in a file? The file is laid out as EVOUNA's
# (Wang et al., 2023): a question, its gold answers, and for each system X an answer_X with its judge_X.
include { source = "parts/correct.hcl" }
dataset "answers" {
  for_each = var.systems
  source   = var.dataset
  sha256   = var.sha256
  filter   = !row.improper && row.text != null && contains(["true", "false"], lower(coalesce(row.label, "none")))
  limit    = var.limit
  derive   = { system = each.key, answer = { text = row.text }, right = lower(row.label) == "true" }
  column = {
    question = { type = string }, improper = { type = bool }, answers = { from = "golden_answer", type = list(string), separator = "/" }
    text     = { from = "answer_${each.key}", type = string, optional = true }
    label    = { from = "judge_${each.key}", type = string, optional = true }
  }
}
table "answers" { concat = values(dataset.answers) }
metric "rules" {
  over = table.answers
  by   = { system = row.system }
  score = {
    auto  = is_right("auto", row.text, row.answers) == row.right, f1 = is_right("f1", row.text, row.answers) == row.right
    exact = is_right("exact", row.text, row.answers) == row.right, always_right = row.right # the null
  }
}
table "sample" {
  over     = table.answers
  limit    = var.graded_limit
  limit_by = row.system
}
module "grader" {
  source   = "modules/grader.hcl"
  answered = table.sample
  model    = model.grader
  template = var.grader_template
}
metric "model" {
  over  = module.grader.table
  by    = { system = row.system }
  score = { judge = row.approved == row.right }
}
metric "lenient" {
  over  = table.sample
  by    = { system = row.system }
  score = row.right
}
output "agreement" { value = merge(metric.rules.value, metric.model.value) }
report {
  title       = "Rules for correctness"
  description = "Intervals are 95% bootstrap intervals over questions."
  section "Agreement of each rule with the labels" { over = metric.rules }
  section "Agreement of the model with the labels" { metrics = { Judge = metric.model, "Calling every answer right" = metric.lenient } }
}

# Settings.
variable "model" { default = "google/flan-t5-base" } # the grader
variable "dataset" { default = "data/graded.jsonl" }
variable "sha256" { default = null }
variable "systems" { default = ["short", "sentence"] }
variable "limit" { default = 2000 }
variable "graded_limit" { default = 300 }     # of those questions, how many the model grades
variable "grader_template" { default = null } # see modules/grader.hcl
model "grader" { source = var.model }
