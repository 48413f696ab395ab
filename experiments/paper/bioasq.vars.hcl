# BioASQ's task b. Its makers give the file to registered users, so name your copy:
#
#   lmx apply experiments/semantic_entropy.hcl --var-file experiments/paper/bioasq.vars.hcl --var dataset=training11b.json
#   lmx apply experiments/sep.hcl --var-file experiments/paper/bioasq.vars.hcl --var dataset=training11b.json

records          = "questions"
question_column  = "body"
answers_column   = "exact_answer"
template         = "Question: %s\nAnswer:"
answers_optional = true # a question that asks for a summary has none
