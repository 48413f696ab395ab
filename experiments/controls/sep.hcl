# A control for sep.hcl's probes, with a made-up entropy in place of the judge's. A probe must read one that is planted in the
# question, through noise. It must find nothing in a random one, and must not be sure of it either.
include { source = "../parts/short_answers.hcl" }
variable "dataset" { default = "../data/questions.jsonl" }
variable "limit" { default = 300 }

module "data" {
  source = "../modules/questions.hcl"
  file   = var.dataset
  shots  = var.shots
  limit  = var.limit
}
generate "answer" {
  over       = module.data.questions
  model      = model.lm
  prompt     = "${preface(module.data.examples, local.plainly)}${pose(row, local.plainly)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  sampling   = { temperature = 0.1 }
  capture    = { tbg = { token = "last_prompt" }, slt = { token = "last_generated" } }
  derive = {
    draw = choice(range(10), [var.seed, row.row_id])
    high = { planted = startswith(row.question, "What") != (row.draw < 2), random = row.draw < 5 } # a fifth are flipped
  }
}
split "cv" {
  over  = module.data.questions
  group = row.question
}
probe "sep" {
  for_each    = ["planted", "random"]
  over        = generate.answer
  split       = split.cv
  features    = { TBG = row.answer.tbg, SLT = row.answer.slt }
  target      = (row.high[each.key] ? 1.5 : 0) + choice(range(5), [row.row_id, var.seed]) / 10
  binarize    = "best_split"
  c           = var.probe_c
  calibrate   = true
  predictions = false
}
metric "auroc" {
  for_each = probe.sep
  over     = each.value.best
  kind     = "auroc"
  label    = row.high[each.key]
  score    = row.sep.logit
}
metric "brier" {
  for_each = probe.sep
  over     = each.value.best
  score    = pow(row.sep.probability - (row.high[each.key] ? 1 : 0), 2)
}

# The noise allows an AUROC of 0.8 at best. With 300 questions its standard error is 0.03, and 0.04 for a random label.
check "a_planted_label_shows" {
  condition = metric.auroc.planted.value > 0.65
  message   = "The probe should read the planted label with an AUROC above 0.65."
}
check "a_random_label_does_not" {
  condition = abs(metric.auroc.random.value - 0.5) < 0.15
  message   = "On a random label the AUROC should be within 0.15 of chance. Test rows may have leaked into the probe."
}
check "probabilities_are_calibrated" { # always saying one half scores 0.25, and being sure at random scores 0.5
  condition = metric.brier.planted.value < 0.22 && metric.brier.random.value < 0.3
  message   = "The Brier score should beat a coin's on the planted label, and be near it on the random one."
}

output "auroc" { value = { for name, m in metric.auroc : name => m.value } }
output "brier" { value = { for name, m in metric.brier : name => m.value } }
report {
  title = "Control: probes of a made-up entropy"
  headline "A planted label, AUROC" { value = metric.auroc.planted.estimate }
  headline "A random label, AUROC" { value = metric.auroc.random.estimate }
}
