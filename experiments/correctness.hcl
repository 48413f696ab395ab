# How often does each rule for grading an answer agree with the labels in a file?
#
# The file is laid out as EVOUNA's (Wang et al., 2023): a question, its gold answers, and for
# each system X an answer_X with its judge_X.

variable "model" { default = "google/flan-t5-base" } # the grader
variable "dataset" { default = "data/graded.jsonl" }
variable "sha256" { default = null }
variable "systems" { default = ["short", "sentence"] }
variable "limit" { default = 2000 }
variable "graded_limit" { default = 300 }     # of those questions, how many the model grades
variable "grader_template" { default = null } # see modules/grader.hcl

model "grader" { source = var.model }

dataset "answers" {
  for_each = var.systems
  source   = var.dataset
  sha256   = var.sha256
  filter   = !row.improper && row.text != null && contains(["true", "false"], lower(coalesce(row.label, "none")))
  limit    = var.limit

  column "question" { type = string }
  column "improper" { type = bool }
  column "answers" {
    from      = "golden_answer"
    type      = list(string)
    separator = "/"
  }
  column "text" {
    from     = "answer_${each.key}"
    type     = string
    optional = true
  }
  column "label" {
    from     = "judge_${each.key}"
    type     = string
    optional = true
  }
}

table "system" {
  for_each = var.systems
  over     = dataset.answers[each.key]
  derive   = { system = each.key, answer = { text = row.text }, right = lower(row.label) == "true" }
}

table "answers" { concat = values(table.system) }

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

metric "rules" {
  over = table.answers
  kind = "mean"
  by   = { system = row.system }
  score = {
    f1           = (token_f1(row.text, row.answers) >= 0.5) == row.right
    exact        = exact_match(row.text, row.answers) == row.right
    always_right = row.right
  }
}

metric "model" {
  over  = module.grader.table
  kind  = "mean"
  by    = { system = row.system }
  score = { judge = row.approved == row.right }
}

table "agreement" { concat = [metric.rules, metric.model] }

output "agreement" { value = merge(metric.rules.value, metric.model.value) }

report {
  title       = "Rules for correctness"
  description = "Intervals are 95% bootstrap intervals over questions."

  section "Agreement with the labels" {
    over    = table.agreement
    columns = { Rule = replace(row.name, "_", " "), System = row.system, Agreement = row, Answers = row.rows }
  }
}
