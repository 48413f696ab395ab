# The settings, data and figures of semantic_entropy.hcl. Its judge may also be a language model.
include { source = "parts/short_answers.hcl" }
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
variable "template" { default = "Question: %s\nAnswer:" }
variable "p_true_shots" { default = 10 }
variable "p_true_template" {
  default = "Question: %s\nBrainstormed Answers: %sPossible answer: %s\nIs the possible answer:\nA) True\nB) False\nThe possible answer is:"
}
variable "judge_template" {
  default = join("\n", [
    "We are evaluating answers to the question \"%s\"\nHere are two possible answers:\nPossible Answer 1: %s\nPossible Answer 2: %s",
    "Does Possible Answer 1 semantically entail Possible Answer 2? Respond with entailment, contradiction, or neutral.",
  ])
}
variable "grader_template" { default = null } # see modules/grader.hcl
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
table "cases" { # the first reserved rows are shots for answering, and the rest are answered too, as examples for p(True)
  concat = [module.data.questions.reserved, module.data.questions]
  derive = {
    case     = "${var.use_context ? "Context: ${row.context}\n" : ""}${format(var.template, row.question)}"
    reserved = contains(rows(module.data.questions.reserved)[*].row_id, row.row_id)
  }
}
locals { shots = slice(rows(table.cases, { reserved = true }), 0, var.shots) }

metric "layers" {
  over  = probe.sep.predictions
  kind  = "auroc"
  by    = { layer = row.sep.layer }
  score = row.sep.logit
  label = row.sep.label
}
plot "layers" {
  over    = metric.layers
  y_label = "AUROC for high entropy"
}
plot "rejection" {
  for_each = {
    paper  = ["semantic_entropy", "discrete_semantic_entropy", "naive_entropy", "p_true", "embedding_regression"]
    rivals = ["mean_token_entropy", "lexical_similarity", "number_of_clusters", "eigenscore", "mahalanobis", "semantic_entropy_probe"]
  }
  over    = metric.detection["rejection_accuracy"]
  filter  = contains(each.value, row.name)
  x_label = "Share of questions answered"
  y_label = "Accuracy"
}
locals { scarce = min(metric.detection.auroc.estimate.p_true.positives, metric.detection.auroc.estimate.p_true.negatives) < 30 }
report {
  title       = "Detecting wrong answers"
  description = "Correctness is by ${var.correctness}. p(True) sees ${length(local.examples)} examples. Intervals are 95% over questions."
  headline "Accuracy" {
    value = metric.answers.estimate.Right
    note  = local.scarce ? "Under 30 answers are right, or under 30 wrong: too few for an AUROC to mean much." : ""
  }
  headline "Semantic entropy, AUROC" { value = metric.detection["auroc"].estimate.semantic_entropy }
  headline "Answers cut off" { value = metric.answers.estimate["Cut off"] }
  headline "Judgements not parsed" { value = sum(rows(cluster.meanings)[*].meanings.unparsed) }
  section "Estimators" { metrics = { AUROC = metric.detection["auroc"], AURAC = metric.detection["aurac"] } }
  section "Accuracy when the least certain answers are refused" { plot = values(plot.rejection) }
  section "The semantic entropy probe at each layer" { plot = plot.layers }
  section "Examples" {
    over  = table.scores
    limit = 20
    columns = {
      Question = row.question, Answer = row.answer.text, Right = !row.wrong, "Samples, by meaning" = row.meanings.groups
      Entropy  = row.meanings.weighted_entropy
    }
  }
}
