# The null of a shift of heads: the same heads, along directions from shuffled labels. Any shift damages the model, and damage alone
# can move a score. So each direction is scaled until it costs as much KL on ordinary text as the real one.
variable "heads" {} # the outputs of heads.hcl
variable "split" {} # in two folds
variable "model" {}
variable "documents" {}
variable "k" {}
variable "alpha" {}
variable "draws" {}
variable "seed" {}
locals {
  answers = rows(var.heads.answers)
  trues   = count(local.answers[*].answer.is_true)
  draws   = range(var.draws)
}
direction "shuffled" {
  for_each = { for draw in local.draws : draw => draw }
  over     = var.heads.answers
  split    = var.split
  features = row.read.heads
  target   = contains(slice(shuffle(local.answers[*].row_id, [var.seed, each.value]), 0, local.trues), row.row_id)
  kind     = "mass_mean"
  scale    = "std"
}
function "vector" { # draw -1 is the real direction
  params = [draw, fold]
  result = lookup(merge(direction.shuffled, { "-1" = var.heads.direction })[draw], { fold = fold }).vector
}
function "log_kl" {
  params = [table, draw, fold]
  result = ln(mean(rows(table, { draw = draw, fold = fold })[*].kl))
}
function "next_gain" { # if KL grows as this power of the gain; 1 if there is no KL to match
  params = [gain, power, table, draw, fold]
  result = try(coalesce(gain * exp((log_kl(score.first, -1, fold) - log_kl(table, draw, fold)) / power), 1), 1)
}
edit "shift" {
  where = top(var.heads.probe, var.k, { fold = row.fold })
  add   = vector(row.draw, row.fold)
  scale = var.alpha * row.gain
}

# A small shift's KL grows as its square. That gives a second guess, and the two guesses give the real power.
score "first" {
  over         = var.documents
  cross        = { draw = concat([-1], local.draws), fold = [0, 1], gain = [1] }
  model        = var.model
  prompt       = ""
  continuation = row.text
  max_tokens   = 128
  divergence   = true
  derive       = { kl = row.first.kl }
  intervention { use = edit.shift }
}
table "guesses" {
  over   = var.documents
  cross  = { draw = local.draws, fold = [0, 1] }
  derive = { gain = next_gain(1, 2, score.first, row.draw, row.fold) }
}
score "second" {
  over         = table.guesses
  model        = var.model
  prompt       = ""
  continuation = row.text
  max_tokens   = 128
  divergence   = true
  derive       = { kl = row.second.kl }
  intervention { use = edit.shift }
}
table "directions" {
  cross = { component = local.draws, fold = [0, 1] }
  derive = {
    guess  = next_gain(1, 2, score.first, row.component, row.fold)
    growth = try((log_kl(score.second, row.component, row.fold) - log_kl(score.first, row.component, row.fold)) / ln(row.guess), 2)
    gain   = next_gain(row.guess, max(0.5, coalesce(row.growth, 2)), score.second, row.component, row.fold)
    vector = row.gain * vector(row.component, row.fold)
  }
}
output "directions" { value = table.directions } # by fold and component, as a direction block's
