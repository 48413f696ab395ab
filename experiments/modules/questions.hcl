# A question-answering dataset, read into the columns question, answers and context, and its few-shot examples.
# Rows with no answer are skipped.
variable "file" {}
variable "sha256" { default = null }
variable "records" { default = null }
variable "shots" { default = 0 }
variable "reserve" { default = 0 } # further rows to set aside
variable "limit" {}
variable "question_column" { default = "question" }
variable "answers_column" { default = "answers" }
variable "answers_separator" { default = null }
variable "answers_optional" { default = false }
variable "context_column" { default = null }
variable "context_optional" { default = true }

# An example shows its first answer. Where the answers are aliases in no order, name a column that has the one to show.
# A row is then an example only if that is among its answers, so more rows are set aside to choose from.
variable "example_column" { default = null }

dataset "questions" {
  source  = var.file
  sha256  = var.sha256
  records = var.records
  filter  = try(length(row.answers) > 0, false)
  reserve = local.candidates + var.reserve
  limit   = var.limit
  column = {
    question = { from = var.question_column, type = string }
    answers  = { from = var.answers_column, type = list(string), separator = var.answers_separator, optional = var.answers_optional }
    context  = { from = var.context_column, type = string, optional = var.context_optional }
  }
}
dataset "shown" {
  for_each = compact([var.example_column])
  source   = var.file
  sha256   = var.sha256
  records  = var.records
  column   = { question = { from = var.question_column, type = string }, text = { from = each.key, type = string } }
}
function "showable" {
  params = [example]
  result = var.example_column == null ? example.answers : [
    for shown in flatten([for file in dataset.shown : rows(file, { question = example.question })]) :
    shown.text if exact_match(shown.text, example.answers)
  ]
}
locals {
  candidates = var.shots * (var.example_column == null ? 1 : 4)
  for_shots  = slice(rows(dataset.questions.reserved), 0, local.candidates)
  usable     = [for r in local.for_shots : merge(r, { shown = showable(r)[0] }) if length(showable(r)) > 0]
}
table "reserved" {
  over   = dataset.questions.reserved
  filter = !contains(local.for_shots[*].row_id, row.row_id)
}
check "examples" {
  for_each  = dataset.shown
  condition = length(local.usable) >= var.shots
  message   = "Of the rows set aside as examples, only ${length(local.usable)} have one of their own answers in ${each.key}."
}
output "questions" { value = dataset.questions }
output "reserved" { value = table.reserved }
output "examples" { value = slice(local.usable, 0, min(var.shots, length(local.usable))) } # rows, each with the answer that is `shown`
