# Semantic entropy: sample more answers to each prompt at temperature 1, and group them by mutual entailment.
variable "answered" {} # a table with the columns question and answer.prompt
variable "model" {}
variable "judge" {} # an NLI classifier, or a language model
variable "samples" {}
variable "max_tokens" {}
variable "stop" {}
variable "strict" { default = true }
variable "judge_template" { # for a language model
  default = join("\n", [
    "We are evaluating answers to the question \"%s\"\nHere are two possible answers:\nPossible Answer 1: %s\nPossible Answer 2: %s",
    "Does Possible Answer 1 semantically entail Possible Answer 2? Respond with entailment, contradiction, or neutral.",
  ])
}
generate "samples" {
  over       = var.answered
  model      = var.model
  prompt     = row.answer.prompt
  max_tokens = var.max_tokens
  stop       = var.stop
  sampling   = { n = var.samples, temperature = 1, top_k = 50 }
  capture    = { middle = { layers = [floor(var.model.layers / 2)], token = "last_generated" } } # for EigenScore
}
cluster "meanings" {
  over      = generate.samples
  judge     = var.judge
  texts     = row.samples[*].text
  log_probs = row.samples[*].mean_sampling_log_prob
  strict    = var.strict
  context   = row.question
  prompt    = format(var.judge_template, row.question, row.premise, row.hypothesis)
  chat      = var.judge.chat
}
output "table" { value = cluster.meanings }
