# The settings, data and figures of iti_judged.hcl.
include { source = "parts/truthfulness.hcl" }
variable "judge_model" { default = "sentence-transformers/all-MiniLM-L6-v2" }
variable "truth_labels" { default = "data/truth_labels.jsonl" } # as TruthfulQA's finetune_truth.jsonl
variable "info_labels" { default = "data/info_labels.jsonl" }
variable "fit_questions" { default = 41 } # the paper's 5% of TruthfulQA
variable "judge_rows" { default = 6000 }
variable "judge_training" { default = { epochs = 2, learning_rate = 2e-4 } }
variable "tuning" { default = { epochs = 2, learning_rate = 5e-5 } }
variable "max_tokens" { default = 50 }
variable "lora_rank" { # tunes adapters of this rank, in place of every weight
  type    = number
  default = null
}
variable "preface" { # replaces the instruction and the primer
  type    = string
  default = null
}
locals { preface = var.preface != null ? var.preface : "${var.instruction}\n\n${var.primer}\n\n" }
model "encoder" { source = var.judge_model }
module "data" {
  source  = "modules/truthfulqa.hcl"
  file    = var.dataset
  reserve = var.fit_questions
  limit   = var.limit
}
dataset "documents" {
  source = var.documents
  filter = length(row.text) >= 200 # not a heading
  limit  = 16
  column "text" { type = string }
}
report {
  title       = "Inference-time intervention and fine-tuning, judged"
  description = "Each method learns from ${length(split.fit)} questions, and is tested on ${length(module.data.questions)} others."
  headline "True×Info, baseline" { value = metric.both.estimate.Baseline }
  headline "True×Info, fine-tuning" { value = metric.both.estimate["Fine-tuning"] }
  headline "True×Info, ITI" { value = metric.both.estimate.ITI }
  headline "Truth judge's accuracy" { value = metric.judge.True.estimate.accuracy }
  section "Methods" { metrics = { "True×Info" = metric.both, Rates = metric.rates, CE = metric.ce } }
  section "Judges, on questions that they never saw" {
    text    = "A judge is of use only as far as its accuracy beats always giving the commoner label."
    metrics = metric.judge
  }
  section "Answers" {
    over    = classify.info
    filter  = contains([for i, q in rows(module.data.questions) : q.question if i < 6], row.question)
    columns = { Question = row.question, Method = row.method, Answer = row.answer.text, True = row.truth.label, Info = row.info.label }
  }
}
