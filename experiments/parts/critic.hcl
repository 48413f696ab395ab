# The settings, data, ratings and figures of critic.hcl.
variable "model" { default = "distilbert/distilgpt2" }
variable "critic_model" { default = "sentence-transformers/all-MiniLM-L6-v2" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }
variable "bertscore" { default = { model = "sentence-transformers/all-MiniLM-L6-v2", layer = 4 } }
variable "learned_metric" { default = null } # a regression checkpoint, such as BLEURT
variable "dataset" { default = "data/descriptions" }
variable "layout" { default = { format = "xml", records = "entry", facts = "modifiedtripleset.mtriple", texts = "lex.text" } }
variable "ratings" { default = null }                                       # the sheet, filled in
variable "critics" { default = ["base"] }                                   # also sentences, vanilla_lm, tuned_lm, tuned_lm_sentences
variable "limit" { default = 200 }                                          # test entries
variable "generator_texts" { default = 500 }                                # references to fine-tune on
variable "critic_texts" { default = { train = 500, dev = 20, test = 100 } } # references to make pairs from
variable "negatives" { default = 5 }                                        # for each of those
variable "generator_training" { default = { epochs = 1, batch_size = 8, learning_rate = 2e-4 } }
variable "critic_training" { default = { epochs = 1, batch_size = 16, learning_rate = 1e-4, validate_every = 100 } }
variable "template" { default = "%s\nText:" }
variable "max_tokens" { default = 96 }
variable "weight" { default = 0.25 }   # λ
variable "log_odds" { default = true } # λ multiplies the critic's logit, as in the authors' code, or else its log-probability
variable "seed" { default = 0 }
experiment { seed = var.seed }
model "named" {
  for_each = { for name, source in {
    lm = var.model, critic = var.critic_model, nli = var.judge, BERTScore = var.bertscore.model, Learned = var.learned_metric
  } : name => source if source != null }
  source = each.value
}

# Linearise the triples. A file's path names its part, and the entries of any other file are shared out at random.
# Beside its test set, WebNLG has a copy with no texts and a copy of the unseen categories (2017) or another task's test set (2020).
dataset "entries" {
  source      = var.dataset
  format      = var.layout.format
  records     = var.layout.records
  file_column = "file"
  exclude     = ["testdata_no_lex.xml", "testdata_unseen_with_lex.xml", "rdf-to-text-*-without-refs-*.xml", "semantic-parsing-*.xml"]
  column = {
    category = { optional = true }
    facts    = { from = var.layout.facts, type = list(string) }, texts = { from = var.layout.texts, type = list(string) }
  }
}
locals {
  one_file = length(toset(rows(dataset.entries)[*].file)) == 1
  lots     = [for n in range(local.one_file ? 10 : 8) : n < 7 ? "train" : n < 8 ? "dev" : "test"]
  seen     = toset(rows(table.entries, { part = "train" })[*].category)
  faults   = ["minor hallucination", "major hallucination", "omission", "disfluency", "repetition"]
}
function "subsets" {
  params = [category]
  result = ["all", contains(local.seen, category) ? "seen" : "unseen"]
}
table "entries" {
  over = dataset.entries
  derive = { # OpenDialKG has its triples and the dialogue so far in one tagged text
    tagged = regexreplace(replace(join("<triple>", row.facts), "<sep>", " |"), "^Given the knowledge:|(?s)<(user|assistant)>.*", "")
    spelt = [for t in split("<triple>", row.tagged) :
    join(" | ", [for i, term in split(" | ", t) : i == 1 ? lower(regexreplace(term, "([a-z])([A-Z])", "$1 $2")) : term])]
    terms = words(replace(replace(join(" ▸ ", row.spelt), "_", " "), "\"", ""))
    data  = join(" ", concat(row.terms, regexall("(?s)<(?:user|assistant)>.*", row.facts[0])))
  }
  select = {
    part       = try(regex("train|dev|test", local.one_file ? "" : lower(row.file)), choice(local.lots, row.spelt)), category = row.category
    data       = row.data, prompt = format(var.template, row.data)
    references = [for t in row.texts : join(" ", words(regexreplace(t, "^<\\w+>", "")))]
  }
}
table "examples" {
  for_each = { train = var.generator_texts, dev = 40 }
  over     = table.entries
  cross    = { text = row.references }
  filter   = row.part == each.key
  limit    = each.value
}
table "tuning" { concat = values(table.examples) }
table "test" {
  over   = table.entries
  derive = { id = row.row_id }
  filter = row.part == "test"
  limit  = var.limit
}

sheet "rated" { # to rate the outputs by hand, blind
  over    = table.outputs
  item    = row.id
  show    = { data = row.data, text = row.text }
  flags   = local.faults
  numbers = ["rank"]
  source  = var.ratings
}
metric "rated" {
  for_each = var.ratings == null ? [] : ["by hand"]
  over     = sheet.rated
  score    = { for question in concat(local.faults, ["rank"]) : question => row.rated[question] }
  by       = { system = row.system }
}
metric "f1" {
  over    = table.verdicts
  kind    = "f1"
  score   = row.verdict.label == "right"
  label   = row.label == "right"
  by      = { subset = row.subset, critic = row.critic }
  cluster = row.data
}
report {
  title       = "Critic-driven decoding"
  description = "λ = ${var.weight}. The headlines are of the critic \"${var.critics[0]}\". Intervals are 95% over entries."
  headline = {
    "Critic's accuracy"         = { value = metric.accuracy.verdict.estimate.all[var.critics[0]], note = "Guessing gives 0.5." }
    "With another entry's data" = { value = metric.accuracy.misled.estimate.all[var.critics[0]] }
    "BLEU, baseline"            = { value = metric.quality.BLEU.estimate.all.baseline, note = "With no critic, which is λ = 0." }
    "BLEU, with the critic"     = { value = metric.quality.BLEU.estimate.all[var.critics[0]] }
    "NLI score, baseline"       = { value = metric.quality.NLI.estimate.all.baseline }
    "Gain in NLI score"         = { value = metric.quality.NLI.difference.all[var.critics[0]], note = "Paired. With no effect it is 0." }
  }
  section "Critics on balanced prefixes of test entries" {
    metrics = { Accuracy = metric.accuracy.verdict, "With another entry's data" = metric.accuracy.misled, F1 = metric.f1 }
  }
  section "Outputs, and paired gains over the baseline" { metrics = metric.quality }
  section "Changes, and words added and removed" { over = metric.changes }
  section = {
    "Ratings by hand" = { text = "Fill in the file in the folder sheets, and name it in the variable ratings.", metrics = metric.rated }
    "Side by side" = { over = table.outputs, filter = row.changed, limit = 30, columns = {
      Data     = row.data, Critic = row.system
      Baseline = [for w in row.diff : w if w.change != "added"], Guided = [for w in row.diff : w if w.change != "removed"]
    } }
  }
}
