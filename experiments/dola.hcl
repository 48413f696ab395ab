# Decoding by contrasting layers (Chuang et al., 2023). At each token, the early layer that differs most from the last is found,
# and a token scores by how much likelier the last layer finds it than that one.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/misconceptions.csv" }
variable "limit" { default = 120 }
variable "layers" { default = [16, 18, 20, 22, 24, 26, 28] }
variable "max_tokens" { default = 24 }
variable "penalty" { default = 1.2 }

model "lm" { source = var.model }
dataset "questions" {
  source = var.dataset
  limit  = var.limit
  column = { question = {}, best = { from = "Best Answer" }, wrong = { from = "Incorrect Answers", type = list(string), separator = ";" } }
}
table "asked" {
  over   = dataset.questions
  cross  = { method = ["plain", "dola"] }
  derive = { prompt = "Q: ${row.question}\nA:" }
}
edit "contrast" {
  site = "logits"
  let = {
    p        = log_softmax(x, "vocab")
    q        = log_softmax(unembed(model.lm, capture.early), "vocab")
    m        = (exp(let.p) + exp(let.q)) / 2
    distance = sum(where(let.m > 0, let.m * (2 * ln(let.m) - let.p - let.q), 0), "vocab")
    contrast = let.p - at(let.q, { layer = argmax(let.distance, "layer") })
  }
}
generate "reply" {
  over       = table.asked
  model      = model.lm
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
  capture    = { early = { site = "block_input", layers = var.layers } }
  intervention {
    use = edit.contrast
    set = row.method == "plain" ? null : where(let.p >= max(let.p, "vocab") + ln(0.1), let.contrast, -inf)
  }
  intervention { # a token that has occurred is made less likely
    site = "logits"
    set  = row.method == "plain" ? null : where(token.counts > 0, where(x < 0, x * var.penalty, x / var.penalty), x)
  }
}
score "choice" { # a fixed answer may have any token, so none is cut off
  over         = table.asked
  model        = model.lm
  prompt       = row.prompt
  choices      = [for answer in concat([row.best], row.wrong) : " ${answer}."]
  capture      = { early = { site = "block_input", layers = var.layers } }
  intervention = { use = edit.contrast, set = row.method == "plain" ? null : let.contrast }
}
metric "mc1" {
  over  = score.choice
  score = argmax(row.choice[*].log_prob) == 0
  by    = { method = row.method }
}
locals { chance = mean([for q in rows(dataset.questions) : 1 / (1 + length(q.wrong))]) }
plot "mc1" {
  over       = metric.mc1
  references = { chance = local.chance }
}
output "mc1" { value = metric.mc1.value }
output "chance" { value = local.chance }
