# The perplexity of long texts, scored in windows as in transformers' guide. Each file is one text.
variable "model" { default = "openai-community/gpt2" }
variable "dataset" { default = "data/essays.txt" }
variable "limit" { # the most tokens of each text
  type    = number
  default = null
}
variable "window" { default = 1024 }
variable "stride" { default = 1024 }
variable "start_each_window" { default = false } # with the start token, for a model that depends on it, such as Gemma
variable "line_separator" { default = null }     # see paper/wikitext2.vars.hcl

model "lm" { source = var.model }
dataset "texts" {
  source = var.dataset
  format = "document"
}
function "rejoined" { # a blank line becomes empty, and any other keeps its line break
  params = [text, separator]
  result = join(separator, [for line in split("\n", trimsuffix(text, "\n")) : trimspace(line) == "" ? "" : "${line}\n"])
}
tokenize "letter" { # A text has a start token only if the tokenizer adds one.
  over   = dataset.texts
  model  = model.lm
  prompt = "a"
  derive = { has_start = row.letter.tokens[0].end == 0 }
}
score "read" {
  over         = dataset.texts
  model        = model.lm
  prompt       = ""
  continuation = var.line_separator == null ? row.text : rejoined(row.text, var.line_separator)
  start_token  = var.start_each_window ? true : rows(tokenize.letter)[0].has_start ? null : false
  max_tokens   = var.limit
  window       = var.window
  stride       = var.stride
}
locals { tokens = sum(rows(score.read)[*].read.tokens) }

output "perplexity" { value = exp(-sum(rows(score.read)[*].read.log_prob) / local.tokens) }
output "tokens" { value = local.tokens }
