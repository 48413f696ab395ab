# The facts that a model recalls, and an edit of that recall: what familiarity.hcl and its control share.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "records" { default = null }             # where the facts are in nested JSON
variable "subject_column" { default = "subject" } # may hold a list, such as a film's cast
variable "object_column" { default = "object" }
variable "relation" { default = "is located in the country of" }
variable "quote" { default = "" } # around the object
variable "question" { default = "Question: Are you familiar with this statement? Answer with Yes or No.\nStatement:" }
variable "limit" { default = 1000 }      # subjects
variable "min_subjects" { default = 12 } # known, for each object
variable "alpha" { default = 1 }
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

# 3. Consistency is how likely the model finds the object.
score "consistency" {
  over         = split.cv
  model        = model.lm
  prompt       = "${var.question} ${row.subject} ${var.relation}${local.open}"
  continuation = "${local.space}${row.object}"
  capture      = { subject = { span = "${var.question} ${row.subject}", token = "last" } }
}

# 4. An object's direction is the weights of a probe for it, at the subject's last token.
probe "objects" {
  over          = score.consistency
  filter        = row.known
  split         = split.cv
  features      = row.consistency.subject
  target        = row.object
  c             = 1 # scikit-learn's default; the paper gives none
  balanced      = true
  small_classes = "skip"
}
direction "object" {
  probe = probe.objects
  kind  = "probe"
  scale = "mean_norm"
}

# 5. Suppress the object of a known fact, and promote that of a false pair. The null edits another object by as much.
function "other_object" {
  params = [subject, object]
  result = choice([for o in local.objects : o if o != object], [var.seed, subject, object])
}
locals { objects = sort(distinct(rows(table.facts)[*].object)) }
edit "recall" {
  add = lookup(direction.object, {
    fold = row.fold, class = row.edited == "Target" ? row.object : other_object(row.subject, row.object)
  }).vector
  scale  = row.known ? -row.alpha : row.alpha
  layers = [row.layer]
  span   = "${var.question} ${row.subject}"
  token  = "last"
}
