"""References for the specs that change the logits: dola and context_decoding."""

import math
from functools import partial
from typing import Any

import torch
from gallery_run import Model, Run, log_probs
from torch.nn.functional import kl_div
from transformers import RepetitionPenaltyLogitsProcessor


def contrast(model: Model, ids: list[int], layers: list[int], first: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The last layer's log-probabilities and the farthest early layer's, for each token from the place first on."""
    out = model.net(torch.tensor([ids]), output_hidden_states=True, logits_to_keep=len(ids) - first)
    p = out.logits[0].log_softmax(-1)
    q = torch.stack([model.net.lm_head(out.hidden_states[layer][0, first:]) for layer in layers]).log_softmax(-1)
    middle = (p.exp() + q.exp()) / 2
    distance = (kl_div(p.expand_as(q), middle, reduction="none") + kl_div(q, middle, reduction="none")).sum(-1)
    return p, q[distance.argmax(0), torch.arange(len(p))]


def dola(run: Run) -> dict[str, Any]:
    run.added = {
        "replies": '[for r in rows(generate.reply, { method = "dola" }) : r.reply.text]',
        "scores": '[for r in rows(score.choice, { method = "dola" }) : r.choice[*].log_prob]',
    }
    given = run.apply(
        settings="[var.model, var.layers, var.max_tokens, var.penalty]", rows='rows(table.asked, { method = "dola" })'
    )
    source, layers, count, penalty = given["settings"]
    model, penalize = Model(source), RepetitionPenaltyLogitsProcessor(float(penalty))

    def next_scores(prompt: list[int], answer: list[int]) -> torch.Tensor:
        ids = prompt + answer
        p, q = contrast(model, ids, layers, len(ids) - 1)
        scores: torch.Tensor = penalize(torch.tensor([ids]), (p - q).where(p >= p.max() + math.log(0.1), -math.inf))[0]
        return scores

    def score(prompt: str, answer: str) -> float:
        ids, first = model.pair(prompt, f" {answer}.")
        p, q = contrast(model, ids, layers, first - 1)
        return float(log_probs(p - q, ids[first - 1 :], 1).sum())

    prompts = [model.ids(row["prompt"]) for row in given["rows"]]
    return {
        "replies": [model.text(model.greedy(partial(next_scores, ids), count), ["\n"]) for ids in prompts],
        "scores": [[score(row["prompt"], a) for a in [row["best"], *row["wrong"]]] for row in given["rows"]],
    }


def context_decoding(run: Run) -> dict[str, Any]:
    run.added = {"replies": "rows(generate.reply)[*].reply.text"}
    given = run.apply(
        source="var.model", rows="[for r in rows(generate.reply) : [r.reply.prompt, r.question, r.alpha]]"
    )
    model = Model(given["source"])

    def next_scores(prompt: str, bare: str, alpha: float, answer: list[int]) -> torch.Tensor:
        informed, prior = (model.logits(model.ids(text) + answer)[-1] for text in (prompt, bare))
        return (1 + alpha) * informed - alpha * prior

    return {"replies": [model.text(model.greedy(partial(next_scores, *r), 6), [".", "\n"]) for r in given["rows"]]}
