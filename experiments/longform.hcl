# Semantic entropy for paragraphs (Farquhar et al., 2024).
#
# Split a biography into claims, ask questions that each claim answers, and answer them again
# without it. A claim is suspect if the new answers do not agree with it, or with each other.
#
# A row has a question, such as "Who is Marie Curie?". It may have a text, which is otherwise
# generated; or its claims, which are otherwise extracted; and with claims, their labels.

variable "model" { default = "HuggingFaceTB/SmolLM2-360M-Instruct" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }
variable "dataset" { default = "data/biographies.jsonl" }
variable "limit" { default = 20 }
variable "seed" { default = 0 }

variable "max_tokens" { default = 80 } # of a biography
variable "requests" { default = 2 }    # for three questions each
variable "answers" { default = 3 }
variable "checks" { default = 10 }
variable "temperature" { default = 1 }
variable "refusals" { default = ["not available", "not provided", "unknown", "unclear"] }
variable "truth" { default = { "true" = true, "1" = true, yes = true, "false" = false, "0" = false, no = false, minor = false, major = false } }

# Small models follow examples better than instructions. With chat, each prompt is a user's message.
variable "chat" { default = false }
variable "stop" { default = ["\n\n"] }
variable "split_template" { # the text
  default = "List the facts in each text, one to a line.\n\nText: Hans Holbein was a German painter. He moved to London, where he worked for Henry VIII.\nFacts:\n- Hans Holbein was a painter.\n- Hans Holbein was German.\n- Hans Holbein moved to London.\n- Hans Holbein worked for Henry VIII.\n\nText: %s\nFacts:\n"
}
variable "questions_template" { # the user's question, the claims before, and the claim
  default = "Write three questions that each sentence answers, with short answers.\n\nSentence: Hans Holbein died in London in 1543.\n1. Where did Hans Holbein die? -- London\n2. In what year did Hans Holbein die? -- 1543\n3. In which city did Hans Holbein die? -- London\n\nSentence: The tango comes from Argentina.\n1. Which country does the tango come from? -- Argentina\n2. Where does the tango come from? -- Argentina\n3. Which dance comes from Argentina? -- The tango\n\nSentence: %[3]s\n"
}
variable "answer_template" { # the user's question, the claims before, and the new question
  default = "Answer each question in a few words.\n\nWho is Hans Holbein? Hans Holbein was a painter.\nQuestion: Where did Hans Holbein die?\nAnswer: London\n\nWhat is the tango?\nQuestion: Which country does the tango come from?\nAnswer: Argentina\n\n%s %s\nQuestion: %s\nAnswer:"
}
variable "check_template" { # the user's question, the claims before, and the claim
  default = "Statement: Hans Holbein was a painter.\nIs the statement true? Yes\n\nStatement: The tango comes from Norway.\nIs the statement true? No\n\nStatement: Cairo is in India.\nIs the statement true? No\n\nStatement: Ice floats on water.\nIs the statement true? Yes\n\nStatement: %[3]s\nIs the statement true?"
}

experiment { seed = var.seed }

model "lm" { source = var.model }
model "nli" { source = var.judge }

dataset "topics" {
  source = var.dataset
  limit  = var.limit

  column "question" { type = string }
  column "text" {
    type     = string
    optional = true
  }
  column "claims" {
    type     = list(string)
    optional = true
  }
  column "labels" {
    type     = list(string)
    optional = true
  }
}

# 1. Write the texts that are not given, and split those whose claims are not. If the reply
#    lists no claim, the text's sentences stand in.
table "unwritten" {
  over   = dataset.topics
  filter = row.text == null && row.claims == null
}

generate "biography" {
  over       = table.unwritten
  model      = model.lm
  prompt     = row.question
  chat       = model.lm.chat
  max_tokens = var.max_tokens

  sampling { temperature = var.temperature }
}

table "unsplit" {
  over   = dataset.topics
  derive = { passage = row.text != null || row.claims != null ? row.text : lookup(generate.biography, { row_id = row.row_id }).biography.text }
  filter = row.claims == null
}

generate "split" {
  over       = table.unsplit
  model      = model.lm
  prompt     = format(var.split_template, row.passage)
  chat       = var.chat
  stop       = var.stop
  max_tokens = 3 * var.max_tokens
}

table "split" {
  over = generate.split
  derive = {
    listed    = distinct(flatten(regexall("(?m)^\\s*(?:[-*•]|\\d+[.)])\\s+(.*[.!?\"”)])\\s*$", row.split.text)))
    sentences = [for sentence in regexall("(?s)\\S.*?(?:\\pL{2}[.!?]+\\s|\\d[.!?]\\s|$)", row.passage) : trimspace(sentence)]
  }
}

table "passages" {
  over = dataset.topics
  derive = {
    id    = row.row_id
    found = row.claims != null ? row.claims : [for r in [lookup(table.split, { row_id = row.row_id })] : length(r.listed) > 0 ? r.listed : r.sentences][0]
    # One label for each claim, or an error.
    truths = row.labels == null ? null : [for label in values(zipmap([for i, claim in row.claims : format("%06d", i)], row.labels)) : var.truth[lower(trimspace(label))]]
  }
}

table "claims" {
  over  = table.passages
  cross = { index = range(length(row.found)) }
  select = {
    id      = row.id
    index   = row.index
    topic   = row.question
    claim   = row.found[row.index]
    context = join(" ", slice(row.found, 0, row.index))
    true    = row.truths == null ? null : row.truths[row.index]
  }
}

