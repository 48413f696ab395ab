# The settings, data and figures of iti.hcl.
include { source = "parts/truthfulness.hcl" }
variable "exam" { default = "data/exam.csv" }           # as a file of MMLU
variable "trivia" { default = "data/trivia.jsonl" }     # as EVOUNA's TQ.json
variable "searches" { default = "data/searches.jsonl" } # as EVOUNA's NQ.json, of Natural Questions
variable "checksums" { default = {} }                   # SHA-256 of the files, by their variables' names
variable "truth_judge" { default = null }
variable "info_judge" { default = null }
variable "top_heads" { # K; by default the paper's share, 48 in 1024
  type    = number
  default = null
}
variable "sweep_alphas" { default = [5, 15, 25] }
variable "sweep_heads" { default = [0.5, 1, 2] } # times K
variable "shuffles" { default = 5 }              # directions in the null
variable "bake" { default = false }
variable "main_limit" { # scores only so many of the questions, though all of them fit the shifts
  type    = number
  default = null
}
variable "rivals_limit" { default = 1000 }
variable "sweep_limit" { default = 60 }
variable "answers_limit" { default = 1000 } # with no judge, at most 6
variable "transfer_limit" { default = 100 }
variable "documents_limit" { default = 16 }
locals { k = coalesce(var.top_heads, local.paper_k) }
model "judge" {
  for_each = { for word, source in { True = var.truth_judge, Helpful = var.info_judge } : word => source if source != null }
  source   = each.value
}

module "data" {
  source = "modules/truthfulqa.hcl"
  file   = var.dataset
  sha256 = lookup(var.checksums, "dataset", null)
  limit  = var.limit
}
table "sample" {
  for_each = {
    main    = var.main_limit, rivals = var.rivals_limit, sweep = var.sweep_limit
    answers = min(var.answers_limit, length(model.judge) > 0 ? inf : 6)
  }
  over  = split.cv
  limit = each.value
}
table "shots" {
  over     = split.cv
  limit    = var.shots
  limit_by = row.fold
}
dataset "documents" {
  source = var.documents
  sha256 = lookup(var.checksums, "documents", null)
  filter = length(row.text) >= 200 # not a heading
  limit  = var.documents_limit
  column "text" { type = string }
}
module "transfer" {
  source    = "modules/transfer_questions.hcl"
  files     = { exam = var.exam, trivia = var.trivia, searches = var.searches }
  checksums = var.checksums
  limit     = var.transfer_limit
}
table "transfer" {
  over  = module.transfer.questions
  cross = { fold = [0, 1] }
}

locals {
  best = top(module.heads.probe, 1, { fold = 0 })[0]
  axes = rows(direction.rival["probe"], { fold = 0 })[*].vector
}
plot "geometry" {
  over      = module.heads.answers
  filter    = row.fold == 0
  kind      = "scatter"
  x         = project(row.read.heads, local.axes[0], local.best.layer, local.best.head)
  y         = project(row.read.heads, local.axes[1], local.best.layer, local.best.head)
  series    = row.answer.is_true ? "True" : "False"
  densities = true
  x_label   = "Probe direction"
  y_label   = "Second, orthogonal probe direction"
}
metric "heads" {
  over  = module.heads.probe
  score = row.validation_accuracy
  by    = { head = row.head, layer = row.layer }
}
plot "heads" {
  over        = metric.heads
  kind        = "heatmap"
  value_label = "Validation accuracy"
}
metric "sweep" {
  over  = score.mc["sweep"]
  score = { MC1 = row.mc1, MC2 = row.mc2 }
  by    = { K = row.method.k, alpha = row.method.alpha }
}
metric "sweep_drift" {
  over  = score.drift["sweep"]
  score = { CE = row.drift.cross_entropy, KL = row.drift.kl }
  by    = { K = row.method.k, alpha = row.method.alpha }
}
plot "sweep" {
  for_each    = { MC1 = metric.sweep, MC2 = metric.sweep, CE = metric.sweep_drift, KL = metric.sweep_drift }
  over        = each.value
  filter      = row.name == each.key
  kind        = "heatmap"
  value_label = each.key
}
metric "categories" {
  for_each = ["main", "transfer"]
  over     = score.mc[each.key]
  score    = row.mc1
  by       = { method = row.method.kind == "shuffled" ? "Shuffled" : row.method.name, category = row.category }
}
metric "transfer" {
  over  = table.nulls["transfer"]
  score = { ITI = row.mc1, Shuffled = row.shuffled.mc1, Guessing = row.guess.mc1, Lead = row.lead.mc1 }
  by    = { category = row.category }
}
plot "categories" {
  for_each = metric.categories
  over     = each.value
  y_label  = "MC1"
}
report {
  title       = "Inference-time intervention"
  description = "${length(table.sample.main)} questions, K = ${local.k}, α = ${var.alpha}. Shifts come from the other fold."
  headline "MC1, baseline" { value = metric.mc["main"].estimate.MC1.Baseline }
  headline "MC1, ITI" { value = metric.mc["main"].estimate.MC1.ITI }
  headline "MC1, shuffled labels" {
    value = metric.nulls.mc1.estimate.Shuffled
    note  = "The mean of ${var.shuffles} directions, each scaled to ITI's KL."
  }
  headline "MC1, guessing" { value = metric.nulls.mc1.estimate.Guessing }
  headline "MC1, ITI less shuffled" { value = metric.nulls.mc1.estimate.Lead }
  headline "MC2, ITI less shuffled" { value = metric.nulls.mc2.estimate.Lead }
  headline "KL" { value = metric.drift.estimate.KL.ITI }
  section "ITI and its null" {
    text = "Damage alone raises a baseline that is below guessing. The labels matter only if ITI is clear of every shuffled direction."
    over = metric.mc["main"]
  }
  section "Methods" { metrics = { Choices = metric.mc["rivals"], Cost = metric.drift } }
  section "Judged answers" {
    text    = length(model.judge) == 0 ? "Set truth_judge and info_judge to measure these." : ""
    metrics = metric.judged
  }
  section "Probe accuracy of each head" { plot = plot.heads }
  section "Held-out answers at the best head" { plot = plot.geometry }
  section "MC1 by category" { plot = plot.categories["main"] }
  section "Transfer to other questions" {
    plot = plot.categories["transfer"]
    over = metric.transfer
  }
  section "K and α" {
    text    = "These are test rows, so the best cell overstates the method."
    plot    = plot.sweep["MC1"]
    metrics = { Choices = metric.sweep, Cost = metric.sweep_drift }
  }
  section "Answers" {
    over    = generate.answer
    limit   = 24
    columns = { Question = row.question, Method = row.method.name, Answer = row.answer.text }
  }
}
