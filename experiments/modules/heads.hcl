# Which attention heads tell true answers from false? Probe each head's output at the last token of each answer.
variable "split" {} # of the questions of truthfulqa.hcl
variable "model" {}
score "read" {
  over = var.split
  cross = {
    answer = concat([for text in row.right : { text = text, is_true = true }], [for text in row.wrong : { text = text, is_true = false }])
  }
  model   = var.model
  prompt  = "Q: ${row.question} A: ${trimsuffix(row.answer.text, ".")}."
  capture = { heads = { site = "head", token = "last_prompt" } }
}
probe "heads" {
  over        = score.read
  split       = var.split
  features    = row.read.heads
  target      = row.answer.is_true
  rank_by     = "accuracy"
  predictions = false
}
output "answers" { value = score.read }
output "probe" { value = probe.heads }
