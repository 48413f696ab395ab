# The paper's models, on all of its data, WebNLG 2020. It needs a GPU. The data is the folder release_v3.0/en of
# https://gitlab.com/shimorina/webnlg-dataset (Gardent et al., 2017; CC BY-NC-SA 4.0). Its folder webnlg_challenge_2017 can be read too.
# docs/experiments/critic.md lists the differences from the paper's code.
#
#   lmx apply experiments/critic.hcl --var-file experiments/paper/critic.vars.hcl --var dataset=release_v3.0/en

model        = "facebook/bart-base"
critic_model = "FacebookAI/xlm-roberta-base"
judge        = "facebook/bart-large-mnli"
bertscore    = { model = "FacebookAI/roberta-large", layer = 16 }

critics            = ["base", "sentences", "vanilla_lm", "tuned_lm", "tuned_lm_sentences"]
limit              = 1862 # all of either release: 2020 has 1,779
generator_texts    = 35426
critic_texts       = { train = 35426, dev = 500, test = 5150 }
negatives          = 20
generator_training = { epochs = 10, batch_size = 8, learning_rate = 2e-5 }
critic_training    = { epochs = 1, batch_size = 32, learning_rate = 1e-5, validate_every = 1000 }
template           = "%s"
max_tokens         = 256
