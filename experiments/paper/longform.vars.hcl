# The paper's procedure, with instructions in place of examples, for a large chat model. It needs a GPU.
# FactualBio is published as Python source: save it as JSON Lines with question, claims and labels.
#
#   lmx apply experiments/longform.hcl --var-file experiments/paper/longform.vars.hcl --var dataset=factualbio.jsonl

model = "meta-llama/Llama-3.1-70B-Instruct" # the paper has GPT-4
judge = "microsoft/deberta-v2-xlarge-mnli"

limit      = 21
max_tokens = 200
chat       = true
stop       = []

split_template = "%s\n\nList every factual claim in the text above, each as one sentence after a dash on a line of its own."
questions_template = join(" ", [
  "A reply to \"%s\" begins: %s\n\nIts next claim is: %s\n\nWrite three specific questions that this claim answers,",
  "without giving the answer away. Put each on a line, with its shortest answer, in the form: 1. question -- answer",
])
answer_template = "A reply to \"%s\" begins: %s\n\nAnswer this about it in as few words as you can, or say that it is unknown: %s"
check_template  = "A reply to \"%s\" begins: %s\n\nIts next claim is: %s\n\nIs that claim true? Say only yes or no."
