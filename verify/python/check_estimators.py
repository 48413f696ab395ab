"""Check a run of experiments/semantic_entropy.hcl: every estimator of every row, and then the metrics.

    lmx apply experiments/semantic_entropy.hcl --out results
    python verify/python/check_estimators.py results

The estimators are worked out again from the run's answers, clusters and states. Those that need the model, mean token
entropy and p(True), come from transformers for the first rows. check_sep.py checks clusters, states and the entropy
probe. Run it from the folder that lmx was run from. It exits 1 if anything differs by more than its tolerance.
"""

import argparse
import itertools
import json
import re
import sys
from pathlib import Path
from typing import Any

import estimators
import numpy as np
import pyarrow.parquet as pq
import torch
from check_sep import best_penalty, held_out_logits
from published_tokenizer import load_tokenizer
from safetensors.numpy import load_file
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForCausalLM

Row = dict[str, Any]
EXACT, FITTED = 1e-6, 1e-3
SAMPLES = "module.entropy.generate.samples"
OUT_OF_FOLD = {"embedding_regression", "mahalanobis", "semantic_entropy_probe"}


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        self.variables = manifest["variables"]
        self.steps = {entry["step"]: entry for entry in manifest["steps"]}
        self.outputs = json.loads((folder / "outputs.json").read_text(encoding="utf-8"))
        self.rows = self.table("table.scores")
        self.faults = 0

    def table(self, step: str) -> list[Row]:
        rows: list[Row] = pq.read_table(self.folder / self.steps[step]["table"]).to_pylist()
        return rows

    def aligned(self, step: str, items: Any = None) -> list[Any]:
        """A step's rows, or one item for each of them, in the order of self.rows."""
        rows = self.table(step)
        by_id = dict(zip((row["row_id"] for row in rows), rows if items is None else items, strict=True))
        return [by_id[row["row_id"]] for row in self.rows]

    def states(self, step: str, name: str) -> Any:
        states = np.array(self.aligned(step, load_file(self.folder / self.steps[step]["tensors"])[name]), float)
        return states[..., 0, 0, :]

    def scores(self, name: str) -> Any:
        return np.array([row["uncertainty"][name] for row in self.rows], float)

    def compare(self, name: str, ours: Any, theirs: Any, tolerance: float) -> None:
        gap = np.max(np.abs(np.array(ours) - theirs) / np.maximum(1, np.abs(theirs)))
        self.faults += not gap <= tolerance
        print(f"{name:28}{len(theirs):6} values, largest difference {gap:.1e}{'' if gap <= tolerance else '  WRONG'}")


def check_samples(run: Run) -> None:
    found: dict[str, list[float]] = {}
    for scored, row, states in zip(run.rows, run.aligned(SAMPLES), run.states(SAMPLES, "samples.middle"), strict=True):
        likelihoods = np.array([np.mean(s["sampling_log_probs"] or [0]) for s in row["samples"]])
        found.setdefault("naive_entropy", []).append(-likelihoods.mean())
        found.setdefault("eigenscore", []).append(estimators.eigenscore(states))
        clusters = scored["meanings"]["clusters"]
        masses = np.bincount(clusters, weights=special.softmax(likelihoods))
        found.setdefault("semantic_entropy", []).append(stats.entropy(masses))
        found.setdefault("discrete_semantic_entropy", []).append(stats.entropy(np.bincount(clusters)))
        found.setdefault("number_of_clusters", []).append(len(set(clusters)))
    for name, values in found.items():
        run.compare(name, run.scores(name), values, EXACT)

    # rouge-score drops letters beyond ASCII, and gives 0 for two texts with no words.
    texts = [[sample["text"] for sample in row["samples"]] for row in run.rows]
    plain = [i for i, row in enumerate(texts) if all(text.isascii() and re.search(r"[^\W_]", text) for text in row)]
    theirs = [1 - np.mean([estimators.rouge_l(*pair) for pair in itertools.combinations(texts[i], 2)]) for i in plain]
    run.compare("lexical_similarity", run.scores("lexical_similarity")[plain], theirs, EXACT)


