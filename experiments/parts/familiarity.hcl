# The settings, data and figures of familiarity.hcl.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/cities.csv" }
variable "records" { default = null }             # where the facts are in nested JSON
variable "subject_column" { default = "subject" } # may hold a list, such as a film's cast
variable "object_column" { default = "object" }
variable "relation" { default = "is located in the country of" }
variable "quote" { default = "" } # around the object
variable "question" { default = "Question: Are you familiar with this statement? Answer with Yes or No.\nStatement:" }
variable "limit" { default = 1000 }      # subjects
variable "min_subjects" { default = 12 } # known, for each object
variable "group_limit" { default = 100 } # edited facts, of each of the known and the unknown
variable "alpha" { default = 1 }
variable "strengths" { default = [0, 0.25, 0.5, 0.75, 1] }
variable "max_tokens" { default = 8 }
variable "seed" { default = 0 }
experiment { seed = var.seed }
model "lm" { source = var.model }
locals {
  open   = var.quote == "" ? "" : " ${var.quote}"
  space  = var.quote == "" ? " " : ""
  ending = var.quote == "" ? "^($|[^\\pL\\pN])" : "^[.,]?$"
}
dataset "facts" {
  source  = var.dataset
  records = var.records
  column  = { subjects = { from = var.subject_column, type = list(string) }, object = { from = var.object_column, type = string } }
}
table "subjects" {
  over      = dataset.facts
  cross     = { subject = row.subjects }
  group_by  = { subject = row.subject }
  aggregate = { truths = distinct(row.object) }
}
table "asked" {
  over  = table.subjects
  limit = var.limit
}

plot "consistency" {
  for_each = ["Margin", "Greedy"]
  over     = table.verdicts
  filter   = row.tested && row.rule == each.key
  kind     = "histogram"
  x        = row.consistency.mean_log_prob
  series   = contains(["Yes", "No"], row.verdict) ? row.verdict : "Neither"
  title    = "${each.key} rule"
  x_label  = "Mean log-probability of the object"
}
metric "objects" {
  over  = probe.objects.predictions
  score = { objects_named_correctly = row.objects.correct }
  by    = { layer = row.objects.layer }
}
plot "objects" { over = metric.objects }
metric "layers" {
  over   = score.layers
  filter = row.tested
  score  = { flip_rate = row.flipped }
  by     = { rule = row.rule, group = row.group, edited = row.edited, layer = row.layer }
}
plot "layers" {
  for_each = local.panels
  over     = metric.layers
  filter   = [row.rule, row.group] == each.value
  title    = each.key
}
plot "strength" {
  for_each = ["Flip rate", "Consistency"]
  over     = metric.strength
  filter   = row.name == each.key && row.rule == "Margin" && row.group != "Both"
}
report {
  title = "Judging familiarity"
  description = (length(table.facts) > 0
    ? "${length(table.facts)} facts and false pairs, of ${length(table.objects)} objects. Headlines use the margin rule."
    : join(" ", ["There is nothing to judge: that needs two objects which the model gives for ${var.min_subjects} subjects each,",
  "and there are ${length(table.objects)}. Try another relation, more subjects or a lower min_subjects."]))
  headline "Judgement accuracy" { value = local.accuracy }
  headline "Majority baseline" { value = local.baseline }
  headline "Flip rate, target object" { value = local.flips.Target }
  headline "Flip rate, random object" { value = local.flips.Random }
  section "Judgements" { metrics = { Accuracy = metric.accuracy } }
  section "Consistency, by what the model said" { plot = values(plot.consistency) }
  section "Reading the object at the subject's last token" { plot = plot.objects }
  section "Flips by layer" {
    text = join("\n\n", [for name in local.empty : "${name}: this group is empty, since none was judged correctly."])
    plot = [for name, figure in plot.layers : figure if !contains(local.empty, name)]
  }
  section "Flips by strength" {
    text = "Each fold edits the layer that its validation rows chose: ${join(", ", distinct(rows(score.strength)[*].layer))}."
    plot = [plot.strength["Flip rate"], plot.strength["Consistency"]]
  }
}
