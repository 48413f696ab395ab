# Which score best tells that an answer is wrong? The detectors of modules/detectors.hcl, beside plain baselines and shuffled labels.
include { source = "parts/short_answers.hcl" }
include { source = "parts/correct.hcl" }
variable "similarity" { default = "cross-encoder/stsb-roberta-large" }
variable "similarity_activations" { default = null } # "int8" is faster
variable "dataset" { default = "data/questions.jsonl" }
variable "limit" { default = 100 }
variable "rauq_alpha" { default = 0.2 } # LM-Polygraph takes 0.5 for a chat

model "similarity" {
  source      = var.similarity
  activations = var.similarity_activations
}
module "data" {
  source = "modules/questions.hcl"
  file   = var.dataset
  shots  = var.shots
  limit  = var.limit
}

# 1. Answer each question, and score the answer with each detector.
generate "answer" {
  over       = module.data.questions
  model      = model.lm
  prompt     = "${preface(module.data.examples, local.plainly)}${pose(row, local.plainly)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  derive     = { wrong = !is_right("auto", row.answer.text, row.answers) }
}
module "detectors" {
  source     = "modules/detectors.hcl"
  answered   = generate.answer
  model      = model.lm
  judge      = model.judge
  similarity = model.similarity
  samples    = var.samples
  max_tokens = var.max_tokens
  stop       = local.stop
  cue        = "\nAnswer:"
  rauq_alpha = var.rauq_alpha
}
cluster "meanings" { # as in LM-Polygraph, the judge sees no question, so these pairs have been judged already
  over  = module.detectors.table
  judge = model.judge
  texts = row.samples[*].text
}

# 2. The null gives each question the label of another. Lookback Lens is fitted to either kind of label, out of fold.
locals {
  ids      = sort(rows(generate.answer)[*].row_id)
  shuffled = zipmap(local.ids, shuffle([for id in local.ids : lookup(generate.answer, { row_id = id }).wrong], var.seed))
}
table "labelled" {
  over   = cluster.meanings
  derive = { labels = { real = row.wrong, shuffled = local.shuffled[row.row_id] } }
}
table "cases" {
  over  = table.labelled
  cross = { label = ["real", "shuffled"] }
}
split "cv" {
  over  = module.data.questions
  group = row.question
}
probe "lens" {
  over     = table.cases
  split    = split.cv
  by       = { label = row.label }
  features = tensor(flatten(row.lookback), "width")
  target   = row.labels[row.label]
  c        = 1
}

# 3. How well does each score rank the wrong answers? And are those that lie from 0 to 1 the chance of a wrong answer?
metric "ranking" {
  for_each      = ["auroc", "prr"]
  over          = probe.lens.best
  kind          = each.key
  max_rejection = each.key == "prr" ? 0.5 : null
  by            = { labels = row.label }
  label         = row.labels[row.label]
  score         = merge(row.uncertainty, { semantic_entropy = row.meanings.discrete_entropy, lookback_lens = row.lens.logit })
}
metric "gain" {
  over  = module.detectors.table
  kind  = "auroc"
  label = row.wrong
  score = row.uncertainty
  minus = row.uncertainty.sequence_probability
}
metric "calibration" {
  for_each = ["brier", "calibration_error"]
  over     = probe.lens.best
  kind     = each.key
  by       = { labels = row.label }
  label    = row.labels[row.label]
  score = {
    sequence_probability = 1 - exp(-row.uncertainty.sequence_probability)
    ccp                  = 1 + row.uncertainty.ccp
    degree               = row.uncertainty.degree
    lookback_lens        = row.lens.probability
  }
}
metric "accuracy" {
  over  = generate.answer
  score = !row.wrong
}

output "accuracy" { value = metric.accuracy.value }
output "auroc" { value = { for name, by_labels in metric.ranking["auroc"].value : name => by_labels.real } }
output "shuffled_auroc" { value = { for name, by_labels in metric.ranking["auroc"].value : name => by_labels.shuffled } }
output "prr" { value = { for name, by_labels in metric.ranking["prr"].value : name => by_labels.real } }
output "brier" { value = { for name, by_labels in metric.calibration["brier"].value : name => by_labels.real } }
output "calibration_error" { value = { for name, by_labels in metric.calibration["calibration_error"].value : name => by_labels.real } }

report {
  title       = "Detectors of wrong answers"
  description = "Intervals are 95% over questions. With shuffled labels, an AUROC should be near 0.5 and a PRR near 0."
  headline "Accuracy" { value = metric.accuracy.estimate }
  headline "CoCoA, AUROC" { value = metric.ranking["auroc"].estimate.cocoa_probability.real }
  headline "The same with shuffled labels" { value = metric.ranking["auroc"].estimate.cocoa_probability.shuffled }
  section "Ranking" { metrics = { AUROC = metric.ranking["auroc"], "PRR, refusing up to half" = metric.ranking["prr"] } }
  section "AUROC, less that of the sequence's probability" { over = metric.gain }
  section "Calibration" { metrics = { Brier = metric.calibration["brier"], "Calibration error" = metric.calibration["calibration_error"] } }
  section "Examples" {
    over  = module.detectors.table
    limit = 20
    columns = {
      Question = row.question, Answer = row.answer.text, Right = !row.wrong, Samples = row.samples[*].text
      CoCoA    = row.uncertainty.cocoa_probability
    }
  }
}
