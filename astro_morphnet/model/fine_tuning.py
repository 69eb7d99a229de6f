"""What a fine-tuned model takes from the one it started from, and whether it did better."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..evaluation import Evaluation
from ..flags import MASKING
from ..plugin import Features
from ..results.prediction import Prediction
from .domain import Domain
from .fit import LabelledRows, Learnt

#: The share of the new rows that a widened locus holds. The others may be wild.
_ON_LOCUS = 0.95


def inherit(
    rows: LabelledRows, learnt: Learnt, domain: Domain, predict: Callable[[Features], Prediction]
) -> tuple[Domain, dict[str, Any]]:
    """Give the old ``domain`` widened to the new rows, and both models' scores on those held out.

    ``predict`` is the old model's.
    """
    assert learnt.held_out
    features = replace(rows.features, values=rows.features.values | rows.reported)[learnt.rows]
    held_out = learnt.held_out
    return _widened(domain, features), _compare(held_out, predict(features[held_out.scored]))


def _widened(domain: Domain, features: Features) -> Domain:
    limits = dict(domain.limits)
    for name, ends in Domain.fit(features.using([*limits]), {}, (), ()).limits.items():
        lows, highs = np.fmin(limits[name], ends), np.fmax(limits[name], ends)
        limits[name] = [*lows[:2].tolist(), *highs[2:].tolist()]
    if locus := domain.locus:
        excess = float(np.quantile(Domain({}, locus).excess(features), _ON_LOCUS))
        further = excess * (locus["far"] - locus["near"])
        locus = locus | {end: locus[end] + further for end in ("near", "far")}
    return Domain(limits, locus)


def _compare(new: Evaluation, old: Prediction) -> dict[str, Any]:
    """Better means by more than the standard error of the rows' paired differences."""
    labels, has_t = new.labels[new.scored], new.scheme.has_t
    if old.scheme.outcomes == new.scheme.outcomes:
        costs = Evaluation(new.table, old, labels, title="").scorer.costs
    else:
        guesses = _translated(old, labels, has_t)
        costs = (guesses - labels) ** 2 if has_t else guesses != labels
    gains = costs.astype(float) - new.scorer.costs
    return {
        "rows": len(labels),
        "measure": "rms" if has_t else "error rate",
        "before": round(float(costs.mean()) ** (0.5 if has_t else 1), 3),
        "after": round(new.loss, 3),
        "better": bool(gains.mean() > gains.std() / np.sqrt(len(gains))),
    }


def _translated(old: Prediction, labels: Array, has_t: bool) -> Array:
    """Take each of the old model's classes to mean the most usual label of its rows."""
    groups = old.best_class if old.scheme.outcomes else np.zeros(len(labels), int)
    groups, guesses = np.where(old.flags & int(MASKING), -1, groups), np.empty(len(labels))
    for group in np.unique(groups):
        own = labels[groups == group]
        guesses[groups == group] = own.mean() if has_t else np.bincount(own.astype(int)).argmax()
    return guesses


def caution(comparison: dict[str, Any]) -> str:
    """Say that fine-tuning did no better, if so."""
    if comparison.get("better", True):
        return ""
    return (
        "Fine-tuning did no better than {start!r}, beyond chance: on {rows} held-out rows the "
        "{measure} went from {before} to {after}. Label more rows or, for types, use recalibrate."
    ).format(**comparison)
