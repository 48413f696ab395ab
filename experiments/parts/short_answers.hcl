# What sep.hcl, sep_transfer.hcl, semantic_entropy.hcl and their controls share: a model that answers briefly, its prompt, a judge of
# meanings, and the probes' penalties.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }
variable "judge_activations" { default = null } # "int8" is faster
variable "seed" { default = 20 }
variable "instruction" { default = "Answer the following question as briefly as possible.\n" }
variable "shots" { default = 5 }
variable "samples" { default = 10 }
variable "max_tokens" { default = 16 }
variable "probe_c" { default = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1] } # inner folds choose among these; the papers have 1
experiment { seed = var.seed }
model "lm" { source = var.model }
model "judge" {
  source      = var.judge
  activations = var.judge_activations
}
locals {
  stop    = ["\n", "Question:", "Context:"]
  plainly = { template = "Question: %s\nAnswer:", use_context = false } # the default way to pose a question
}
function "pose" {
  params = [case, way]
  result = "${way.use_context ? "Context: ${case.context}\n" : ""}${format(way.template, case.question)}"
}
function "preface" {
  params = [examples, way]
  result = "${var.instruction}${join("", [for shot in examples : "${pose(shot, way)} ${shot.shown}\n\n"])}"
}
