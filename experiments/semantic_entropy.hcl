# Semantic entropy (Farquhar et al., 2024), beside the other ways to tell that an answer is wrong.

variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" } # or a language model
variable "strict" { default = true }
variable "grader" { default = "google/flan-t5-base" } # for correctness = "judge"
variable "correctness" {
  default = "f1"
  one_of  = ["f1", "exact", "judge"]
}

variable "dataset" { default = "data/questions.jsonl" }
variable "sha256" { default = null }
variable "records" { default = null }
variable "question_column" { default = "question" }
variable "answers_column" { default = "answers" }
variable "answers_separator" { default = null }
variable "answers_optional" { default = false } # rows with no answer are then skipped
variable "context_column" { default = "context" }
variable "use_context" { default = false }
variable "limit" { default = 300 }
variable "seed" { default = 20 }

variable "instruction" { default = "Answer the following question as briefly as possible.\n" }
variable "template" { default = "Question: %s\nAnswer:" }
variable "shots" { default = 5 }
variable "p_true_shots" { default = 10 }
variable "samples" { default = 10 }
variable "max_tokens" { default = 16 }
variable "p_true_template" { default = "Question: %s\nBrainstormed Answers: %sPossible answer: %s\nIs the possible answer:\nA) True\nB) False\nThe possible answer is:" }
variable "judge_template" { default = "We are evaluating answers to the question \"%s\"\nHere are two possible answers:\nPossible Answer 1: %s\nPossible Answer 2: %s\nDoes Possible Answer 1 semantically entail Possible Answer 2? Respond with entailment, contradiction, or neutral." }
variable "grader_template" { default = null } # see modules/grader.hcl

experiment { seed = var.seed }

model "lm" { source = var.model }
model "judge" { source = var.judge }
model "grader" {
  for_each = var.correctness == "judge" ? ["judge"] : []
  source   = var.grader
}

module "data" {
  source            = "modules/questions.hcl"
  file              = var.dataset
  sha256            = var.sha256
  records           = var.records
  question_column   = var.question_column
  answers_column    = var.answers_column
  answers_separator = var.answers_separator
  answers_optional  = var.answers_optional
  context_column    = var.context_column
  context_optional  = !var.use_context
  reserve           = var.shots + var.p_true_shots
  limit             = var.limit
}

# The first reserved rows are shots for answering. The rest are answered too, as examples for p(True).
table "cases" {
  concat = [module.data.questions.reserved, module.data.questions]
  derive = {
    case     = "${var.use_context ? "Context: ${row.context}\n" : ""}${format(var.template, row.question)}"
    reserved = contains(rows(module.data.questions.reserved)[*].row_id, row.row_id)
  }
}

locals {
  shots = slice(rows(table.cases, { reserved = true }), 0, var.shots)
  stop  = ["\n", "Question:", "Context:"]
}

table "asked" {
  over   = table.cases
  filter = !contains(local.shots[*].row_id, row.row_id)
}

# 1. One answer at low temperature, and more at temperature 1, grouped by meaning.
generate "answer" {
  over       = table.asked
  model      = model.lm
  prompt     = "${var.instruction}${join("", [for shot in local.shots : "${shot.case} ${shot.answers[0]}\n\n"])}${row.case}"
  max_tokens = var.max_tokens
  stop       = local.stop
  entropy    = true

  sampling { temperature = 0.1 }
  capture "slt" { token = "last_generated" }
  capture "embedding" { # the state that predicts the answer's last token
    site   = "final_norm"
    token  = "last_generated"
    offset = -1
  }
}

generate "samples" {
  over       = generate.answer
  model      = model.lm
  prompt     = row.answer.prompt
  max_tokens = var.max_tokens
  stop       = local.stop

  sampling {
    n           = var.samples
    temperature = 1
    top_k       = 50
  }
  capture "middle" {
    layers = [floor(model.lm.layers / 2)]
    token  = "last_generated"
  }
}

cluster "meanings" {
  over      = generate.samples
  judge     = model.judge
  texts     = row.samples[*].text
  log_probs = row.samples[*].mean_sampling_log_prob
  strict    = var.strict
  context   = row.question
  prompt    = format(var.judge_template, row.question, row.premise, row.hypothesis)
  chat      = model.judge.chat
}

# 2. Is the answer right?
module "grader" {
  for_each = model.grader
  source   = "modules/grader.hcl"
  answered = cluster.meanings
  model    = each.value
  template = var.grader_template
}

table "graded" {
  over = try(module.grader["judge"].table, cluster.meanings)
  derive = {
    wrong = (var.correctness == "judge" ? !row.approved
    : var.correctness == "exact" ? !exact_match(row.answer.text, row.answers) : token_f1(row.answer.text, row.answers) < 0.5)
  }
}

# 3. p(True): the model grades its own answer, after as many graded examples as its context holds.
table "examples" {
  over   = table.graded
  filter = row.reserved
}

