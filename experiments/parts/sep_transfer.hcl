# The settings, data and figures of sep_transfer.hcl.
include { source = "parts/short_answers.hcl" }
include { source = "parts/correct.hcl" }
variable "dataset" { default = "data/questions.jsonl" } # named "General"; null for none
variable "datasets" {                                   # more by name, with any of the keys of local.sets
  default = {
    Facts = { source = "data/passages.jsonl", context = "context" }
    Sums  = { source = "data/sums.jsonl", context = "story", use_context = true }
  }
}
variable "limit" { default = 120 }     # for each dataset
variable "concatenate" { default = 5 } # the least number of layers that a probe joins
variable "correctness" {
  default = "auto"
  one_of  = ["auto", "f1", "exact"]
}
locals {
  sets = { for name, set in merge({ General = { source = var.dataset } }, var.datasets) : name => merge(local.plainly, {
    sha256  = null, records = null, question = "question", answers = "answers", separator = null, answers_optional = false,
    example = null, context = null,
  }, set) if set.source != null }
  pairs = { for pair in setproduct(keys(local.sets), keys(local.sets)) : join(" to ", pair) => { train = pair[0], test = pair[1] } }
  prefaces = { for name, set in local.sets :
  name => preface(module.data[name].examples, merge(set, { use_context = set.use_context && set.context != null })) }
}
module "data" {
  for_each          = local.sets
  source            = "modules/questions.hcl"
  file              = each.value.source
  sha256            = each.value.sha256
  records           = each.value.records
  question_column   = each.value.question
  answers_column    = each.value.answers
  answers_separator = each.value.separator
  answers_optional  = each.value.answers_optional
  context_column    = each.value.context
  context_optional  = each.value.context == null
  example_column    = each.value.example
  shots             = var.shots
  limit             = var.limit
}

plot "transfer" {
  for_each    = { sep = "Semantic entropy probe", accuracy_probe = "Accuracy probe", shuffled = "The null: a probe of shuffled entropy" }
  over        = metric.transfer
  filter      = row.name == each.key
  kind        = "heatmap"
  center      = 0.5
  value_min   = 0 # one scale for all three
  value_max   = 1
  title       = each.value
  value_label = "AUROC for wrong answers"
}
table "risks" {
  for_each = predict.relaxed
  over     = each.value
  cross    = { shown = row.given.kind == "own" ? ["No context", "Its context"] : ["Another's context"] }
}
plot "context" {
  for_each = table.risks
  over     = each.value
  kind     = "histogram"
  x        = row.shown == "No context" ? row.sep.probability : row.relaxed.probability
  series   = row.shown
  title    = each.key
  x_label  = "The probe's probability of high entropy"
}
report {
  title       = "Semantic entropy probes on other data"
  description = "Intervals are 95% bootstrap intervals over questions. With few right answers, an AUROC means little."
  section "Transfer" {
    plot    = [plot.transfer["sep"], plot.transfer["accuracy_probe"], plot.transfer["shuffled"]]
    metrics = { AUROC = metric.transfer, Difference = metric.advantage }
  }
  section "Semantic entropy itself" { metrics = metric.entropy }
  section "Adding the context" {
    text    = length(metric.context) == 0 ? "No dataset has a context to add." : ""
    plot    = values(plot.context)
    metrics = metric.context
  }
}
