"""LM-Polygraph's prediction-rejection ratio and calibration error. As a script, it writes their fixture.

python verify/python/polygraph_metrics.py
"""

from typing import Any

import numpy as np
from lm_polygraph.ue_metrics import PredictionRejectionArea
from lm_polygraph.ue_metrics.ece import ECE
from lm_polygraph.ue_metrics.ue_metric import normalize_metric
from make_statistics_fixtures import Case, write
from sklearn.metrics import brier_score_loss

Array = Any


def prr(scores: Array, losses: Array, max_rejection: float) -> float:
    """The library breaks ties anyhow, and estimates a random order's area from shuffles. Here both are exact means.

    An area is linear in the qualities, so its mean over rotations of the tied rows is that over all their orders.
    """
    area, quality = PredictionRejectionArea(max_rejection), -np.array(losses, float)

    def mean_area(scores: Array) -> float:
        order = np.argsort(scores)
        ties = np.split(quality[order], np.flatnonzero(np.diff(scores[order])) + 1)
        total = first = area(np.arange(len(order)), np.concatenate(ties))
        for i, tie in enumerate(ties):
            for shift in range(1, len(tie)):
                turned = np.concatenate([*ties[:i], np.roll(tie, shift), *ties[i + 1 :]])
                total += (area(np.arange(len(order)), turned) - first) / len(tie)
        return float(total)

    return float(normalize_metric(mean_area(scores), area(-quality, quality), mean_area(np.zeros(len(scores)))))


def calibration_error(probabilities: Array, labels: Array, bins: int) -> float:
    return float(ECE(n_bins=bins)(-probabilities, labels))


def case(rng: np.random.Generator, rows: int, digits: int, max_rejection: float, bins: int) -> Case:
    """With few digits, the scores tie and lie on the edges of bins."""
    scores = np.round(rng.random(rows), digits)
    labels, losses = rng.random(rows) < scores**2, np.round(3 * scores + rng.normal(size=rows), 2)
    return {
        "scores": scores.tolist(),
        "labels": labels.tolist(),
        "losses": losses.tolist(),
        "maxRejection": max_rejection,
        "bins": bins,
        "ofLabels": prr(scores, labels, max_rejection),
        "ofLosses": prr(scores, losses, max_rejection),
        "brier": brier_score_loss(labels, scores),
        "calibrationError": calibration_error(scores, labels, bins),
    }


def main() -> None:
    rng = np.random.default_rng(0)
    shapes = [(101, 6, 1, 20), (101, 6, 0.5, 7), (80, 1, 1, 10), (150, 2, 0.3, 20), (9, 3, 0.5, 1)]
    write("metric", "polygraph.json", [case(rng, *shape) for shape in shapes])


if __name__ == "__main__":
    main()
