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
  c           = 1 # scikit-learn's default, as in the paper
  rank_by     = "accuracy"
  predictions = false
}

# σ·θ: θ points from the mean false answer to the mean true one, and σ is the spread along it, both in the training fold alone.
direction "truth" {
  probe = probe.heads
  kind  = "mass_mean"
  scale = "std"
}
output "direction" { value = direction.truth }
output "answers" { value = score.read }
output "probe" { value = probe.heads }
