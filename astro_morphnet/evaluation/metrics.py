"""Scores, as functions of sums over rows so that resampling is one matrix product."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..results.prediction import Prediction

RESAMPLES = 400
#: The percentiles of every interval that the package quotes.
INTERVAL = (2.5, 97.5)


def confusion_scores(confusion: Array) -> dict[str, Array]:
    """Score matrices (..., true class, predicted class) of counts."""
    steps = np.arange(confusion.shape[-1])
    total, right = confusion.sum(axis=(-2, -1)), np.diagonal(confusion, axis1=-2, axis2=-1)
    true_counts, near = confusion.sum(axis=-1), np.abs(steps[:, None] - steps) <= 1
    with np.errstate(invalid="ignore"):
        recall = right / true_counts
        return {
            "accuracy": right.sum(axis=-1) / total,
            "balanced_accuracy": np.nansum(recall, axis=-1) / np.sum(true_counts > 0, axis=-1),
            "within_one": np.sum(confusion * near, axis=(-2, -1)) / total,
            "recall": recall,
            "precision": right / confusion.sum(axis=-2),
        }


class Scorer:
    """Scores a prediction against labels, none of them missing, under any weighting of rows."""

    def __init__(self, prediction: Prediction, labels: Array) -> None:
        self.scheme, self.typed = prediction.scheme, prediction.typed
        self.classes = len(self.scheme.classes)
        self.cells = self.scheme.class_index(labels) * self.classes + prediction.best_class
        t = prediction.t.astype(float)
        inside = np.where(np.isnan(t), np.nan, np.abs(t - labels) <= prediction.error)
        terms = np.stack([t, labels, t * t, labels * labels, t * labels, (t - labels) ** 2, inside])
        self.terms = np.where(self.typed, terms, 0)
        # For ranking models, none may gain by leaving hard rows untyped.
        if self.scheme.has_t:
            self.costs = (np.where(self.typed, t, labels.mean()) - labels) ** 2
        else:
            self.costs = ~self.typed | (prediction.best_class != labels)

    def confusion(self, counts: Array) -> Array:
        cells = np.bincount(self.cells, counts * self.typed, minlength=self.classes**2)
        return cells.reshape(self.classes, self.classes)

    def scores(self, counts: Array) -> dict[str, Array]:
        n = counts @ self.typed
        with np.errstate(invalid="ignore", divide="ignore"):
            t, label, t_t, label_label, t_label, squared, inside = self.terms @ counts / n
            spreads = np.sqrt((t_t - t * t) * (label_label - label * label))
            scores = {
                "rms": np.sqrt(squared),
                "bias": t - label,
                "correlation": (t_label - t * label) / np.where(spreads > 1e-9, spreads, np.nan),
                **confusion_scores(self.confusion(counts)),
                "coverage": inside,
                "untyped": 1 - n / counts.sum(),
                "loss": (counts @ self.costs / counts.sum()) ** (0.5 if self.scheme.has_t else 1),
            }
        if not self.scheme.ordered:
            scores["within_one"] = np.array(np.nan)
        return scores


def resamples(rows: int) -> Iterator[Array]:
    """Give how often each row occurs in each bootstrap sample; the same on every call."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(rows, size=rows), minlength=rows).astype(float)


def interval(samples: Array) -> Array:
    """Give the low and high ends over the first axis, passing over undefined samples."""
    undefined = np.isnan(samples).all(axis=0)
    ends = np.nanpercentile(np.where(undefined, 0, samples), INTERVAL, axis=0)
    return np.where(undefined, np.nan, ends)
