# Scores for how unsure a model is of its greedy answer, as LM-Polygraph defines them. Each is higher where the model is less sure.
variable "answered" {} # a table with the columns question and answer, from a generate with no sampling
variable "model" {}
variable "judge" {}      # a classifier with the labels entailment and contradiction
variable "similarity" {} # a cross-encoder with one output
variable "max_tokens" {}
variable "stop" {}
variable "cue" {} # the end of the prompt that calls for the answer, such as "\nAnswer:"
variable "samples" { default = 10 }
variable "alternatives" { default = 10 }
variable "rauq_alpha" { default = 0.2 }

# 1. Read the model at each step of its answer. The step that chose to end it counts too, unless its last token holds the stop.
function "ended" {
  params = [answer]
  result = answer.finish != "length" && endswith(answer.raw_text, token_text(var.model, answer.ids))
}
tokenize "cue" {
  over        = var.answered
  model       = var.model
  prompt      = var.cue
  start_token = false
  derive = {
    last_prompt    = length(row.answer.prompt_ids) - 1
    context_tokens = length(row.answer.prompt_ids) - length(row.cue.tokens)
    step_count     = row.answer.tokens + (ended(row.answer) ? 1 : 0)
  }
}
score "steps" { # the continuation is one token early, so that its tokens are those that predict the answer's
  over         = tokenize.cue
  model        = var.model
  prompt       = slice(row.answer.prompt_ids, 0, row.last_prompt)
  continuation = slice(concat(row.answer.prompt_ids, row.answer.ids), row.last_prompt, row.last_prompt + row.step_count)
  capture "top_log_probs" {
    site  = "logits"
    token = "continuation"
    value = top_k(log_softmax(x, "vocab"), var.alternatives, "vocab").values
  }
  capture "top_ids" {
    site  = "logits"
    token = "continuation"
    value = top_k(x, var.alternatives, "vocab").coordinates
  }
  capture "entropy" {
    site  = "logits"
    token = "continuation"
    value = -dot(softmax(x, "vocab"), log_softmax(x, "vocab"), "vocab")
  }
  capture "on_self" { # in the middle third of the layers
    site   = "attention_weights"
    token  = "continuation"
    layers = range(floor(var.model.layers / 3), min(ceil(var.model.layers * 2 / 3) + 1, var.model.layers))
    value  = at(x, { key = token.position })
  }
  capture "lookback" { # Lookback Lens (Chuang et al., 2024): the mean weight on the context, against that on the cue and the answer
    site  = "attention_weights"
    token = "continuation"
    let = {
      in_context = coordinates(x, "key") < row.context_tokens
      old        = dot(x, let.in_context, "key") / row.context_tokens
      new        = dot(x, !let.in_context, "key") / (token.position + 1 - row.context_tokens)
    }
    value = let.old / (let.old + let.new)
  }
}

# 2. RAUQ (Vazhentsev et al., 2025): confidence passes from step to step through each layer's head that most attends to the last token.
function "rauq" {
  params = [probability, on_self, later]
  result = max(1 - mean(ln(cumsum(
    where(later, var.rauq_alpha, 1) * probability, "token",
    (1 - var.rauq_alpha) * at(on_self, { head = argmax(dot(on_self, later, "token"), "head") })
  )), "token"))
}

# 3. CCP (Fadeeva et al., 2024): at each step, the share of the tokens that entail the chosen one, among those that entail or contradict it.
function "both_ways" {
  params = [ids]
  result = [for id in ids : [[bare_word(ids[0]), bare_word(id)], [bare_word(id), bare_word(ids[0])]]]
}
function "bare_word" {
  params = [id]
  result = trim(token_text(var.model, id), " \n!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")
}
classify "swaps" {
  over  = score.steps
  model = var.judge
  pairs = chunklist(flatten([for ids in row.steps.top_ids : both_ways(ids)]), 2)
}
function "agreement" { # above 0 for entailment, and below for contradiction
  params = [verdicts]
  result = sum(tensor(
    chunklist(chunklist([for v in verdicts : lookup({ entailment = 1, contradiction = -1 }, lower(v.label), 0)], 2), var.alternatives),
    ["token", "rank", "order"]
  ), "order")
}
function "ccp" {
  params = [log_probs, agreement]
  result = -exp(sum(mass(log_probs, agreement > 0) - mass(log_probs, agreement != 0)))
}
function "mass" { # of the chosen token and some others
  params = [log_probs, others]
  result = logsumexp(where(others || coordinates(log_probs, "rank") == 0, log_probs, -inf), "rank")
}

