# Does telling events as a story protect a model's memory of them (Otani and Murayama)?
include { source = "parts/chapters.hcl" } # steps 1 to 3: events, questions about them, and interference

# 4. The story is the writer's first that holds every element of every event, or else the linked templates.
generate "stories" {
  for_each   = model.writer
  over       = table.drawn
  model      = each.value
  prompt     = format(var.writer_template, join("\n", row.sentences))
  chat       = each.value.chat
  max_tokens = 800
  sampling   = { n = var.attempts, temperature = 0.7 }
}
table "chapters" {
  over = try(generate.stories["writer"], table.drawn)
  derive = {
    written = [for story in try(row.stories, []) : story.text
    if story.finish != "length" && count([for part in flatten([for e in row.events : values(e)]) : !strcontains(story.text, part)]) == 0]
    passages = { high = try(row.written[0], row.linked), low = row.shuffled }
  }
  select = {
    chapter  = row.chapter, events = row.events, sentences = row.sentences, questions = row.questions, written = length(row.written)
    passages = row.passages, after = row.after
  }
}

# 5. Answer, and see where the last layer looks as it does so.
score "recall" {
  over     = table.chapters
  cross    = { narrativity = ["high", "low"], interference = ["NI", "MI", "UI", "RI"], question = row.questions }
  model    = model.lm
  prompt   = as_text([row.passages[row.narrativity], row.after[row.interference]], row.question.statement)
  messages = as_chat([row.passages[row.narrativity], row.after[row.interference]], row.question.statement)
  choices  = local.answers
  capture = { attention = { site = "attention_weights", layers = [-1], token = "last_prompt", label = {
    time         = { spans = row.events[*].time, within = row.passages[row.narrativity] }
    place        = { spans = row.events[*].place, within = row.passages[row.narrativity] }
    entity       = { spans = [row.events[0].entity], within = row.passages[row.narrativity] }
    content      = { spans = row.events[*].content, within = row.passages[row.narrativity] }
    interference = { spans = compact([row.after[row.interference]]) }
  } } }
  derive = {
    condition = "${row.interference}_${row.narrativity}", margin = margin(row.recall)
    said      = row.margin > 0, right = row.said == row.question.truth
  }
}

# 6. Two nulls: the questions with no chapter, and under RI a second shuffle, which is no more of a story than the first.
score "nulls" {
  over = table.chapters
  cross = {
    question = row.questions
    instead = [{ name = "none", interference = "NI", passage = "" },
    { name = "reshuffled", interference = "RI", passage = join(" ", shuffle(row.sentences, [var.seed, row.chapter, "again"])) }]
  }
  model    = model.lm
  prompt   = as_text([row.instead.passage, row.after[row.instead.interference]], row.question.statement)
  messages = as_chat([row.instead.passage, row.after[row.instead.interference]], row.question.statement)
  choices  = local.answers
  derive = {
    narrativity = row.instead.name, interference = row.instead.interference
    margin      = margin(row.nulls), right = (row.margin > 0) == row.question.truth
  }
}
table "compared" { concat = [score.recall, score.nulls] }

# 7. The AUROC of True-minus-False still tells something of a model that always gives one answer.
metric "accuracy" {
  over  = score.recall
  score = row.right
  by    = { condition = row.condition }
}
metric "others" {
  for_each = ["macro_precision", "macro_recall", "macro_f1", "auroc"]
  over     = score.recall
  kind     = each.key
  score    = each.key == "auroc" ? row.margin : row.said ? 1 : 0
  label    = row.question.truth
  by       = { condition = row.condition }
}
metric "advantage" {
  over     = table.compared
  score    = row.right
  by       = { narrativity = row.narrativity, interference = row.interference }
  baseline = { narrativity = "low" }
  cluster  = row.chapter
}
metric "elements" {
  over  = score.recall
  score = row.right
  by    = { name = row.question.element, condition = row.condition }
}
metric "attention" {
  over  = score.recall
  score = row.recall[0].attention.shares
  by    = { condition = row.condition }
}
locals { written = count([for chapter in rows(table.chapters) : chapter.written > 0]) }
output "accuracy" { value = metric.accuracy.value }
output "macro_f1" { value = metric.others["macro_f1"].value }
output "auroc" { value = metric.others["auroc"].value }
output "high_minus_low" { value = { for interference, gain in metric.advantage.difference.high : interference => gain.value } }
output "no_chapter_accuracy" { value = metric.advantage.value.none.NI }
output "reshuffled_minus_low" { value = metric.advantage.difference.reshuffled.RI.value }
output "attention" { value = metric.attention.value }
output "written_chapters" { value = local.written }

# Figures.
plot "conditions" {
  for_each = { elements = [metric.elements, "Accuracy"], attention = [metric.attention, "Share of attention"] }
  over     = each.value[0]
  filter   = row.name != "other"
  y_label  = each.value[1]
}
report {
  title = "Narrativity and recall"
  description = join(" ", ["A model wrote ${local.written} of ${var.limit} chapters, and templates the rest. Interference is none (NI),",
  "meaningless (MI), unrelated (UI) or related (RI). Intervals are 95% bootstrap intervals over chapters."])
  headline "Answers that are True" { value = count(rows(score.recall)[*].said) / length(score.recall) }
  headline "Accuracy under NI, low" { value = metric.advantage.estimate.low.NI }
  headline "Its null: no chapter" { value = metric.advantage.estimate.none.NI }
  headline "Accuracy under RI, high minus low" { value = metric.advantage.difference.high.RI }
  headline "Its null: reshuffled minus low" { value = metric.advantage.difference.reshuffled.RI }
  section "Recall" { metrics = merge({ Accuracy = metric.accuracy }, metric.others) }
  section "Each telling against low narrativity" { metrics = { Accuracy = metric.advantage } }
  section "Accuracy by element" { plot = plot.conditions["elements"] }
  section "Attention of the last layer" {
    plot = plot.conditions["attention"]
    over = metric.attention
  }
  section = { Chapters = { over = table.chapters, limit = 3, columns = merge(row.passages, { related = row.after.RI }) } }
}

# Settings.
variable "writer" { default = null }                # a chat model that tells the stories; by default, templates do
variable "dataset" { default = "data/events.json" } # the vocabularies
variable "limit" { default = 20 }                   # chapters
variable "attempts" { default = 4 }                 # of the writer, for each chapter
variable "writer_template" {
  default = join(" ", ["Tell these events as one story, in order, in which each leads to the next.",
  "Copy every date, place, name and event exactly as it is written.\n\n%s"])
}
model "writer" {
  for_each = var.writer == null ? [] : ["writer"]
  source   = var.writer
}
