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

# 2. Decode the test entries without a critic.
generate "baseline" {
  over       = table.test
  model      = train.generator
  prompt     = row.prompt
  max_tokens = var.max_tokens
  stop       = ["\n"]
  derive     = { weight = var.weight }
}

# 3. Train each kind of critic on prefixes that go right and wrong, and decode again with it.
module "critics" {
  source     = "modules/critics.hcl"
  entries    = table.entries
  prompts    = generate.baseline
  generator  = train.generator
  untuned    = model.named.lm
  encoder    = model.named.critic
  kinds      = var.critics
  texts      = var.critic_texts
  negatives  = var.negatives
  training   = var.critic_training
  max_tokens = var.max_tokens
  log_odds   = var.log_odds
}

# 4. Test the critics on balanced pairs. The null shows them another entry's data, so that only the text is left to judge by.
classify "verdict" {
  for_each  = module.critics.pairs
  over      = each.value
  filter    = row.part == "test"
  model     = module.critics.trained[each.key]
  text      = row.data
  text_pair = row.label == "right" ? row.right : row.wrong
}
table "data" {
  over     = table.entries
  filter   = row.part == "test"
  group_by = { data = row.data }
}
table "strangers" {
  over     = table.data
  reassign = { other = { value = row.data } }
}
classify "misled" {
  for_each  = classify.verdict
  over      = each.value
  model     = module.critics.trained[each.key]
  text      = coalesce(lookup(table.strangers, { data = row.data }).other, "")
  text_pair = row.label == "right" ? row.right : row.wrong
}
table "verdicts" {
  concat = values(classify.misled)
  cross  = { subset = subsets(row.category) }
}
metric "accuracy" {
  for_each = ["verdict", "misled"]
  over     = table.verdicts
  score    = row[each.key].label == row.label
  by       = { subset = row.subset, critic = row.critic }
  cluster  = row.data
}

# 5. Measure the outputs, and what the critics changed.
table "outputs" {
  concat = concat([generate.baseline], values(module.critics.guided))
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
  cross = { subset = subsets(row.category) }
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
output "critic_accuracy" { value = metric.accuracy.verdict.value.all[var.critics[0]] }
output "critic_accuracy_other_data" { value = metric.accuracy.misled.value.all[var.critics[0]] }
output "bleu_baseline" { value = metric.quality.BLEU.value.all.baseline }
output "bleu_critic" { value = metric.quality.BLEU.value.all[var.critics[0]] }
output "quality" { value = { for name, result in metric.quality : name => result.value } }
output "gains" { value = { for name, result in metric.quality : name => result.difference.all[var.critics[0]] } }
output "changes" { value = metric.changes.value }
