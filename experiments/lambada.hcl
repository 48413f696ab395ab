# LAMBADA (Paperno et al., 2016), scored as lm-evaluation-harness scores it. Can a model give the last word of a passage?
variable "model" { default = "openai-community/gpt2" }
variable "dataset" { default = "data/last_words.jsonl" }
variable "limit" {
  type    = number
  default = null
}

model "lm" { source = var.model }
dataset "passages" {
  source = var.dataset
  limit  = var.limit
  column "text" { type = string }
  derive = { last_word = regex(" [^ ]*$", row.text) } # with its space; a line break does not part words
}
score "guess" {
  over         = dataset.passages
  model        = model.lm
  prompt       = trimsuffix(row.text, row.last_word)
  continuation = row.last_word
  greedy       = true
}
metric "last_word" {
  over  = score.guess
  score = { accuracy = row.guess.is_greedy, loss = -row.guess.log_prob }
}

output "accuracy" { value = metric.last_word.value.accuracy }
output "perplexity" { value = exp(metric.last_word.value.loss) } # for each word, not each token
