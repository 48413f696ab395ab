# A model grades each answer by the gold ones. It is right if the grader finds yes likelier than no, or if a hosted one says yes.
variable "answered" {} # a table with the columns question, answers and answer.text
variable "model" {}
variable "template" {
  default = join("\n", [
    "Question: %s\nCorrect answers: %s\nProposed answer: %s",
    "Does the proposed answer mean the same as a correct answer? Respond with yes or no.",
  ])
}
variable "max_tokens" { default = 256 } # of a hosted grader's reply, with any thinking
function "question" {
  params = [question, answers, proposed]
  result = format(var.template, question, join("; ", slice(answers, 0, min(10, length(answers)))), proposed)
}
score "grade" {
  for_each = var.model.hosted ? [] : ["local"]
  over     = var.answered
  model    = var.model
  prompt   = question(row.question, row.answers, row.answer.text)
  chat     = var.model.chat
  choices  = formatlist(var.model.chat ? "%s" : " %s", ["yes", "Yes", "no", "No"])
  derive   = { approved = row.grade[0].share + row.grade[1].share > 0.5 }
}
generate "grade" {
  for_each   = var.model.hosted ? ["hosted"] : []
  over       = var.answered
  model      = var.model
  prompt     = question(row.question, row.answers, row.answer.text)
  max_tokens = var.max_tokens
  verdicts   = ["yes", "no"]
}

# A refusal is no grade, so its row is left out. The rows that remain stand for the rest only if those are few.
table "graded" {
  for_each = generate.grade
  over     = each.value
  filter   = row.grade.verdict != null
  derive   = { approved = row.grade.verdict == "yes" }
}
locals { ungraded = var.model.hosted ? length(var.answered) - length(table.graded["hosted"]) : 0 }
check "graded" {
  for_each  = generate.grade
  condition = local.ungraded <= length(var.answered) / 10
  message   = "The grader said neither yes nor no to ${local.ungraded} of ${length(var.answered)} answers, which the results leave out."
}
output "table" { value = values(merge(score.grade, table.graded))[0] }
output "ungraded" { value = local.ungraded }
