# Critic-driven decoding (Lango and Dušek, 2023).
#
# A generator puts facts into words, and a critic learns whether a text so far keeps to the facts.
# Does the generator make up less if the critic rescores its likeliest tokens?

variable "model" { default = "distilbert/distilgpt2" }
variable "critic_model" { default = "sentence-transformers/all-MiniLM-L6-v2" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }
variable "bertscore" { default = { model = "sentence-transformers/all-MiniLM-L6-v2", layer = 4 } }
variable "learned_metric" { default = null } # a regression checkpoint, such as BLEURT
variable "dataset" { default = "data/descriptions" }
variable "layout" { default = { format = "xml", records = "entry", facts = "modifiedtripleset.mtriple", texts = "lex.text" } }
variable "ratings" { default = null } # the sheet, filled in

variable "critics" { default = ["base"] }                                   # also sentences, vanilla_lm, tuned_lm, tuned_lm_sentences
variable "limit" { default = 200 }                                          # test entries
variable "generator_texts" { default = 500 }                                # references to fine-tune on
variable "critic_texts" { default = { train = 500, dev = 20, test = 100 } } # references to make pairs from
variable "negatives" { default = 5 }                                        # for each of those
variable "generator_training" { default = { epochs = 1, batch_size = 8, learning_rate = 2e-4 } }
variable "critic_training" { default = { epochs = 1, batch_size = 16, learning_rate = 1e-4, validate_every = 100 } }
variable "template" { default = "%s\nText:" }
variable "max_tokens" { default = 96 }
variable "weight" { default = 0.25 } # λ
variable "log_odds" { default = false }

model "named" {
  for_each = { for name, source in { lm = var.model, critic = var.critic_model, nli = var.judge, BERTScore = var.bertscore.model, Learned = var.learned_metric } : name => source if source != null }
  source   = each.value
}

# 1. Linearise the triples. A file's path names its part; entries of any other file are dealt out.
dataset "entries" {
  source      = var.dataset
  format      = var.layout.format
  records     = var.layout.records
  file_column = "file"

  column "category" { optional = true }
  column "facts" {
    from = var.layout.facts
    type = list(string)
  }
  column "texts" {
    from = var.layout.texts
    type = list(string)
  }
}

locals {
  one_file = length(toset(rows(dataset.entries)[*].file)) == 1
  lots     = [for n in range(local.one_file ? 10 : 8) : n < 7 ? "train" : n < 8 ? "dev" : "test"]
  seen     = toset(rows(table.entries, { part = "train" })[*].category)
  systems  = concat(["baseline"], var.critics)
  measures = concat(["BLEU", "METEOR", "NLI"], keys(similarity.alike))
  faults   = ["minor hallucination", "major hallucination", "omission", "disfluency", "repetition"]
  lms      = { vanilla_lm = model.named.lm, tuned_lm = train.generator, tuned_lm_sentences = train.generator }
}

table "entries" {
  over = dataset.entries
  derive = { # OpenDialKG has its triples and the dialogue so far in one tagged text
    triples = split("<triple>", regexreplace(replace(join("<triple>", row.facts), "<sep>", " |"), "^Given the knowledge:|(?s)<(user|assistant)>.*", ""))
    spelt   = [for t in row.triples : join(" | ", [for i, term in split(" | ", t) : i == 1 ? lower(regexreplace(term, "([a-z])([A-Z])", "$1 $2")) : term])]
    data    = join(" ", concat(words(replace(replace(join(" ▸ ", row.spelt), "_", " "), "\"", "")), regexall("(?s)<(?:user|assistant)>.*", row.facts[0])))
    part    = try(regex("train|dev|test", local.one_file ? "" : lower(row.file)), choice(local.lots, row.spelt))
  }
  select = { part = row.part, category = row.category, data = row.data, prompt = format(var.template, row.data), references = [for text in row.texts : join(" ", words(regexreplace(text, "^<\\w+>", "")))] }
}

# 2. Fine-tune the generator.
table "examples" {
  for_each = { train = var.generator_texts, dev = 40 }
  over     = table.entries
  cross    = { text = row.references }
  filter   = row.part == each.key
  limit    = each.value
}

table "tuning" { concat = values(table.examples) }

train "generator" {
  over         = table.tuning
  model        = model.named.lm
  prompt       = row.prompt
  continuation = " ${row.text}"
  validation   = row.part == "dev"
  epochs       = var.generator_training.epochs
  batch_size   = var.generator_training.batch_size

  optimizer {
    learning_rate = var.generator_training.learning_rate
    schedule      = "linear"
    warmup_steps  = 10
  }
}

# 3. Texts that may go wrong: by a word, by a sentence, or by one of a model's five likeliest tokens.
table "texts" {
  for_each = var.critic_texts
  over     = table.entries
  cross    = { text = row.references }
  filter   = row.part == each.key && row.text != ""
  limit    = each.value

  reassign "stranger" {
    value = row.text
    group = row.data
  }
}

