# Distributed alignment search (Geiger et al., 2023). Is a city's country held in a few dimensions of the residual stream?
# A subspace is trained, through the frozen model, so that taking it from another city's run makes the model name that city's country.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/cities.csv" }
variable "template" { default = "The city of %s is in the country of" }
variable "limit" { default = 384 }
variable "layer" { default = 15 }
variable "rank" { default = 32 }
variable "steps" { default = 100 }
variable "seed" { default = 0 }
experiment { seed = var.seed }

model "lm" { source = var.model }
dataset "facts" {
  source  = var.dataset
  reserve = 16 # the cities whose runs are edited
  limit   = var.limit
}
table "pairs" {
  over   = dataset.facts
  derive = { base = choice([for r in rows(dataset.facts.reserved) : r.subject if r.object != row.object], [var.seed, row.row_id]) }
}
score "source" {
  over   = table.pairs
  model  = model.lm
  prompt = format(var.template, row.subject)
  capture "state" {
    layer = var.layer
    span  = row.subject
    token = "last"
  }
}
split "cv" {
  over  = score.source
  folds = 2
}
locals { start = random({ rank = var.rank, width = model.lm.width }, var.seed) / sqrt(model.lm.width) }
fit "das" {
  over         = score.source
  split        = split.cv
  model        = model.lm
  prompt       = format(var.template, row.base)
  continuation = " ${row.object}"
  steps        = var.steps
  batch_size   = 16
  optimizer { learning_rate = 0.01 }
  parameter "subspace" { initial = local.start }
  intervention {
    layer = var.layer
    span  = row.base
    token = "last"
    let   = { basis = orthonormalize(param.subspace, "rank", "width") }
    set   = x + dot(dot(row.source.state - x, let.basis, "width"), let.basis, "rank")
  }
  loss = -log_prob
}
locals {
  trained = [for fold in rows(fit.das) : orthonormalize(fold.subspace, "rank", "width")]
  random  = orthonormalize(local.start, "rank", "width")
}
score "swapped" { # each city is tested with the subspace that was trained without it
  over         = split.cv
  cross        = { swap = ["nothing", "random", "trained", "everything"] }
  model        = model.lm
  prompt       = format(var.template, row.base)
  continuation = " ${row.object}"
  greedy       = true
  intervention {
    layer = var.layer
    span  = row.base
    token = "last"
    let   = { basis = row.swap == "trained" ? local.trained[row.cv.fold] : local.random }
    set = {
      nothing    = null
      everything = row.source.state
      subspace   = x + dot(dot(row.source.state - x, let.basis, "width"), let.basis, "rank")
    }[contains(["random", "trained"], row.swap) ? "subspace" : row.swap]
  }
}
metric "accuracy" { # how often the model then names the other city's country
  over  = score.swapped
  score = row.swapped.is_greedy
  by    = { swap = row.swap }
}
plot "accuracy" { over = metric.accuracy }
output "interchange_accuracy" { value = metric.accuracy.value }
