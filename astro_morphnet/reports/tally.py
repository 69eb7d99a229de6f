"""The terminal report on a table that is never in memory whole."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..evaluation.fractions import Fractions
from ..evaluation.prediction import most_probable
from ..model.typed import TypedTable
from ..schemes import CLASSES
from .classified import Classified
from .content import Summary
from .counts import Counts, count_flags, count_types
from .summary import classified_summary

#: Rows are pooled by a probability and by where they are on the prior's trend, in this many steps.
_CHANCE_STEPS, _TREND_STEPS = 128, 32
#: Up to this many classes of a user's own are also pooled by the second most probable.
_MOST_PAIRED, _SECOND_STEPS = 8, 8
_ERROR_STEP, _ERROR_STEPS = 0.001, 30_000


@dataclass
class Tally:
    """Sums over typed rows, by name. Those of two tables add up to those of both."""

    sums: Counts = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, prefix: str) -> Self:
        sums = count_flags(np.asarray(table[f"{prefix}morph_flags"]))
        if f"{prefix}morph_class" in table.columns:
            sums |= _type_sums(TypedTable(table, prefix))
        return cls(sums)

    def add(self, other: "Tally") -> None:
        self.sums = {name: self.sums.get(name, 0) + more for name, more in other.sums.items()}

    def summary(self, header: Table, prefix: str) -> Summary:
        """Give the report on ``header``, the typed table without its rows."""
        subject, median, estimate = Classified(header, prefix=prefix), np.nan, None
        if "errors" in self.sums:
            running = self.sums["errors"].cumsum()
            middle = np.searchsorted(running, [(running[-1] + 1) // 2, running[-1] // 2 + 1])
            median = (middle.mean() + 0.5) * _ERROR_STEP
        if (typed := subject.typed) and self.sums["best"].any():
            sizes, trend, *sums = self.sums["pools"][:, self.sums["pools"][0] > 0]
            priors = typed.priors_at(trend / sizes if typed.record["prior_trend"] else None)
            pools = Fractions(typed.classes, np.array(sums) / sizes, sizes, priors, counted=True)
            estimate = pools.estimate(sizes > 0)
        return classified_summary(subject, self.sums, median, estimate)


def _type_sums(typed: TypedTable) -> Counts:
    chances = typed.probabilities(np.float32)
    rows = np.flatnonzero(np.isfinite(chances[0]))
    chances = chances.take(rows, axis=1)
    t = typed.numbers("t_type").take(rows) if typed.has("t_type") else None
    sums = count_types(chances, t)
    if t is not None:
        errors = np.minimum(typed.numbers("t_type_err").take(rows) / _ERROR_STEP, _ERROR_STEPS - 1)
        sums["errors"] = np.bincount(errors.astype(int), minlength=_ERROR_STEPS)

    pool, pools = _pools(typed.classes, chances)
    trend = np.full(len(rows), np.nan)
    if typed.record["prior_trend"]:
        if (values := typed.trend_values()) is not None:
            trend = values.take(rows)
        low, *_, high = typed.record["prior_trend"]["values"]
        place = _step(np.nan_to_num((trend - low) / (high - low)), _TREND_STEPS)
        pool = pool * (_TREND_STEPS + 1) + np.where(np.isnan(trend), _TREND_STEPS, place)
        trend, pools = trend.clip(low, high), pools * (_TREND_STEPS + 1)
    sums["pools"] = np.array([np.bincount(pool, each, pools) for each in (None, trend, *chances)])
    return sums


def _pools(classes: tuple[str, ...], chances: Array) -> tuple[Array, int]:
    """Number the rows that the correction for the prior moves alike, and count the numbers."""
    if classes == CLASSES:  # it goes by the chance of being early
        return _step(chances[0] + chances[1], _CHANCE_STEPS), _CHANCE_STEPS
    best, first, count = most_probable(chances), chances.max(axis=0), len(classes)
    pool = best * _CHANCE_STEPS + _step(first, _CHANCE_STEPS)
    if count > _MOST_PAIRED:
        return pool, count * _CHANCE_STEPS
    others = np.where(np.arange(count)[:, None] == best, 0, chances)
    share = _step(others.max(axis=0) / (others.sum(axis=0) + 1e-12), _SECOND_STEPS)
    pool = (pool * count + most_probable(others)) * _SECOND_STEPS + share
    return pool, count**2 * _CHANCE_STEPS * _SECOND_STEPS


def _step(shares: Array, steps: int) -> Array:
    return (shares * steps).clip(0, steps - 1).astype(int)
