# Causal tracing (after Meng et al., 2022). Swap a fact's subject for another, then put
# back one state of the original run. Which layers and tokens bring the answer back?
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/landmarks.json" }
variable "template" { default = "%s is located in the country of" }
variable "limit" { default = 32 }

model "lm" { source = var.model }
dataset "facts" {
  source  = var.dataset
  records = "samples"
  reserve = 8 # the other subjects
  limit   = var.limit
}
tokenize "text" {
  over   = dataset.facts
  model  = model.lm
  prompt = format(var.template, row.subject)
  derive = { late = [for t in row.text.tokens : t if strcontains(substr(row.text.prompt, 0, t.end), row.subject)] }
}
score "clean" { # the subject's last token and those after it, counted from the end
  over         = tokenize.text
  cross        = { token = [for t in row.late : t.index - length(row.text.tokens)] }
  model        = model.lm
  prompt       = row.text.prompt
  continuation = " ${row.object}"
  capture "state" { token = row.token }
}
score "patched" { # at layer -1, nothing is put back
  over         = score.clean
  cross        = { layer = range(-1, model.lm.layers) }
  model        = model.lm
  prompt       = format(var.template, choice([for r in rows(dataset.facts.reserved) : r.subject if r.object != row.object], row.subject))
  continuation = " ${row.object}"
  intervention {
    replace = row.layer < 0 ? null : row.clean.state
    layers  = [row.layer]
    token   = row.token
  }
}
metric "answer" {
  over  = score.patched
  score = exp(row.patched.log_prob)
  by    = { token = row.token, layer = row.layer }
}
plot "trace" {
  over        = metric.answer
  kind        = "heatmap"
  x           = row.layer
  y           = row.token
  y_tick      = row.token == local.subject ? "(subject, last)" : element(rows(tokenize.text)[0].text.tokens, row.token).text
  value       = row.value
  x_label     = "Layer put back (-1: none)"
  value_label = "Probability of the answer"
}
locals { subject = min(rows(metric.answer)[*].token...) }
output "clean_probability" { value = mean([for r in rows(score.clean) : exp(r.clean.log_prob)]) }
output "corrupted_probability" { value = metric.answer.value[-1][-1] }
output "subject_probability" { value = metric.answer.value[local.subject][floor(model.lm.layers / 2)] }
