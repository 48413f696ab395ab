# Induction heads (Olsson et al., 2022). In random tokens that repeat, such a head attends to the token that came next the last time.
# Without those heads, can the model still predict the repeat?
variable "model" { default = "openai-community/gpt2" }
variable "limit" { default = 16 }
variable "length" { default = 40 }
variable "heads" { default = 8 }
variable "seed" { default = 0 }

model "lm" { source = var.model }
table "texts" {
  cross  = { n = range(var.limit) }
  derive = { ids = [for z in random({ token = var.length }, [var.seed, row.n]) : floor(sigmoid(z) * model.lm.vocabulary)] }
}
score "repeat" {
  over         = table.texts
  model        = model.lm
  prompt       = row.ids
  continuation = row.ids
  capture "match" { # one number for each token and head is kept, and not the whole pattern
    site  = "attention_weights"
    token = "continuation"
    value = at(x, { key = token.position - var.length + 1 })
  }
}
locals { matching = transpose(mean([for r in rows(score.repeat) : mean(r.repeat.match, "token")]), ["layer", "head"]) }
table "heads" {
  cross   = { cell = cells(local.matching) }
  sort_by = -row.cell.value
  select  = { layer = row.cell.layer, head = row.cell.head, matching = row.cell.value }
}
score "ablated" { # the control is as many of the other heads, drawn anew for each text
  over         = table.texts
  cross        = { removed = ["none", "induction", "others"] }
  model        = model.lm
  prompt       = row.ids
  continuation = row.ids
  intervention {
    site = "head"
    zero = row.removed != "none"
    where = slice(
      row.removed == "induction" ? rows(table.heads) : shuffle(slice(rows(table.heads), var.heads, length(table.heads)), [var.seed, row.n]),
      0, var.heads,
    )
  }
}
metric "loss" {
  over  = score.ablated
  score = -mean(slice(row.ablated.log_probs, "token", 1)) # the first token of the repeat cannot be known
  by    = { removed = row.removed }
}
plot "matching" { tensor = local.matching }
output "prefix_matching" { value = local.matching }
output "induction_heads" { value = [for h in slice(rows(table.heads), 0, var.heads) : "${h.layer}.${h.head}"] }
output "loss" { value = metric.loss.value }
