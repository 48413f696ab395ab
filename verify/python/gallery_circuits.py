"""References for the specs that look inside GPT-2's blocks: ioi, induction and laser."""

from functools import partial
from itertools import product
from typing import Any

import torch
from gallery_run import Model, Run, editing, log_probs, mean

INPUTS = ["query", "key", "value"]


class Pass:
    """One run of GPT-2, which keeps each layer's heads and their inputs. Either may be replaced."""

    def __init__(self, model: Model, ids: list[int], heads: Any = None, inputs: Any = None, slope: bool = False):
        self.count = model.net.config.n_head
        self.heads: list[torch.Tensor] = []  # token, head, width
        self.inputs: list[torch.Tensor] = []  # token, query or key or value, head, width
        self.streams: list[torch.Tensor] = []
        attention = [block.attn for block in model.blocks]
        outputs = [(a.c_attn, partial(self.see, self.inputs, inputs, (3, self.count, -1))) for a in attention]
        before = tuple((a.c_proj, partial(self.see, self.heads, heads, (self.count, -1))) for a in attention)
        embedded = model.net.get_input_embeddings()(torch.tensor([ids])).requires_grad_(slope)
        with editing(*outputs, (model.blocks[-1], self.streams.append), inputs=before):
            self.logits = model.net(inputs_embeds=embedded).logits[0]

    @staticmethod
    def see(seen: list[torch.Tensor], change: Any, shape: tuple[int, ...], x: torch.Tensor) -> torch.Tensor:
        parts = x[0].unflatten(-1, shape).clone()
        if change:
            change(len(seen), parts)
        seen.append(parts)
        return parts.reshape(x.shape)

    def difference(self, right: int, wrong: int) -> torch.Tensor:
        return self.logits[-1, right] - self.logits[-1, wrong]


def direct_effect(model: Model, clean: Pass, right: int, wrong: int) -> torch.Tensor:
    norm, unembedding = model.net.transformer.ln_f, model.net.lm_head.weight
    scale = (clean.streams[0][0, -1].var(correction=0) + norm.eps).sqrt()
    outs = torch.stack([block.attn.c_proj.weight.unflatten(0, (clean.count, -1)) for block in model.blocks])
    writes = torch.einsum("lhd,lhdw->lhw", torch.stack(clean.heads)[:, -1], outs)
    return ((writes - writes.mean(-1, keepdim=True)) / scale * norm.weight) @ (unembedding[right] - unembedding[wrong])


def path_effects(model: Model, case: dict[str, Any], sender: tuple[int, int], receivers: Any) -> list[float]:
    def hold(layer: int, heads: torch.Tensor) -> None:
        heads[:] = case["clean"].heads[layer]
        if layer == sender[0]:
            heads[:, sender[1]] = case["bad"].heads[layer][:, sender[1]].detach()

    def receive(which: int, layer: int, inputs: torch.Tensor) -> None:
        for head in [head for own, head in receivers if own == layer]:
            inputs[:, which, head] = relayed.inputs[layer][:, which, head]

    relayed = Pass(model, case["ids"], heads=hold)
    patched = [Pass(model, case["ids"], inputs=partial(receive, which)) for which in range(3)]
    return [float(p.difference(*case["names"]) - case["clean"].difference(*case["names"])) for p in patched]


def ioi(run: Run) -> dict[str, Any]:
    given = run.apply(source="var.model", rows="rows(dataset.prompts)", receivers="var.receivers")
    model, direct, attribution = Model(given["source"]), [], []
    cases: list[dict[str, Any]] = []
    for row in given["rows"]:
        prompt = "<|endoftext|>" + row["prompt"]
        names = [ids[first] for ids, first in (model.pair(prompt, row[name]) for name in ("right", "wrong"))]
        clean = Pass(model, model.ids(prompt))
        bad = Pass(model, model.ids("<|endoftext|>" + row["corrupted"]), slope=True)
        slopes = torch.stack(torch.autograd.grad(bad.difference(*names), bad.heads))
        attribution.append(((torch.stack(clean.heads) - torch.stack(bad.heads)) * slopes).sum((1, 3)).detach())
        direct.append(direct_effect(model, clean, *names))
        cases.append({"ids": model.ids(prompt), "names": names, "clean": clean, "bad": bad})
    effect = torch.stack(direct).mean(0)
    heads = effect.shape[1]
    receivers = [divmod(int(i), heads) for i in effect.flatten().topk(given["receivers"]).indices]
    senders = list(product(range(max(receivers)[0]), range(heads)))
    paths = torch.tensor([[path_effects(model, case, s, receivers) for s in senders] for case in cases]).mean(0)
    return {
        "logit_difference": mean([case["clean"].difference(*case["names"]) for case in cases]),
        "direct_effect": effect.tolist(),
        "attribution": torch.stack(attribution).mean(0).tolist(),
        "path_effect": {name: paths[:, i].reshape(-1, heads).tolist() for i, name in enumerate(INPUTS)},
    }


def induction(run: Run) -> dict[str, Any]:
    given = run.apply(source="var.model", texts="rows(table.texts)[*].ids", count="var.heads")
    model, length = Model(given["source"]), len(given["texts"][0])
    texts = [[int(token) for token in text] * 2 for text in given["texts"]]
    patterns = torch.stack(model.net(torch.tensor(texts), output_attentions=True).attentions)
    matching = patterns.diagonal(1 - length, -2, -1)[..., 1:].mean((1, 3))
    best = [divmod(int(i), matching.shape[1]) for i in matching.flatten().topk(given["count"]).indices]

    def remove(layer: int, heads: torch.Tensor) -> None:
        heads[:, [head for own, head in best if own == layer]] = 0

    def loss(change: Any) -> float:
        return mean([-log_probs(Pass(model, ids, heads=change).logits, ids, length + 1).mean() for ids in texts])

    return {
        "prefix_matching": matching.tolist(),
        "induction_heads": [f"{layer}.{head}" for layer, head in best],
        "loss": {"none": loss(None), "induction": loss(remove)},
    }


def laser(run: Run) -> dict[str, Any]:
    given = run.apply(settings="[var.model, var.template, var.layer, var.shares]", rows="rows(dataset.facts)")
    source, template, layer, shares = given["settings"]
    model = Model(source)
    matrix = model.blocks[layer].mlp.c_proj.weight
    left, values, right = torch.linalg.svd(matrix.double(), full_matrices=False)
    pairs = [model.pair(template % row["subject"], " " + row["object"]) for row in given["rows"]]
    recall = {}
    for share in shares:
        matrix[:] = left * values * (torch.arange(len(values)) < share * len(values)) @ right
        recall[f"{share:g}"] = mean([log_probs(model.logits(ids), ids, first).sum() for ids, first in pairs])
    return {"recall": {"log_prob": recall}}
