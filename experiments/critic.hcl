# Critic-driven decoding (Lango and Dušek, 2023). A generator puts facts into words, and a critic learns whether a text so far
# keeps to the facts. Does the generator make up less if the critic rescores its likeliest tokens?
include { source = "parts/critic.hcl" } # settings, data, ratings and figures

# 1. Fine-tune the generator.
train "generator" {
  over         = table.tuning
  model        = model.named.lm
  prompt       = row.prompt
  continuation = " ${row.text}"
  validation   = row.part == "dev"
  epochs       = var.generator_training.epochs
  batch_size   = var.generator_training.batch_size
  optimizer    = { learning_rate = var.generator_training.learning_rate, schedule = "linear", warmup_steps = 10 }
}

# 2. Texts that may go wrong: by a word, by a sentence, or by one of a model's five likeliest tokens.
table "texts" {
  for_each = var.critic_texts
  over     = table.entries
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
  for_each   = setintersection(var.critics, ["tuned_lm_sentences"])
  over       = table.spoilt
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
}
score "likely" {
  for_each     = setintersection(var.critics, ["vanilla_lm", "tuned_lm", "tuned_lm_sentences"])
  over         = lookup(generate.own, each.key, table.spoilt)
  model        = lookup({ vanilla_lm = model.named.lm }, each.key, train.generator)
  prompt       = row.prompt
  continuation = " ${try(row.own.text, row.text)}"
  top          = 5
  prefixes     = true
}

# 3. A negative begins no reference. Its positive is the reference's prefix of as many words. Train a critic on each kind.
table "negatives" {
  for_each = var.critics
  over     = lookup(score.likely, each.key, table.spoilt)
  cross    = { wrong = toset(try([for five in row.likely.prefixes : choice(five, five)], row[each.key])) }
  filter   = count([for reference in row.references : startswith(reference, row.wrong)]) == 0
  limit    = var.negatives
  limit_by = row.id
  select = {
    id    = row.id, part = row.part, data = row.data, seen = contains(local.seen, row.category), wrong = row.wrong
    right = prefixes(row.text)[min(length(words(row.wrong)), length(row.base)) - 1]
  }
}
table "pairs" {
  for_each = var.critics
  over     = table.negatives[each.key]
  cross    = { label = ["right", "wrong"], critic = [each.key] }
}
train "critic" {
  for_each       = table.pairs
  over           = each.value
  filter         = row.part != "test"
  model          = model.named.critic
  text           = row.data
  text_pair      = row.label == "right" ? row.right : row.wrong
  label          = row.label
  labels         = ["wrong", "right"]
  group          = [row.id, row.wrong] # a batch has both sides of each pair
  dropout        = 0
  validation     = row.part == "dev"
  validate_every = var.critic_training.validate_every
  epochs         = var.critic_training.epochs
  batch_size     = var.critic_training.batch_size
  optimizer      = { learning_rate = var.critic_training.learning_rate, schedule = "linear", warmup_steps = 20 }
}
classify "verdict" {
  for_each  = table.pairs
  over      = each.value
  filter    = row.part == "test"
  model     = train.critic[each.key]
  text      = row.data
  text_pair = row.label == "right" ? row.right : row.wrong
}
table "verdicts" {
  concat = values(classify.verdict)
  cross  = { subset = ["all", row.seen ? "seen" : "unseen"] }
}
metric "accuracy" {
  over    = table.verdicts
  score   = row.verdict.label == row.label
  by      = { subset = row.subset, critic = row.critic }
  cluster = row.data
}

# 4. Decode the test entries without a critic, and with each.
generate "baseline" {
  over       = table.test
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
}
generate "guided" {
  for_each   = train.critic
  over       = generate.baseline
  cross      = { critic = [each.key] }
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
  guide      = { model = each.value, text = row.data, label = "right", weight = var.weight, warmup_words = 5, log_odds = var.log_odds }
}

# 5. Measure the outputs, and what the critics changed.
table "outputs" {
  concat = concat([generate.baseline], values(generate.guided))
  derive = {
    system = coalesce(row.critic, "baseline"), text = row.critic == null ? row.baseline.text : row.guided.text
    diff   = word_diff(row.baseline.text, row.text), changed = row.text != row.baseline.text
  }
}
similarity "alike" {
  for_each   = setintersection(keys(model.named), ["BERTScore", "Learned"])
  over       = table.outputs
  model      = model.named[each.key]
  layer      = each.key == "BERTScore" ? var.bertscore.layer : null
  text       = row.text
  references = row.references
}
classify "nli" {
  over      = table.outputs
  model     = model.named.nli
  text      = row.data
  text_pair = row.text
  derive = { of = merge({ for name, scored in similarity.alike : name => lookup(scored, { row_id = row.row_id }).alike.score }, {
    BLEU = bleu_counts(row.text, row.references), METEOR = meteor(row.text, row.references)
    NLI  = [for label, p in row.nli.probabilities : p if lower(label) == "entailment"][0]
  }) }
}
table "subsets" {
  over  = classify.nli
  cross = { subset = ["all", contains(local.seen, row.category) ? "seen" : "unseen"] }
}
metric "quality" {
  for_each = concat(["BLEU", "METEOR", "NLI"], keys(similarity.alike))
  over     = table.subsets
  kind     = each.key == "BLEU" ? "bleu" : "mean"
  score    = row.of[each.key]
  by       = { subset = row.subset, system = row.system }
  baseline = { system = "baseline" }
}
metric "changes" {
  over  = table.outputs
  score = merge({ changed = row.changed }, { for how in ["added", "removed"] : how => count([for w in row.diff : w.change == how]) })
  by    = { system = row.system }
}
output "critic_accuracy" { value = metric.accuracy.value.all[var.critics[0]] }
output "bleu_baseline" { value = metric.quality.BLEU.value.all.baseline }
output "bleu_critic" { value = metric.quality.BLEU.value.all[var.critics[0]] }
output "quality" { value = { for name, result in metric.quality : name => result.value } }
output "changes" { value = metric.changes.value }
