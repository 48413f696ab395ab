# The paper's models, on all of WebNLG 2017. It needs a GPU. The data is the folder webnlg_challenge_2017 of
# https://github.com/fuzihaofzh/webnlg-dataset at 1c777e22cc3f (Gardent et al., 2017; CC BY-NC-SA 4.0).
# docs/experiments/critic.md lists the differences from the paper's code.
#
#   lmx apply experiments/critic.hcl --var-file experiments/paper/critic.vars.hcl --var dataset=webnlg_challenge_2017

model        = "facebook/bart-base"
critic_model = "FacebookAI/xlm-roberta-base"
judge        = "facebook/bart-large-mnli"
bertscore    = { model = "FacebookAI/roberta-large", layer = 16 }

critics            = ["base", "sentences", "vanilla_lm", "tuned_lm", "tuned_lm_sentences"]
limit              = 1862
generator_texts    = 18102
critic_texts       = { train = 18102, dev = 500, test = 4928 }
negatives          = 20
generator_training = { epochs = 10, batch_size = 8, learning_rate = 2e-5 }
critic_training    = { epochs = 1, batch_size = 32, learning_rate = 1e-5, validate_every = 1000 }
template           = "%s"
max_tokens         = 256
