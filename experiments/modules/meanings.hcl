# Semantic entropy: sample more answers to each prompt at temperature 1, and group them by mutual entailment.
variable "answered" {} # a table with the columns question and answer.prompt
variable "model" {}
variable "judge" {}
variable "samples" {}
variable "max_tokens" {}
variable "stop" {}
generate "samples" {
  over       = var.answered
  model      = var.model
  prompt     = row.answer.prompt
  max_tokens = var.max_tokens
  stop       = var.stop
  sampling   = { n = var.samples, temperature = 1, top_k = 50 }
}
cluster "meanings" {
  over      = generate.samples
  judge     = var.judge
  context   = row.question
  texts     = row.samples[*].text
  log_probs = row.samples[*].mean_sampling_log_prob
}
output "table" { value = cluster.meanings }
