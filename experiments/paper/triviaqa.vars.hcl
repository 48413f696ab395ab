# The 2,000 questions of TriviaQA that EVOUNA chose (Wang et al., 2023).
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/triviaqa.vars.hcl

dataset           = "https://raw.githubusercontent.com/wangcunxiang/QA-Eval/90007d39d4ef/EVOUNA/TQ.json"
answers_column    = "golden_answer"
answers_separator = "/"
