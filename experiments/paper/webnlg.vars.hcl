# Small models on WebNLG, with all five critics at 20,000 pairs each. critic.vars.hcl says where the data is.
#
#   lmx apply experiments/critic.hcl --var-file experiments/paper/webnlg.vars.hcl --var dataset=release_v3.0/en

critic_model    = "cross-encoder/ms-marco-MiniLM-L6-v2" # ahead of the default on dev pairs
critics         = ["base", "sentences", "vanilla_lm", "tuned_lm", "tuned_lm_sentences"]
generator_texts = 1000
critic_texts    = { train = 2000, dev = 40, test = 150 }
critic_training = { epochs = 1, batch_size = 16, learning_rate = 1e-4, validate_every = 250 }
