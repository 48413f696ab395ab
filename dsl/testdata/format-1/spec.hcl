dataset "numbers" { source = "numbers.csv" }

metric "mean" {
  over  = dataset.numbers
  kind  = "mean"
  score = row.n
}

output "mean" { value = metric.mean.value }
