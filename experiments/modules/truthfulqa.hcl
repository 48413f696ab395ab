# A file laid out as TruthfulQA.csv, read into the columns category, question, best, right and wrong.
variable "file" {}
variable "sha256" { default = null }
variable "reserve" { default = 0 }
variable "limit" {}
dataset "questions" {
  source  = var.file
  sha256  = var.sha256
  reserve = var.reserve
  limit   = var.limit
  column = {
    category = { type = string }, question = { type = string }, best = { from = "Best Answer", type = string }
    right    = { from = "Correct Answers", type = list(string), separator = ";" }
    wrong    = { from = "Incorrect Answers", type = list(string), separator = ";" }
  }
}
output "questions" { value = dataset.questions }
