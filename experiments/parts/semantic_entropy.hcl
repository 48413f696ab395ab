# The settings, data and figures of semantic_entropy.hcl.
include { source = "parts/questions.hcl" }
variable "p_true_shots" { default = 10 }
variable "p_true_template" {
  default = "Question: %s\nBrainstormed Answers: %sPossible answer: %s\nIs the possible answer:\nA) True\nB) False\nThe possible answer is:"
}
locals { reserve = var.p_true_shots }
table "cases" { # the reserved rows are answered too, as examples for p(True)
  concat = [module.data.reserved, module.data.questions]
  derive = { reserved = contains(rows(module.data.reserved)[*].row_id, row.row_id) }
}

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
  headline "Its null: shuffled entropy" { value = metric.shuffled.estimate }
  headline "Answers cut off" { value = metric.answers.estimate["Cut off"] }
  headline "Judgements not parsed" { value = sum(rows(table.graded)[*].meanings.unparsed) }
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
