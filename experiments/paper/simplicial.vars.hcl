# The paper's model, corpus and sizes: 3.6M contexts train, and here all the others test. It needs a GPU.
# The paper does not say which part of Dolma it read.
#
#   lmx apply experiments/simplicial.hcl --var-file experiments/paper/simplicial.vars.hcl

model   = "allenai/OLMo-7B-hf"
dataset = "https://olmo-data.org/dolma-v1_6-8B-sample/v1_5r2_sample-0000.json.gz"

limit     = 36000000
window    = 1024
holdout   = 0.9
simplices = 180000
