# The paper's short-phrase setting. It needs a GPU, and access to Llama 2. Add a dataset's file:
#
#   lmx apply experiments/semantic_entropy.hcl \
#     --var-file experiments/paper/semantic_entropy.vars.hcl --var-file experiments/paper/triviaqa.vars.hcl

model = "meta-llama/Llama-2-7b-chat-hf"
judge = "microsoft/deberta-v2-xlarge-mnli"

limit        = 400
seed         = 10
p_true_shots = 20
max_tokens   = 50
probe_c      = 1
