# The paper's model and size, with SVAMP in place of BioASQ. It needs a GPU, and access to Llama 2.
#
#   lmx apply experiments/sep_transfer.hcl --var-file experiments/paper/sep_transfer.vars.hcl

model = "meta-llama/Llama-2-7b-hf"
judge = "microsoft/deberta-v2-xlarge-mnli"

dataset = null
datasets = {
  TriviaQA = {
    source    = "https://raw.githubusercontent.com/wangcunxiang/QA-Eval/90007d39d4ef/EVOUNA/TQ.json"
    answers   = "golden_answer"
    separator = "/"
    example   = "answer_fid" # see triviaqa.vars.hcl
  }
  SQuAD = {
    source  = "https://raw.githubusercontent.com/google-deepmind/xquad/7d30520c7175/xquad.en.json"
    records = "data.paragraphs.qas"
    answers = "answers.text"
    context = "context"
  }
  NQ-Open = {
    source   = "https://raw.githubusercontent.com/google-research-datasets/natural-questions/fb26a3073b1f/nq_open/NQ-open.dev.jsonl"
    answers  = "answer"
    template = "Question: %s?\nAnswer:"
  }
  SVAMP = {
    source      = "https://raw.githubusercontent.com/arkilpatel/SVAMP/689d7ccac74b/SVAMP.json"
    answers     = "Answer"
    context     = "Body"
    use_context = true
  }
}

limit      = 2000
max_tokens = 50
probe_c    = 1
