"""Write the expected values that the tests of internal/{probe,metric,entropy,dataset} compare against.

They come from scikit-learn, SciPy, pandas, and SQuAD's rules as Python's own strings apply them.

    python verify/python/make_statistics_fixtures.py
"""

import json
import re
import string
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

INTERNAL = Path(__file__).resolve().parents[2] / "internal"
Case = dict[str, Any]


def fixture_path(package: str, name: str) -> Path:
    folder = INTERNAL / package / "testdata"
    folder.mkdir(exist_ok=True)
    return folder / name


def write(package: str, name: str, cases: list[Case]) -> None:
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    fixture_path(package, name).write_text(f"[\n{lines}\n]\n")


def probe_case(rng: np.random.Generator, name: str, rows: int, width: int, massive: int) -> Case:
    """Make features like residual states: the first `massive` are near 1e4. The last 8 rows are held out."""
    x = rng.normal(size=(rows, width)) * 3
    labels = x[:, massive : massive + 3].sum(axis=1) + rng.normal(size=rows) * 3 > 2
    x[:, :massive] = 1e4 + x[:, :massive] * 700
    x[:, -1] = 7  # a constant feature
    x[1], labels[1] = x[0], not labels[0]  # a repeated row with the other label
    x = np.round(x * 4) / 4  # exact in float32, and short in JSON
    train = rows - 8
    fits = []
    for c, balanced, standardize in [(1, False, False), (0.01, True, False), (50, False, True), (1, True, True)]:
        scaled = StandardScaler().fit(x[:train]).transform(x) if standardize else x
        model = LogisticRegression(
            C=c, class_weight="balanced" if balanced else None, solver="newton-cholesky", tol=1e-13, max_iter=1000
        ).fit(scaled[:train], labels[:train])
        options = {"c": c, "balanced": balanced, "standardize": standardize}
        fits.append({"options": options, "logits": np.round(model.decision_function(scaled), 9).tolist()})
    return {"name": name, "features": x.tolist(), "labels": labels.tolist(), "train": train, "fits": fits}


def calibration_case(rng: np.random.Generator, name: str, rows: int, separation: float, scale: float) -> Case:
    labels = np.arange(rows) % 3 == 0
    logits = np.round((rng.normal(size=rows) + separation * labels) * scale * 1024) / 1024
    identity = LogisticRegression().fit(logits[:, None], labels)
    identity.coef_, identity.intercept_ = np.ones((1, 1)), np.zeros(1)
    calibrated = CalibratedClassifierCV(FrozenEstimator(identity), method="sigmoid", cv=2).fit(logits[:, None], labels)
    return {
        "name": name,
        "logits": logits.tolist(),
        "labels": labels.tolist(),
        "log_loss": log_loss(labels, special.expit(logits)),
        "probabilities": np.round(calibrated.predict_proba(logits[:, None])[:, 1], 9).tolist(),
    }


def auroc_case(rng: np.random.Generator, rows: int, levels: int) -> Case:
    labels = rng.random(rows) < 0.4
    scores = np.round(special.expit(rng.normal(size=rows) + labels) * levels)

    def interval(statistic: Any, *data: Any) -> Case:
        result = stats.bootstrap(
            data, statistic, paired=True, vectorized=False, n_resamples=20000, method="percentile", rng=rng
        )
        low, high = result.confidence_interval
        return {"value": float(statistic(*data)), "low": float(low), "high": float(high)}

    return {
        "scores": scores.tolist(),
        "labels": labels.tolist(),
        "auroc": interval(roc_auc_score, labels, scores),
        "accuracy": interval(np.mean, labels),
    }


