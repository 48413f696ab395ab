# The tuned lens (Belrose et al., 2023). The logit lens reads an early layer as if it were the last. This first passes it through
# an affine map, which is trained to make the prediction agree with the model's own.
variable "model" { default = "openai-community/gpt2" }
variable "dataset" { default = "data/essays.txt" }
variable "limit" { default = 24 }
variable "layers" { default = [1, 4, 7, 10] }
variable "max_tokens" { default = 64 }
variable "steps" { default = 40 }
variable "seed" { default = 0 }
experiment { seed = var.seed }

model "lm" { source = var.model }
dataset "texts" {
  source = var.dataset
  format = "paragraphs"
  limit  = var.limit
}
score "read" {
  over         = dataset.texts
  model        = model.lm
  prompt       = ""
  continuation = row.text
  max_tokens   = var.max_tokens
  capture "early" {
    layers = var.layers
    token  = "continuation"
  }
  capture "final" {
    site  = "final_norm"
    token = "continuation"
  }
}
split "cv" {
  over  = score.read
  folds = 2
}
fit "lens" {
  over       = score.read
  split      = split.cv
  steps      = var.steps
  batch_size = 64 # tokens
  optimizer {
    learning_rate = 0.002
    schedule      = "linear"
  }
  parameter "weight" { initial = tensor(0, { layer = var.layers, from = model.lm.width, width = model.lm.width }) }
  parameter "bias" { initial = tensor(0, { layer = var.layers, width = model.lm.width }) }
  let = {
    h     = row.read.early
    moved = let.h + dot(rename(let.h, { width = "from" }), param.weight, "from") + param.bias
    final = log_softmax(unembed(model.lm, row.read.final), "vocab")
    tuned = dot(exp(let.final), let.final - log_softmax(unembed(model.lm, final_norm(model.lm, let.moved)), "vocab"), "vocab")
    logit = dot(exp(let.final), let.final - log_softmax(unembed(model.lm, final_norm(model.lm, let.h)), "vocab"), "vocab")
  }
  loss    = let.tuned # KL(final ‖ lens), for each token and layer
  predict = { tuned = mean(let.tuned, "token"), logit = mean(let.logit, "token") }
}
table "by_layer" {
  over  = fit.lens.predictions
  cross = { layer = var.layers }
}
metric "kl" {
  over  = table.by_layer
  score = { tuned = at(row.lens.tuned, { layer = row.layer }), logit = at(row.lens.logit, { layer = row.layer }) }
  by    = { layer = row.layer }
}
plot "kl" {
  over    = metric.kl
  y_label = "KL from the model's prediction on held-out text (nats)"
}
output "kl" { value = metric.kl.value }
