# Step 3 of simplicial.hcl, which its control shares. Σ⁺ grows from the training sets of candidates.next, and is tested on the others.
# Its null is the same starting sets with no growth.
variable "simplices" { default = 1800 }
variable "cycles" { default = 10 }
variable "add" { default = 30 }
variable "overlap" { default = 15 }
variable "min_size" { default = 150 }
variable "penalty" { default = 1 }
variable "weight_power" { default = 0.5 }

complex "plus" {
  for_each     = { grown = var.cycles, ungrown = 0 }
  sets         = candidates.next.train
  simplices    = var.simplices
  cycles       = each.value
  add          = var.add
  overlap      = var.overlap
  min_size     = var.min_size
  penalty      = var.penalty
  weight_power = var.weight_power
}
coverage "unseen" {
  for_each = complex.plus
  complex  = each.value
  sets     = candidates.next.test
  at       = [for share in [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1] : ceil(share * var.simplices - 1e-9)]
}
locals {
  grown   = highest(coverage.unseen["grown"], "simplices")
  ungrown = highest(coverage.unseen["ungrown"], "simplices")
}
