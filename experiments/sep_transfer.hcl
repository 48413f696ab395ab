# Do semantic entropy probes generalise (Kossen et al., 2024)?
#
# Train a probe on each dataset and test it on the others, beside a probe that is told which
# answers are wrong. Then give the model the context that it lacked: the probe should relax.

variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }
variable "dataset" { default = "data/questions.jsonl" } # named "General"; null for none
variable "datasets" {                                   # more by name, with any of the keys of local.sets
  default = {
    Facts = { source = "data/passages.jsonl", context = "context" }
    Sums  = { source = "data/sums.jsonl", context = "story", use_context = true }
  }
}
variable "limit" { default = 120 } # for each dataset
variable "seed" { default = 20 }

variable "instruction" { default = "Answer the following question as briefly as possible.\n" }
variable "shots" { default = 5 }
variable "samples" { default = 10 }
variable "max_tokens" { default = 16 }
variable "concatenate" { default = 5 } # the least number of layers that a probe joins

experiment { seed = var.seed }

model "lm" { source = var.model }
model "nli" { source = var.judge }

locals {
  sets = { for name, set in merge({ General = { source = var.dataset } }, var.datasets) : name => merge({
    sha256  = null, records = null, question = "question", answers = "answers", separator = null, answers_optional = false,
    context = null, use_context = false, template = "Question: %s\nAnswer:",
  }, set) if set.source != null }
  withheld = { for name, set in local.sets : name => set if set.context != null && !set.use_context }
  pairs    = { for pair in setproduct(keys(local.sets), keys(local.sets)) : "${pair[0]} to ${pair[1]}" => { train = pair[0], test = pair[1] } }
  stop     = ["\n", "Question:", "Context:"]

  # Each dataset's few-shot text, without contexts and with them.
  shots = { for name, set in local.sets : name => [for context in [false, true] : join("", [
    for shot in rows(module.data[name].questions.reserved) :
    "${context && set.context != null ? "Context: ${shot.context}\n" : ""}${format(set.template, shot.question)} ${shot.answers[0]}\n\n"
  ])] }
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

# 1. Answers, their states and their semantic entropy, as in sep.hcl.
generate "answer" {
  for_each   = local.sets
  over       = module.data[each.key].questions
  model      = model.lm
  prompt     = "${var.instruction}${each.value.use_context ? "${local.shots[each.key][1]}Context: ${row.context}\n" : local.shots[each.key][0]}${format(each.value.template, row.question)}"
  max_tokens = var.max_tokens
  stop       = local.stop

  sampling { temperature = 0.1 }
  capture "slt" { token = "last_generated" }
}

module "entropy" {
  for_each   = generate.answer
  source     = "modules/meanings.hcl"
  answered   = each.value
  model      = model.lm
  judge      = model.nli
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
  over        = module.entropy[each.key].table
  split       = split.cv[each.key]
  features    = row.answer.slt
  target      = token_f1(row.answer.text, row.answers) < 0.5
  concatenate = min(var.concatenate, model.lm.layers)
}

# 3. Every probe on every dataset. On its own, its predictions are out of fold.
table "pair" {
  for_each = local.pairs
  over     = generate.answer[each.value.test]
  derive   = { train = each.value.train, test = each.value.test, wrong = token_f1(row.answer.text, row.answers) < 0.5 }
}

predict "sep" {
  for_each = local.pairs
  over     = table.pair[each.key]
  probe    = probe.sep[each.value.train]
  features = row.answer.slt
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
  by    = { train = row.train, test = row.test }
}

metric "advantage" {
  over  = table.predictions
  kind  = "auroc"
  label = row.wrong
  score = row.sep.logit
  minus = row.supervised.logit
  by    = { train = row.train, test = row.test }
}

# 4. The same questions with their contexts, read by the probe that was trained without them.
generate "informed" {
  for_each   = local.withheld
  over       = predict.sep["${each.key} to ${each.key}"]
  model      = model.lm
  prompt     = "${var.instruction}${local.shots[each.key][0]}Context: ${row.context}\n${format(each.value.template, row.question)}"
  max_tokens = var.max_tokens
  stop       = local.stop

  sampling { temperature = 0.1 }
  capture "slt" { token = "last_generated" }
}

predict "relaxed" {
  for_each = local.withheld
  over     = generate.informed[each.key]
  probe    = probe.sep[each.key]
  features = row.informed.slt
}

metric "context" {
  for_each = local.withheld
  over     = predict.relaxed[each.key]
  kind     = "mean"
  score = {
    accuracy_without = !row.wrong
    accuracy_with    = token_f1(row.informed.text, row.answers) >= 0.5
    risk_without     = row.sep.probability
    risk_with        = row.relaxed.probability
    risk_change      = try(row.relaxed.probability - row.sep.probability, null)
  }
}

output "transfer_auroc" { value = metric.transfer.value } # by probe, then trained on, then tested on
output "context" { value = { for name, result in metric.context : name => result.value } }

plot "transfer" {
  for_each    = { sep = "Semantic entropy probe", accuracy_probe = "Accuracy probe" }
  over        = metric.transfer
  filter      = row.name == each.key
  kind        = "heatmap"
  x           = row.test
  y           = row.train
  value       = row.value
  center      = 0.5
  title       = each.value
  x_label     = "Tested on"
  y_label     = "Trained on"
  value_label = "AUROC for wrong answers"
}

table "risks" {
  for_each = local.withheld
  over     = predict.relaxed[each.key]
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

table "context" {
  cross = { dataset = keys(local.withheld), measure = ["accuracy_without", "accuracy_with", "risk_without", "risk_with", "risk_change"] }
}

report {
  title       = "Semantic entropy probes on other data"
  description = "Intervals are 95% bootstrap intervals over questions. With few right answers, an AUROC means little."

  section "Transfer" {
    plot = [plot.transfer["sep"], plot.transfer["accuracy_probe"]]
    over = metric.advantage
    columns = {
      "Trained on"     = row.train
      "Tested on"      = row.test
      Right            = row.negatives
      "Entropy probe"  = metric.transfer.estimate.sep[row.train][row.test]
      "Accuracy probe" = metric.transfer.estimate.accuracy_probe[row.train][row.test]
      Difference       = row
    }
  }
  section "Adding the context" {
    text    = length(local.withheld) == 0 ? "No dataset has a context to add." : ""
    plot    = values(plot.context)
    over    = length(local.withheld) == 0 ? null : table.context
    columns = { Dataset = row.dataset, Measure = replace(row.measure, "_", " "), Mean = metric.context[row.dataset].estimate[row.measure] }
  }
}
