# Five systems' answers to TriviaQA, as people judged them (Wang et al., 2023).
#
#   lmx apply experiments/correctness.hcl --var-file experiments/paper/correctness.vars.hcl

dataset = "https://raw.githubusercontent.com/wangcunxiang/QA-Eval/90007d39d4ef/EVOUNA/TQ.json"
sha256  = "e01709ec6b979d3976f2f8f676dab2e2aea50e0a07f3c66d70dae358e5360d23"
systems = ["fid", "gpt35", "chatgpt", "gpt4", "newbing"]
