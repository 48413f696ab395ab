# Context-aware decoding (Shi et al., 2023). When a passage contradicts what a model remembers, which does it follow?
# The same question is asked without the passage, and the logits are pushed away from those of that run.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/cities.csv" }
variable "limit" { default = 200 }
variable "alphas" { default = [0, 0.5, 1] }

model "lm" { source = var.model }
dataset "facts" {
  source = var.dataset
  limit  = var.limit
}
table "conflicts" {
  over = dataset.facts
  reassign "claimed" {
    value = row.object
    group = row.subject
  }
  derive = { question = "Question: Which country is ${row.subject} in?\nAnswer: ${row.subject} is in" }
}
generate "reply" {
  over       = table.conflicts
  cross      = { alpha = var.alphas }
  model      = model.lm
  prompt     = "Passage: After the treaty, ${row.subject} became a part of ${row.claimed}.\n${row.question}"
  max_tokens = 6
  stop       = [".", "\n"]
  companion "bare" { prompt = row.question }
  intervention {
    site = "logits"
    set  = (1 + row.alpha) * x - row.alpha * companion.bare
  }
}
metric "follows" {
  over  = generate.reply
  score = { passage = strcontains(row.reply.text, row.claimed), memory = strcontains(row.reply.text, row.object) }
  by    = { alpha = row.alpha }
}
plot "follows" { over = metric.follows }
output "follows" { value = metric.follows.value }
