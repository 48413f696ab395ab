# The geometry of next-token prediction (Ishimine et al.). In any context a model finds only a few tokens likely. Take each
# such set as a simplex. New ones keep appearing, so grow larger simplices, and ask how many unseen sets they hold.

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
  fitted = { for name, law in local.laws : name => [for p in law.points : p if name == "heaps" || p[1] > 1] }
  fits   = { for name, points in local.fitted : name => linear_fit([for p in points : ln(p[0])], [for p in points : ln(p[1])]) }
}

# 3. Σ⁺ grows from the training windows, and is tested on the others, beside the sets that it grew from.
include { source = "parts/growth.hcl" }
output "coverage" { value = local.grown.covered.value }
output "ungrown_coverage" { value = local.ungrown.covered.value }
output "baseline_coverage" { value = local.grown.baseline.value }
output "near" { value = local.grown.near.value }
output "ungrown_near" { value = local.ungrown.near.value }
output "baseline_near" { value = local.grown.baseline_near.value }
output "mean_size" { value = local.grown.mean_size }
output "heaps_beta" { value = local.fits.heaps.slope }
output "heaps_k" { value = try(exp(local.fits.heaps.intercept), null) }
output "zipf" { value = { sets = local.fits.sets, tokens = local.fits.tokens } }
output "contexts" { value = candidates.next.contexts }

# Figures.
table "vertices" {
  over = census.all.tokens
  filter = (length(var.vertices) > 0 ? contains(var.vertices, row.text)
  : row.rank > length(census.all.tokens) / 40 && can(regex("^ ?[\\pL\\pN]+$", row.text)))
  sort_by = row.rank
  limit   = length(var.vertices) > 0 ? 64 : 30
}
locals { stops = { for key, share in { a = 0.01, b = 0.1, c = 1 } : key => ceil(share * candidates.next.contexts) } }
faces "few" {
  sets = candidates.next
  ids  = rows(table.vertices)[*].id
  at   = values(local.stops)
}
plot "complex" {
  for_each = ["a", "b", "c"]
  over     = faces.few
  filter   = row.contexts == local.stops[each.key]
  kind     = "complex"
  members  = row.words
  weight   = row.count
  vertices = rows(table.vertices)[*].text
  title    = "${local.stops[each.key]} contexts"
}
table "two" { cross = { context = var.contexts } }
score "two" {
  over   = table.two
  model  = model.lm
  prompt = row.context
  top    = var.top_k
  derive = { shares = var.renormalize ? softmax(row.two.top[0][*].log_prob) : [for t in row.two.top[0] : exp(t.log_prob)] }
}
plot "venn" {
  over    = score.two
  kind    = "venn"
  series  = "${row.context} …"
  members = slice(row.two.top[0][*].text, 0, nucleus(row.shares, var.top_p))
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
  derive   = { fitted = try(exp(local.fits[each.key].intercept) * pow(row.point[0], local.fits[each.key].slope), null) }
  filter   = row.series == "Measured" || contains(local.fitted[each.key], row.point)
}
plot "laws" {
  for_each = table.laws
  over     = each.value
  x        = row.point[0]
  y        = row.series == "Measured" ? row.point[1] : row.fitted
  series   = row.series
  x_log    = true
  y_log    = true
  title    = try(format("Exponent %.2f, R² %.3f", local.fits[each.key].slope, local.fits[each.key].r2), "Too few points to fit")
  x_label  = local.laws[each.key].x
  y_label  = local.laws[each.key].y
}
table "series" {
  for_each = { "Grown simplices" = "grown", "Ungrown sets" = "ungrown", "Frequent tokens" = "grown" }
  over     = coverage.unseen[each.value]
  select = {
    series = each.key, simplices = row.simplices, size = each.key == "Frequent tokens" ? row.max_size : row.mean_size
    inside = each.key == "Frequent tokens" ? row.baseline : row.covered, near = each.key == "Frequent tokens" ? row.baseline_near : row.near
  }
}
table "coverage" { concat = values(table.series) }
plot "coverage" {
  over    = table.coverage
  x       = row.simplices
  y       = row.inside
  series  = row.series
  x_log   = true
  y_label = "Held-out sets inside one"
}
table "overlaps" {
  over      = coverage.unseen["grown"].overlaps
  group_by  = { size_of_a_held_out_set = 3 * floor(row.size / 3), most_shared_with_a_simplex = 3 * floor(row.shared / 3) }
  aggregate = { sets = sum(row.count) }
}
plot "overlaps" {
  over        = table.overlaps
  kind        = "heatmap"
  x           = row.size_of_a_held_out_set
  y           = row.most_shared_with_a_simplex
  value       = log(row.sets, 10)
  value_label = "Sets, as a power of ten"
}
table "best" {
  over     = complex.plus["grown"]
  filter   = row.size > var.min_size
  sort_by  = [-row.closeness, row.index]
  limit    = 1
  limit_by = row.words[0]
}
include { source = "parts/simplicial.hcl" } # settings and the report
