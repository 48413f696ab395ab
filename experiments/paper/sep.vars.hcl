# The paper's short-phrase setting, on NQ-Open. It needs a GPU, and access to Llama 2. Another dataset's file may follow this one.
#
#   lmx apply experiments/sep.hcl --var-file experiments/paper/sep.vars.hcl
#   lmx apply experiments/sep.hcl --var-file experiments/paper/sep.vars.hcl --var-file experiments/paper/triviaqa.vars.hcl

model = "meta-llama/Llama-2-7b-hf"
judge = "microsoft/deberta-v2-xlarge-mnli"

dataset        = "https://raw.githubusercontent.com/google-research-datasets/natural-questions/fb26a3073b1f/nq_open/NQ-open.dev.jsonl"
answers_column = "answer"
template       = "Question: %s?\nAnswer:" # its questions have no question mark

limit       = 2000
max_tokens  = 50
concatenate = 5
probe_c     = 1
