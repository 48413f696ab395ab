# Trains critics to tell whether a text so far keeps to its data, and decodes with each (Lango and Dušek, 2023).
variable "entries" {}   # a table of part (train, dev or test), category, data, prompt and references
variable "prompts" {}   # the table to decode, of data, prompt and weight, which is λ
variable "generator" {} # the fine-tuned model
variable "untuned" {}   # the same before fine-tuning
variable "encoder" {}   # the model that each critic starts from
variable "kinds" {}     # any of base, sentences, vanilla_lm, tuned_lm and tuned_lm_sentences
variable "texts" {}     # how many references to make pairs from, by part
variable "negatives" {} # for each of those
variable "training" {}  # epochs, batch_size, learning_rate and validate_every
variable "max_tokens" {}
variable "log_odds" { default = true }

# 1. Texts that may go wrong: by a word, by a sentence, or by one of a model's five likeliest tokens.
table "texts" {
  for_each = var.texts
  over     = var.entries
  cross    = { text = row.references }
  filter   = row.part == each.key && row.text != ""
  limit    = each.value
  reassign = { stranger = { value = row.text, group = row.data } }
}
table "spoilt" {
  concat = values(table.texts)
  derive = {
    id        = row.row_id, other = coalesce(row.stranger, row.text)
    donor     = words(try(choice(tolist(setsubtract(row.references, [row.text, ""])), row.id), row.other))
    base      = [for prefix in prefixes(row.text) : "${prefix} ${prefix == row.text ? row.donor[0] : choice(row.donor, [row.id, prefix])}"]
    sentence  = [for text in [row.text, row.other] : choice(split("\n", regexreplace(text, "([.!?]) ([A-Z])", "$1\n$2")), row.id)]
    place     = choice(range(length(row.base)), row.id), swapped = replace(row.text, row.sentence[0], row.sentence[1])
    reworded  = join(" ", [for i, word in words(row.text) : i == row.place ? choice(words(row.sentence[1]), row.id) : word])
    sentences = flatten([for text in ["${row.text} ${row.sentence[1]}", row.swapped, row.reworded] : prefixes(text)])
  }
}
generate "own" {
  for_each   = setintersection(var.kinds, ["tuned_lm_sentences"])
  over       = table.spoilt
  model      = var.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
}
score "likely" {
  for_each     = setintersection(var.kinds, ["vanilla_lm", "tuned_lm", "tuned_lm_sentences"])
  over         = lookup(generate.own, each.key, table.spoilt)
  model        = lookup({ vanilla_lm = var.untuned }, each.key, var.generator)
  prompt       = row.prompt
  continuation = " ${try(row.own.text, row.text)}"
  top          = 5
  prefixes     = true
}

# 2. A negative begins no reference. Its positive is the reference's prefix of as many words. Train a critic on each kind.
table "negatives" {
  for_each = var.kinds
  over     = lookup(score.likely, each.key, table.spoilt)
  cross    = { wrong = toset(try([for five in row.likely.prefixes : choice(five, five)], row[each.key])) }
  filter   = count([for reference in row.references : startswith(reference, row.wrong)]) == 0
  limit    = var.negatives
  limit_by = row.id
  select = {
    id    = row.id, part = row.part, data = row.data, category = row.category, wrong = row.wrong
    right = prefixes(row.text)[min(length(words(row.wrong)), length(row.base)) - 1]
  }
}
table "pairs" {
  for_each = var.kinds
  over     = table.negatives[each.key]
  cross    = { label = ["right", "wrong"], critic = [each.key] }
}
train "critic" {
  for_each       = table.pairs
  over           = each.value
  filter         = row.part != "test"
  model          = var.encoder
  text           = row.data
  text_pair      = row.label == "right" ? row.right : row.wrong
  label          = row.label
  labels         = ["wrong", "right"]
  group          = [row.id, row.wrong] # a batch has both sides of each pair
  dropout        = 0
  validation     = row.part == "dev"
  validate_every = var.training.validate_every
  epochs         = var.training.epochs
  batch_size     = var.training.batch_size
  optimizer      = { learning_rate = var.training.learning_rate, schedule = "linear", warmup_steps = 20 }
}

# 3. At each step, the critic rescores the generator's five likeliest tokens.
generate "guided" {
  for_each   = train.critic
  over       = var.prompts
  cross      = { critic = [each.key] }
  model      = var.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
  guide      = { model = each.value, text = row.data, label = "right", weight = row.weight, warmup_words = 5, log_odds = var.log_odds }
}

output "pairs" { value = table.pairs }
output "trained" { value = train.critic }
output "guided" { value = generate.guided }
