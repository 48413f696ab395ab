# Semantic entropy (Farquhar et al., 2024), beside the other ways to tell that an answer is wrong.
include { source = "parts/semantic_entropy.hcl" } # settings, data and figures

# 1. One answer at low temperature, and more at temperature 1, grouped by meaning. table.graded adds whether the answer is wrong.
generate "answer" {
  over       = table.cases
  model      = model.lm
  prompt     = "${preface(module.data.examples, local.way)}${pose(row, local.way)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  entropy    = true
  sampling   = { temperature = 0.1 }
  capture    = { slt = { token = "last_generated" }, embedding = { site = "final_norm", token = "last_generated", offset = -1 } }
}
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

# 2. p(True): the model grades its own answer, after as many graded examples as its context holds.
function "brainstorm" {
  params = [question, answer, texts, ending]
  result = format(var.p_true_template, question, join("", formatlist("%s${ending}", flatten(texts))), answer)
}
tokenize "block" {
  over   = table.graded
  filter = row.reserved
  model  = model.lm
  prompt = "${brainstorm(row.question, row.answer.text, [row.answer.text, row.samples[*].text], " \n")} ${row.wrong ? "B" : "A"}\n"
}
locals {
  blocks   = rows(tokenize.block)[*].block
  room     = model.lm.context - (var.samples + 2) * (var.max_tokens + 1) - 200
  examples = [for i, b in local.blocks : b.prompt if sum([for a in slice(local.blocks, 0, i + 1) : length(a.tokens)]) < local.room]
}
score "p_true" {
  over         = table.graded
  filter       = !row.reserved
  model        = model.lm
  prompt       = "${join("", local.examples)}${brainstorm(row.question, row.answer.text, [row.samples[*].text, row.answer.text], "\n")}"
  continuation = " A"
}

# 3. The estimators that are fitted, each out of fold. The embedding is the state that predicts the answer's last token.
split "cv" {
  over  = module.data.questions
  group = row.question
}
distance "outlier" {
  over     = score.p_true
  split    = split.cv
  features = row.answer.embedding
}
probe "regression" {
  over     = distance.outlier
  split    = split.cv
  features = row.answer.embedding
  target   = row.wrong
  c        = var.probe_c
}
probe "sep" {
  over     = probe.regression.best
  split    = split.cv
  features = row.answer.slt
  target   = row.meanings.discrete_entropy
  binarize = "best_split"
  c        = var.probe_c
  save { question = var.use_context ? pose(row, local.way) : row.question }
}

# 4. Every score is higher where the model is less sure.
table "scores" {
  over = probe.sep.best
  derive = {
    similarities = flatten([for i, a in row.samples : [for b in slice(row.samples, 0, i) : rouge_l(a.text, b.text)]])
    uncertainty = {
      semantic_entropy       = row.meanings.weighted_entropy, discrete_semantic_entropy = row.meanings.discrete_entropy
      naive_entropy          = -mean(row.samples[*].mean_sampling_log_prob), p_true = 1 - exp(row.p_true.log_prob)
      embedding_regression   = row.regression.logit, mean_token_entropy = row.answer.mean_entropy
      lexical_similarity     = 1 - coalesce(mean(row.similarities), 1), number_of_clusters = row.meanings.count
      eigenscore             = eigenscore(row.samples[*].middle), mahalanobis = row.outlier.mahalanobis
      semantic_entropy_probe = row.sep.logit
    }
  }
}
metric "answers" {
  over  = table.scores
  score = { Right = !row.wrong, Empty = row.answer.text == "", "Cut off" = row.answer.finish == "length" }
}
metric "detection" {
  for_each = ["auroc", "aurac", "rejection_accuracy"]
  over     = table.scores
  kind     = each.key
  label    = row.wrong
  score    = row.uncertainty
  coverage = each.key == "rejection_accuracy" ? [for percent in range(10, 101, 5) : percent / 100] : null
}
metric "shuffled" { # the null
  over  = table.scores
  kind  = "auroc"
  label = row.wrong
  score = partner(row).meanings.weighted_entropy
}
output "accuracy" { value = metric.answers.value.Right }
output "auroc" { value = metric.detection["auroc"].value }
output "shuffled_entropy_auroc" { value = metric.shuffled.value }
output "aurac" { value = metric.detection["aurac"].value }
output "unparsed_judgements" { value = sum(rows(table.graded)[*].meanings.unparsed) }
