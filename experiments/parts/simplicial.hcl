# The settings and the report of simplicial.hcl.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "dataset" { default = "data/essays.txt" } # text files, or any others with a column of text
variable "column" { default = "text" }
variable "limit" { default = 50000 } # contexts
variable "window" { default = 256 }
variable "holdout" { default = 0.25 }
variable "top_k" { default = 150 }
variable "top_p" { default = 0.99 }
variable "renormalize" { default = true }
variable "save" { default = false }
variable "seed" { default = 0 }
variable "simplices" { default = 1800 }
variable "cycles" { default = 10 }
variable "add" { default = 30 }
variable "overlap" { default = 15 }
variable "min_size" { default = 150 }
variable "penalty" { default = 1 }
variable "weight_power" { default = 0.5 }
variable "vertices" { default = [] } # the tokens to draw; by default, 30 of middling frequency
variable "contexts" { default = ["Above all, I really", "On the radio they played some"] }
experiment { seed = var.seed }
model "lm" { source = var.model }
corpus "text" {
  source = var.dataset
  column = var.column
  format = can(regex("(?i)\\.txt(\\.gz|\\.zst)?$", var.dataset)) ? "paragraphs" : null
  unwrap = can(regex("(?i)\\.txt(\\.gz|\\.zst)?$", var.dataset))
}
report {
  title       = "The simplicial complex of next tokens"
  description = "${candidates.next.train.contexts} contexts train and ${candidates.next.test.contexts} test. Intervals are over windows."
  headline "Coverage" { value = local.whole.covered }
  headline "Coverage by frequent tokens" { value = local.whole.baseline }
  headline "Mean size of a simplex" { value = local.whole.mean_size }
  headline "Heaps' β" { value = local.fits.heaps.slope }
  section = {
    "Coverage of held-out contexts" = { plot = [plot.coverage, plot.overlaps], over = coverage.unseen, columns = {
      Simplices = row.simplices, "Mean size" = row.mean_size, Largest = row.max_size, Coverage = row.covered, Frequent = row.baseline
    } }
    "The simplices of greatest closeness, one for each first word" = { over = table.best, limit = 20, columns = {
      Closeness = row.closeness, Size = row.size, "Sets inside" = row.inside, Words = [row.words]
    } }
  }
  section "The complex on a few tokens" { plot = values(plot.complex) }
  section "Two contexts" { plot = plot.venn }
  section "Dimensions" { plot = plot.dimensions }
  section "Heaps' and Zipf's laws" { plot = values(plot.laws) }
}
