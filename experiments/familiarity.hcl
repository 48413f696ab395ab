# How a model judges whether it knows a fact (Sato et al.).
#
# At a fact's subject, a model recalls an object. Does it call the fact familiar because
# that object is the one it then reads? If so, editing the recall should flip the judgement.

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

dataset "facts" {
  source  = var.dataset
  records = var.records

  column "subjects" {
    from = var.subject_column
    type = list(string)
  }
  column "object" {
    from = var.object_column
    type = string
  }
}

locals {
  folds = 4
  open  = var.quote == "" ? "" : " ${var.quote}"
  space = var.quote == "" ? " " : ""
}

# 1. A fact is known if the model completes it, with no more words inside any quotes.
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
  filter    = startswith(row.said, row.object) && can(regex(var.quote == "" ? "^($|[^\\pL\\pN])" : "^[.,]?$", trimprefix(row.said, row.object)))
  group_by  = { object = row.object }
  aggregate = { subjects = row.subject }
  having    = length(row.subjects) >= var.min_subjects
}

# 2. Unknown facts are false pairs of the same subjects and objects.
table "known" {
  over  = table.objects
  cross = { subject = row.subjects }

  reassign "false_object" {
    value = row.object
    group = row.subject
    avoid = lookup(table.subjects, { subject = row.subject }).truths
  }
}

table "facts" {
  over   = table.known
  cross  = { known = [true, false] }
  filter = row.false_object != null
  select = { subject = row.subject, object = row.known ? row.object : row.false_object, known = row.known, group = row.known ? "Known" : "Unknown" }
}

split "cv" {
  over       = table.facts
  group      = row.subject
  folds      = local.folds
  validation = 0.3
}

# 3. Consistency is how likely the model finds the object. Then it judges the fact.
score "consistency" {
  over         = split.cv
  model        = model.lm
  prompt       = "${var.question} ${row.subject} ${var.relation}${local.open}"
  continuation = "${local.space}${row.object}"

  capture "subject" {
    span  = "${var.question} ${row.subject}"
    token = "last"
  }
}

score "judged" {
  over    = score.consistency
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation} ${var.quote}${row.object}${var.quote}\nAnswer:"
  choices = [" Yes", " No"]
  top     = 1
}

# The greedy rule reads the first token. The margin rule says Yes where Yes-minus-No is
# above its median on the fold's training rows, so it works for a model that always says Yes.
locals {
  thresholds = [for fold in range(local.folds) : median([for r in rows(score.judged) : r.judged[0].log_prob - r.judged[1].log_prob if r.cv.fold != fold])]
}

