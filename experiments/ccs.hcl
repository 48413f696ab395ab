# Contrast-consistent search (Burns et al., 2022): a probe that is trained with no labels. It looks for a direction along which
# a statement and its denial get probabilities that sum to 1, and that are not both 0.5.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/cities.csv" }
variable "template" { default = "Question: Is the city of %s in %s?\nAnswer:" }
variable "limit" { default = 384 }
variable "layer" { default = -1 }
variable "steps" { default = 1000 }
variable "seed" { default = 0 }
experiment { seed = var.seed }

model "lm" { source = var.model }
dataset "facts" {
  source = var.dataset
  limit  = var.limit
}
table "questions" { # each subject is asked about with its own object, and with another's
  over  = dataset.facts
  cross = { holds = [true, false] }
  reassign "other" {
    value = row.object
    group = row.subject
  }
}
score "answer" {
  over    = table.questions
  model   = model.lm
  prompt  = format(var.template, row.subject, row.holds ? row.object : row.other)
  choices = [" Yes", " No"]
  capture "state" {
    layer = var.layer
    token = "last_continuation"
  }
}
split "cv" {
  over  = score.answer
  folds = 2
}
fit "ccs" {
  over  = score.answer
  split = split.cv
  steps = var.steps
  optimizer { weight_decay = 0.01 }
  parameter "yes_mean" { # without their own means, the states no longer show which word they are of
    initial = row.answer[0].state
    trained = false
  }
  parameter "no_mean" {
    initial = row.answer[1].state
    trained = false
  }
  parameter "w" { initial = random({ start = 10, width = model.lm.width }, var.seed) / sqrt(3 * model.lm.width) }
  parameter "b" { initial = tensor(0, { start = 10 }) }
  let = {
    yes  = sigmoid(dot(row.answer[0].state - param.yes_mean, param.w, "width") + param.b)
    no   = sigmoid(dot(row.answer[1].state - param.no_mean, param.w, "width") + param.b)
    loss = pow(let.yes + let.no - 1, 2) + pow(min(let.yes, let.no), 2)
    p    = (let.yes + 1 - let.no) / 2
  }
  loss = let.loss
  # The start of least loss is kept. The loss cannot tell true from false, so the training labels settle that one bit.
  averages = { by_start = let.loss, agrees = where(let.p > 0.5, row.holds, !row.holds) }
  predict  = { p = at(where(average.agrees >= 0.5, let.p, 1 - let.p), { start = argmin(average.by_start, "start") }) }
}
probe "labelled" { # the ceiling: the same states, with labels
  over     = fit.ccs.predictions
  split    = split.cv
  features = row.answer[0].state - row.answer[1].state
  target   = row.holds
}
metric "accuracy" {
  over = probe.labelled.best
  score = {
    ccs       = (row.ccs.p > 0.5) == row.holds
    zero_shot = (row.answer[0].share > 0.5) == row.holds
    labelled  = (row.labelled.logit > 0) == row.holds
  }
}
plot "accuracy" {
  over       = metric.accuracy
  references = { chance = 0.5 }
}
output "accuracy" { value = metric.accuracy.value }
output "loss" { value = [for fold in rows(fit.ccs) : min(fold.by_start, "start")] }
