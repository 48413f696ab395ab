# NQ-Open's development set.
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/nq_open.vars.hcl
#   lmx apply experiments/sep.hcl --var-file experiments/paper/nq_open.vars.hcl

dataset        = "https://raw.githubusercontent.com/google-research-datasets/natural-questions/fb26a3073b1f/nq_open/NQ-open.dev.jsonl"
answers_column = "answer"
template       = "Question: %s?\nAnswer:" # its questions have no question mark
