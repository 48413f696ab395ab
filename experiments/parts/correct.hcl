# The rules that grade an answer against the gold ones with no model. correctness.hcl measures them against people's labels.
function "plain_words" {
  params = [text]
  result = " ${join(" ", [for word in regexall("[\\pL\\pM\\pN]+", lower(text)) : word if !contains(["a", "an", "the"], word)])} "
}
function "holds_answer" { # as whole words
  params = [text, answers]
  result = count([for gold in answers : trimspace(plain_words(gold)) != "" && strcontains(plain_words(text), plain_words(gold))]) > 0
}

# SQuAD's F1 falls with every further word, so it fails a right sentence. `auto` uses it only for answers of up to five words.
function "is_right" {
  params = [rule, text, answers]
  result = (rule == "exact" ? exact_match(text, answers) : rule == "f1" ? token_f1(text, answers) >= 0.5
  : length(words(text)) <= 5 && token_f1(text, answers) >= 0.5 || holds_answer(text, answers))
}
