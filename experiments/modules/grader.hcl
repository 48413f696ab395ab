# A model grades each answer against the gold ones. The answer is right if the grader finds yes likelier than no.
variable "answered" {} # a table with the columns question, answers and answer.text
variable "model" {}
variable "template" {
  default = join("\n", [
    "Question: %s\nCorrect answers: %s\nProposed answer: %s",
    "Does the proposed answer mean the same as a correct answer? Respond with yes or no.",
  ])
}
score "grade" {
  over    = var.answered
  model   = var.model
  prompt  = format(var.template, row.question, join("; ", slice(row.answers, 0, min(10, length(row.answers)))), row.answer.text)
  chat    = var.model.chat
  choices = formatlist(var.model.chat ? "%s" : " %s", ["yes", "Yes", "no", "No"])
  derive  = { approved = row.grade[0].share + row.grade[1].share > 0.5 }
}
output "table" { value = score.grade }
