# A control for familiarity.hcl: does its edit change what the model recalls? An object's own direction must move that object's
# log-probability, down for a known fact and up for a false pair. Another object's direction, of the same length, must not do so.
include { source = "../parts/recalled_facts.hcl" }
variable "dataset" { default = "../data/cities.csv" }

# The layer is fixed, half way up, so no row chooses it. Each row takes its direction from the other folds.
score "after" {
  over         = score.consistency
  cross        = { edited = ["Target", "Random"], fold = [row.cv.fold], layer = [floor(model.lm.layers / 2)], alpha = [var.alpha] }
  model        = model.lm
  prompt       = "${var.question} ${row.subject} ${var.relation}${local.open}"
  continuation = "${local.space}${row.object}"
  intervention = { use = edit.recall }
}
metric "change" {
  over    = score.after
  score   = row.after.mean_log_prob - row.consistency.mean_log_prob
  by      = { group = row.group, edited = row.edited }
  cluster = row.subject
}
locals {
  change = { for group in ["Known", "Unknown"] : group => { for edited in ["Target", "Random"] :
  edited => lookup(metric.change, { group = group, edited = edited }, null) } }
}

check "suppressing_lowers_it" {
  condition = local.change.Known.Target.high < -3
  message   = "Subtracting a known object's direction should make the object at least 20 times less likely."
}
check "promoting_raises_it" {
  condition = local.change.Unknown.Target.low > 3
  message   = "Adding a false object's direction should make the object at least 20 times likelier."
}
check "another_object_does_not" {
  condition = (local.change.Known.Random.value > local.change.Known.Target.value / 3
  && local.change.Unknown.Random.value < local.change.Unknown.Target.value / 3)
  message = "Another object's direction should move the object by less than a third as much."
}

output "known_facts" { value = length(table.facts) / 2 }
output "change" { value = metric.change.value }
report {
  title = "Control: editing a recalled object"
  section "Change in the object's log-probability" { metrics = { Change = metric.change } }
}
