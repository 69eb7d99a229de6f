"""The range of inputs over which a model can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ..arrays import Array
from ..errors import OptionError
from ..plugin import Features

#: By feature: the lowest and highest values to trust; those with the two values beyond which a
#: row is masked, in rising order; or None for no limit.
Limits: TypeAlias = Mapping[str, Sequence[float] | None]
#: Mahalanobis distances from a locus: a row is flagged beyond one, and masked beyond the other.
_NEAR, _FAR = 5.5, 9.0


@dataclass(frozen=True)
class Domain:
    """Limits on single features, and optionally on a few together.

    Attributes
    ----------
    limits
        For each feature: far below, lowest, highest, far above.
    locus
        ``names``, ``centre`` and ``covariance`` of features that keep to a narrow band, and
        the Mahalanobis distances ``near`` and ``far``.
    """

    limits: dict[str, Sequence[float]]
    locus: dict[str, Any] | None = None

    @classmethod
    def fit(
        cls, features: Features, given: Limits, locus: Sequence[str], reported: Sequence[str]
    ) -> Self:
        """Set limits on scalar features from their values, except where they are ``given``.

        They may also be given for the values that extractors report but no model learns from.
        """
        if unknown := {*given.keys() - reported, *locus} - features.values.keys():
            raise OptionError(
                f"A range can be set only on a scalar feature, which {min(unknown)!r} is not. "
                f"They are: {', '.join(features.values)}."
            )
        limits: Limits = {
            **{name: _fitted_limits(v) for name, v in features.values.items() if name not in given},
            **{name: _given_limits(name, ends) for name, ends in given.items()},
        }
        domain = cls({name: ends for name, ends in limits.items() if ends})
        if not locus:
            return domain
        points = np.stack([features.values[name] for name in locus])
        points = points[:, np.isfinite(points).all(axis=0) & (domain.excess(features) < 1)]
        if points.shape[1] <= len(locus) or len(locus) < 2:
            raise OptionError("locus needs two features or more, and rows that have them all.")
        shape = {"centre": points.mean(axis=1).astype(np.float32), "covariance": np.cov(points)}
        return cls(domain.limits, {"names": list(locus), **shape, "near": _NEAR, "far": _FAR})

    def excess(self, features: Features) -> Array:
        """Give each row 0 inside the range, rising to 1 where it is far outside."""
        excess = np.zeros(len(features), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for name, (far_low, low, high, far_high) in self.limits.items():
                if (values := features.values.get(name)) is not None:
                    rows = np.flatnonzero((values < low) | (values > high))
                    if len(rows):
                        below = (low - values[rows]) / (low - far_low)
                        above = (values[rows] - high) / (far_high - high)
                        excess[rows] = np.fmax(excess[rows], np.fmax(below, above))
            if self.locus:
                near, far = self.locus["near"], self.locus["far"]
                np.fmax(excess, (_distance(self.locus, features) - near) / (far - near), out=excess)
        return excess


def typical_range(values: Array) -> tuple[float, float]:
    """Give the lowest and highest of some values, passing over a few wild ones.

    The core is all but the outer 1% at each end. A value is wild if it lies further from the
    core than the core is wide, in the logarithm for a quantity such as mass.
    """
    outer = min(max(len(values) // 100, 1), (len(values) - 1) // 2)
    ranks = [outer, len(values) // 2, len(values) - 1 - outer]
    low, median, high = map(float, np.partition(values, ranks)[ranks])
    if low < high:
        lowest, highest = 2 * low - high, 2 * high - low
        if _spans_decades(low, median, high):
            lowest, highest = low * (low / high), high * min(high / low, 10)
        values = values[(values >= lowest) & (values <= highest)]
    return float(values.min()), float(values.max())


def _spans_decades(low: float, median: float, high: float) -> bool:
    return 0 < 20 * low < high and 4 * median < high


def _fitted_limits(values: Array) -> tuple[float, ...] | None:
    """Trust a twentieth of their span beyond the values, and refuse a whole span beyond."""
    values = values[~np.isnan(values)]
    if not len(values) or (ends := typical_range(values))[0] == ends[1]:
        return None
    low, high = ends
    far_below, below = low - (high - low), low - (high - low) / 20
    # On a linear scale those would be negative, and let through a logarithm given by mistake.
    if _spans_decades(low, float(np.median(values)), high):
        below = low * (low / high) ** (1 / 20)
        if values.min() >= 0:  # or else noise can take it below zero
            far_below = low * (low / high)
    return far_below, below, high + (high - low) / 20, high + (high - low)


def _given_limits(name: str, ends: Sequence[float] | None) -> list[float] | None:
    if ends is None:
        return None
    found = np.ravel(ends)
    if found.dtype.kind in "fiu" and len(found) == 2:
        found = np.array([2 * found[0] - found[1], *found, 2 * found[1] - found[0]])
    if found.dtype.kind not in "fiu" or len(found) != 4 or not (np.diff(found) > 0).all():
        raise OptionError(f"The limits of {name!r} must be two or four rising numbers, not {ends}.")
    return found.astype(float).tolist()


def _distance(locus: dict[str, Any], features: Features) -> Array:
    """The Mahalanobis distance in whichever of the features each row has."""
    absent = np.full(len(features), np.nan, np.float32)
    offsets = np.stack([features.values.get(name, absent) for name in locus["names"]])
    offsets -= locus["centre"][:, None]
    missing = np.isnan(offsets)
    squared = _squared(offsets, locus["covariance"])
    gaps = np.flatnonzero(missing.any(axis=0))
    bits = 1 << np.arange(len(offsets))
    patterns = np.einsum("f,fr->r", bits, ~missing[:, gaps])
    for pattern in np.flatnonzero(np.bincount(patterns)):
        have, rows = (bits & pattern) > 0, gaps[patterns == pattern]
        known = offsets[have].take(rows, axis=1)
        squared[rows] = _squared(known, locus["covariance"][np.ix_(have, have)])
    return np.sqrt(squared)


def _squared(offsets: Array, covariance: Array) -> Array:
    return np.sum(offsets * (np.linalg.inv(covariance).astype(np.float32) @ offsets), axis=0)
