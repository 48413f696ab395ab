# The geometry of next-token prediction (Ishimine et al.).
#
# In any context a model finds only a few tokens likely. Take each such set as a simplex. New
# ones keep appearing, so grow larger simplices, and ask how many unseen sets they hold.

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

# 1. Σ(C) is the candidate set of every context. A small limit gets short windows, so that some are held out.
candidates "next" {
  corpus      = corpus.text
  model       = model.lm
  limit       = var.limit
  window      = min(var.window, ceil(var.limit / 8))
  holdout     = var.holdout
  top_k       = var.top_k
  top_p       = var.top_p
  renormalize = var.renormalize
  save        = var.save
}

census "all" { sets = candidates.next }

# 2. Power laws are lines on log-log axes. A set seen once says nothing of its frequency, so Zipf's fit leaves it out.
table "token_ranks" {
  over     = census.all.tokens
  sort_by  = row.rank
  limit    = 1
  limit_by = floor(20 * log(row.rank, 10))
}

locals {
  laws = {
    heaps  = { x = "Contexts", y = "Distinct sets", points = [for r in rows(census.all.growth) : [r.contexts, r.distinct]] }
    sets   = { x = "Rank of a set", y = "Contexts", points = [for r in rows(census.all.ranks) : [r.rank, r.count]] }
    tokens = { x = "Rank of a token", y = "Contexts", points = [for r in rows(table.token_ranks) : [r.rank, r.count]] }
  }
  fitted = { for name in ["heaps", "sets", "tokens"] : name => [for p in local.laws[name].points : p if name == "heaps" || p[1] > 1] }
  fits   = { for name in ["heaps", "sets", "tokens"] : name => linear_fit([for p in local.fitted[name] : ln(p[0])], [for p in local.fitted[name] : ln(p[1])]) }
}

# 3. Σ⁺ grows from the training windows, and is tested on the others.
complex "plus" {
  sets         = candidates.next.train
  simplices    = var.simplices
  cycles       = var.cycles
  add          = var.add
  overlap      = var.overlap
  min_size     = var.min_size
  penalty      = var.penalty
  weight_power = var.weight_power
}

coverage "unseen" {
  complex = complex.plus
  sets    = candidates.next.test
  at      = [for share in [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1] : ceil(share * var.simplices - 1e-9)]
}

table "large" {
  over      = coverage.unseen.overlaps
  filter    = row.size >= var.overlap
  derive    = { near = row.shared >= var.overlap ? row.count : 0 }
  aggregate = { share = sum(row.near) / max(1, sum(row.count)), any = length(row.count) > 0 }
}

locals {
  whole = highest(coverage.unseen, "simplices")
  near  = try([for r in rows(table.large) : r.share if r.any][0], null)
}

output "coverage" { value = local.whole.covered.value }
output "baseline_coverage" { value = local.whole.baseline.value }
output "mean_size" { value = local.whole.mean_size }
output "near" { value = local.near }
output "heaps_beta" { value = local.fits.heaps.slope }
output "heaps_k" { value = try(exp(local.fits.heaps.intercept), null) }
output "zipf" { value = { sets = local.fits.sets, tokens = local.fits.tokens } }
output "contexts" { value = candidates.next.contexts }

# 4. Figures.
table "vertices" {
  over    = census.all.tokens
  filter  = length(var.vertices) > 0 ? contains(var.vertices, row.text) : row.rank > length(census.all.tokens) / 40 && can(regex("^ ?[\\pL\\pN]+$", row.text))
  sort_by = row.rank
  limit   = length(var.vertices) > 0 ? 64 : 30
}

locals { stops = [for share in [0.01, 0.1, 1] : ceil(share * candidates.next.contexts)] }

faces "few" {
  sets = candidates.next
  ids  = rows(table.vertices)[*].id
  at   = local.stops
}

plot "complex" {
  for_each = { a = 0, b = 1, c = 2 }
  over     = faces.few
  filter   = row.contexts == local.stops[each.value]
  kind     = "complex"
  members  = row.words
  weight   = row.count
  vertices = rows(table.vertices)[*].text
  title    = "${local.stops[each.value]} contexts"
}

