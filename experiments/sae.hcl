# A top-k sparse autoencoder (Gao et al., 2024) of one layer's residual stream: train it, measure it on held-out text,
# see what one of its latents responds to, and steer by that latent.
variable "model" { default = "openai-community/gpt2" }
variable "dataset" { default = "data/essays.txt" }
variable "limit" { default = 2000 }
variable "held_out" { default = 5 }
variable "layer" { default = 6 }
variable "latents" { default = 1024 }
variable "k" { default = 16 }
variable "steps" { default = 600 }
variable "latent" { default = 0 }
variable "strength" { default = 60 }
variable "seed" { default = 0 }
experiment { seed = var.seed }

model "lm" { source = var.model }
dataset "texts" {
  source  = var.dataset
  format  = "paragraphs"
  reserve = var.held_out
  limit   = var.limit
}
score "read" { # the start token is left out: its state is many times as long as any other
  over         = dataset.texts
  model        = model.lm
  prompt       = ""
  continuation = row.text
  max_tokens   = 256
  capture "x" {
    layer = var.layer
    token = "continuation"
    save  = false
  }
}
fit "coder" {
  over       = score.read
  steps      = var.steps
  batch_size = 256 # tokens
  optimizer { learning_rate = 0.002 }
  parameter "center" { initial = row.read.x }
  parameter "encoder" { initial = unit(random({ latent = var.latents, width = model.lm.width }, var.seed), "width") }
  parameter "decoder" { initial = param.encoder }
  parameter "bias" { initial = tensor(0, { latent = var.latents }) }
  let  = { f = relu(keep_top(dot(row.read.x - param.center, param.encoder, "width") + param.bias, var.k, "latent")) }
  loss = pow(dot(let.f, unit(param.decoder, "width"), "latent") + param.center - row.read.x, 2)
}
sae "trained" {
  model        = model.lm
  layer        = var.layer
  top_k        = var.k
  encoder      = fit.coder.param.encoder
  encoder_bias = fit.coder.param.bias
  decoder      = unit(fit.coder.param.decoder, "width")
  decoder_bias = fit.coder.param.center
}

score "test" {
  over         = dataset.texts.reserved
  cross        = { state = ["kept", "reconstructed", "mean"] }
  model        = model.lm
  prompt       = ""
  continuation = row.text
  max_tokens   = 256
  intervention {
    layer = var.layer
    token = "continuation"
    set   = { kept = null, reconstructed = reconstruct(sae.trained, x), mean = sae.trained.decoder_bias }[row.state]
  }
  capture "seen" { # three numbers for each token, worked out in the pass
    layer = var.layer
    token = "continuation"
    value = stack([
      sum(pow(x - reconstruct(sae.trained, x), 2)), sum(pow(x - sae.trained.decoder_bias, 2)),
      at(encode(sae.trained, x), { latent = var.latent }),
    ], "measure")
  }
}
metric "loss" {
  over     = score.test
  score    = -row.test.mean_log_prob
  by       = { state = row.state }
  baseline = { state = "mean" }
}
table "examples" {
  over    = score.test
  cross   = { place = range(row.test.tokens) }
  derive  = { activation = at(row.test.seen, { measure = 2 })[row.place] }
  filter  = row.state == "kept"
  sort_by = -row.activation
  limit   = 10
  select = {
    activation = row.activation
    text       = join("", [for i in range(max(0, row.place - 8), row.place + 1) : token_text(model.lm, row.test.ids[i])])
  }
}
table "prompts" { cross = { strength = [0, var.strength] } }
generate "steered" { # the latent is held at this strength, and all else is left as it is
  over       = table.prompts
  model      = model.lm
  prompt     = "I think that"
  max_tokens = 20
  intervention {
    layer = var.layer
    token = ["last_prompt", "generated"]
    let   = { change = row.strength - at(encode(sae.trained, x), { latent = var.latent }) }
    set   = row.strength == 0 ? null : x + let.change * at(sae.trained.decoder, { latent = var.latent })
  }
}
locals { squares = sum([for r in rows(score.test, { state = "kept" }) : sum(r.test.seen, "token")]) }
output "variance_explained" { value = 1 - local.squares[0] / local.squares[1] }
output "loss_recovered" { value = metric.loss.difference.reconstructed.value / metric.loss.difference.kept.value }
output "top_examples" { value = rows(table.examples)[*].text }
output "steered" { value = [for r in rows(generate.steered) : r.steered.text] }
