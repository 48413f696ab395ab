# A control for semantic entropy. On the default questions it must pick out wrong answers, and with their labels shuffled it must not.
include { source = "../parts/short_answers.hcl" }
include { source = "../parts/correct.hcl" }
variable "dataset" { default = "../data/questions.jsonl" }
variable "limit" { default = 200 }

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
  derive     = { wrong = !is_right("auto", row.answer.text, row.answers) }
}
module "entropy" {
  source     = "../modules/meanings.hcl"
  answered   = generate.answer
  model      = model.lm
  judge      = model.judge
  samples    = var.samples
  max_tokens = var.max_tokens
  stop       = local.stop
}

metric "detection" {
  over  = module.entropy.table
  kind  = "auroc"
  label = row.wrong
  score = { discrete = row.meanings.discrete_entropy, weighted = row.meanings.weighted_entropy }
}
locals {
  answers  = rows(generate.answer)
  shuffles = [for n in range(20) : zipmap(local.answers[*].row_id, shuffle(local.answers[*].wrong, [var.seed, n]))]
}
table "shuffled" {
  over  = module.entropy.table
  cross = { label = [for n, labels in local.shuffles : { shuffle = n, wrong = labels[row.row_id] }] }
}
metric "shuffled" {
  over   = table.shuffled
  kind   = "auroc"
  label  = row.label.wrong
  score  = row.meanings.discrete_entropy
  within = row.label.shuffle
}
metric "joined" {
  over  = module.entropy.table
  score = length(distinct(row.samples[*].text)) - row.meanings.count
}

# With 200 questions, an AUROC near 0.8 has a standard error of 0.03, and the mean of 20 shuffles' AUROCs one of 0.01.
check "entropy_finds_wrong_answers" {
  condition = min(values(metric.detection.value)...) > 0.62
  message   = "Both entropies should pick out wrong answers with an AUROC above 0.62."
}
check "but_not_shuffled_labels" {
  condition = abs(metric.shuffled.value - 0.5) < 0.06
  message   = "With shuffled labels the AUROC should be within 0.06 of chance."
}
check "meanings_are_fewer_than_texts" { # counting texts finds wrong answers too, so the AUROC cannot show that the judge works
  condition = metric.joined.value > 0
  message   = "The judge should put some different texts into one cluster."
}

output "auroc" { value = metric.detection.value }
output "shuffled_auroc" { value = metric.shuffled.value }
output "texts_joined" { value = metric.joined.value }
report {
  title = "Control: semantic entropy"
  headline "Wrong answers, AUROC" { value = metric.detection.estimate.discrete }
  headline "Shuffled labels, AUROC" { value = metric.shuffled.estimate }
}
