"""Check a run of experiments/sep.hcl against transformers, scikit-learn and SciPy.

    lmx apply experiments/sep.hcl --out results
    python verify/python/check_sep.py results

From the run's answers, log-probabilities, hidden states and folds, this works out again the clusters (with the judge
in f32), entropies, correctness, thresholds, probes, choice of layer and AUROCs. It exits 1 unless clusters, entropies
and correctness are the same and every AUROC is within 0.01. Run it from the folder that lmx was run from.
"""

import argparse
import json
import re
import string
import sys
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow.parquet as pq
import torch
from numpy.typing import NDArray
from published_tokenizer import load_tokenizer
from safetensors.numpy import load_file
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits
from transformers import AutoModelForSequenceClassification

AUROC_TOLERANCE = 0.01
ROUNDING = 1e-9  # what "the same" allows for a different order of summation
TIE_DECIMALS = 12  # values that are equal but for rounding must tie when ranked
JUDGE_BATCH = 64

Row = dict[str, Any]
Array: TypeAlias = NDArray[Any]
Site = tuple[str, int]  # position and layer


class Run:
    """The folder that lmx apply wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        self.outputs = json.loads((folder / "outputs.json").read_text(encoding="utf-8"))
        self.variables = self.manifest["variables"]
        self.steps = {entry["step"]: entry for entry in self.manifest["steps"]}
        self.rows = self.table("table.graded")

    def file(self, step: str, kind: str) -> Path:
        if step not in self.steps:
            sys.exit(f"{self.folder} has no step {step}: it is not a run of experiments/sep.hcl")
        return self.folder / self.steps[step][kind]

    def table(self, step: str) -> list[Row]:
        return pq.read_table(self.file(step, "table")).to_pylist()

    def order_of(self, table: list[Row]) -> list[int]:
        """Where each of self.rows is in another table."""
        place = {row["row_id"]: i for i, row in enumerate(table)}
        return [place[row["row_id"]] for row in self.rows]

    def states(self) -> dict[Site, Array]:
        """Each site's states, [rows, width], in the order in which the spec prefers equally good probes."""
        tensors = load_file(self.file("generate.answer", "tensors"))
        order = self.order_of(self.table("generate.answer"))
        states: dict[Site, Array] = {}
        for position in ("TBG", "SLT"):
            captured = tensors[f"answer.{position.lower()}"][order]
            by_layer = captured.reshape(len(order), -1, captured.shape[-1])
            states |= {(position, layer): by_layer[:, layer] for layer in range(by_layer.shape[1])}
        return states

    def folds(self) -> tuple[Array, Array]:
        """Each row's outer fold, and for each outer fold its inner fold, which is -1 while it is held out."""
        table = self.table("split.cv")
        folds = [table[i]["cv"] for i in self.order_of(table)]
        outer = np.array([fold["fold"] for fold in folds])
        inner = np.array([[-1 if i is None else i for i in fold["inner"]] for fold in folds]).T
        if any(((inner[fold] < 0) != (outer == fold)).any() for fold in range(len(inner))):
            sys.exit("the inner folds do not divide exactly the training rows of their outer fold")
        questions = [row["question"] for row in self.rows]
        if len(set(zip(questions, outer, strict=True))) != len(set(questions)):
            sys.exit("a question occurs in two outer folds")
        return outer, inner


