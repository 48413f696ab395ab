# Semantic entropy probes (Kossen et al., 2024). A model whose sampled answers differ in meaning is probably making them up, but
# finding that out takes ten answers and a judge. Can a linear probe read the same uncertainty from the hidden state of one answer?
include { source = "parts/questions.hcl" } # the data, the prompt, and table.graded, which says whether each answer is wrong

# 1. One answer at low temperature. Keep every layer's state at the token before generation (TBG) and at the answer's last token (SLT).
generate "answer" {
  over       = module.data.questions
  model      = model.lm
  prompt     = "${preface(module.data.examples, local.way)}${pose(row, local.way)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  sampling   = { temperature = 0.1 }
  capture    = { tbg = { token = "last_prompt" }, slt = { token = "last_generated", offset = var.slt_offset } }
}

# 2. More answers at temperature 1, grouped by mutual entailment. Semantic entropy is the entropy of those groups.
module "entropy" {
  source         = "modules/meanings.hcl"
  answered       = generate.answer
  model          = model.lm
  judge          = model.judge
  judge_template = var.judge_template
  strict         = var.strict
  samples        = var.samples
  max_tokens     = var.max_tokens
  stop           = local.stop
}

# 3. Probe each layer and position for high semantic entropy, which needs no gold answers. The baseline is told which answers are wrong,
# and the null is given other questions' entropies.
split "cv" {
  over  = module.data.questions
  group = row.question
}
probe "sep" {
  over        = table.graded
  split       = split.cv
  features    = { TBG = row.answer.tbg, SLT = row.answer.slt }
  target      = row.meanings.discrete_entropy
  binarize    = "best_split"
  c           = var.probe_c
  concatenate = local.concatenate
  save { question = var.use_context ? pose(row, local.way) : row.question } # for lmx ask, which gives a calibrated risk
}
probe "supervised" {
  over        = probe.sep.best
  split       = split.cv
  features    = { TBG = row.answer.tbg, SLT = row.answer.slt }
  target      = row.wrong
  c           = var.probe_c
  concatenate = local.concatenate
}
probe "shuffled" {
  over        = probe.supervised.best
  split       = split.cv
  features    = { TBG = row.answer.tbg, SLT = row.answer.slt }
  target      = partner(row).meanings.discrete_entropy
  binarize    = "best_split"
  c           = var.probe_c
  concatenate = local.concatenate
  predictions = false
}

# 4. How well does each score pick out the wrong answers?
metric "accuracy" {
  over  = table.graded
  score = !row.wrong
}
metric "detection" {
  over  = probe.shuffled.best
  kind  = "auroc"
  label = row.wrong
  score = {
    "Semantic entropy"       = row.meanings.discrete_entropy, "Weighted semantic entropy" = row.meanings.weighted_entropy
    "Semantic entropy probe" = row.sep.logit, "Accuracy probe" = row.supervised.logit, "Log-likelihood" = -row.answer.mean_log_prob
    "Shuffled entropy"       = partner(row).meanings.discrete_entropy, "Probe of shuffled entropy" = row.shuffled.logit
  }
}
metric "high_entropy" {
  over  = probe.shuffled.best
  kind  = "auroc"
  label = row.sep.label
  score = { "Semantic entropy probe" = row.sep.logit, "Probe of shuffled entropy" = row.shuffled.logit }
}
metric "layers" {
  for_each = ["high_entropy", "wrong_answers"]
  over     = probe.sep.predictions
  kind     = "auroc"
  by       = { position = row.sep.feature, layer = row.sep.layer }
  score    = row.sep.logit
  label    = each.key == "high_entropy" ? row.sep.label : row.wrong
}
output "accuracy" { value = metric.accuracy.value }
output "semantic_entropy_auroc" { value = metric.detection.value["Semantic entropy"] }
output "sep_auroc" { value = metric.detection.value["Semantic entropy probe"] }
output "accuracy_probe_auroc" { value = metric.detection.value["Accuracy probe"] }
output "log_likelihood_auroc" { value = metric.detection.value["Log-likelihood"] }
output "shuffled_entropy_auroc" { value = metric.detection.value["Shuffled entropy"] }
output "shuffled_probe_auroc" { value = metric.detection.value["Probe of shuffled entropy"] }

# Figures.
plot "layers" {
  for_each = {
    high_entropy  = { Chance = 0.5 }
    wrong_answers = { for name in ["Semantic entropy", "Accuracy probe", "Log-likelihood"] : name => metric.detection.value[name] }
  }
  over       = metric.layers[each.key]
  references = each.value
  y_label    = "AUROC for ${replace(each.key, "_", " ")}"
}
report {
  title       = "Semantic entropy probes"
  description = "Intervals are 95% bootstrap intervals over questions. Probes are scored out of fold."
  headline "Accuracy" { value = metric.accuracy.estimate }
  headline "Semantic entropy, AUROC" { value = metric.detection.estimate["Semantic entropy"] }
  headline "Its null: shuffled entropy" { value = metric.detection.estimate["Shuffled entropy"] }
  headline "Semantic entropy probe, AUROC" { value = metric.detection.estimate["Semantic entropy probe"] }
  headline "Its null: a probe of shuffled entropy" { value = metric.detection.estimate["Probe of shuffled entropy"] }
  section "Detecting wrong answers" {
    text    = "Correctness is by the rule ${var.correctness}. Each probe's layer, position and penalty are chosen on inner folds."
    metrics = { AUROC = metric.detection }
  }
  section "Detecting high entropy" { metrics = { AUROC = metric.high_entropy } }
  section "The probe at each layer" { plot = values(plot.layers) }
  section "Examples" {
    over  = probe.sep.best
    limit = 20
    columns = {
      Question = row.question, Answer = row.answer.text, Right = !row.wrong, "Samples, by meaning" = row.meanings.groups
      Entropy  = row.meanings.discrete_entropy, Probe = row.sep.probability
    }
  }
}

# Settings.
variable "slt_offset" { default = 0 }  # the authors' code reads 2 tokens earlier: -2
variable "concatenate" { default = 1 } # the least number of layers that a probe joins; the paper has 5
locals {
  concatenate = min(var.concatenate, model.lm.layers)
  reserve     = 0
}