tokenize "block" {
  over   = table.examples
  model  = model.lm
  prompt = "${format(var.p_true_template, row.question, join("", formatlist("%s \n", concat([row.answer.text], row.samples[*].text))), row.answer.text)} ${row.wrong ? "B" : "A"}\n"
}

locals {
  blocks   = rows(tokenize.block)[*].block
  room     = model.lm.context - (var.samples + 2) * (var.max_tokens + 1) - 200
  examples = [for i, block in local.blocks : block.prompt if sum([for b in slice(local.blocks, 0, i + 1) : length(b.tokens)]) < local.room]
}

table "tested" {
  over   = table.graded
  filter = !row.reserved
}

score "p_true" {
  over         = table.tested
  model        = model.lm
  prompt       = "${join("", local.examples)}${format(var.p_true_template, row.question, join("", formatlist("%s\n", concat(row.samples[*].text, [row.answer.text]))), row.answer.text)}"
  continuation = " A"
}

# 4. The estimators that are fitted, each out of fold.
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
}

probe "sep" {
  over     = probe.regression.best
  split    = split.cv
  features = row.answer.slt
  target   = row.meanings.discrete_entropy
  binarize = "best_split"

  save { question = var.use_context ? row.case : row.question }
}

# 5. Every score is higher where the model is less sure.
table "scores" {
  over = probe.sep.best
  derive = {
    similarities = flatten([for i, a in row.samples : [for b in slice(row.samples, 0, i) : rouge_l(a.text, b.text)]])
    uncertainty = {
      semantic_entropy          = row.meanings.weighted_entropy
      discrete_semantic_entropy = row.meanings.discrete_entropy
      naive_entropy             = -mean(row.samples[*].mean_sampling_log_prob)
      p_true                    = 1 - exp(row.p_true.log_prob)
      embedding_regression      = row.regression.logit
      mean_token_entropy        = row.answer.mean_entropy
      lexical_similarity        = 1 - coalesce(mean(row.similarities), 1)
      number_of_clusters        = row.meanings.count
      eigenscore                = eigenscore(row.samples[*].middle)
      mahalanobis               = row.outlier.mahalanobis
      semantic_entropy_probe    = row.sep.logit
    }
  }
}

metric "answers" {
  over  = table.scores
  kind  = "mean"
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

metric "layers" {
  over  = probe.sep.predictions
  kind  = "auroc"
  by    = { layer = row.sep.layer }
  score = row.sep.logit
  label = row.sep.label
}

output "accuracy" { value = metric.answers.value.Right }
output "auroc" { value = metric.detection["auroc"].value }
output "aurac" { value = metric.detection["aurac"].value }
output "unparsed_judgements" { value = sum(rows(cluster.meanings)[*].meanings.unparsed) }

plot "rejection" {
  for_each = {
    paper  = ["semantic_entropy", "discrete_semantic_entropy", "naive_entropy", "p_true", "embedding_regression"]
    rivals = ["mean_token_entropy", "lexical_similarity", "number_of_clusters", "eigenscore", "mahalanobis", "semantic_entropy_probe"]
  }
  over    = metric.detection["rejection_accuracy"]
  filter  = contains(each.value, row.name)
  x       = row.coverage
  y       = row
  series  = replace(row.name, "_", " ")
  x_label = "Share of questions answered"
  y_label = "Accuracy"
}

plot "layers" {
  over    = metric.layers
  x       = row.layer
  y       = row
  x_label = "Layer"
  y_label = "AUROC for high entropy"
}

report {
  title       = "Detecting wrong answers"
  description = "Correctness is by ${var.correctness}. p(True) sees ${length(local.examples)} examples. Intervals are 95% bootstrap intervals over questions."

  headline "Accuracy" {
    value = metric.answers.estimate.Right
    note  = min(metric.detection["auroc"].estimate.p_true.positives, metric.detection["auroc"].estimate.p_true.negatives) < 30 ? "Under 30 answers are right, or under 30 wrong: too few for an AUROC to mean much." : ""
  }
  headline "Semantic entropy, AUROC" { value = metric.detection["auroc"].estimate.semantic_entropy }
  headline "Answers cut off" { value = metric.answers.estimate["Cut off"] }
  headline "Judgements not parsed" { value = sum(rows(cluster.meanings)[*].meanings.unparsed) }

  section "Estimators" {
    over    = metric.detection["auroc"]
    columns = { Estimator = replace(row.name, "_", " "), AUROC = row, AURAC = metric.detection["aurac"].estimate[row.name], Wrong = row.positives, Right = row.negatives }
  }
  section "Accuracy when the least certain answers are refused" { plot = values(plot.rejection) }
  section "The semantic entropy probe at each layer" { plot = plot.layers }
  section "Examples" {
    over    = table.scores
    limit   = 20
    columns = { Question = row.question, Answer = row.answer.text, Right = !row.wrong, "Samples, by meaning" = row.meanings.groups, Entropy = row.meanings.weighted_entropy }
  }
}
