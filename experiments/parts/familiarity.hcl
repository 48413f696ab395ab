# The settings and figures of familiarity.hcl. Those of the facts are in recalled_facts.hcl.
variable "dataset" { default = "data/cities.csv" }
variable "rule" { # for the edits and the headlines
  default = "Margin"
  one_of  = ["Margin", "Greedy"]
}
variable "layers" { # to edit; by default, all
  type    = list(number)
  default = null
}
variable "group_limit" { default = 100 } # edited facts, of each of the known and the unknown
variable "strengths" { default = [0, 0.25, 0.5, 0.75, 1] }
locals {
  layers = var.layers == null ? range(model.lm.layers) : var.layers
  groups = ["Known", "Unknown"]
  edited = [for group in local.groups : group if length(rows(table.trials, { group = group, tested = true })) > 0]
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
  over    = score.layers
  filter  = row.tested
  score   = { flip_rate = row.flipped }
  by      = { group = row.group, edited = row.edited, layer = row.layer }
  cluster = row.subject
}
plot "layers" {
  for_each = local.groups
  over     = metric.layers
  filter   = row.group == each.key
  title    = "${each.key} facts"
}
plot "strength" {
  for_each = ["Flip rate", "Consistency"]
  over     = metric.strength
  filter   = row.name == each.key && row.group != "Both"
}
plot "flips_by_consistency" {
  for_each = local.groups
  over     = metric.strength
  filter   = row.name == "Flip rate" && row.group == each.key
  kind     = "scatter"
  x        = lookup(metric.strength, { name = "Consistency", group = row.group, edited = row.edited, alpha = row.alpha }).value
  y        = row
  series   = "${row.edited} object"
  title    = "${each.key} facts"
  x_label  = "Mean log-probability of the object"
  y_label  = "Flip rate"
}
report {
  title = "Judging familiarity"
  description = (length(table.facts) > 0
    ? "${length(table.facts)} facts and false pairs, of ${length(table.objects)} objects. Headlines use the ${lower(var.rule)} rule."
    : join(" ", ["There is nothing to judge: that needs two objects which the model gives for ${var.min_subjects} subjects each,",
  "and there are ${length(table.objects)}. Try another relation, more subjects or a lower min_subjects."]))
  headline "Judgement accuracy" { value = local.accuracy }
  headline "Its null: each object's majority" { value = local.baseline }
  headline "Consistency as a sign of Yes" {
    value = metric.consistency.estimate
    note  = "An AUROC, whose null is 0.5."
  }
  headline "Flip rate, target object" { value = local.flips.Target }
  headline "Its null: another object" { value = local.flips.Random }
  headline "Target minus another" { value = local.flips.Target.difference }
  section "Judgements" { metrics = { Accuracy = metric.accuracy } }
  section "Consistency, by what the model said" { plot = values(plot.consistency) }
  section "Reading the object at the subject's last token" { plot = plot.objects }
  section "Flips by layer" {
    text = join("\n\n", [for name in local.empty : "${name}: this group is empty, since none was judged correctly."])
    plot = [for group in local.edited : plot.layers[group]]
  }
  section "Flips by strength" {
    text = "Each fold edits the layer that its validation rows chose: ${join(", ", distinct(rows(score.strength)[*].layer))}."
    plot = [plot.strength["Flip rate"], plot.strength["Consistency"]]
  }
  section "Flips against consistency" {
    text = "Each point is one strength. If consistency alone decides the judgement, the points of both edits lie on one curve."
    plot = [for group in local.edited : plot.flips_by_consistency[group]]
  }
}
