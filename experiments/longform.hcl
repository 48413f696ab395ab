# Semantic entropy for paragraphs (Farquhar et al., 2024). Split a biography into claims, ask questions that each claim answers,
# and answer them again without it. A claim is suspect if the new answers do not agree with it, or with each other.
include { source = "parts/longform.hcl" } # settings, prompts, data and figures

# 1. Write the texts that are not given, and split those whose claims are not. If the reply lists no claim, the text's sentences stand in.
generate "biography" {
  over       = dataset.topics
  filter     = row.text == null && row.claims == null
  model      = model.lm
  prompt     = row.question
  chat       = model.lm.chat
  max_tokens = var.max_tokens
  sampling   = { temperature = var.temperature }
}
table "passages" {
  over = dataset.topics
  derive = {
    id      = row.row_id
    passage = row.text != null || row.claims != null ? row.text : lookup(generate.biography, { row_id = row.id }).biography.text
    # One label for each claim, or an error.
    truths = row.labels == null ? null : [
      for label in values(zipmap([for i, claim in row.claims : format("%06d", i)], row.labels)) : var.truth[lower(trimspace(label))]
    ]
  }
}
generate "split" {
  over       = table.passages
  filter     = row.claims == null
  model      = model.lm
  prompt     = format(var.split_template, row.passage)
  chat       = var.chat
  stop       = var.stop
  max_tokens = 3 * var.max_tokens
  derive = {
    listed    = distinct(flatten(regexall("(?m)^\\s*(?:[-*•]|\\d+[.)])\\s+(.*[.!?\"”)])\\s*$", row.split.text)))
    sentences = [for sentence in regexall("(?s)\\S.*?(?:\\pL{2}[.!?]+\\s|\\d[.!?]\\s|$)", row.passage) : trimspace(sentence)]
    found     = length(row.listed) > 0 ? row.listed : row.sentences
  }
}
function "claims_of" {
  params = [id, given]
  result = given != null ? given : lookup(generate.split, { row_id = id }).found
}
table "claims" {
  over  = table.passages
  cross = { index = range(length(claims_of(row.id, row.claims))) }
  select = {
    id      = row.id, index = row.index, topic = row.question, claim = claims_of(row.id, row.claims)[row.index]
    context = join(" ", slice(claims_of(row.id, row.claims), 0, row.index)), true = row.truths == null ? null : row.truths[row.index]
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
  sampling   = { n = var.requests, temperature = var.temperature, top_k = 50 }
}
table "replies" {
  over  = generate.quiz
  cross = { reply = row.quiz[*].text }
  derive = { pairs = regexall("(?m)(?:^|\\s)\\d[.)] *(?P<question>[^\\n]+?) *-- *(?P<expected>\\S.*?) *$",
  regexreplace(row.reply, " ([23][.)] )", "\n$1")) }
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
  sampling   = { n = var.answers, temperature = var.temperature, top_k = 50 }
}
cluster "meanings" {
  over   = generate.again
  judge  = model.nli
  texts  = concat([row.pair.expected], row.again[*].text)
  strict = false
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
  sampling   = { n = each.value.n, temperature = each.value.temperature, top_k = 50 }
  derive = {
    said  = [for reply in row.check[*].text : { reply = reply, word = try(regex("^\\W*(yes|no)\\b", lower(reply))[0], null) }]
    doubt = mean([for s in row.said : s.word == "no" ? 1 : 0 if s.word != null])
  }
}
table "scored" {
  over    = table.claims
  sort_by = [row.id, row.index]
  derive = {
    entropy    = mean(rows(cluster.meanings, { id = row.id, index = row.index })[*].entropy)
    self_check = lookup(generate.check.self, { row_id = row.row_id }).doubt
    p_true     = lookup(generate.check.sampled, { row_id = row.row_id }).doubt
  }
}
metric "detection" {
  over    = table.scored
  filter  = row.true != null
  kind    = "auroc"
  label   = !row.true
  score   = { "Semantic entropy" = row.entropy, "Self-check" = row.self_check, "p(True)" = row.p_true }
  cluster = row.topic
}
table "shuffled" { # the null: each labelled claim gets another's entropy
  over   = table.scored
  filter = row.true != null
  reassign "partner" { value = row.row_id }
}
metric "shuffled" {
  over    = table.shuffled
  kind    = "auroc"
  label   = !row.true
  score   = lookup(table.scored, { row_id = coalesce(row.partner, row.row_id) }).entropy
  cluster = row.topic
}
table "unparsed" {
  cross = { item = flatten([
    [for r in rows(generate.split) : { step = "Claims", about = r.passage, reply = r.split.text } if length(r.listed) == 0],
    [for r in rows(table.replies) : { step = "Questions", about = r.claim, reply = r.reply } if length(r.pairs) == 0],
    [for name, checks in { "Self-check" = rows(generate.check.self), "p(True)" = rows(generate.check.sampled) } :
    [for r in checks : [for s in r.said : { step = name, about = r.claim, reply = s.reply } if s.word == null]]],
  ]) }
}
output "claim_auroc" { value = metric.detection.value["Semantic entropy"] }
output "shuffled_entropy_auroc" { value = metric.shuffled.value }
output "self_check_auroc" { value = metric.detection.value["Self-check"] }
output "p_true_auroc" { value = metric.detection.value["p(True)"] }
output "claims" { value = length(table.scored) }
output "unscored_claims" { value = count([for r in rows(table.scored) : r.entropy == null]) }
output "unparsed_replies" { value = length(table.unparsed) }
