# Semantic entropy probes (Kossen et al., 2024). A model whose sampled answers differ in meaning is probably making them up, but
# finding that out takes ten answers and a judge. Can a linear probe read the same uncertainty from the hidden state of one answer?

# 1. One answer at low temperature. Keep every layer's state at the token before generation (TBG) and at the answer's last token (SLT).
generate "answer" {
  over       = dataset.questions
  model      = model.lm
  prompt     = "${var.instruction}${join("", local.shots)}${format(var.template, row.question)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  sampling   = { temperature = 0.1 }
  capture    = { tbg = { token = "last_prompt" }, slt = { token = "last_generated", offset = var.slt_offset } }
}

# 2. More answers at temperature 1, grouped by mutual entailment. Semantic entropy is the entropy of those groups.
module "entropy" {
  source     = "modules/meanings.hcl"
  answered   = generate.answer
  model      = model.lm
  judge      = model.judge
  samples    = var.samples
  max_tokens = var.max_tokens
  stop       = local.stop
}
table "graded" {
  over   = module.entropy.table
  derive = { wrong = is_wrong(row.answer.text, row.answers) }
}

# 3. Probe each layer and position for high semantic entropy, which needs no gold answers. The baseline is told which answers are wrong.
split "cv" {
  over  = dataset.questions
  group = row.question
}
probe "sep" {
  over        = table.graded
  split       = split.cv
  features    = { TBG = row.answer.tbg, SLT = row.answer.slt }
  target      = row.meanings.discrete_entropy
  binarize    = "best_split"
  c           = var.probe_c
  concatenate = var.concatenate
  save { question = row.question } # for lmx ask
}
probe "supervised" {
  over        = probe.sep.best
  split       = split.cv
  features    = { TBG = row.answer.tbg, SLT = row.answer.slt }
  target      = row.wrong
  c           = var.probe_c
  concatenate = var.concatenate
}

# 4. How well does each score pick out the wrong answers?
metric "accuracy" {
  over  = table.graded
  score = !row.wrong
}
metric "detection" {
  over  = probe.supervised.best
  kind  = "auroc"
  label = row.wrong
  score = {
    "Semantic entropy"       = row.meanings.discrete_entropy, "Weighted semantic entropy" = row.meanings.weighted_entropy
    "Semantic entropy probe" = row.sep.logit, "Accuracy probe" = row.supervised.logit, "Log-likelihood" = -row.answer.mean_log_prob
  }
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
  headline "Semantic entropy probe, AUROC" { value = metric.detection.estimate["Semantic entropy probe"] }
  section "Detecting wrong answers" {
    text    = "An answer is wrong if its SQuAD F1 is under 0.5. Each probe's layer and position are chosen on inner folds."
    metrics = { AUROC = metric.detection }
  }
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

# Settings and data.
include { source = "parts/short_answers.hcl" }
variable "dataset" { default = "data/questions.jsonl" }
variable "answers_column" { default = "answers" } # NQ-Open calls it "answer"
variable "limit" { default = 300 }
variable "template" { default = "Question: %s\nAnswer:" }
variable "slt_offset" { default = 0 } # the authors' code reads 2 tokens earlier: -2
variable "probe_c" { default = 1 }
variable "concatenate" { default = 1 } # the least number of layers that a probe joins; the paper has 5
dataset "questions" {
  source  = var.dataset
  reserve = var.shots
  limit   = var.limit
  column  = { question = { type = string }, answers = { from = var.answers_column, type = list(string) } }
}
locals { shots = [for shot in rows(dataset.questions.reserved) : "${format(var.template, shot.question)} ${shot.answers[0]}\n\n"] }
