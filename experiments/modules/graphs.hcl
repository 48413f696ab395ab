# Functions of a weighted graph of samples, to include. Its matrix has the axes a and b.
function "square" {
  params = [list, size]
  result = tensor(chunklist(list, size), ["a", "b"])
}
function "symmetric" {
  params = [m]
  result = (m + rename(m, { a = "b", b = "a" })) / 2
}
function "identity" {
  params = [m]
  result = coordinates(m, "a") == coordinates(m, "b")
}
function "scaled" { # each entry, over the roots of its row's and its column's size
  params = [m, size]
  result = m / sqrt(size * rename(size, { a = "b" }))
}

# The graph scores (Lin et al., 2024) read the spectrum of the normalised Laplacian.
function "spectrum" {
  params = [weights]
  result = eigen(identity(weights) - scaled(weights, sum(weights, "b")), "a", "b")
}
function "eccentricity" {
  params = [spectrum]
  result = norm((spectrum.vectors - mean(spectrum.vectors, "a")) * (spectrum.values < 0.9))
}

# Kernel language entropy (Nikitin et al., 2024) is von Neumann's entropy of the graph's heat kernel, as a share of the most that it can be.
function "heat_kernel" {
  params = [weights]
  result = matrix_exp(eigen(-0.3 * (identity(weights) * sum(weights, "b") - weights), "a", "b"))
}
function "matrix_exp" {
  params = [spectrum]
  result = dot(spectrum.vectors * exp(spectrum.values), rename(spectrum.vectors, { a = "b" }), "component")
}
function "kernel_entropy" {
  params = [kernel]
  result = evenness(eigen(scaled(kernel, sum(kernel * identity(kernel), "b")), "a", "b").values / shape(kernel).a)
}
function "evenness" {
  params = [shares]
  result = -sum(where(shares > 0, shares * ln(shares), 0)) / ln(shape(shares).component)
}