table "verdicts" {
  over  = score.judged
  cross = { rule = ["Margin", "Greedy"], fold = range(local.folds) }
  derive = {
    tested  = row.cv.fold == row.fold
    verdict = row.rule == "Greedy" ? trimspace(row.judged[0].top[0][0].text) : row.judged[0].log_prob - row.judged[1].log_prob > local.thresholds[row.fold] ? "Yes" : "No"
    correct = row.verdict == (row.known ? "Yes" : "No")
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
  kind    = "mean"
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
table "recalled" {
  over   = score.consistency
  filter = row.known
}

probe "objects" {
  over          = table.recalled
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

metric "objects" {
  over  = probe.objects.predictions
  kind  = "mean"
  score = row.objects.correct
  by    = { layer = row.objects.layer }
}

# 5. Among facts judged correctly, suppress the object where the model said Yes, and
#    promote it where it said No. The control does the same with another object.
table "trials" {
  over     = table.verdicts
  derive   = { other = choice([for object in rows(table.majority)[*].object : object if object != row.object], [var.seed, row.subject, row.object]) }
  filter   = row.correct
  limit    = var.group_limit
  limit_by = [row.rule, row.known, row.tested]
}

score "layers" {
  over    = table.trials
  cross   = { layer = range(model.lm.layers), edited = row.tested ? ["Target", "Random"] : ["Target"] }
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation} ${var.quote}${row.object}${var.quote}\nAnswer:"
  choices = [" Yes", " No"]
  top     = 1

  intervention {
    add    = lookup(direction.object, { fold = row.fold, class = row.edited == "Target" ? row.object : row.other }).vector
    scale  = row.known ? -var.alpha : var.alpha
    layers = [row.layer]
    span   = "${var.question} ${row.subject}"
    token  = "last"
  }
}

table "layers" {
  over = score.layers
  derive = {
    after   = row.rule == "Greedy" ? trimspace(row.layers[0].top[0][0].text) : row.layers[0].log_prob - row.layers[1].log_prob > local.thresholds[row.fold] ? "Yes" : "No"
    flipped = row.after == (row.known ? "No" : "Yes")
  }
}

metric "layers" {
  over  = table.layers
  kind  = "mean"
  score = row.flipped
  by    = { tested = row.tested, rule = row.rule, group = row.group, edited = row.edited, layer = row.layer }
}

# 6. Vary the strength, at the layer that flips most of each fold's validation rows.
table "validation" {
  over      = table.layers
  filter    = !row.tested
  group_by  = { fold = row.fold, layer = row.layer }
  aggregate = { flips = count(row.flipped) }
}

table "best" {
  over   = table.trials
  derive = { layer = highest(table.validation, "flips", { fold = row.fold }).layer }
  filter = row.tested && row.layer != null
}

score "strength" {
  over    = table.best
  cross   = { alpha = distinct(concat(var.strengths, [var.alpha])), edited = ["Target", "Random"] }
  model   = model.lm
  prompt  = "${var.question} ${row.subject} ${var.relation}${local.open}"
  choices = formatlist("%s%s%s", local.space, row.object, ["", "${var.quote}\nAnswer: Yes", "${var.quote}\nAnswer: No"])
  top     = 1

  intervention {
    add    = lookup(direction.object, { fold = row.fold, class = row.edited == "Target" ? row.object : row.other }).vector
    scale  = row.known ? -row.alpha : row.alpha
    layers = [row.layer]
    span   = "${var.question} ${row.subject}"
    token  = "last"
  }
}

table "strength" {
  over  = score.strength
  cross = { within = ["Both", row.group] }
  derive = {
    after   = row.rule == "Greedy" ? trimspace(element(row.strength[1].top, -1)[0].text) : row.strength[1].log_prob - row.strength[2].log_prob > local.thresholds[row.fold] ? "Yes" : "No"
    flipped = row.after == (row.known ? "No" : "Yes")
  }
}

metric "strength" {
  over    = table.strength
  kind    = "mean"
  score   = { "Flip rate" = row.flipped, Consistency = row.strength[0].mean_log_prob }
  by      = { rule = row.rule, group = row.within, edited = row.edited, alpha = row.alpha }
  cluster = row.subject
}

locals {
  accuracy = lookup(metric.accuracy, { rule = "Margin", group = "Both" }, null)
  baseline = length(table.facts) == 0 ? null : sum(rows(table.majority)[*].right) / length(table.facts)
  flips    = { for edited in ["Target", "Random"] : edited => lookup(metric.strength, { name = "Flip rate", rule = "Margin", group = "Both", edited = edited, alpha = var.alpha }, null) }
  panels   = { for pair in setproduct(["Margin", "Greedy"], ["Known", "Unknown"]) : "${pair[1]} facts, ${lower(pair[0])} rule" => { rule = pair[0], group = pair[1] } }
  empty    = [for name, panel in local.panels : name if length(rows(table.trials, merge(panel, { tested = true }))) == 0]
}

output "judgement_accuracy" { value = local.accuracy.value }
output "greedy_accuracy" { value = lookup(metric.accuracy, { rule = "Greedy", group = "Both" }, null).value }
output "majority_baseline" { value = local.baseline }
output "flip_rate_target" { value = local.flips.Target.value }
output "flip_rate_random" { value = local.flips.Random.value }
output "known_facts" { value = length(table.recalled) }
output "empty_groups" { value = local.empty }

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

plot "objects" {
  over    = metric.objects
  x       = row.layer
  y       = row
  x_label = "Layer"
  y_label = "Objects named correctly"
}

plot "layers" {
  for_each = local.panels
  over     = metric.layers
  filter   = row.tested && row.rule == each.value.rule && row.group == each.value.group
  x        = row.layer
  y        = row
  series   = "${row.edited} object"
  title    = each.key
  x_label  = "Layer"
  y_label  = "Flip rate"
}

plot "strength" {
  for_each = ["Flip rate", "Consistency"]
  over     = metric.strength
  filter   = row.name == each.key && row.rule == "Margin" && row.group != "Both"
  x        = row.alpha
  y        = row
  series   = "${row.group}, ${lower(row.edited)} object"
  x_label  = "|α|"
  y_label  = each.key
}

report {
  title = "Judging familiarity"
  description = (length(table.facts) == 0
    ? "There is nothing to judge: that needs two objects which the model gives for ${var.min_subjects} subjects each, and there are ${length(table.objects)}. Try another relation, more subjects or a lower min_subjects."
  : "${length(table.recalled)} known facts about ${length(table.objects)} objects, and as many false pairs. Headlines use the margin rule. Intervals are 95% bootstrap intervals.")

  headline "Judgement accuracy" { value = local.accuracy }
  headline "Majority baseline" { value = local.baseline }
  headline "Flip rate, target object" { value = local.flips.Target }
  headline "Flip rate, random object" { value = local.flips.Random }

  section "Judgements" {
    over    = metric.accuracy
    columns = { Rule = row.rule, Facts = row.group, Accuracy = row, Count = row.rows }
  }
  section "Consistency, by what the model said" { plot = values(plot.consistency) }
  section "Reading the object at the subject's last token" { plot = plot.objects }
  section "Flips by layer" {
    text = join("\n\n", [for name in local.empty : "${name}: this group is empty, since none was judged correctly."])
    plot = [for name, figure in plot.layers : figure if !contains(local.empty, name)]
  }
  section "Flips by strength" {
    text = "Each fold edits the layer that its validation rows chose: ${join(", ", distinct(rows(table.best)[*].layer))}."
    plot = [plot.strength["Flip rate"], plot.strength["Consistency"]]
  }
}
