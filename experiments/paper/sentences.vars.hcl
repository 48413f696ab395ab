# Sentence-length answers, which the probe paper calls long-form. A language model grades them.
# The papers also cluster with one: to do so, name it as the judge.
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/sentences.vars.hcl
#   lmx apply experiments/sep.hcl --var-file experiments/paper/sentences.vars.hcl

instruction = "Answer the following question in a single brief but complete sentence.\n"
shots       = 0
max_tokens  = 100
correctness = "judge"
