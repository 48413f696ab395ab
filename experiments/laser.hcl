# Layer-selective rank reduction (Sharma et al., 2023). One MLP's output matrix is cut to its leading singular components.
# How much of it does the recall of facts need?
variable "model" { default = "openai-community/gpt2" }
variable "dataset" { default = "data/cities.csv" }
variable "template" { default = "The city of %s is in the country of" }
variable "limit" { default = 384 }
variable "layer" { default = -2 }
variable "shares" { default = [0.01, 0.1, 0.5, 1] }

model "lm" { source = var.model }
dataset "facts" {
  source = var.dataset
  limit  = var.limit
}
locals {
  matrix  = at(model.lm.weights.mlp_out, { layer = var.layer })
  factors = svd(local.matrix, "neuron", "width")
  cut = { # what each share of the components leaves out of the matrix
    for share in var.shares : share => dot(
      local.factors.left * local.factors.values * (coordinates(local.factors.values, "component") >= share * model.lm.width),
      local.factors.right, "component",
    )
  }
}
score "recall" {
  over         = dataset.facts
  cross        = { share = var.shares }
  model        = model.lm
  prompt       = format(var.template, row.subject)
  continuation = " ${row.object}"
  greedy       = true
  capture "hidden" {
    site  = "mlp_hidden"
    layer = var.layer
  }
  intervention {
    site  = "mlp_out"
    layer = var.layer
    set   = x - dot(capture.hidden, local.cut[row.share], "neuron")
  }
}
metric "recall" {
  over  = score.recall
  score = { accuracy = row.recall.is_greedy, log_prob = row.recall.log_prob }
  by    = { share = row.share }
}
plot "recall" {
  over    = metric.recall
  filter  = row.name == "log_prob"
  x_log   = true
  y_label = "Log-probability of the answer"
}
output "recall" { value = metric.recall.value }
