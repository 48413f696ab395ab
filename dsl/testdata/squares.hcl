variable "limit" { default = 10 }

table "numbers" {
  cross = { n = range(var.limit) }
}

metric "square" {
  over  = table.numbers
  kind  = "mean"
  score = row.n * row.n
}

output "mean_square" { value = metric.square.value }
