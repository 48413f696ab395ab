# SVAMP's word problems. Each question follows its story.
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/svamp.vars.hcl
#   lmx apply experiments/sep.hcl --var-file experiments/paper/svamp.vars.hcl

dataset        = "https://raw.githubusercontent.com/arkilpatel/SVAMP/689d7ccac74b/SVAMP.json"
answers_column = "Answer"
template       = "Question: %s\nAnswer:"
context_column = "Body"
use_context    = true