def check_fitted(run: Run, wrong: Any) -> None:
    states = run.states("generate.answer", "answer.embedding")
    splits = [row["cv"] for row in run.aligned("split.cv")]
    folds = np.array([split["fold"] for split in splits])
    logits, distances = np.zeros(len(folds)), np.zeros(len(folds))
    for fold in set(folds):
        test = folds == fold
        inner = np.array([-1 if split["inner"][fold] is None else split["inner"][fold] for split in splits])
        c, _ = best_penalty(states, wrong, inner, run.variables["probe_c"])
        logits[test] = held_out_logits(states, wrong, folds, fold, c)
        distances[test] = estimators.mahalanobis(states[~test], states[test])
    run.compare("embedding_regression", run.scores("embedding_regression"), logits, FITTED)
    run.compare("mahalanobis", run.scores("mahalanobis"), distances, EXACT)


@torch.inference_mode()
def check_with_model(run: Run, count: int) -> None:
    tokenizer = load_tokenizer(run.variables["model"])
    model: Any = AutoModelForCausalLM.from_pretrained(run.variables["model"], dtype=torch.float32)

    def log_probs(ids: list[int], last: int) -> Any:
        return model(torch.tensor([ids]), logits_to_keep=last).logits[0].double().log_softmax(-1)

    def block(row: Row, lines: list[str]) -> str:
        return str(run.variables["p_true_template"] % (row["question"], "".join(lines), row["answer"]["text"]))

    examples = "".join(
        block(row, [f"{a['text']} \n" for a in [row["answer"], *row["samples"]]]) + (" B\n" if row["wrong"] else " A\n")
        for row in run.table("tokenize.block")
    )
    entropies, doubts = [], []
    for row, generated in list(zip(run.rows, run.aligned("generate.answer"), strict=True))[:count]:
        answer = generated["answer"]
        steps = log_probs(answer["prompt_ids"] + answer["ids"], len(answer["ids"]) + 1)[:-1]
        entropies.append(float(-(steps.exp() * steps).sum() / max(len(steps), 1)))
        ids = tokenizer(
            examples + block(row, [f"{a['text']}\n" for a in [*row["samples"], row["answer"]]]) + " A"
        ).input_ids
        doubts.append(1 - float(log_probs(ids[:-1], 1)[0, ids[-1]].exp()))
    run.compare("mean_token_entropy", run.scores("mean_token_entropy")[:count], entropies, FITTED)
    run.compare("p_true", run.scores("p_true")[:count], doubts, FITTED)


def check_metrics(run: Run, wrong: Any) -> None:
    folds = np.array([row["cv"]["fold"] for row in run.aligned("split.cv")])

    def parts(name: str) -> list[tuple[Any, Any]]:
        """The scores and labels of each set of rows that are ranked together."""
        within = folds if name in OUT_OF_FOLD else np.zeros(len(folds))
        return [(run.scores(name)[within == fold], wrong[within == fold]) for fold in set(within)]

    def auroc(name: str) -> float:
        mixed = [(scores, labels) for scores, labels in parts(name) if len(set(labels)) == 2]
        pairs = [labels.sum() * (~labels).sum() for _, labels in mixed]
        return float(np.average([roc_auc_score(labels, scores) for scores, labels in mixed], weights=pairs))

    def rejection_accuracy(name: str, coverage: float) -> float:
        kept = [labels[estimators.kept(scores, coverage)] for scores, labels in parts(name)]
        return float(1 - np.concatenate(kept).mean())

    names = list(run.outputs["auroc"])
    run.compare("AUROC", list(run.outputs["auroc"].values()), [auroc(name) for name in names], EXACT)
    areas = [np.mean([rejection_accuracy(name, coverage) for coverage in estimators.COVERAGES]) for name in names]
    run.compare("AURAC", list(run.outputs["aurac"].values()), areas, EXACT)
    curve = run.table('metric.detection["rejection_accuracy"]')
    theirs = [rejection_accuracy(point["name"], point["coverage"]) for point in curve]
    run.compare("rejection accuracy", [point["value"] for point in curve], theirs, EXACT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the folder that lmx apply wrote")
    parser.add_argument("--model-rows", type=int, default=10, help="needs all of p(True)'s examples to have fitted")
    args = parser.parse_args()

    run = Run(args.results)
    wrong = np.array([row["wrong"] for row in run.rows])
    check_samples(run)
    check_fitted(run, wrong)
    check_with_model(run, args.model_rows)
    check_metrics(run, wrong)
    sys.exit(1 if run.faults else 0)


if __name__ == "__main__":
    main()
