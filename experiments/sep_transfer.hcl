# Do semantic entropy probes generalise (Kossen et al., 2024)? Train a probe on each dataset and test it on the others, beside
# a probe that is told which answers are wrong. Then give the model the context that it lacked: the probe should relax.

# 1. Answers, their states and their semantic entropy, as in sep.hcl.
generate "answer" {
  for_each   = local.sets
  over       = module.data[each.key].questions
  model      = model.lm
  prompt     = "${local.prefaces[each.key]}${ask(each.value, row.question, row.context, each.value.use_context)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  sampling   = { temperature = 0.1 }
  capture    = { slt = { token = "last_generated" } }
  derive     = { wrong = is_wrong(row.answer.text, row.answers) }
}
module "entropy" {
  for_each   = generate.answer
  source     = "modules/meanings.hcl"
  answered   = each.value
  model      = model.lm
  judge      = model.judge
  samples    = var.samples
  max_tokens = var.max_tokens
  stop       = local.stop
}

# 2. Both probes for each dataset, on its best run of layers.
split "cv" {
  for_each = local.sets
  over     = module.data[each.key].questions
  group    = row.question
}
probe "sep" {
  for_each    = local.sets
  over        = module.entropy[each.key].table
  split       = split.cv[each.key]
  features    = row.answer.slt
  target      = row.meanings.discrete_entropy
  binarize    = "best_split"
  concatenate = min(var.concatenate, model.lm.layers)
}
probe "supervised" {
  for_each    = local.sets
  over        = generate.answer[each.key]
  split       = split.cv[each.key]
  features    = row.answer.slt
  target      = row.wrong
  concatenate = min(var.concatenate, model.lm.layers)
}

# 3. Every probe on every dataset. On its own, its predictions are out of fold.
predict "sep" {
  for_each = local.pairs
  over     = generate.answer[each.value.test]
  probe    = probe.sep[each.value.train]
  features = row.answer.slt
  derive   = { train = each.value.train, test = each.value.test }
}
predict "supervised" {
  for_each = local.pairs
  over     = predict.sep[each.key]
  probe    = probe.supervised[each.value.train]
  features = row.answer.slt
}
table "predictions" { concat = values(predict.supervised) }
metric "transfer" {
  over  = table.predictions
  kind  = "auroc"
  label = row.wrong
  score = { sep = row.sep.logit, accuracy_probe = row.supervised.logit }
  by    = { trained_on = row.train, tested_on = row.test }
}
metric "advantage" {
  over  = table.predictions
  kind  = "auroc"
  label = row.wrong
  score = row.sep.logit
  minus = row.supervised.logit
  by    = { trained_on = row.train, tested_on = row.test }
}

# 4. The same questions with their contexts, read by the probe that was trained without them.
generate "informed" {
  for_each   = { for name, set in local.sets : name => set if set.context != null && !set.use_context }
  over       = predict.sep["${each.key} to ${each.key}"]
  model      = model.lm
  prompt     = "${local.prefaces[each.key]}${ask(each.value, row.question, row.context, true)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  sampling   = { temperature = 0.1 }
  capture    = { slt = { token = "last_generated" } }
}
predict "relaxed" {
  for_each = generate.informed
  over     = each.value
  probe    = probe.sep[each.key]
  features = row.informed.slt
}
metric "context" {
  for_each = predict.relaxed
  over     = each.value
  score = {
    accuracy_without = !row.wrong, accuracy_with = !is_wrong(row.informed.text, row.answers)
    risk_without     = row.sep.probability, risk_with = row.relaxed.probability
    risk_change      = try(row.relaxed.probability - row.sep.probability, null)
  }
}
output "transfer_auroc" { value = metric.transfer.value } # by probe, then trained on, then tested on
output "context" { value = { for name, result in metric.context : name => result.value } }

# Figures.
plot "transfer" {
  for_each    = { sep = "Semantic entropy probe", accuracy_probe = "Accuracy probe" }
  over        = metric.transfer
  filter      = row.name == each.key
  kind        = "heatmap"
  center      = 0.5
  title       = each.value
  value_label = "AUROC for wrong answers"
}
table "risks" {
  for_each = predict.relaxed
  over     = each.value
  cross    = { given = ["Without the context", "With the context"] }
}
plot "context" {
  for_each = table.risks
  over     = each.value
  kind     = "histogram"
  x        = row.given == "With the context" ? row.relaxed.probability : row.sep.probability
  series   = row.given
  title    = each.key
  x_label  = "The probe's probability of high entropy"
}
report {
  title       = "Semantic entropy probes on other data"
  description = "Intervals are 95% bootstrap intervals over questions. With few right answers, an AUROC means little."
  section "Transfer" {
    plot    = [plot.transfer["sep"], plot.transfer["accuracy_probe"]]
    metrics = { AUROC = metric.transfer, Difference = metric.advantage }
  }
  section "Adding the context" {
    text    = length(metric.context) == 0 ? "No dataset has a context to add." : ""
    plot    = values(plot.context)
    metrics = metric.context
  }
}

# Settings and data.
include { source = "parts/short_answers.hcl" }
variable "dataset" { default = "data/questions.jsonl" } # named "General"; null for none
variable "datasets" {                                   # more by name, with any of the keys of local.sets
  default = {
    Facts = { source = "data/passages.jsonl", context = "context" }
    Sums  = { source = "data/sums.jsonl", context = "story", use_context = true }
  }
}
variable "limit" { default = 120 }     # for each dataset
variable "concatenate" { default = 5 } # the least number of layers that a probe joins
locals {
  sets = { for name, set in merge({ General = { source = var.dataset } }, var.datasets) : name => merge({
    sha256  = null, records = null, question = "question", answers = "answers", separator = null, answers_optional = false,
    context = null, use_context = false, template = "Question: %s\nAnswer:",
  }, set) if set.source != null }
  pairs = { for pair in setproduct(keys(local.sets), keys(local.sets)) : join(" to ", pair) => { train = pair[0], test = pair[1] } }
  prefaces = { for name, set in local.sets : name => join("", concat([var.instruction], [
    for shot in rows(module.data[name].questions.reserved) :
    "${ask(set, shot.question, shot.context, set.use_context && set.context != null)} ${shot.answers[0]}\n\n"
  ])) }
}
function "ask" {
  params = [set, question, context, with_context]
  result = "${with_context ? "Context: ${context}\n" : ""}${format(set.template, question)}"
}
module "data" {
  for_each          = local.sets
  source            = "modules/questions.hcl"
  file              = each.value.source
  sha256            = each.value.sha256
  records           = each.value.records
  question_column   = each.value.question
  answers_column    = each.value.answers
  answers_separator = each.value.separator
  answers_optional  = each.value.answers_optional
  context_column    = each.value.context
  context_optional  = each.value.context == null
  reserve           = var.shots
  limit             = var.limit
}
