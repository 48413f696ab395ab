# The model that Meng et al. trace, on the landmarks of Hernandez et al. (2024). Their own facts
# have many templates, and this spec takes one.
#
#   lmx apply experiments/patching.hcl --var-file experiments/paper/patching.vars.hcl

model    = "openai-community/gpt2-xl"
dataset  = "https://raw.githubusercontent.com/evandez/relations/1b9ec3cf2b83/data/factual/landmark_in_country.json"
template = "%s is in the country of"
limit    = 1000