table "two" { cross = { context = var.contexts } }

score "two" {
  over         = table.two
  model        = model.lm
  prompt       = row.context
  continuation = " the"
  top          = var.top_k
}

plot "venn" {
  over    = score.two
  kind    = "venn"
  series  = "${row.context} …"
  members = slice(row.two.top[0][*].text, 0, nucleus(var.renormalize ? softmax(row.two.top[0][*].log_prob) : [for t in row.two.top[0] : exp(t.log_prob)], var.top_p))
}

plot "dimensions" {
  over    = census.all.sizes
  kind    = "histogram"
  x       = row.size - 1
  weight  = row.count
  bins    = ceil(var.top_k / 3)
  x_label = "Dimension"
  y_label = "Contexts"
}

table "laws" {
  for_each = ["heaps", "sets", "tokens"]
  cross    = { point = local.laws[each.key].points, series = ["Measured", "Power law"] }
}

plot "laws" {
  for_each = table.laws
  over     = each.value
  filter   = row.series == "Measured" || contains(local.fitted[each.key], row.point)
  x        = row.point[0]
  y        = row.series == "Measured" ? row.point[1] : try(exp(local.fits[each.key].intercept) * pow(row.point[0], local.fits[each.key].slope), null)
  series   = row.series
  x_log    = true
  y_log    = true
  title    = try(format("Exponent %.2f, R² %.3f", local.fits[each.key].slope, local.fits[each.key].r2), "Too few points to fit")
  x_label  = local.laws[each.key].x
  y_label  = local.laws[each.key].y
}

table "coverage" {
  over  = coverage.unseen
  cross = { series = ["Grown simplices", "Frequent tokens"] }
}

plot "coverage" {
  over    = table.coverage
  x       = row.simplices
  y       = row.series == "Grown simplices" ? row.covered : row.baseline
  series  = row.series
  x_log   = true
  x_label = "Simplices"
  y_label = "Held-out sets inside one"
}

table "overlaps" {
  over      = coverage.unseen.overlaps
  group_by  = { x = 3 * floor(row.size / 3), y = 3 * floor(row.shared / 3) }
  aggregate = { sets = sum(row.count) }
}

plot "overlaps" {
  over        = table.overlaps
  kind        = "heatmap"
  x           = row.x
  y           = row.y
  value       = log(row.sets, 10)
  x_label     = "Size of a held-out set"
  y_label     = "Most tokens shared with a simplex"
  value_label = "Sets, as a power of ten"
}

table "best" {
  over     = complex.plus
  filter   = row.size > var.min_size
  sort_by  = [-row.closeness, row.index]
  limit    = 1
  limit_by = row.words[0]
}

report {
  title       = "The simplicial complex of next tokens"
  description = "${candidates.next.train.contexts} contexts train and ${candidates.next.test.contexts} test. Intervals are 95% bootstrap intervals over windows."

  headline "Coverage" { value = local.whole.covered }
  headline "Coverage by frequent tokens" { value = local.whole.baseline }
  headline "Mean size of a simplex" { value = local.whole.mean_size }
  headline "Heaps' β" { value = local.fits.heaps.slope }

  section "Coverage of held-out contexts" {
    plot    = [plot.coverage, plot.overlaps]
    over    = coverage.unseen
    columns = { Simplices = row.simplices, "Mean size" = row.mean_size, Largest = row.max_size, Coverage = row.covered, "Frequent tokens" = row.baseline }
  }
  section "The simplices of greatest closeness" {
    text    = "Of those with the same first word, only the best is shown."
    over    = table.best
    limit   = 20
    columns = { Closeness = row.closeness, Size = row.size, "Sets inside" = row.inside, Words = [row.words] }
  }
  section "The complex on a few tokens" { plot = values(plot.complex) }
  section "Two contexts" { plot = plot.venn }
  section "Dimensions" { plot = plot.dimensions }
  section "Heaps' and Zipf's laws" { plot = values(plot.laws) }
}
