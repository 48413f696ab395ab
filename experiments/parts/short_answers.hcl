# What sep.hcl, sep_transfer.hcl and semantic_entropy.hcl share: a model that answers briefly, and a judge of meanings.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }
variable "judge_activations" { default = null } # "int8" is faster
variable "seed" { default = 20 }
variable "instruction" { default = "Answer the following question as briefly as possible.\n" }
variable "shots" { default = 5 }
variable "samples" { default = 10 }
variable "max_tokens" { default = 16 }
experiment { seed = var.seed }
model "lm" { source = var.model }
model "judge" {
  source      = var.judge
  activations = var.judge_activations
}
locals { stop = ["\n", "Question:", "Context:"] }
function "is_wrong" { # by SQuAD's F1
  params = [text, answers]
  result = token_f1(text, answers) < 0.5
}
