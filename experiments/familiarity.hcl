# How a model judges whether it knows a fact (Sato et al.). At a fact's subject, a model recalls an object. Does it call the
# fact familiar because that object is the one it then reads? If so, editing the recall should flip the judgement.
include { source = "parts/familiarity.hcl" } # settings, data and figures

# 1. A fact is known if the model completes it, with no more words inside any quotes.
generate "recall" {
  over       = table.asked
  model      = model.lm
  prompt     = "${row.subject} ${var.relation}${local.open}"
  max_tokens = var.max_tokens
  stop       = compact(["\n", var.quote])
}
table "objects" {
  over      = generate.recall
  cross     = { object = row.truths }
  derive    = { said = startswith(row.recall.text, row.object) ? row.recall.text : trimprefix(row.recall.text, "the ") }
  filter    = startswith(row.said, row.object) && can(regex(local.ending, trimprefix(row.said, row.object)))
  group_by  = { object = row.object }
  aggregate = { subjects = row.subject }
  having    = length(row.subjects) >= var.min_subjects
}

# 2. Unknown facts are false pairs of the same subjects and objects.
table "known" {
  over     = table.objects
  cross    = { subject = row.subjects }
  derive   = { truths = lookup(table.subjects, { subject = row.subject }).truths }
  reassign = { false_object = { value = row.object, group = row.subject, avoid = row.truths } }
}
table "facts" {
  over   = table.known
  cross  = { known = [true, false] }
  filter = row.false_object != null
  derive = { group = row.known ? "Known" : "Unknown" }
  select = { subject = row.subject, object = row.known ? row.object : row.false_object, known = row.known, group = row.group }
}
split "cv" {
  over       = table.facts
  group      = row.subject
  folds      = 4
  validation = 0.3
}

# 3. Consistency is how likely the model finds the object. Then it judges the fact. The greedy rule reads the first token. The margin
#    rule says Yes where Yes-minus-No is above its median on the fold's training rows, so it works for a model that always says Yes.
score "consistency" {
  over         = split.cv
  model        = model.lm
  prompt       = "${var.question} ${row.subject} ${var.relation}${local.open}"
  continuation = "${local.space}${row.object}"
  capture      = { subject = { span = "${var.question} ${row.subject}", token = "last" } }
}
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
  filter = row.tested || row.rule == "Margin" && row.cv.inner[row.fold] == 0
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
table "majority" {
  over      = table.facts
  group_by  = { object = row.object }
  aggregate = { right = max(count(row.known), length(row.known) - count(row.known)) }
}

# 4. An object's direction is the weights of a probe for it, at the subject's last token.
probe "objects" {
  over          = score.consistency
  filter        = row.known
  split         = split.cv
  features      = row.consistency.subject
  target        = row.object
  balanced      = true
  small_classes = "skip"
}
direction "object" {
  probe = probe.objects
  kind  = "probe"
  scale = "mean_norm"
}

# 5. Among facts judged correctly, suppress the object where the model said Yes, and promote it where it said No. The control edits another.
table "trials" {
  over     = table.verdicts
  derive   = { other = choice([for o in rows(table.majority)[*].object : o if o != row.object], [var.seed, row.subject, row.object]) }
  filter   = row.correct
  limit    = var.group_limit
  limit_by = [row.rule, row.known, row.tested]
}
edit "recall" {
  add    = lookup(direction.object, { fold = row.fold, class = row.edited == "Target" ? row.object : row.other }).vector
  scale  = row.known ? -row.alpha : row.alpha
  layers = [row.layer]
  span   = "${var.question} ${row.subject}"
  token  = "last"
}
score "layers" {
  over    = table.trials
  cross   = { layer = range(model.lm.layers), edited = row.tested ? ["Target", "Random"] : ["Target"], alpha = [var.alpha] }
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation} ${var.quote}${row.object}${var.quote}\nAnswer:"
  choices = [" Yes", " No"]
  top     = 1
  derive  = { flipped = verdict(row.rule, row.fold, row.layers[0].top[0], row.layers[0], row.layers[1]) == row.opposite }
  intervention { use = edit.recall }
}

# 6. Vary the strength, at the layer that flips most of each fold's validation rows.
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
  over    = score.strength
  score   = { "Flip rate" = row.flipped, Consistency = row.strength[0].mean_log_prob }
  by      = { rule = row.rule, group = row.within, edited = row.edited, alpha = row.alpha }
  cluster = row.subject
}
locals {
  accuracy = lookup(metric.accuracy, { rule = "Margin", group = "Both" }, null)
  baseline = length(table.facts) == 0 ? null : sum(rows(table.majority)[*].right) / length(table.facts)
  flips = { for edited in ["Target", "Random"] :
  edited => lookup(metric.strength, { name = "Flip rate", rule = "Margin", group = "Both", edited = edited, alpha = var.alpha }, null) }
  panels = { for p in setproduct(["Margin", "Greedy"], ["Known", "Unknown"]) : "${p[1]} facts, ${lower(p[0])} rule" => p }
  empty  = [for name, p in local.panels : name if length(rows(table.trials, { rule = p[0], group = p[1], tested = true })) == 0]
}
output "judgement_accuracy" { value = local.accuracy.value }
output "greedy_accuracy" { value = lookup(metric.accuracy, { rule = "Greedy", group = "Both" }, null).value }
output "majority_baseline" { value = local.baseline }
output "flip_rate_target" { value = local.flips.Target.value }
output "flip_rate_random" { value = local.flips.Random.value }
output "known_facts" { value = length(table.facts) / 2 }
output "empty_groups" { value = local.empty }
