# Indirect object identification (after Wang et al., 2022). In "When John and Mary went to the shops, John gave the bag to",
# which heads make the model say " Mary", and which earlier heads tell them to?
variable "model" { default = "openai-community/gpt2" }
variable "dataset" { default = "data/ioi.jsonl" }
variable "limit" { default = 32 }
variable "receivers" { default = 3 }

model "lm" { source = var.model }
dataset "prompts" {
  source = var.dataset
  limit  = var.limit
}
table "pairs" { # the words that both prompts begin with are never patched, so they are computed once
  over   = dataset.prompts
  derive = { same = element(concat([""], [for p in prefixes(row.prompt) : p if startswith(row.corrupted, "${p} ")]), -1) }
}
score "run" {
  for_each   = toset(["prompt", "corrupted"])
  over       = table.pairs
  model      = model.lm
  prompt     = "<|endoftext|>${row[each.key]}"
  choices    = [row.right, row.wrong]
  max_tokens = 1
  capture "stream" { token = "last_prompt" }
  capture "heads" {
    site = "head"
    span = trimprefix(row[each.key], row.same)
  }
  capture "slope" {
    site     = "head"
    span     = trimprefix(row[each.key], row.same)
    gradient = true
  }
}
table "effects" {
  over = score.run["prompt"]
  join "bad" {
    table = score.run["corrupted"]
    on    = { row_id = row.row_id }
  }
  derive = {
    difference = row.run[0].log_prob - row.run[1].log_prob
    # Direct logit attribution: what each head writes at the last token, through the final norm, towards the right name.
    names  = at(model.lm.weights.unembedding, { vocab = tensor([row.run[0].ids[0], row.run[1].ids[0]], "name") })
    writes = dot(at(row.run[0].heads, { token = -1 }), model.lm.weights.attention_out, "head_width")
    direct = dot(final_norm(model.lm, row.writes, at(row.run[0].stream, { layer = -1 })), row.names[0] - row.names[1], "width")
    # Attribution patching: to first order, what the corrupted run would gain from each head's clean output.
    attribution = dot(row.run[0].heads - row.bad.run[0].heads, row.bad.run[0].slope - row.bad.run[1].slope, ["token", "head_width"])
  }
}
locals {
  effects   = { for name in ["direct", "attribution"] : name => transpose(mean(rows(table.effects)[*][name]), ["layer", "head"]) }
  least     = top_k(stack([for cell in cells(local.effects.direct) : cell.value], "cell"), var.receivers, "cell").values[-1]
  receivers = [for cell in cells(local.effects.direct) : cell if cell.value >= local.least] # the heads of most direct effect
}

# Path patching. The sender is corrupted while all other heads are held, so that only the stream and the MLPs carry the change.
score "relayed" {
  over   = table.effects
  cross  = { layer = range(max(local.receivers[*].layer...)), head = range(model.lm.heads) }
  model  = model.lm
  prompt = "<|endoftext|>${row.prompt}"
  intervention {
    site   = "head"
    layers = range(row.layer, model.lm.layers)
    span   = trimprefix(row.prompt, row.same)
    set    = where(layer == row.layer && coordinates(x, "head") == row.head, row.bad.run[0].heads, row.run[0].heads)
  }
  capture "query" {
    site   = "query"
    layers = distinct(local.receivers[*].layer)
    span   = trimprefix(row.prompt, row.same)
  }
  capture "key" {
    site   = "key"
    layers = distinct(local.receivers[*].layer)
    span   = trimprefix(row.prompt, row.same)
  }
  capture "value" {
    site   = "value"
    layers = distinct(local.receivers[*].layer)
    span   = trimprefix(row.prompt, row.same)
  }
}
score "patched" { # then only the receivers' queries, keys or values take that change, in a run that is otherwise clean
  for_each   = toset(["query", "key", "value"])
  over       = score.relayed
  model      = model.lm
  prompt     = "<|endoftext|>${row.prompt}"
  choices    = [row.right, row.wrong]
  max_tokens = 1
  intervention {
    site    = each.key
    where   = local.receivers
    span    = trimprefix(row.prompt, row.same)
    replace = row.relayed[each.key]
  }
}
metric "path" {
  for_each = score.patched
  over     = each.value
  score    = row.patched[0].log_prob - row.patched[1].log_prob - row.difference
  by       = { layer = row.layer, head = row.head }
}
locals {
  paths = { for input, m in metric.path : input => tensor(chunklist(rows(m)[*].value, model.lm.heads), ["layer", "head"]) }
}
plot "effect" {
  for_each = toset(["direct", "attribution", "query", "key", "value"])
  tensor   = merge(local.effects, local.paths)[each.key]
  title    = each.key
  center   = 0
}
output "logit_difference" { value = mean(rows(table.effects)[*].difference) }
output "direct_effect" { value = local.effects.direct }
output "attribution" { value = local.effects.attribution }
output "path_effect" { value = local.paths }
