# Makes labelled claims for longform.hcl from the facts of Hernandez et al. (2024). About half keep their
# object, and the rest get another fact's. No subject has both.
#
#   lmx apply experiments/paper/claims.hcl && lmx show results/claims table.claims --format jsonl > claims.jsonl

variable "folder" { default = "https://raw.githubusercontent.com/evandez/relations/1b9ec3cf2b83/data/factual" }
variable "limit" { default = 40 } # for each relation

locals {
  relations = {
    landmark_in_country    = { question = "What is %s?", claim = "%s is in the country of %s." }
    person_native_language = { question = "Who is %s?", claim = "The native language of %s is %s." }
    person_plays_pro_sport = { question = "Who is %s?", claim = "%s plays the sport of %s." }
    product_by_company     = { question = "What is %s?", claim = "%s was made by the company %s." }
  }
}

dataset "facts" {
  for_each = local.relations
  source   = "${var.folder}/${each.key}.json"
  records  = "samples"
}

table "relation" {
  for_each = local.relations
  over     = dataset.facts[each.key]
  limit    = var.limit
  derive   = { form = each.value }

  reassign "other" {
    value = row.object
    avoid = rows(dataset.facts[each.key], { subject = row.subject })[*].object
  }
}

table "claims" {
  concat = values(table.relation)
  derive = { intact = choice([true, false], row.row_id) }
  select = {
    question = format(row.form.question, row.subject)
    claims   = [format(row.form.claim, row.subject, row.intact ? row.object : row.other)]
    labels   = [row.intact]
  }
}
