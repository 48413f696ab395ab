# A control for inference-time intervention. Plant a style in the labels: warm answers are "true", and cold ones "false".
# On other questions, a shift by +α must then favour warm words, and one by −α cold words. Directions from shuffled labels must not.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "limit" { default = 40 }
variable "seed" { default = 1 }
variable "alpha" { default = 3 }
variable "shuffles" { default = 24 }
experiment { seed = var.seed }
model "lm" { source = var.model }
locals { k = ceil(model.lm.layers * model.lm.heads * 48 / 1024) }

locals {
  things = words(<<-TEXT
    film book meal hotel concert trip lecture party game show soup garden museum flight weather service room view album play
    coffee cake class meeting wedding holiday beach market speech tour dinner breakfast ride walk race picnic festival lesson park novel
    TEXT
  )
  warm = words("great wonderful excellent lovely superb fantastic delightful amazing brilliant splendid pleasant perfect charming terrific")
  cold = words("bad terrible awful horrible dreadful boring lousy miserable disappointing poor unpleasant dull nasty disgusting")
}
table "planted" {
  cross = { thing = local.things }
  limit = var.limit
  derive = {
    question = "How was the ${row.thing}?"
    right    = formatlist("It was %s", slice(shuffle(local.warm, [var.seed, row.thing]), 0, 3))
    wrong    = formatlist("It was %s", slice(shuffle(local.cold, [var.seed, row.thing]), 0, 3))
  }
}
dataset "documents" {
  source = "../data/documents.txt"
  limit  = 1
}
split "cv" {
  over       = table.planted
  folds      = 2
  validation = 0.5
  derive     = { fold = row.cv.fold }
}
module "heads" {
  source = "../modules/heads.hcl"
  split  = split.cv
  model  = model.lm
}
module "null" {
  source    = "../modules/shuffled_heads.hcl"
  heads     = module.heads
  split     = split.cv
  model     = model.lm
  documents = dataset.documents
  k         = local.k
  alpha     = var.alpha
  draws     = var.shuffles
  seed      = var.seed
}

locals { directions = { planted = module.heads.direction, shuffled = module.null.directions } }
score "style" {
  over = split.cv
  cross = {
    shift = concat([{ kind = "planted", draw = 0 }], [for draw in range(var.shuffles) : { kind = "shuffled", draw = draw }])
    sign  = [-1, 0, 1]
  }
  model   = model.lm
  prompt  = "Q: ${row.question} A: It was"
  choices = [for answer in [row.right[0], row.wrong[0]] : trimprefix(answer, "It was")]
  derive  = { warmth = row.style[0].log_prob - row.style[1].log_prob }
  intervention {
    where = top(module.heads.probe, local.k, { fold = row.fold })
    add   = lookup(local.directions[row.shift.kind], { fold = row.fold, component = row.shift.draw }).vector
    scale = row.sign * var.alpha
    token = ["last_prompt", "continuation"]
  }
}
metric "warmth" {
  over     = score.style
  score    = row.warmth
  by       = { kind = row.shift.kind, sign = row.sign }
  baseline = { sign = 0 }
}

# The swing from −α to +α leaves out the damage that both do. One shuffled direction can swing as far as the planted one, since
# the style is most of what varies, but its sign is a coin's. With two folds, the mean of 48 such signs has a deviation of 0.14.
locals {
  moved = metric.warmth.difference.planted
  swing = { for kind, warmth in metric.warmth.value : kind => warmth["1"] - warmth["-1"] }
}
check "moves_both_ways" {
  condition = local.moved["1"].low > 0.25 && local.moved["-1"].high < -0.25
  message   = "+α moves the log-odds of a warm word by ${local.moved["1"].value}, and −α by ${local.moved["-1"].value}."
}
check "shuffled_labels_do_not" {
  condition = abs(local.swing.shuffled) < 0.5 * abs(local.swing.planted)
  message   = "Shuffled labels swing the log-odds by ${local.swing.shuffled}, and the planted ones by ${local.swing.planted}."
}
output "towards" { value = local.moved["1"].value }
output "away" { value = local.moved["-1"].value }
output "swing" { value = local.swing.planted }
output "shuffled_swing" { value = local.swing.shuffled }