table "spoilt" {
  concat = values(table.texts)
  derive = {
    id        = row.row_id
    donor     = words(try(choice(tolist(setsubtract(row.references, [row.text, ""])), row.id), coalesce(row.stranger, row.text)))
    base      = [for prefix in prefixes(row.text) : "${prefix} ${prefix == row.text ? row.donor[0] : choice(row.donor, [row.id, prefix])}"]
    sentence  = [for text in [row.text, coalesce(row.stranger, row.text)] : choice(split("\n", regexreplace(text, "([.!?]) ([A-Z])", "$1\n$2")), row.id)]
    place     = choice(range(length(row.base)), row.id)
    reworded  = join(" ", [for i, word in words(row.text) : i == row.place ? choice(words(row.sentence[1]), row.id) : word])
    sentences = flatten([for text in ["${row.text} ${row.sentence[1]}", replace(row.text, row.sentence[0], row.sentence[1]), row.reworded] : prefixes(text)])
  }
}

generate "own" {
  for_each   = setintersection(var.critics, ["tuned_lm_sentences"])
  over       = table.spoilt
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
}

score "likely" {
  for_each     = setintersection(var.critics, keys(local.lms))
  over         = lookup(generate.own, each.key, table.spoilt)
  model        = local.lms[each.key]
  prompt       = row.prompt
  continuation = " ${try(row.own.text, row.text)}"
  top          = 5
  prefixes     = true
}

# 4. A negative begins no reference. Its positive is the reference's prefix of as many words. Train a critic on each kind.
table "negatives" {
  for_each = var.critics
  over     = lookup(score.likely, each.key, table.spoilt)
  cross    = { wrong = toset(try([for five in row.likely.prefixes : choice(five, five)], row[each.key])) }
  filter   = count([for reference in row.references : startswith(reference, row.wrong)]) == 0
  limit    = var.negatives
  limit_by = row.id
  select   = { id = row.id, part = row.part, data = row.data, seen = contains(local.seen, row.category), wrong = row.wrong, right = prefixes(row.text)[min(length(words(row.wrong)), length(row.base)) - 1] }
}

table "pairs" {
  for_each = { for pair in setproduct(var.critics, ["fit", "test"]) : join(" ", pair) => pair }
  over     = table.negatives[each.value[0]]
  cross    = { label = ["right", "wrong"], critic = [each.value[0]] }
  derive   = { prefix = row.label == "right" ? row.right : row.wrong }
  filter   = (row.part == "test") == (each.value[1] == "test")
}

train "critic" {
  for_each       = var.critics
  over           = table.pairs["${each.key} fit"]
  model          = model.named.critic
  text           = row.data
  text_pair      = row.prefix
  label          = row.label
  labels         = ["wrong", "right"]
  group          = [row.id, row.wrong] # a batch has both sides of each pair
  dropout        = 0
  validation     = row.part == "dev"
  validate_every = var.critic_training.validate_every
  epochs         = var.critic_training.epochs
  batch_size     = var.critic_training.batch_size

  optimizer {
    learning_rate = var.critic_training.learning_rate
    schedule      = "linear"
    warmup_steps  = 20
  }
}

classify "verdict" {
  for_each  = var.critics
  over      = table.pairs["${each.key} test"]
  model     = train.critic[each.key]
  text      = row.data
  text_pair = row.prefix
}

table "verdicts" {
  concat = values(classify.verdict)
  cross  = { subset = ["all", row.seen ? "seen" : "unseen"] }
}

metric "accuracy" {
  over    = table.verdicts
  kind    = "mean"
  score   = row.verdict.label == row.label
  by      = { subset = row.subset, critic = row.critic }
  cluster = row.data
}

metric "f1" {
  over    = table.verdicts
  kind    = "f1"
  score   = row.verdict.label == "right"
  label   = row.label == "right"
  by      = { subset = row.subset, critic = row.critic }
  cluster = row.data
}

# 5. Decode the test entries without a critic, and with each.
table "test" {
  over   = table.entries
  derive = { id = row.row_id }
  filter = row.part == "test"
  limit  = var.limit
}

generate "baseline" {
  over       = table.test
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
}

generate "guided" {
  for_each   = var.critics
  over       = generate.baseline
  cross      = { critic = [each.key] }
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]

  guide {
    model        = train.critic[each.key]
    text         = row.data
    label        = "right"
    weight       = var.weight
    warmup_words = 5
    log_odds     = var.log_odds
  }
}

# 6. Measure the outputs, and what the critics changed.
table "outputs" {
  over   = generate.baseline
  concat = values(generate.guided)
  derive = { system = coalesce(row.critic, "baseline"), text = row.critic == null ? row.baseline.text : row.guided.text, diff = word_diff(row.baseline.text, row.text) }
}

