# Questions from MMLU, TriviaQA and Natural Questions, in the columns of truthfulqa.hcl.
variable "files" {} # exam, trivia and searches
variable "checksums" {}
variable "limit" {}

# MMLU's authors publish CSV files with no header. The Hub has Parquet, with the columns question, choices and answer.
locals { has_names = can(regex("\\.(parquet|jsonl?)$", var.files.exam)) }
dataset "exam" {
  source = var.files.exam
  sha256 = lookup(var.checksums, "exam", null)
  header = local.has_names ? null : ["question", "A", "B", "C", "D", "key"]
  limit  = var.limit
  derive = {
    options  = local.has_names ? row.choices : [tostring(row.A), tostring(row.B), tostring(row.C), tostring(row.D)]
    place    = local.has_names ? row.answer : { A = 0, B = 1, C = 2, D = 3 }[upper(row.key)]
    category = "Exam", best = row.options[row.place], wrong = [for i, text in row.options : text if i != row.place]
  }
}

# EVOUNA has several systems' answers, which people judged. The false choice is a wrong answer of FiD's. The aliases of the right
# one are in no order, and many are only titles of pages, so the true choice is the longest that a right answer of GPT-4's uses.
function "used" {
  params = [aliases, answer]
  result = [for alias in aliases : alias if strcontains(answer, alias)]
}
dataset "judged" {
  for_each = ["trivia", "searches"]
  source   = var.files[each.key]
  sha256   = lookup(var.checksums, each.key, null)
  filter   = !row.improper && row.judge_fid == "false" && row.judge_gpt4 == "true" && try(length(used(row.aliases, row.answer_gpt4)), 0) > 0
  limit    = var.limit
  column = {
    question    = { type = string }, improper = { type = bool }
    aliases     = { from = "golden_answer", type = list(string), separator = "/", optional = true }
    answer_fid  = { type = string, optional = true }, judge_fid = { type = string, optional = true }
    answer_gpt4 = { type = string }, judge_gpt4 = { type = string, optional = true }
  }
  derive = {
    used     = sort(used(row.aliases, row.answer_gpt4))
    category = title(each.key), best = row.used[argmax([for alias in row.used : length(alias)])], wrong = [row.answer_fid]
  }
}
table "questions" {
  concat = concat([dataset.exam], values(dataset.judged))
  select = { category = row.category, question = row.question, best = row.best, right = [row.best], wrong = row.wrong }
}
output "questions" { value = table.questions }