# 4. Sample more answers, and compare every pair. In the similarities, the greedy answer comes first.
generate "samples" {
  over       = classify.swaps
  model      = var.model
  prompt     = row.answer.prompt_ids
  max_tokens = var.max_tokens
  stop       = var.stop
  sampling   = { n = var.samples, temperature = 1, top_k = 50 }
  derive     = { texts = [for a in concat([row.answer], row.samples) : { text = a.text, ids = a.ids, log_probs = a.log_probs }] }
}
classify "entails" {
  over  = generate.samples
  model = var.judge
  pairs = setproduct(row.samples[*].text, row.samples[*].text)
}
classify "alike" {
  over  = classify.entails
  model = var.similarity
  pairs = setproduct(row.texts[*].text, row.texts[*].text)
}
function "entailed" { # a symmetric matrix of one label's probabilities
  params = [verdicts, label]
  result = symmetric(square([for v in verdicts : [for name, p in v.probabilities : p if lower(name) == label][0]], var.samples))
}

# 5. SAR (Duan et al., 2024): a token weighs as much as the meaning changes without it, and a sample gains from others that are like it.
classify "omissions" {
  over  = classify.alike
  model = var.similarity
  pairs = chunklist(flatten([for a in row.texts : [for t, _ in a.ids : [
    "${row.question} ${token_text(var.model, a.ids)}", "${row.question} ${token_text(var.model, [for u, id in a.ids : id if u != t])}"
  ]]]), 2)
}
function "token_sar" { # a special token weighs nothing
  params = [text, verdicts, first]
  result = weighted_mean([for p in text.log_probs : -p], [
    for t, id in text.ids : token_text(var.model, [id]) == "" ? 0 : 1 - values(verdicts[first + t].probabilities)[0]
  ])
}
function "weighted_mean" {
  params = [terms, weights]
  result = sum(weights) > 0 ? sum([for i, term in terms : term * weights[i]]) / sum(weights) : null
}
function "sar" {
  params = [q, alike]
  result = -mean(ln(q + 1000 * dot(alike * !identity(alike), rename(q, { a = "b" }), "b")))
}

include { source = "graphs.hcl" }

table "measured" {
  over = classify.omissions
  derive = {
    log_probs  = at(row.steps.top_log_probs, { rank = 0 })
    similar    = square([for v in row.alike : values(v.probabilities)[0]], var.samples + 1)
    spread     = 1 - mean(slice(at(symmetric(row.similar), { a = 0 }), "b", 1))
    entailment = entailed(row.entails, "entailment")
    token_sars = [for i, a in row.texts : token_sar(a, row.omissions, sum([for b in slice(row.texts, 0, i) : length(b.ids)]))]
    lookback   = mean(row.steps.lookback, "token")
    uncertainty = {
      sequence_probability = -sum(row.log_probs)
      perplexity           = -mean(row.log_probs)
      mean_token_entropy   = mean(row.steps.entropy)

      # CoCoA (Vashurin et al., 2025) multiplies each of those by how far the samples are from the answer.
      cocoa_probability = -sum(row.log_probs) * row.spread
      cocoa_perplexity  = -mean(row.log_probs) * row.spread
      cocoa_entropy     = mean(row.steps.entropy) * row.spread

      rauq      = rauq(exp(row.log_probs), row.steps.on_self, coordinates(row.log_probs, "token") > row.last_prompt)
      ccp       = ccp(row.steps.top_log_probs, agreement(row.swaps))
      token_sar = row.token_sars[0]
      sar = sar(
        tensor([for s in slice(row.token_sars, 1, var.samples + 1) : s == null ? 0 : exp(-s)], "a"),
        slice(slice(row.similar, "a", 1), "b", 1)
      )

      degree                  = 1 - mean(row.entailment)
      eigenvalues             = sum(relu(1 - spectrum(row.entailment).values))
      eccentricity            = eccentricity(spectrum(row.entailment))
      kernel_language_entropy = kernel_entropy(heat_kernel(1 + row.entailment - entailed(row.entails, "contradiction")))
    }
  }
}
output "table" { value = table.measured } # with the columns samples, uncertainty and lookback, which has a ratio for each head