def squad_words(text: str) -> list[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def squad_f1(answer: list[str], gold: list[str]) -> float:
    shared = (Counter(answer) & Counter(gold)).total()
    return float(stats.hmean([shared / len(answer), shared / len(gold)]) if shared else answer == gold)


def squad_cases() -> list[Case]:
    pairs = [
        ("The Eiffel Tower.", ["eiffel tower"]),
        ("Paris, France", ["Lyon", "Paris", "in Paris France"]),
        ("new new york", ["New York York"]),
        ("", ["the"]),
        ("", ["Paris"]),
        ("an", ["a banana"]),
        ("año the-end théâtre", ["ao theend théâtre"]),
        ("“the” a’s the—end", ["“ ” ’s —end"]),
        ("ΟΔΟΣ İstanbul STRASSE", ["οδος istanbul straße"]),
        ("1,000.5\u00a0km\x1f_a_ a1 a²", ["10005 km a1"]),
        ("a\u0301 the\u3000東京", ["東京"]),
    ]
    return [
        {
            "answer": answer,
            "golds": golds,
            "normal": " ".join(squad_words(answer)),
            "f1": max(squad_f1(squad_words(answer), squad_words(gold)) for gold in golds),
            "exact": any(squad_words(answer) == squad_words(gold) for gold in golds),
        }
        for answer, golds in pairs
    ]


def entropy_case(rng: np.random.Generator, samples: int, meanings: int) -> Case:
    clusters = np.unique(rng.integers(meanings, size=samples), return_inverse=True)[1]
    scores = np.round(-rng.exponential(2, size=samples), 3)
    return {
        "clusters": clusters.tolist(),
        "scores": scores.tolist(),
        "discrete": stats.entropy(np.bincount(clusters)),
        "weighted": stats.entropy(np.bincount(clusters, weights=special.softmax(scores))),
    }


def split_case(rng: np.random.Generator, rows: int) -> Case:
    values = np.round(rng.beta(0.6, 0.8, size=rows) * np.log(10), 3)
    thresholds = np.linspace(1e-10, values.max(), 100)
    errors = [sum(g.var() * g.size for g in (values[values < t], values[values >= t]) if g.size) for t in thresholds]
    return {"entropies": values.tolist(), "threshold": thresholds[np.argmin(errors)]}


def write_pandas_files() -> None:
    """Save one table as pandas does, with lists as Python and as NumPy print them."""
    answers: list[list[str]] = [
        ["Paris", "the city of Paris"],
        ["O'Brien", 'say "hi"', "both ' and \""],
        ["1945", "back\\slash", "two\nlines", "no\u00a0break", "東京 😀"],
        [],
    ]
    table = pd.DataFrame(
        {
            "id": ["007", "12345678901234567890", "12", "13"],
            "question": ["Capital, of France?", 'Who said "hi"?', "When;\nwhere?", "[1]"],
            "answers": answers,
            "weight": [1.0, 0.25, None, 1e-5],
            "known": [True, False, True, False],
        }
    )
    table.to_json(fixture_path("dataset", "pandas.jsonl"), orient="records", lines=True)
    table.to_json(fixture_path("dataset", "pandas.json"), orient="records", indent=1)
    table.to_csv(fixture_path("dataset", "pandas.csv"))
    table["answers"] = [np.array(row, dtype=object) for row in answers]
    table.to_csv(fixture_path("dataset", "numpy.tsv"), sep="\t", index=False)


def main() -> None:
    rng = np.random.default_rng(0)
    shapes = [("wide", 32, 40, 0), ("wide and massive", 36, 48, 3), ("tall", 90, 6, 0), ("tall and massive", 90, 9, 2)]
    write("probe", "sklearn.json", [probe_case(rng, *shape) for shape in shapes])
    write("metric", "auroc.json", [auroc_case(rng, 150, 4), auroc_case(rng, 120, 1000)])
    write("metric", "squad.json", squad_cases())
    write("entropy", "entropies.json", [entropy_case(rng, *shape) for shape in [(10, 2), (10, 4), (10, 30), (25, 6)]])
    write("entropy", "splits.json", [split_case(rng, rows) for rows in (2, 7, 60)])
    cases = [("too sure", 60, 1, 6), ("too shy", 60, 2, 0.1), ("separated", 9, 8, 1)]
    write("probe", "calibration.json", [calibration_case(rng, *case) for case in cases])
    write_pandas_files()


if __name__ == "__main__":
    main()
