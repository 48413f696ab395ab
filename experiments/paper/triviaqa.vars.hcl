# The 2,000 questions of TriviaQA that EVOUNA chose (Wang et al., 2023).
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/triviaqa.vars.hcl
#   lmx apply experiments/sep.hcl --var-file experiments/paper/triviaqa.vars.hcl

dataset           = "https://raw.githubusercontent.com/wangcunxiang/QA-Eval/90007d39d4ef/EVOUNA/TQ.json"
answers_column    = "golden_answer"
template          = "Question: %s\nAnswer:"
answers_separator = "/"

# The gold answers are aliases in no order, and this file lacks TriviaQA's own answer. So an example shows what one system answered,
# where that is a gold answer. TriviaQA's own files need records = "Data", answers_column = "Answer.Aliases", answers_separator = null
# and example_column = "Answer.Value".
example_column = "answer_fid"
