# Semantic entropy (Farquhar et al., 2024), beside the other ways to tell that an answer is wrong.

variable "model" { default = "HuggingFaceTB/SmolLM2-135M-Instruct" }
variable "judge" { default = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" }

variable "dataset" { default = "data/questions.jsonl" }
variable "records" { default = null }
variable "question_column" { default = "question" }
variable "answers_column" { default = "answers" }
variable "answers_separator" { default = null }
variable "context_column" { default = "context" }
variable "use_context" { default = false }
variable "limit" { default = 290 }
variable "seed" { default = 20 }

variable "instruction" { default = "Answer the following question as briefly as possible.\n" }
variable "template" { default = "Question: %s\nAnswer:" }
variable "shots" { default = 5 }
variable "p_true_shots" { default = 10 }
variable "samples" { default = 10 }
variable "max_tokens" { default = 16 }

experiment { seed = var.seed }

model "lm" { source = var.model }
model "judge" { source = var.judge }

dataset "questions" {
  source  = var.dataset
  records = var.records
  reserve = var.shots
  limit   = var.p_true_shots + var.limit

  column "question" {
    from = var.question_column
    type = string
  }
  column "answers" {
    from      = var.answers_column
    type      = list(string)
    separator = var.answers_separator
  }
  column "context" {
    from     = var.context_column
    type     = string
    optional = !var.use_context
  }
}

locals {
  shots = [
    for shot in rows(dataset.questions.reserved) :
    "${var.use_context ? "Context: ${shot.context}\n" : ""}${format(var.template, shot.question)} ${shot.answers[0]}\n\n"
  ]
  stop = ["\n", "Question:", "Context:"]
}

generate "answer" {
  over       = dataset.questions
  model      = model.lm
  prompt     = "${var.instruction}${join("", local.shots)}${var.use_context ? "Context: ${row.context}\n" : ""}${format(var.template, row.question)}"
  max_tokens = var.max_tokens
  stop       = local.stop
  entropy    = true

  sampling { temperature = 0.1 }
  capture "state" {
    site   = "final_norm"
    token  = "last_generated"
    offset = -1
  }
}

generate "samples" {
  over       = generate.answer
  model      = model.lm
  prompt     = row.answer.prompt
  max_tokens = var.max_tokens
  stop       = local.stop

  sampling {
    n           = var.samples
    temperature = 1
    top_k       = 50
  }
  capture "state" {
    layers = [floor(model.lm.layers / 2)]
    token  = "last_generated"
  }
}

cluster "meanings" {
  over      = generate.samples
  judge     = model.judge
  context   = row.question
  texts     = row.samples[*].text
  log_probs = row.samples[*].mean_sampling_log_prob
}

output "accuracy" { value = mean([for r in rows(cluster.meanings) : token_f1(r.answer.text, r.answers) >= 0.5 ? 1 : 0]) }