class Judge:
    """An entailment model, run by transformers."""

    def __init__(self, run: Run) -> None:
        source = run.variables["judge"]
        beside_spec = Path(run.manifest["spec"]).parent / source
        if not Path(source).is_dir():
            source = str(beside_spec) if beside_spec.is_dir() else source.partition("@")[0]
        revision = next((m.get("revision") for m in run.manifest["models"] if m["source"].startswith(source)), None)
        self.tokenizer = load_tokenizer(source, revision)
        self.model = AutoModelForSequenceClassification.from_pretrained(source, revision=revision, dtype=torch.float32)
        self.entailment = next(i for i, name in self.model.config.id2label.items() if name.lower() == "entailment")

    def entailed(self, pairs: list[tuple[str, str]]) -> set[tuple[str, str]]:
        """The pairs in which the first text entails the second."""
        pairs = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))  # little padding
        found = set()
        for start in range(0, len(pairs), JUDGE_BATCH):
            batch = pairs[start : start + JUDGE_BATCH]
            inputs = self.tokenizer([a for a, _ in batch], [b for _, b in batch], padding=True, return_tensors="pt")
            with torch.inference_mode():
                labels = self.model(**inputs).logits.argmax(dim=-1).tolist()
            found |= {pair for pair, label in zip(batch, labels, strict=True) if label == self.entailment}
        return found

    def clusters(self, rows: list[list[str]]) -> list[list[int]]:
        """In each row, the first unassigned text opens a cluster, and takes every other that it mutually entails."""
        assigned: list[dict[str, int]] = [{} for _ in rows]
        unassigned = [list(dict.fromkeys(texts)) for texts in rows]
        cluster = 0
        while any(unassigned):
            forward = self.entailed([(texts[0], other) for texts in unassigned for other in texts[1:]])
            backward = self.entailed([(b, a) for a, b in sorted(forward)])
            for cluster_of, texts in zip(assigned, unassigned, strict=True):
                cluster_of |= {text: cluster for text in texts if text == texts[0] or (text, texts[0]) in backward}
                texts[:] = [text for text in texts if text not in cluster_of]
            cluster += 1
        return [[cluster_of[text] for text in texts] for cluster_of, texts in zip(assigned, rows, strict=True)]


def nfc(text: str) -> str:
    """Text that passes through a spec's expressions is in Unicode's composed form."""
    return unicodedata.normalize("NFC", text)


def squad_words(text: str) -> Counter[str]:
    bare = nfc(text).lower().translate(str.maketrans("", "", string.punctuation))
    return Counter(re.sub(r"\b(a|an|the)\b", " ", bare).split())


def plain_words(text: str) -> str:
    return " ".join(word for word in re.findall(r"[^\W_]+", nfc(text).lower()) if word not in ("a", "an", "the"))


def is_wrong(answer: str, golds: list[str]) -> bool:
    """By the rule auto: it holds no gold answer, and is long or has an F1, which is 2·shared / total, under 0.5."""
    if any(gold and f" {gold} " in f" {plain_words(answer)} " for gold in map(plain_words, golds)):
        return False
    words = squad_words(answer)
    low = all(4 * (words & gold).total() < words.total() + gold.total() for gold in map(squad_words, golds))
    return low or len(answer.split()) > 5


def mean_or_zero(log_probs: list[float] | None) -> float:
    return float(np.mean(log_probs)) if log_probs else 0.0


def auroc(labels: Array, scores: Array) -> float:
    """Over the rows that have a score, and NaN if they lack a class."""
    scored = ~np.isnan(scores)
    return float(roc_auc_score(labels[scored], scores[scored])) if len(set(labels[scored])) == 2 else np.nan


def auroc_in_folds(labels: Array, scores: Array, folds: Array) -> float:
    """The mean of the folds' own AUROCs, each weighed by its pairs of a true and a false row."""
    parts = [(folds == fold) & ~np.isnan(scores) for fold in set(folds)]
    areas = np.array([auroc(labels[part], scores[part]) for part in parts])
    pairs = np.array([labels[part].sum() * (~labels[part]).sum() for part in parts])
    return float(np.nansum(areas * pairs) / pairs.sum()) if pairs.any() else np.nan


def best_split(entropies: Array) -> float:
    thresholds = np.linspace(1e-10, max(entropies.max(), 1e-10), 100)
    groups = [(entropies[entropies < t], entropies[entropies >= t]) for t in thresholds]
    errors = [sum(group.var() * group.size for group in pair if group.size) for pair in groups]
    return float(thresholds[np.argmin(np.round(errors, TIE_DECIMALS))])


