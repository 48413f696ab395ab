# A control for simplicial.hcl. Grown simplices must hold more unseen candidate sets than the sets that they grew from, and more than
# as many frequent tokens. The ungrown sets must not beat the frequent tokens, as they would if held-out sets were among them.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "../data/essays.txt" }
variable "limit" { default = 2048 } # contexts
variable "seed" { default = 0 }
experiment { seed = var.seed }

model "lm" { source = var.model }
corpus "text" {
  source = var.dataset
  format = "paragraphs"
  unwrap = true
}
candidates "next" {
  corpus  = corpus.text
  model   = model.lm
  limit   = var.limit
  window  = min(256, ceil(var.limit / 8))
  holdout = 0.5
}
include { source = "../parts/growth.hcl" }

# The seed picks only the sets to start from, so the held-out sets are the same in every run. To beat a null is to hold half as many again.
locals { margin = 1.5 }
check "growth_beats_no_growth" {
  condition = local.grown.covered.value > local.margin * local.ungrown.covered.value
  message   = "The grown simplices hold few more held-out sets than the ungrown ones."
}
check "growth_beats_frequent_tokens" {
  condition = local.grown.covered.value > local.margin * local.grown.baseline.value
  message   = "The grown simplices hold few more held-out sets than as many frequent tokens."
}
check "no_growth_does_not" {
  condition = local.ungrown.covered.value <= local.margin * local.grown.baseline.value
  message   = "The ungrown sets beat the frequent tokens. Are the held-out sets among them?"
}

output "coverage" { value = local.grown.covered.value }
output "ungrown_coverage" { value = local.ungrown.covered.value }
output "baseline_coverage" { value = local.grown.baseline.value }
