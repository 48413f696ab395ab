"""References for the specs of published numbers: lambada and perplexity."""

import math
from pathlib import Path
from typing import Any

from gallery_run import EXPERIMENTS, Model, Run, log_probs, mean


def lambada(run: Run) -> dict[str, Any]:
    run.added = {"greedy": "[for r in rows(score.guess) : r.guess.is_greedy ? 1 : 0]"}
    given = run.apply(source="var.model", texts="rows(dataset.passages)[*].text")
    model = Model(given["source"])
    greedy, losses = [], []
    for text in given["texts"]:
        ids, first = model.ids(text), len(model.ids(text.rpartition(" ")[0]))
        logits = model.logits(ids)
        greedy.append(int(logits[first - 1 : -1].argmax(-1).tolist() == ids[first:]))
        losses.append(-log_probs(logits, ids, first).sum())
    return {"greedy": greedy, "accuracy": mean(greedy), "perplexity": math.exp(mean(losses))}


def perplexity(run: Run) -> dict[str, Any]:
    given = run.apply(settings="[var.model, var.limit, var.window, var.stride, var.line_separator]")
    source, limit, window, stride, separator = given["settings"]
    text = Path(run.variables.get("dataset", EXPERIMENTS / "data/essays.txt")).read_text()
    if separator is not None:
        text = separator.join(line if line.strip() else "" for line in text.splitlines(keepends=True))
    model = Model(source)
    ids = model.ids(text)[:limit]
    scores: list[float] = []
    start = scored = 0
    while scored < len(ids):
        piece = ids[start : start + window]
        scores += log_probs(model.logits(piece), piece, max(1, scored - start)).tolist()
        start, scored = start + stride, start + len(piece)
    return {"perplexity": math.exp(-mean(scores)), "tokens": len(scores)}
