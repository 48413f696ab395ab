# How a model judges whether it knows a fact (Sato et al.). At a fact's subject, a model recalls an object. Does it call the
# fact familiar because that object is the one it then reads? If so, editing the recall should flip the judgement.
include { source = "parts/recalled_facts.hcl" } # steps 1 to 5: known facts, false pairs, and a direction for each object
include { source = "parts/familiarity.hcl" }    # settings and figures

# 6. The model judges each fact. The greedy rule reads the first token. The margin rule says Yes where Yes-minus-No is above its median
#    on the fold's training rows, so it works for a model that always says Yes.
score "judged" {
  over    = score.consistency
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation} ${var.quote}${row.object}${var.quote}\nAnswer:"
  choices = [" Yes", " No"]
  top     = 1
  derive  = { margin = row.judged[0].log_prob - row.judged[1].log_prob }
}
locals { thresholds = [for fold in range(4) : median([for r in rows(score.judged) : r.margin if r.cv.fold != fold])] }
function "verdict" {
  params = [rule, fold, likeliest, yes, no]
  result = rule == "Greedy" ? trimspace(likeliest[0].text) : yes.log_prob - no.log_prob > local.thresholds[fold] ? "Yes" : "No"
}
table "verdicts" {
  over  = score.judged
  cross = { rule = ["Margin", "Greedy"], fold = range(4) }
  derive = {
    tested  = row.cv.fold == row.fold, verdict = verdict(row.rule, row.fold, row.judged[0].top[0], row.judged[0], row.judged[1])
    correct = row.verdict == (row.known ? "Yes" : "No"), opposite = row.known ? "No" : "Yes"
  }
  filter = row.tested || row.rule == var.rule && row.cv.inner[row.fold] == 0
}
table "tested" {
  over   = table.verdicts
  cross  = { within = ["Both", row.group] }
  filter = row.tested
}
metric "accuracy" {
  over    = table.tested
  score   = row.correct
  by      = { rule = row.rule, group = row.within }
  cluster = row.subject
}
metric "consistency" {
  over    = table.verdicts
  filter  = row.tested && row.rule == var.rule && contains(["Yes", "No"], row.verdict)
  kind    = "auroc"
  score   = row.consistency.mean_log_prob
  label   = row.verdict == "Yes"
  cluster = row.subject
}
table "majority" {
  over      = table.facts
  group_by  = { object = row.object }
  aggregate = { right = max(count(row.known), length(row.known) - count(row.known)) }
}

# 7. Edit the recall of facts that were judged correctly, one layer at a time, and count the judgements that flip.
table "trials" {
  over     = table.verdicts
  filter   = row.correct && row.rule == var.rule
  limit    = var.group_limit
  limit_by = [row.known, row.tested]
}
score "layers" {
  over    = table.trials
  cross   = { layer = local.layers, edited = row.tested ? ["Target", "Random"] : ["Target"], alpha = [var.alpha] }
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation} ${var.quote}${row.object}${var.quote}\nAnswer:"
  choices = [" Yes", " No"]
  top     = 1
  derive  = { flipped = verdict(row.rule, row.fold, row.layers[0].top[0], row.layers[0], row.layers[1]) == row.opposite }
  intervention { use = edit.recall }
}

# 8. Vary the strength, at the layer that flips most of each fold's validation rows.
table "validation" {
  over      = score.layers
  filter    = !row.tested
  group_by  = { fold = row.fold, layer = row.layer }
  aggregate = { flips = count(row.flipped) }
}
score "strength" {
  over = table.trials
  cross = {
    layer = [highest(table.validation, "flips", { fold = row.fold }).layer]
    alpha = distinct(concat(var.strengths, [var.alpha])), edited = ["Target", "Random"], within = ["Both", row.group]
  }
  filter  = row.tested && row.layer != null
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation}${local.open}"
  choices = formatlist("%s%s%s", local.space, row.object, ["", "${var.quote}\nAnswer: Yes", "${var.quote}\nAnswer: No"])
  top     = 1
  derive  = { flipped = verdict(row.rule, row.fold, element(row.strength[1].top, -1), row.strength[1], row.strength[2]) == row.opposite }
  intervention { use = edit.recall }
}
metric "strength" {
  over     = score.strength
  score    = { "Flip rate" = row.flipped, Consistency = row.strength[0].mean_log_prob }
  by       = { group = row.within, edited = row.edited, alpha = row.alpha }
  baseline = { edited = "Random" }
  cluster  = row.subject
}
locals {
  accuracy = lookup(metric.accuracy, { rule = var.rule, group = "Both" }, null)
  baseline = length(table.facts) == 0 ? null : sum(rows(table.majority)[*].right) / length(table.facts)
  flips = { for edited in ["Target", "Random"] :
  edited => lookup(metric.strength, { name = "Flip rate", group = "Both", edited = edited, alpha = var.alpha }, null) }
  empty = [for p in setproduct(["Greedy", "Margin"], ["Known", "Unknown"]) : "${p[1]} facts, ${lower(p[0])} rule"
  if length(rows(table.verdicts, { rule = p[0], group = p[1], tested = true, correct = true })) == 0]
}
output "judgement_accuracy" { value = local.accuracy.value }
output "greedy_accuracy" { value = lookup(metric.accuracy, { rule = "Greedy", group = "Both" }, null).value }
output "majority_baseline" { value = local.baseline }
output "consistency_auroc" { value = metric.consistency.value }
output "flip_rate_target" { value = local.flips.Target.value }
output "flip_rate_random" { value = local.flips.Random.value }
output "known_facts" { value = length(table.facts) / 2 }
output "empty_groups" { value = sort(local.empty) }
