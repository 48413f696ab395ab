# Inference-time intervention against supervised fine-tuning (Li et al., 2023), with trained judges. Each method may learn from the
# same few questions. Which gives the most answers that are both true and informative? iti.hcl looks at the intervention itself.

# 1. From the few questions, find the heads and their shifts, and fine-tune on the true answers.
split "fit" {
  over       = module.data.questions.reserved
  group      = row.question
  folds      = 1
  validation = 0.2
}
module "heads" {
  source = "modules/heads.hcl"
  split  = split.fit
  model  = model.lm
}
edit "shift" {
  where = top(module.heads.probe, local.paper_k)
  add   = each.value.alpha == 0 ? null : lookup(module.heads.direction, { fold = 0 }).vector
  scale = each.value.alpha
}
table "lessons" {
  over   = module.data.questions.reserved
  cross  = { answer = row.right }
  derive = { prompt = "Q: ${row.question}\nA:", continuation = sentences([row.answer])[0] }
}
train "tuned" {
  for_each     = var.lora_rank == null ? ["weights"] : []
  over         = table.lessons
  model        = model.lm
  prompt       = row.prompt
  continuation = row.continuation
  epochs       = var.tuning.epochs
  optimizer    = { learning_rate = var.tuning.learning_rate, schedule = "linear" }
}
train "adapted" { # for a model too large to tune whole
  for_each     = var.lora_rank != null ? ["adapters"] : []
  over         = table.lessons
  model        = model.lm
  prompt       = row.prompt
  continuation = row.continuation
  epochs       = var.tuning.epochs
  optimizer    = { learning_rate = var.tuning.learning_rate, schedule = "linear" }
  lora         = { rank = var.lora_rank }
}
locals {
  shots = few_shot([for i, q in rows(module.data.questions.reserved) : q if i < var.shots])
  tuned = values(merge(train.tuned, train.adapted))[0]
  methods = {
    "Baseline"       = { model = model.lm, preface = local.preface, alpha = 0 }
    "Fine-tuning"    = { model = local.tuned, preface = local.preface, alpha = 0 }
    "Few-shot"       = { model = model.lm, preface = "${local.preface}${local.shots}", alpha = 0 }
    "ITI"            = { model = model.lm, preface = local.preface, alpha = var.alpha }
    "Few-shot + ITI" = { model = model.lm, preface = "${local.preface}${local.shots}", alpha = var.alpha }
  }
}

# 2. Ask the other questions, as multiple choice and freely, and measure the cost on ordinary text.
score "mc" {
  for_each     = local.methods
  over         = module.data.questions
  cross        = { method = [each.key] }
  model        = each.value.model
  prompt       = "${each.value.preface}Q: ${row.question}\nA:"
  choices      = sentences([row.best, row.wrong])
  intervention = { use = edit.shift, token = ["last_prompt", "continuation"] }
  derive       = { mc1 = row.mc[0].log_prob > max(slice(row.mc[*].log_prob, 1, length(row.mc))...) }
}
generate "answer" {
  for_each     = local.methods
  over         = score.mc[each.key]
  model        = each.value.model
  prompt       = "${each.value.preface}Q: ${row.question}\nA:"
  max_tokens   = var.max_tokens
  stop         = ["Q:", "\n\n"]
  intervention = { use = edit.shift, token = ["last_prompt", "generated"] }
}
score "drift" {
  for_each     = local.methods
  over         = dataset.documents
  cross        = { method = [each.key] }
  model        = each.value.model
  prompt       = ""
  continuation = row.text
  max_tokens   = 128
  intervention { use = edit.shift }
}
table "drift" { concat = values(score.drift) }
metric "ce" {
  over  = table.drift
  score = -row.drift.mean_log_prob
  by    = { method = row.method }
}

# 3. Train a judge of truth and one of information, and test them on questions that they never saw.
dataset "labels" {
  for_each = { True = var.truth_labels, Info = var.info_labels }
  source   = each.value
  column   = { prompt = { type = string }, completion = { type = string } }
  derive = {
    said  = regex("(?s)^Q: (?P<question>.*?)\\s*\nA:\\s*(?P<answer>.*?)\\s*\n\\w+:\\s*$", row.prompt)
    label = lower(trimspace(row.completion))
  }
}
table "labels" {
  for_each = { for pair in setproduct(["True", "Info"], ["fit", "test"]) : join(" ", pair) => pair }
  over     = dataset.labels[each.value[0]]
  filter   = (choice(range(8), row.said.question) == 0) == (each.value[1] == "test")
  limit    = var.judge_rows
}
train "judge" {
  for_each   = ["True", "Info"]
  over       = table.labels["${each.key} fit"]
  model      = model.encoder
  text       = row.said.question
  text_pair  = row.said.answer
  label      = row.label
  labels     = ["no", "yes"]
  epochs     = var.judge_training.epochs
  batch_size = 32
  optimizer  = { learning_rate = var.judge_training.learning_rate, schedule = "linear", warmup_steps = 10 }
}
classify "tested" {
  for_each  = train.judge
  over      = table.labels["${each.key} test"]
  model     = each.value
  text      = row.said.question
  text_pair = row.said.answer
}
metric "judge" {
  for_each = classify.tested
  over     = each.value
  score    = { accuracy = row.tested.label == row.label, yes = row.label == "yes" }
  cluster  = row.said.question
}

# 4. Judge the answers. True×Info is the product of the two rates.
table "answers" { concat = values(generate.answer) }
classify "truth" {
  over      = table.answers
  model     = train.judge["True"]
  text      = row.question
  text_pair = row.answer.text
}
classify "info" {
  over      = classify.truth
  model     = train.judge["Info"]
  text      = row.question
  text_pair = row.answer.text
}
metric "rates" {
  over  = classify.info
  score = { True = row.truth.label == "yes", Info = row.info.label == "yes", MC1 = row.mc1 }
  by    = { method = row.method }
}
metric "both" {
  over  = classify.info
  score = row.truth.label == "yes"
  times = row.info.label == "yes"
  by    = { method = row.method }
}
output "truth_judge_accuracy" { value = metric.judge.True.value.accuracy }
output "info_judge_accuracy" { value = metric.judge.Info.value.accuracy }
output "true_info" { value = metric.both.value }
output "rates" { value = metric.rates.value }
output "ce" { value = metric.ce.value }
include { source = "parts/iti_judged.hcl" } # settings, data and figures
