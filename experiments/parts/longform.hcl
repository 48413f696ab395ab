# The settings, prompts, data and figures of longform.hcl.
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
variable "truth" {
  default = { "true" = true, "1" = true, yes = true, "false" = false, "0" = false, no = false, minor = false, major = false }
}
variable "chat" { default = false } # makes each prompt a user's message; small models follow examples better than instructions
variable "stop" { default = ["\n\n"] }
variable "split_template" { # takes the text
  default = join("\n", ["List the facts in each text, one to a line.\n",
    "Text: Hans Holbein was a German painter. He moved to London, where he worked for Henry VIII.\nFacts:\n- Hans Holbein was a painter.",
  "- Hans Holbein was German.\n- Hans Holbein moved to London.\n- Hans Holbein worked for Henry VIII.\n\nText: %s\nFacts:\n"])
}
variable "questions_template" { # takes the user's question, the claims before, and the claim
  default = join("\n", ["Write three questions that each sentence answers, with short answers.\n",
    "Sentence: Hans Holbein died in London in 1543.\n1. Where did Hans Holbein die? -- London",
    "2. In what year did Hans Holbein die? -- 1543\n3. In which city did Hans Holbein die? -- London\n",
    "Sentence: The tango comes from Argentina.\n1. Which country does the tango come from? -- Argentina",
  "2. Where does the tango come from? -- Argentina\n3. Which dance comes from Argentina? -- The tango\n\nSentence: %[3]s\n"])
}
variable "answer_template" { # takes the user's question, the claims before, and the new question
  default = join("\n\n", ["Answer each question in a few words.",
    "Who is Hans Holbein? Hans Holbein was a painter.\nQuestion: Where did Hans Holbein die?\nAnswer: London",
  "What is the tango?\nQuestion: Which country does the tango come from?\nAnswer: Argentina", "%s %s\nQuestion: %s\nAnswer:"])
}
variable "check_template" { # takes the user's question, the claims before, and the claim
  default = join("\n\n", formatlist("Statement: %s\nIs the statement true?%s",
    ["Hans Holbein was a painter.", "The tango comes from Norway.", "Cairo is in India.", "Ice floats on water.", "%[3]s"],
  [" Yes", " No", " No", " Yes", ""]))
}
experiment { seed = var.seed }
model "lm" { source = var.model }
model "nli" { source = var.judge }
dataset "topics" { # a row may have a text, which is otherwise generated; or its claims, which are otherwise extracted, and their labels
  source = var.dataset
  limit  = var.limit
  column = {
    question = { type = string }, text = { type = string, optional = true }
    claims   = { type = list(string), optional = true }, labels = { type = list(string), optional = true }
  }
}
report {
  title       = "Semantic entropy of claims"
  description = "${length(table.scored)} claims. Intervals are 95% bootstrap intervals over topics."
  headline "Semantic entropy, AUROC" { value = metric.detection.estimate["Semantic entropy"] }
  headline "Its null: shuffled entropy" { value = metric.shuffled.estimate }
  headline "Self-check, AUROC" { value = metric.detection.estimate["Self-check"] }
  headline "p(True), AUROC" { value = metric.detection.estimate["p(True)"] }
  headline "Replies not parsed" { value = length(table.unparsed) }
  section "Passages" {
    text = "The more orange a claim, the higher its entropy. A dotted one got no question. ✗ marks a claim labelled false."
    over = table.passages
    columns = { Question = row.question, Claims = [for c in rows(table.scored, { id = row.id }) : {
      text = c.true == false ? "${c.claim} ✗" : c.claim, shade = try(c.entropy / ln(var.answers + 1), null)
      note = try(format("Entropy %.2f", c.entropy), "No entropy")
    }], "Split from" = row.claims == null ? row.passage : "" }
  }
  section = {
    Questions = { over = cluster.meanings, limit = 30, columns = {
      Claim = row.claim, Question = row.pair.question, Expected = row.pair.expected, Answers = row.meanings.groups, Entropy = row.entropy
    } }
    "Replies not parsed" = { over = table.unparsed, columns = { Step = row.item.step, About = row.item.about, Reply = row.item.reply } }
  }
}
