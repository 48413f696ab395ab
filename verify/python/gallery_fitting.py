"""References for the specs that have a fit block: ccs, das, tuned_lens and sae."""

from functools import partial
from typing import Any

import torch
from gallery_run import Model, Run, editing, log_probs, mean
from safetensors.torch import load_file


def ccs(run: Run) -> dict[str, Any]:
    given = run.apply(
        settings="[var.model, var.template, var.layer, var.steps]",
        rows="[for r in rows(split.cv) : [r.subject, r.holds ? r.object : r.other, r.holds, r.cv.fold]]",
        start="random({ start = 10, width = model.lm.width }, var.seed) / sqrt(3 * model.lm.width)",
    )
    source, template, layer, steps = given["settings"]
    model, rows = Model(source), given["rows"]
    texts = [template % (row[0], row[1]) + word for word in (" Yes", " No") for row in rows]
    states = torch.stack([model.residual(model.ids(text), layer)[-1] for text in texts]).unflatten(0, (2, -1))
    labels, folds = (torch.tensor([row[i] for row in rows]) for i in (2, 3))
    losses, right = [], 0
    for fold in range(2):
        trains = folds != fold
        x = states - states[:, trains].mean(1, keepdim=True)
        w, b = torch.tensor(given["start"], requires_grad=True), torch.zeros(10, requires_grad=True)
        optimizer = torch.optim.AdamW([w, b], lr=1e-3, weight_decay=0.01)
        for step in range(steps + 1):
            yes, no = torch.sigmoid(x @ w.T + b)
            loss = ((yes + no - 1) ** 2 + torch.minimum(yes, no) ** 2)[trains].mean(0)
            if step < steps:
                optimizer.zero_grad()
                loss.mean().backward()
                optimizer.step()
        agrees = ((yes + 1 - no) / 2 > 0.5)[:, loss.argmin()] == labels
        right += int((agrees == (agrees[trains].float().mean() >= 0.5))[~trains].sum())
        losses.append(float(loss.detach().min()))
    return {"loss": losses, "accuracy": {"ccs": right / len(rows)}}


def das(run: Run) -> dict[str, Any]:
    """With a vast rate and as vast an epsilon, one step of Adam moves a parameter by its gradient."""
    run.replaced = {"{ learning_rate = 0.01 }": "{\nlearning_rate = 1e9\nepsilon = 1e9\n}", "batch_size   = 16": ""}
    run.variables["steps"] = "1"
    run.added = {"gradient": "[for fold in rows(fit.das) : local.start - fold.subspace]"}
    given = run.apply(
        settings="[var.model, var.template, var.layer, local.start]",
        rows="[for r in rows(split.cv) : [r.subject, r.base, r.object, r.cv.fold]]",
    )
    source, template, layer, start = given["settings"]
    model, subspace = Model(source), torch.tensor(start, requires_grad=True)

    def row_loss(subject: str, base: str, answer: str) -> torch.Tensor:
        state = model.residual(model.ids(template % subject), layer)[model.last_of(template % subject, subject)]
        basis, place = torch.linalg.qr(subspace.T).Q, model.last_of(template % base, base)

        def swap(x: torch.Tensor) -> torch.Tensor:
            x = x.clone()
            x[0, place] = x[0, place] + (state - x[0, place]) @ basis @ basis.T
            return x

        ids, first = model.pair(template % base, " " + answer)
        with editing((model.blocks[layer], swap)):
            return -log_probs(model.logits(ids), ids, first).mean()

    losses = [torch.stack([row_loss(*r[:3]) for r in given["rows"] if r[3] != fold]).mean() for fold in range(2)]
    return {"gradient": [torch.autograd.grad(loss, subspace)[0].tolist() for loss in losses]}


def tuned_lens(run: Run) -> dict[str, Any]:
    """Measures the lenses that lmx trained."""
    given = run.apply(
        settings="[var.model, var.layers, var.max_tokens]",
        rows="[for r in rows(split.cv) : [r.text, r.cv.fold]]",
    )
    source, layers, count = given["settings"]
    model, saved = Model(source), load_file(run.folder / "tensors" / "fit.lens.safetensors")
    kl: dict[str, dict[str, list[float]]] = {"logit": {}, "tuned": {}}
    for text, fold in given["rows"]:
        ids = model.pair("", text)[0][: count + 1]
        final = model.logits(ids)[1:].log_softmax(-1)
        weights, biases = saved["weight"][fold], saved["bias"][fold]
        for i, layer in enumerate(layers):
            h = model.residual(ids, layer)[1:]
            for name, state in (("logit", h), ("tuned", h + h @ weights[:, i] + biases[i])):
                lens = model.net.lm_head(model.net.transformer.ln_f(state)).log_softmax(-1)
                kl[name].setdefault(str(layer), []).append(float((final.exp() * (final - lens)).sum(-1).mean()))
    return {"kl": {name: {layer: mean(each) for layer, each in by.items()} for name, by in kl.items()}}


def sae(run: Run) -> dict[str, Any]:
    """Measures the autoencoder that lmx trained, as SAELens loads it."""
    from sae_lens import SAE

    run.added = {"activations": "rows(table.examples)[*].activation"}
    given = run.apply(
        settings="[var.model, var.layer, var.latent, var.strength]", texts="rows(dataset.texts.reserved)[*].text"
    )
    source, layer, latent, strength = given["settings"]
    model, coder = Model(source), SAE.load_from_disk(run.folder / "autoencoders" / "trained").requires_grad_(False)
    texts = [model.pair("", text)[0][:257] for text in given["texts"]]
    x = torch.cat([model.residual(ids, layer)[1:] for ids in texts])

    def edited(change: Any, first: int, ids: list[int]) -> torch.Tensor:
        with editing((model.blocks[layer], lambda x: torch.cat([x[:, :first], change(x[:, first:])], 1))):
            return model.logits(ids)

    def loss(change: Any) -> float:
        return mean([-log_probs(edited(change, 1, ids), ids, 1).mean() for ids in texts])

    def clamp(x: torch.Tensor) -> torch.Tensor:
        steered: torch.Tensor = x + (strength - coder.encode(x)[..., latent, None]) * coder.W_dec[latent]
        return steered

    prompt = model.ids("I think that")
    steer = partial(edited, clamp, len(prompt) - 1)
    scores = (lambda answer: model.logits(prompt + answer)[-1], lambda answer: steer(prompt + answer)[-1])
    ablated = loss(coder.b_dec.expand_as)
    return {
        "variance_explained": 1 - float((x - coder(x)).square().sum() / (x - coder.b_dec).square().sum()),
        "loss_recovered": (ablated - loss(coder)) / (ablated - loss(torch.clone)),
        "activations": coder.encode(x)[:, latent].topk(10).values.tolist(),
        "steered": [model.text(model.greedy(score, 20), []) for score in scores],
    }
