# The paper's model and size. It needs a GPU, and access to Llama 2. The paper's vocabularies are not published.
#
#   lmx apply experiments/narrativity.hcl --var-file experiments/paper/narrativity.vars.hcl

model  = "meta-llama/Llama-2-13b-chat-hf"
writer = "Qwen/Qwen2.5-14B-Instruct" # the paper has gpt-3.5-turbo
limit  = 100