classify "nli" {
  over      = table.outputs
  model     = model.named.nli
  text      = row.data
  text_pair = row.text
}

similarity "alike" {
  for_each   = setintersection(keys(model.named), ["BERTScore", "Learned"])
  over       = table.outputs
  model      = model.named[each.key]
  layer      = each.key == "BERTScore" ? var.bertscore.layer : null
  text       = row.text
  references = row.references
}

table "scores" {
  over = classify.nli
  derive = { of = merge({ for name, scored in similarity.alike : name => lookup(scored, { row_id = row.row_id }).alike.score }, {
    BLEU = bleu_counts(row.text, row.references), METEOR = meteor(row.text, row.references), NLI = [for label, p in row.nli.probabilities : p if lower(label) == "entailment"][0]
  }) }
}

table "subsets" {
  over  = table.scores
  cross = { subset = ["all", contains(local.seen, row.category) ? "seen" : "unseen"] }
}

metric "quality" {
  for_each = local.measures
  over     = table.subsets
  kind     = each.key == "BLEU" ? "bleu" : "mean"
  score    = row.of[each.key]
  by       = { subset = row.subset, system = row.system }
}

metric "gain" {
  for_each = local.measures
  over     = table.subsets
  kind     = each.key == "BLEU" ? "bleu" : "mean"
  score    = row.of[each.key]
  minus    = lookup(table.scores, { id = row.id, system = "baseline" }).of[each.key]
  by       = { subset = row.subset, system = row.system }
}

metric "changes" {
  over  = table.outputs
  kind  = "mean"
  score = { changed = row.text != row.baseline.text, added = count([for w in row.diff : w.change == "added"]), removed = count([for w in row.diff : w.change == "removed"]) }
  by    = { system = row.system }
}

# 7. Rate the outputs by hand, blind.
sheet "rated" {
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
  kind     = "mean"
  score    = { for question in concat(local.faults, ["rank"]) : question => row.rated[question] }
  by       = { system = row.system }
}

output "critic_accuracy" { value = metric.accuracy.value.all[var.critics[0]] }
output "bleu_baseline" { value = metric.quality.BLEU.value.all.baseline }
output "bleu_critic" { value = metric.quality.BLEU.value.all[var.critics[0]] }
output "quality" { value = { for name, result in metric.quality : name => result.value } }
output "changes" { value = metric.changes.value }

table "results" {
  for_each = { quality = metric.quality, gain = metric.gain }
  cross    = { subset = keys(metric.quality.BLEU.value), system = slice(local.systems, each.key == "quality" ? 0 : 1, length(local.systems)) }
  derive   = { of = { for name, result in each.value : name => result.estimate[row.subset][row.system] } }
}

table "systems" { cross = { system = local.systems } }

table "changed" {
  over   = table.outputs
  filter = row.text != row.baseline.text
  limit  = 30
}

report {
  title       = "Critic-driven decoding"
  description = "${length(table.test)} test entries, λ = ${var.weight}. The headlines are of the critic \"${var.critics[0]}\". Intervals are 95% bootstrap intervals over entries."

  headline "Critic's accuracy" { value = metric.accuracy.estimate.all[var.critics[0]] }
  headline "BLEU, baseline" { value = metric.quality.BLEU.estimate.all.baseline }
  headline "BLEU, with the critic" { value = metric.quality.BLEU.estimate.all[var.critics[0]] }
  headline "Gain in NLI score" { value = metric.gain.NLI.estimate.all[var.critics[0]] }

  section "Critics on balanced prefixes of test entries" {
    over    = metric.accuracy
    columns = { Categories = row.subset, Critic = row.critic, Pairs = row.rows, Accuracy = row, F1 = metric.f1.estimate[row.subset][row.critic] }
  }
  section "Outputs" {
    over    = table.results.quality
    columns = merge({ Categories = row.subset, Decoding = row.system }, row.of)
  }
  section "Paired gains over the baseline" {
    over    = table.results.gain
    columns = merge({ Categories = row.subset, Decoding = row.system }, row.of)
  }
  section "Changes" {
    over    = table.systems
    columns = { Decoding = row.system, Changed = metric.changes.estimate.changed[row.system], "Words added" = metric.changes.estimate.added[row.system], "Words removed" = metric.changes.estimate.removed[row.system] }
  }
  section "Ratings by hand" {
    text    = var.ratings == null ? "Fill in the file in the folder sheets, and name it in the variable ratings." : ""
    over    = var.ratings == null ? null : table.systems
    columns = merge({ Decoding = row.system }, { for question in concat(local.faults, ["rank"]) : question => metric.rated["by hand"].estimate[question][row.system] })
  }
  section "Side by side" {
    over    = table.changed
    columns = { Data = row.data, Critic = row.system, Baseline = [for w in row.diff : w if w.change != "added"], Guided = [for w in row.diff : w if w.change != "removed"] }
  }
}
