"""Write the expected values for rejection accuracy, ROUGE-L and internal/spread, and a Parquet file by pyarrow.

python verify/python/make_estimator_fixtures.py
"""

import datetime
import decimal

import estimators
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from make_statistics_fixtures import Case, fixture_path, write


def rejection_case(rng: np.random.Generator, rows: int, levels: int, share_wrong: float) -> Case:
    wrong = rng.random(rows) < share_wrong
    scores = np.round((rng.random(rows) + wrong / 2) * levels)
    coverages = [0.01, 0.29, 0.5, 0.8, 0.9, 0.95, 1]
    return {
        "scores": scores.tolist(),
        "labels": wrong.tolist(),
        "coverages": coverages,
        "accuracies": [estimators.rejection_accuracy(scores, wrong, coverage) for coverage in coverages],
        "aurac": estimators.aurac(scores, wrong),
    }


def rouge_case(rng: np.random.Generator) -> Case:
    words = ["The", "the", "cat,", "sat", "on", "a", "mat.", "it's", "1,000", "e-mail"]
    first, second = (" ".join(rng.choice(words, size=rng.integers(low, 9))) for low in (0, 1))
    return {"first": first, "second": second, "f1": estimators.rouge_l(first, second)}


def spread_case(rng: np.random.Generator, rows: int, width: int) -> Case:
    x = np.round(rng.normal(size=(rows + 3, width)) * rng.exponential(4, size=width) * 4) / 4 + 50
    x[1] = x[0]
    return {
        "vectors": x[:rows].tolist(),
        "queries": x[rows:].tolist(),
        "eigenscore": estimators.eigenscore(x[:rows]),
        "distances": estimators.mahalanobis(x[:rows], x[rows:]).tolist(),
    }


def write_parquet() -> None:
    """Its rows are written out in internal/dataset/parquet_test.go."""
    day, moment = datetime.date(1969, 7, 20), datetime.datetime(2024, 2, 29, 12, 30, 0, 250000)
    columns = {
        "Question": pa.array(["Where?", "東京?", None]).dictionary_encode(),
        "answers": pa.array([{"text": ["a", None], "start": [1, 2]}, {"text": [], "start": None}, None]),
        "people": pa.array([[{"name": "x", "born": day}, None], [], None]),
        "nested": pa.array([[[1], [], None, [2, 3]], [[]], None]),
        "counts": pa.array([[("a", 1), ("b", None)], [], None], pa.map_(pa.string(), pa.int16())),
        "id": pa.array([2**63 + 1, 7, None], pa.uint64()),
        "small": pa.array([2**32 - 1, 0, None], pa.uint32()),
        "weight": pa.array([0.1, float("nan"), None], pa.float32()),
        "known": pa.array([True, False, None]),
        "at": pa.array([moment, None, None], pa.timestamp("us")),
        "nothing": pa.nulls(3),
        "price": pa.array([None, decimal.Decimal("1.50"), None]),
        "image": pa.array([None, None, b"\xff\xd8"]),
    }
    pq.write_table(pa.table(columns), fixture_path("dataset", "pyarrow.parquet"), row_group_size=2, store_schema=False)


def main() -> None:
    rng = np.random.default_rng(0)
    shapes = [(101, 1000, 0.4), (60, 3, 0.5), (20, 0, 0.5), (9, 5, 0), (9, 5, 1), (1, 5, 0)]
    write("metric", "rejection.json", [rejection_case(rng, *shape) for shape in shapes])
    write("metric", "rouge.json", [rouge_case(rng) for _ in range(40)])
    write("spread", "spread.json", [spread_case(rng, *shape) for shape in [(6, 20), (30, 5), (8, 8), (12, 1)]])
    write_parquet()


if __name__ == "__main__":
    main()
