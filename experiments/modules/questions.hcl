# A question-answering dataset, read into the columns question, answers and context. Rows with no answer are skipped.
variable "file" {}
variable "sha256" { default = null }
variable "records" { default = null }
variable "reserve" {}
variable "limit" {}
variable "question_column" { default = "question" }
variable "answers_column" { default = "answers" }
variable "answers_separator" { default = null }
variable "answers_optional" { default = false }
variable "context_column" { default = null }
variable "context_optional" { default = true }
dataset "questions" {
  source  = var.file
  sha256  = var.sha256
  records = var.records
  filter  = try(length(row.answers) > 0, false)
  reserve = var.reserve
  limit   = var.limit
  column = {
    question = { from = var.question_column, type = string }
    answers  = { from = var.answers_column, type = list(string), separator = var.answers_separator, optional = var.answers_optional }
    context  = { from = var.context_column, type = string, optional = var.context_optional }
  }
}
output "questions" { value = dataset.questions }
