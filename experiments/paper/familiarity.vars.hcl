# The paper's first model, on actors and films. It needs a GPU, and access to Llama 3.1. The paper
# takes its casts from Wikidata and does not publish them; these are from Wikipedia.
#
#   lmx apply experiments/familiarity.hcl --var-file experiments/paper/familiarity.vars.hcl

model = "meta-llama/Llama-3.1-8B"
rule  = "Greedy" # the judgement is the likeliest first token

dataset        = "https://raw.githubusercontent.com/prust/wikipedia-movie-data/91ae721d3672/movies-2000s.json"
subject_column = "cast"
object_column  = "title"
relation       = "appeared in"
quote          = "\""

limit       = 100000
max_tokens  = 24
group_limit = 500
strengths   = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
