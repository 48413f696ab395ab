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
  headline = {
    "Coverage"                    = { value = local.grown.covered, note = "The share of held-out sets that lie inside a simplex." }
    "Coverage with no growth"     = { value = local.ungrown.covered }
    "Coverage by frequent tokens" = { value = local.grown.baseline, note = "As many as the largest simplex has." }
    "Near"                        = { value = local.grown.near, note = "Large sets with ${var.overlap} tokens in one simplex." }
    "Near with no growth"         = { value = local.ungrown.near }
    "Near the frequent tokens"    = { value = local.grown.baseline_near }
    "Mean size of a simplex"      = { value = local.grown.mean_size, note = format("With no growth, %.0f.", local.ungrown.mean_size) }
    "Heaps' β"                    = { value = local.fits.heaps.slope, note = "It would be 1 if no set ever came twice." }
  }
  section = {
    "Coverage of held-out contexts" = { plot = [plot.coverage, plot.overlaps], over = table.coverage, columns = {
      Series = row.series, Simplices = row.simplices, Size = row.size, Coverage = row.inside, Near = row.near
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
