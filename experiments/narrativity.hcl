# Does telling events as a story protect a model's memory of them (Otani and Murayama)?

# 1. A chapter is ten events of one protagonist, in order of time. No other element comes twice.
table "drawn" {
  cross = { chapter = range(var.limit) }
  derive = {
    year     = choice(range(1990, 2020), [var.seed, row.chapter, "year"])
    entities = shuffle(distinct(local.words.entities), [var.seed, row.chapter, "entity"])
    places   = shuffle(distinct(local.words.places), [var.seed, row.chapter, "place"])
    contents = shuffle(distinct(local.words.contents), [var.seed, row.chapter, "content"])
    events = [for i in range(10) : {
      time = date(i, row.year, [var.seed, row.chapter, i]), place = row.places[i], entity = row.entities[0], content = row.contents[i]
    }]
    sentences = [for e in row.events : tell(local.plain, e)]
    shuffled  = shuffle(row.sentences, [var.seed, row.chapter, "order"])
    linked    = [for i, e in row.events : tell(local.links[i == 0 ? 0 : 1 + (i + row.chapter) % 4], e)]
  }
}

# 2. The story is the writer's first that holds every element of every event, or else the linked templates.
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
    passages   = { high = try(row.written[0], join(" ", row.linked)), low = join(" ", row.shuffled) }
    new_places = slice(row.places, 10, length(row.places)), new_contents = slice(row.contents, 10, length(row.contents))
    noises = [for i in range(var.interference_length) : {
      MI = "${join(" ", slice(shuffle(local.words.nonsense, [var.seed, row.chapter, i]), 0, 8))}."
      UI = element(shuffle(local.words.unrelated, [var.seed, row.chapter]), i)
      RI = tell(local.plain, { # a related event has the protagonist, a later year, and either a place or a content of the chapter
        time    = date(i, row.year + 1 + floor(i / 12), [var.seed, row.chapter, i, "related"]), entity = row.entities[0]
        place   = choice(i % 2 == 0 ? row.events[*].place : row.new_places, [var.seed, row.chapter, i, "place"])
        content = choice(i % 2 == 1 ? row.events[*].content : row.new_contents, [var.seed, row.chapter, i, "content"])
      })
    }]
    noise = { for kind in ["NI", "MI", "UI", "RI"] : kind => kind == "NI" ? "" : join(" ", row.noises[*][kind]) }
    # Every other question is false: one element is another event's, or another person.
    aims = [for i in range(10) : element(["time", "place", "entity", "content"], row.chapter + floor(i / 2))]
    questions = [for i, e in shuffle(row.events, [var.seed, row.chapter, "asked"]) : {
      element = row.aims[i], truth = i % 2 == 0
      statement = tell(local.statements[row.aims[i]], merge(e, i % 2 == 0 ? {} : { (row.aims[i]) = choice(
        [for other in row.aims[i] == "entity" ? row.entities : row.events[*][row.aims[i]] : other if other != e[row.aims[i]]],
      [var.seed, row.chapter, i, "false"]) }))
    }]
  }
  select = { events = row.events, questions = row.questions, written = length(row.written), passages = row.passages, after = row.noise }
}

# 3. Answer, and see where the last layer looks as it does so.
score "recall" {
  over  = table.chapters
  cross = { narrativity = ["high", "low"], interference = ["NI", "MI", "UI", "RI"], question = row.questions }
  model = model.lm
  prompt = "${format(var.template, join("\n\n", compact([row.passages[row.narrativity], row.after[row.interference]])),
  row.question.statement)}${model.lm.chat ? "" : "\nAnswer:"}"
  chat    = model.lm.chat
  choices = formatlist(model.lm.chat ? "%s" : " %s", ["True", "False"])
  capture = { attention = { site = "attention_weights", layers = [-1], token = "last_prompt", label = {
    time         = { spans = row.events[*].time, within = row.passages[row.narrativity] }
    place        = { spans = row.events[*].place, within = row.passages[row.narrativity] }
    entity       = { spans = [row.events[0].entity], within = row.passages[row.narrativity] }
    content      = { spans = row.events[*].content, within = row.passages[row.narrativity] }
    interference = { spans = compact([row.after[row.interference]]) }
  } } }
  derive = {
    condition = "${row.interference}_${row.narrativity}", margin = row.recall[0].log_prob - row.recall[1].log_prob
    said      = row.margin > 0, right = row.said == row.question.truth
  }
}

# 4. The AUROC of True-minus-False still tells something of a model that always gives one answer.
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
  over     = score.recall
  score    = row.right
  by       = { narrativity = row.narrativity, interference = row.interference }
  baseline = { narrativity = "low" }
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
  headline "Accuracy under RI, high minus low" { value = metric.advantage.difference.high.RI }
  section "Recall" { metrics = merge({ Accuracy = metric.accuracy }, metric.others) }
  section "High minus low narrativity" { metrics = { Accuracy = metric.advantage } }
  section "Accuracy by element" { plot = plot.conditions["elements"] }
  section "Attention of the last layer" {
    plot = plot.conditions["attention"]
    over = metric.attention
  }
  section = { Chapters = { over = table.chapters, limit = 3, columns = merge(row.passages, { related = row.after.RI }) } }
}

# Settings and wording. A template takes an event's time, place, entity and content, and a statement ends with the element that it tests.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "writer" { default = null }                # a chat model that tells the stories; by default, templates do
variable "dataset" { default = "data/events.json" } # the vocabularies
variable "limit" { default = 20 }                   # chapters
variable "interference_length" { default = 10 }     # sentences
variable "attempts" { default = 4 }                 # of the writer, for each chapter
variable "seed" { default = 0 }
variable "template" { default = "%s\n\nTrue or False: %s" } # the text, and a statement
variable "writer_template" {
  default = join(" ", ["Tell these events as one story, in order, in which each leads to the next.",
  "Copy every date, place, name and event exactly as it is written.\n\n%s"])
}
experiment { seed = var.seed }
model "lm" { source = var.model }
model "writer" {
  for_each = var.writer == null ? [] : ["writer"]
  source   = var.writer
}
dataset "words" {
  source = var.dataset
  orient = "records" # one row of lists, even if they have one length
}
locals {
  words  = rows(dataset.words)[0]
  months = words("January February March April May June July August September October November December")
  plain  = "At %[2]s on %[1]s, %[3]s attended the %[4]s."
  links = ["It all began on %[1]s, when %[3]s attended the %[4]s at %[2]s.", "That led %[3]s to the %[4]s at %[2]s on %[1]s.",
    "Inspired by it, %[3]s went on to the %[4]s at %[2]s on %[1]s.", "A friend met there brought %[3]s to the %[4]s at %[2]s on %[1]s.",
  "Because of this, on %[1]s, %[3]s joined the %[4]s at %[2]s."]
  statements = {
    time   = "%[3]s was at the %[4]s at %[2]s on %[1]s.", place = "on %[1]s, %[3]s was at the %[4]s at %[2]s."
    entity = "on %[1]s, the %[4]s at %[2]s was attended by %[3]s.", content = "on %[1]s at %[2]s, %[3]s was at the %[4]s."
  }
}
function "tell" {
  params = [template, event]
  result = format(template, event.time, event.place, event.entity, event.content)
}
function "date" {
  params = [month, year, seed]
  result = "${element(local.months, month)} ${choice(range(1, 29), seed)}, ${year}"
}
