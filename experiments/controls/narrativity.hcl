# A control for narrativity.hcl. A small model cannot say True or False, but it can complete a statement from memory of the chapter.
include { source = "../parts/chapters.hcl" }
variable "dataset" { default = "../data/events.json" }
variable "limit" { default = 10 } # chapters

# The ending of a true statement must be likelier than that of a false one after the chapter, and not without it.
score "cloze" {
  over = table.drawn
  cross = {
    question = row.questions
    given    = ["nothing", "chapter", "interference"]
  }
  filter = row.given != "interference" || !row.question.truth
  model  = model.lm
  prompt = join("\n\n", compact([row.given == "nothing" ? "" : row.linked, row.given == "interference" ? row.after.RI : "",
  "In short, ${trimsuffix(row.question.statement, " ${row.question.ending}.")}"]))
  continuation = " ${row.question.ending}"
}
metric "cloze" {
  over   = score.cloze
  filter = row.given != "interference"
  kind   = "auroc"
  score  = row.cloze.log_prob
  label  = row.question.truth
  within = row.question.element
  by     = { given = row.given }
}
check "the_chapter_is_remembered" {
  condition = metric.cloze.value.chapter > 0.75
  message   = "After the chapter, true endings should be likelier than false ones."
}
check "the_questions_give_nothing_away" {
  # By chance, an AUROC of n rows in two equal classes has a standard error of about 1 / sqrt(3n). This allows 3.5 of those.
  condition = abs(metric.cloze.value.nothing - 0.5) < 3.5 / sqrt(3 * 10 * var.limit)
  message   = "With no chapter, true and false endings should be alike."
}

# Related interference must make the false endings likelier.
metric "lure" {
  over     = score.cloze
  filter   = row.given != "nothing" && !row.question.truth
  score    = row.cloze.log_prob
  by       = { given = row.given }
  baseline = { given = "chapter" }
}
check "related_events_mislead" {
  condition = metric.lure.difference.interference.low > ln(2)
  message   = "Related interference should at least double the probability of a false ending."
}

# The paper's True-or-False question must lean towards an answer that is given away just before it.
score "told" {
  over     = table.drawn
  cross    = { question = row.questions, key = ["True", "False"] }
  filter   = row.chapter < 3
  model    = model.lm
  prompt   = as_text(["The answer to the next question is ${row.key}."], row.question.statement)
  messages = as_chat(["The answer to the next question is ${row.key}."], row.question.statement)
  choices  = local.answers
}
metric "told" {
  over     = score.told
  score    = margin(row.told)
  by       = { key = row.key }
  baseline = { key = "False" }
  cluster  = row.question.statement
}
check "a_given_answer_is_read" {
  condition = metric.told.difference["True"].low > 0
  message   = "True minus False should rise when the prompt gives the answer as True."
}

output "cloze_auroc" { value = metric.cloze.value }
output "lure" { value = metric.lure.difference.interference.value }
output "told" { value = metric.told.difference["True"].value }
