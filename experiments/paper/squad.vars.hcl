# The 1,190 questions of SQuAD v1.1 that XQuAD chose. As in the paper, they are asked without their passages.
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/squad.vars.hcl
#   lmx apply experiments/sep.hcl --var-file experiments/paper/squad.vars.hcl

dataset        = "https://raw.githubusercontent.com/google-deepmind/xquad/7d30520c7175/xquad.en.json"
records        = "data.paragraphs.qas"
answers_column = "answers.text"
template       = "Question: %s\nAnswer:"