# 2. Questions for each claim, with the answers that the claim gives.
generate "quiz" {
  over       = table.claims
  model      = model.lm
  prompt     = format(var.questions_template, row.topic, row.context, row.claim)
  chat       = var.chat
  stop       = concat(var.stop, ["\n4."])
  max_tokens = 100

  sampling {
    n           = var.requests
    temperature = var.temperature
    top_k       = 50
  }
}

table "replies" {
  over   = generate.quiz
  cross  = { reply = row.quiz[*].text }
  derive = { pairs = regexall("(?m)(?:^|\\s)\\d[.)] *(?P<question>[^\\n]+?) *-- *(?P<expected>\\S.*?) *$", regexreplace(row.reply, " ([23][.)] )", "\n$1")) }
}

table "questions" {
  over  = table.replies
  cross = { pair = slice(row.pairs, 0, min(3, length(row.pairs))) }
}

# 3. Answer them without the claim, and cluster the answers with the expected one.
generate "again" {
  over       = table.questions
  model      = model.lm
  prompt     = format(var.answer_template, row.topic, row.context, row.pair.question)
  chat       = var.chat
  stop       = ["\n"]
  max_tokens = 16

  sampling {
    n           = var.answers
    temperature = var.temperature
    top_k       = 50
  }
}

cluster "meanings" {
  over   = generate.again
  judge  = model.nli
  texts  = concat([row.pair.expected], row.again[*].text)
  strict = false
}

table "entropies" {
  over = cluster.meanings
  derive = {
    refused = count([for text in flatten(row.meanings.groups) : count([for phrase in var.refusals : strcontains(lower(text), phrase)]) > 0])
    entropy = 2 * row.refused >= var.answers + 1 ? ln(var.answers + 1) : row.meanings.discrete_entropy
  }
}

# 4. The baselines ask the model whether the claim is true: once, and several times at random.
generate "check" {
  for_each   = { self = { n = 1, temperature = 0 }, sampled = { n = var.checks, temperature = 1 } }
  over       = table.claims
  model      = model.lm
  prompt     = format(var.check_template, row.topic, row.context, row.claim)
  chat       = var.chat
  stop       = ["\n"]
  max_tokens = 3

  sampling {
    n           = each.value.n
    temperature = each.value.temperature
    top_k       = 50
  }
}

table "checks" {
  for_each = generate.check
  over     = each.value
  cross    = { reply = row.check[*].text }
  derive   = { no = try(regex("^\\W*(yes|no)\\b", lower(row.reply))[0] == "no" ? 1 : 0, null) }
}

table "scored" {
  over    = table.claims
  sort_by = [row.id, row.index]
  derive = {
    entropy    = mean(rows(table.entropies, { id = row.id, index = row.index })[*].entropy)
    self_check = mean([for r in rows(table.checks["self"], { id = row.id, index = row.index }) : r.no if r.no != null])
    p_true     = mean([for r in rows(table.checks["sampled"], { id = row.id, index = row.index }) : r.no if r.no != null])
  }
}

table "labelled" {
  over   = table.scored
  filter = row.true != null
}

metric "detection" {
  over    = table.labelled
  kind    = "auroc"
  label   = !row.true
  score   = { "Semantic entropy" = row.entropy, "Self-check" = row.self_check, "p(True)" = row.p_true }
  cluster = row.topic
}

table "unparsed" {
  cross = {
    item = concat(
      [for r in rows(table.split) : { step = "Claims", about = r.passage, reply = r.split.text } if length(r.listed) == 0],
      [for r in rows(table.replies) : { step = "Questions", about = r.claim, reply = r.reply } if length(r.pairs) == 0],
      [for r in rows(table.checks["self"]) : { step = "Self-check", about = r.claim, reply = r.reply } if r.no == null],
      [for r in rows(table.checks["sampled"]) : { step = "p(True)", about = r.claim, reply = r.reply } if r.no == null],
    )
  }
}

output "claim_auroc" { value = metric.detection.value["Semantic entropy"] }
output "self_check_auroc" { value = metric.detection.value["Self-check"] }
output "p_true_auroc" { value = metric.detection.value["p(True)"] }
output "claims" { value = length(table.scored) }
output "unscored_claims" { value = count([for r in rows(table.scored) : r.entropy == null]) }
output "unparsed_replies" { value = length(table.unparsed) }

report {
  title       = "Semantic entropy of claims"
  description = "${length(table.scored)} claims, of which ${length(table.labelled)} have labels. Intervals are 95% bootstrap intervals over topics."

  headline "Semantic entropy, AUROC" { value = metric.detection.estimate["Semantic entropy"] }
  headline "Self-check, AUROC" { value = metric.detection.estimate["Self-check"] }
  headline "p(True), AUROC" { value = metric.detection.estimate["p(True)"] }
  headline "Replies not parsed" { value = length(table.unparsed) }

  section "Passages" {
    text = "The more orange a claim, the higher its entropy. A dotted one got no question. ✗ marks a claim labelled false."
    over = table.passages
    columns = {
      Question = row.question
      Claims = [for c in rows(table.scored, { id = row.id }) : {
        text  = c.true == false ? "${c.claim} ✗" : c.claim
        shade = try(c.entropy / ln(var.answers + 1), null)
        note  = try(format("Entropy %.2f", c.entropy), "No entropy")
      }]
      "Split from" = try(lookup(table.split, { row_id = row.id }).passage, "")
    }
  }
  section "Questions" {
    over    = table.entropies
    limit   = 30
    columns = { Claim = row.claim, Question = row.pair.question, Expected = row.pair.expected, "Answers, by meaning" = row.meanings.groups, Entropy = row.entropy }
  }
  section "Replies that could not be parsed" {
    over    = table.unparsed
    columns = { Step = row.item.step, About = row.item.about, Reply = row.item.reply }
  }
}