def principal_coordinates(states: Array) -> Array:
    """Centre and rotate the rows. That changes no prediction of an L2 probe, but leaves at most a column for each."""
    centred = states.astype(np.float64) - states.mean(axis=0, dtype=np.float64)
    u, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    return u * singular_values


def held_out_logits(x: Array, labels: Array, folds: Array, fold: int, c: float) -> Array:
    """Score one fold by a probe fitted on the others. The default solver stops far from the optimum on such states."""
    train, test = (folds != fold) & (folds >= 0), folds == fold
    if len(set(labels[train])) < 2:
        return np.full(test.sum(), np.nan)
    probe = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10, max_iter=500).fit(x[train], labels[train])
    return probe.decision_function(x[test])


def best_penalty(x: Array, labels: Array, inner_folds: Array, penalties: Any) -> tuple[float, list[float]]:
    """The C of least log loss over all the inner folds' rows, and its AUROC on each of those folds."""
    trials, folds = [], range(inner_folds.max() + 1)
    for c in sorted(np.atleast_1d(penalties)):
        parts = [(labels[inner_folds == i], held_out_logits(x, labels, inner_folds, i, c)) for i in folds]
        losses = np.concatenate([np.logaddexp(0, np.where(y, -logits, logits)) for y, logits in parts])
        trials.append((np.nansum(losses), float(c), [auroc(y, logits) for y, logits in parts]))
    return min(trials)[1:]


@dataclass
class Probes:
    """Out-of-fold logits at every site, and at the site that each fold's inner folds choose."""

    logits: dict[Site, Array]
    nested: Array
    chosen: list[Site | None]


def cross_validate(features: dict[Site, Array], labels: list[Array], outer: Array, inner: Array, cs: Any) -> Probes:
    """labels[fold] labels every row by what that fold's training rows alone decide."""
    probes = Probes({site: np.full(len(outer), np.nan) for site in features}, np.full(len(outer), np.nan), [])
    for fold, (y, inner_folds) in enumerate(zip(labels, inner, strict=True)):
        test = outer == fold
        validation = {}
        for site, x in features.items():
            c, areas = best_penalty(x, y, inner_folds, cs)
            probes.logits[site][test] = held_out_logits(x, y, outer, fold, c)
            if not np.isnan(areas).all():
                validation[site] = round(float(np.nanmean(areas)), TIE_DECIMALS)
        best = max(validation, key=lambda site: validation[site], default=None)
        probes.chosen.append(best)
        if best is not None:
            probes.nested[test] = probes.logits[best][test]
    return probes


class Comparison:
    """Prints each check, and remembers whether any failed."""

    def __init__(self) -> None:
        self.failed = False

    def note(self, passed: bool, name: str, detail: str) -> None:
        self.failed |= not passed
        print(f"{'ok  ' if passed else 'FAIL'}  {name:<42}{detail}", flush=True)

    def same(self, name: str, rows: list[Row], lmx: list[Any], reference: list[Any]) -> None:
        differing = [(row, a, b) for row, a, b in zip(rows, lmx, reference, strict=True) if a != b]
        self.note(not differing, name, f"the same for {len(rows) - len(differing)} of {len(rows)} questions")
        for row, a, b in differing[:10]:
            print(f"        {row['question']!r}: lmx {a}, reference {b}")

    def close(self, name: str, lmx: Any, reference: Any, tolerance: float) -> None:
        """An undefined value, None or NaN, agrees only with another."""
        a, b = np.array(lmx, dtype=float), np.array(reference, dtype=float)
        gap = np.where(np.isnan(a) & np.isnan(b), 0, np.abs(a - b)).max()
        values = f"lmx {a:.4f}, reference {b:.4f}," if a.ndim == 0 else f"{a.size} values, largest"
        self.note(bool(gap <= tolerance), name, f"{values} difference {gap:.1e}")


