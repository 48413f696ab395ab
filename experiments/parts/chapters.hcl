# Chapters, the questions about them and the text that interferes: what narrativity.hcl and its control share.
variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "interference_length" { default = 10 }             # sentences
variable "template" { default = "%s\n\nTrue or False: %s" } # the text, and a statement
variable "seed" { default = 0 }
experiment { seed = var.seed }
model "lm" { source = var.model }
dataset "words" {
  source = var.dataset
  orient = "records" # one row of lists, even if they have one length
}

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
    shuffled  = join(" ", shuffle(row.sentences, [var.seed, row.chapter, "order"]))
    linked    = join(" ", [for i, e in row.events : tell(local.links[i == 0 ? 0 : 1 + (i + row.chapter) % 4], e)])

    # 2. Every other question is false: one element is another event's, or another person.
    aims = [for i in range(10) : element(["time", "place", "entity", "content"], row.chapter + floor(i / 2))]
    claims = [for i, e in shuffle(row.events, [var.seed, row.chapter, "asked"]) : merge(e, i % 2 == 0 ? {} : { (row.aims[i]) = choice(
      [for other in row.aims[i] == "entity" ? row.entities : row.events[*][row.aims[i]] : other if other != e[row.aims[i]]],
    [var.seed, row.chapter, i, "false"]) })]
    questions = [for i, claim in row.claims : {
      element = row.aims[i], truth = i % 2 == 0, statement = tell(local.statements[row.aims[i]], claim), ending = claim[row.aims[i]]
    }]

    # 3. A related event is what a question claims, but in a later year, or at a new place if the question tests the time. So it supports
    #    a false statement without making it true. True statements get one too, or having one would give the answer away.
    noises = [for i in range(var.interference_length) : {
      MI = "${join(" ", slice(shuffle(local.words.nonsense, [var.seed, row.chapter, i]), 0, 8))}."
      UI = element(shuffle(local.words.unrelated, [var.seed, row.chapter]), i)
      RI = tell(local.plain, merge(element(row.claims, i), element(row.aims, i) == "time"
        ? { place = element(slice(row.places, 10, length(row.places)), i) }
      : { time = date(i, row.year + 1 + floor(i / 12), [var.seed, row.chapter, i, "related"]) }))
    }]
    after = { for kind in ["NI", "MI", "UI", "RI"] : kind => kind == "NI" ? "" : join(" ", row.noises[*][kind]) }
  }
}

# The reply is begun for the model. Whatever its template, the answer is then its next word, and starts with a space.
function "as_text" {
  params = [texts, statement]
  result = model.lm.chat ? null : "${question(texts, statement)}\nAnswer:"
}
function "as_chat" {
  params = [texts, statement]
  result = model.lm.chat ? [{ role = "user", content = question(texts, statement) }, { role = "assistant", content = "Answer:" }] : null
}
function "question" {
  params = [texts, statement]
  result = trimprefix(format(var.template, join("\n\n", compact(texts)), statement), "\n\n")
}
locals { answers = [" True", " False"] }
function "margin" {
  params = [scores]
  result = scores[0].log_prob - scores[1].log_prob
}

# Wording. A template takes an event's time, place, entity and content, and a statement ends with the element that it tests.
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
