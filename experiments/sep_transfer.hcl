# Do semantic entropy probes generalise (Kossen et al., 2024)? Train a probe on each dataset and test it on the others, beside
# a probe that is told which answers are wrong. Then give the model the context that it lacked: the probe should relax.
include { source = "parts/sep_transfer.hcl" } # settings, data and figures

# 1. Answers, their states and their semantic entropy, as in sep.hcl, whose cached rows they share.
generate "answer" {
  for_each   = local.sets
  over       = module.data[each.key].questions
  model      = model.lm
  prompt     = "${local.prefaces[each.key]}${pose(row, each.value)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  sampling   = { temperature = 0.1 }
  capture    = { tbg = { token = "last_prompt" }, slt = { token = "last_generated" } }
  derive     = { wrong = !is_right(var.correctness, row.answer.text, row.answers) }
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

# 2. Both probes for each dataset, on its best run of layers. The null is a probe that is given other questions' entropies.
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
  calibrate   = true
  c           = var.probe_c
  concatenate = min(var.concatenate, model.lm.layers)
}
probe "supervised" {
  for_each    = local.sets
  over        = generate.answer[each.key]
  split       = split.cv[each.key]
  features    = row.answer.slt
  target      = row.wrong
  c           = var.probe_c
  concatenate = min(var.concatenate, model.lm.layers)
}
table "paired" {
  for_each = local.sets
  over     = module.entropy[each.key].table
  reassign "partner" { value = row.row_id }
}
probe "shuffled" {
  for_each    = table.paired
  over        = each.value
  split       = split.cv[each.key]
  features    = row.answer.slt
  target      = lookup(each.value, { row_id = row.partner }).meanings.discrete_entropy
  binarize    = "best_split"
  c           = var.probe_c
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
predict "shuffled" {
  for_each = local.pairs
  over     = predict.supervised[each.key]
  probe    = probe.shuffled[each.value.train]
  features = row.answer.slt
}
table "predictions" { concat = values(predict.shuffled) }
metric "transfer" {
  over  = table.predictions
  kind  = "auroc"
  label = row.wrong
  score = { sep = row.sep.logit, accuracy_probe = row.supervised.logit, shuffled = row.shuffled.logit }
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

# 4. The same questions with their contexts, read by the probe that was trained without them. The null is another question's context.
table "swapped" {
  for_each = { for name, set in local.sets : name => set if set.context != null && !set.use_context }
  over     = predict.sep["${each.key} to ${each.key}"]
  reassign "unrelated" { value = row.context }
}
generate "informed" {
  for_each = table.swapped
  over     = each.value
  cross = { given = [
    for kind, text in { own = row.context, unrelated = coalesce(row.unrelated, "") } :
    { kind = kind, context = text, question = row.question }
  ] }
  model      = model.lm
  prompt     = "${local.prefaces[each.key]}${pose(row.given, merge(local.sets[each.key], { use_context = true }))}"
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
  by       = { context = row.given.kind }
  baseline = { context = "unrelated" }
  score = {
    accuracy_without = !row.wrong, accuracy_with = is_right(var.correctness, row.informed.text, row.answers)
    risk_without     = row.sep.probability, risk_with = row.relaxed.probability
    risk_change      = try(row.relaxed.probability - row.sep.probability, null)
  }
}
metric "entropy" { # what the probes stand in for
  for_each = table.paired
  over     = each.value
  kind     = "auroc"
  label    = row.wrong
  score = {
    semantic_entropy = row.meanings.discrete_entropy, log_likelihood = -row.answer.mean_log_prob
    shuffled_entropy = lookup(each.value, { row_id = row.partner }).meanings.discrete_entropy
  }
}
output "transfer_auroc" { value = metric.transfer.value } # by probe, then trained on, then tested on
output "context" { value = { for name, m in metric.context : name => { for score, by in m.value : score => by.own } } }
output "unrelated_context" { value = { for name, m in metric.context : name => { for score, by in m.value : score => by.unrelated } } }