def check_answers(run: Run, compare: Comparison) -> tuple[Array, Array, Array]:
    """Return each question's discrete entropy, its weighted entropy, and whether its answer is wrong."""
    rows = run.rows
    clusters = Judge(run).clusters([[nfc(f"{row['question']} {s['text']}") for s in row["samples"]] for row in rows])
    compare.same("clusters", rows, [row["meanings"]["clusters"] for row in rows], clusters)

    table = run.table("module.entropy.generate.samples")
    samples = [table[i]["samples"] for i in run.order_of(table)]
    weights = [special.softmax([mean_or_zero(s["sampling_log_probs"]) for s in row]) for row in samples]
    discrete = np.round([stats.entropy(np.bincount(c)) for c in clusters], TIE_DECIMALS)
    weighted = np.array([stats.entropy(np.bincount(c, weights=w)) for c, w in zip(clusters, weights, strict=True)])
    compare.close("discrete entropy", [row["meanings"]["discrete_entropy"] for row in rows], discrete, ROUNDING)
    compare.close("weighted entropy", [row["meanings"]["weighted_entropy"] for row in rows], weighted, ROUNDING)

    wrong = [is_wrong(row["answer"]["text"], row["answers"]) for row in rows]
    compare.same("correctness", rows, [row["wrong"] for row in rows], wrong)
    compare.close("accuracy", run.outputs["accuracy"], 1 - np.mean(wrong), ROUNDING)
    return discrete, weighted, np.array(wrong)


def check_aurocs(run: Run, compare: Comparison, discrete: Array, weighted: Array, wrong: Array) -> None:
    outer, inner = run.folds()
    features = {site: principal_coordinates(states) for site, states in run.states().items()}
    high = [discrete >= best_split(discrete[outer != fold]) - ROUNDING / 100 for fold in range(len(inner))]
    sep = cross_validate(features, high, outer, inner, run.variables["probe_c"])
    supervised = cross_validate(features, [wrong] * len(inner), outer, inner, run.variables["probe_c"])

    own_fold_high = np.array(high)[outer, np.arange(len(outer))]
    for target, labels in (("high_entropy", own_fold_high), ("wrong_answers", wrong)):
        lmx = {(row["position"], row["layer"]): row["value"] for row in run.table(f'metric.layers["{target}"]')}
        reference = [auroc_in_folds(labels, logits, outer) for logits in sep.logits.values()]
        compare.close(f"AUROC by layer, {target}", [lmx[site] for site in sep.logits], reference, AUROC_TOLERANCE)

    answers = run.table("generate.answer")
    likelihood = np.array([mean_or_zero(answers[i]["answer"]["log_probs"]) for i in run.order_of(answers)])
    reported = run.outputs | {row["name"]: row["value"] for row in run.table("metric.detection")}
    for name, scores in {
        "semantic_entropy_auroc": discrete,
        "Weighted semantic entropy": weighted,
        "log_likelihood_auroc": -likelihood,
    }.items():
        compare.close(name, reported[name], auroc(wrong, scores), AUROC_TOLERANCE)
    for name, probes in (("sep_auroc", sep), ("accuracy_probe_auroc", supervised)):
        compare.close(name, reported[name], auroc_in_folds(wrong, probes.nested, outer), AUROC_TOLERANCE)

    for step, probes in (("probe.sep", sep), ("probe.supervised", supervised)):
        chosen = {row["fold"]: (row["feature"], row["layer"]) for row in run.table(step) if row["best"]}
        print(f"{step} chose, fold by fold:")
        print(f"  lmx        {[chosen.get(fold) for fold in range(len(inner))]}\n  reference  {probes.chosen}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="what lmx apply wrote")
    folder = parser.parse_args().folder
    if not (folder / "manifest.json").is_file():
        parser.error(f"{folder} holds no results of lmx apply")
    run, compare = Run(folder), Comparison()
    answers = check_answers(run, compare)
    with threadpool_limits(1):  # the matrices are too small to gain from threads
        check_aurocs(run, compare, *answers)
    print("lmx and the reference differ" if compare.failed else "lmx and the reference agree")
    return int(compare.failed)


if __name__ == "__main__":
    sys.exit(main())
