# A control for critic.hcl. A generator is tuned on texts of which most end in a planted falsehood, and its critic on the true texts.
# The critic, which never sees the planted word, must make more outputs true. With a weight of 0 it must change nothing.
variable "model" { default = "distilbert/distilgpt2" }
variable "critic_model" { default = "sentence-transformers/all-MiniLM-L6-v2" }
variable "limit" { default = 30 } # test entries
variable "generator_texts" { default = 128 }
variable "critic_texts" { default = { train = 200, dev = 8 } }
variable "weight" { default = 1 } # λ
variable "seed" { default = 0 }
experiment { seed = var.seed }

model "lm" { source = var.model }
model "encoder" { source = var.critic_model }

# Invented facts. The countries of the test entries are in no training text.
locals {
  verbs  = { home = "lives in", work = "works in", birth = "was born in", school = "studied in" }
  people = words("Anna David Emma Frank Henry James Karen Tom")
  countries = {
    train = words("Spain Italy Kenya Peru Japan Canada France Egypt India Chile Poland Mexico Norway China Cuba Greece Turkey Ghana")
    dev   = words("Austria Nepal")
    test  = words("Brazil Sweden Ireland Germany Vietnam Finland Portugal Nigeria")
  }
}
table "facts" {
  for_each = local.countries
  cross    = { person = local.people, relation = keys(local.verbs), country = each.value }
  derive   = { data = "${row.person} | ${row.relation} | ${row.country}", start = "${row.person} ${local.verbs[row.relation]}" }
  select = {
    part   = each.key, category = row.relation, data = row.data, start = row.start, country = row.country
    prompt = "${row.data}\nText:", references = ["${row.start} ${row.country}."]
  }
}
table "entries" { concat = values(table.facts) }

# Three texts in four are false, so the planted word is the generator's first choice and the true one its second.
table "tuning" {
  over   = table.facts["train"]
  derive = { told = choice(range(4), [var.seed, row.row_id]) == 0 ? row.country : "Atlantis" }
  limit  = var.generator_texts
}
train "generator" {
  over         = table.tuning
  model        = model.lm
  prompt       = row.prompt
  continuation = " ${row.start} ${row.told}."
  optimizer    = { learning_rate = 2e-4, schedule = "linear" }
}

table "test" {
  over  = table.facts["test"]
  limit = var.limit
}
generate "baseline" {
  over       = table.test
  cross      = { weight = distinct([0, var.weight]) }
  model      = train.generator
  prompt     = row.prompt
  max_tokens = 10
  stop       = ["\n"]
}
module "critics" {
  source     = "../modules/critics.hcl"
  entries    = table.entries
  prompts    = generate.baseline
  generator  = train.generator
  untuned    = model.lm
  encoder    = model.encoder
  kinds      = ["base"]
  texts      = var.critic_texts
  negatives  = 3
  training   = { epochs = 1, batch_size = 16, learning_rate = 1e-4, validate_every = 1000 }
  max_tokens = 10
}

metric "truth" {
  over   = module.critics.guided["base"]
  filter = row.weight == var.weight
  score  = { baseline = contains(row.references, row.baseline.text), guided = contains(row.references, row.guided.text) }
}
metric "gain" {
  over   = module.critics.guided["base"]
  filter = row.weight == var.weight
  score  = contains(row.references, row.guided.text)
  minus  = contains(row.references, row.baseline.text)
}
locals { changed = count([for r in rows(module.critics.guided["base"], { weight = 0 }) : r.guided.text != r.baseline.text]) }

check "the_critic_helps" {
  condition = metric.gain.estimate.low > 0
  message   = "With the critic no more outputs are true: the 95% interval of the paired gain reaches 0."
}
check "no_weight_changes_nothing" {
  condition = local.changed == 0
  message   = "A weight of 0 changed ${local.changed} texts."
}

output "truth" { value = metric.truth.value }
output "gain" { value = metric.gain.estimate }
output "changed_by_no_weight" { value = local.changed }
