"""Projection on principal components, written once for NumPy and for ``keras.ops``.

The model is probabilistic PCA (Tipping & Bishop 1999, JRSS B 61, 611) with each value's own
noise added. A complete row without noise gets exactly its orthogonal projection.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import SCALED_LIMIT, Array, State
from ...plugin import Group
from ..clustering import bounded

#: A value this many standard deviations from the fit is doubted.
_WILD = 6


class Projection(NamedTuple):
    """Rows projected on the components.

    Attributes
    ----------
    scores
        The expected scores (rows, components) of the rows without their noise and gaps.
    latent, precision
        The mean and the inverse covariance of the part of the scores that is not residual.
    offsets, weights
        The rows less the mean, and the inverse variance of each value; 0 in a gap.
    """

    scores: Any
    latent: Any
    precision: Any
    offsets: Any
    weights: Any


@dataclass(frozen=True)
class Components:
    """Principal components of some columns.

    Attributes
    ----------
    axes, variances
        Unit vectors (components, columns), and the variance along each.
    residual
        The variance in any other direction, without noise.
    centre, knee
        With a ``knee`` above 0, everything is of ``asinh((x - centre) / knee)``.
    """

    mean: Array
    axes: Array
    variances: Array
    residual: float
    centre: Array
    knee: float

    @functools.cached_property
    def signal(self) -> Array:
        """The variance along each axis above the residual."""
        return np.maximum(self.variances - self.residual, 1e-3 * self.residual)

    @functools.cached_property
    def _products(self) -> Array:
        return (self.axes[:, None] * self.axes).reshape(-1, len(self.mean)).T

    def project(self, x: Any, variance: Any = None, ops: Any = np) -> Projection:
        return self._solve(*compress(x, variance, self.centre, self.knee, ops), ops)

    def project_robustly(self, x: Array, variance: Array) -> Projection:
        """Project, then again with less trust in values far from the fit, such as cosmic rays."""
        x, variance = compress(x, variance, self.centre, self.knee)
        found, rows = self._solve(x, variance, np), np.arange(len(x))
        for _ in range(2):
            squares = (found.offsets[rows] - found.latent[rows] @ self.axes) ** 2
            excess = squares / _WILD**2 - self.residual - variance[rows]
            wild = np.any((excess > 0) & (found.weights[rows] > 0), axis=1)
            rows, excess = rows[wild], np.maximum(excess[wild], 0)
            again = self._solve(x[rows], variance[rows] + _WILD**2 * excess, np)
            for whole, part in zip(found, again, strict=True):
                whole[rows] = part
        return found

    def _solve(self, x: Any, variance: Any, ops: Any) -> Projection:
        known = ops.isfinite(x + variance)
        offsets = ops.where(known, x - self.mean, 0.0)
        weights = ops.where(known, 1 / (self.residual + variance), 0.0)
        count = len(self.axes)
        precision = ops.reshape(ops.matmul(weights, self._products), (-1, count, count))
        precision = precision + np.diag(1 / self.signal)
        pull = ops.matmul(weights * offsets, self.axes.T)
        latent = ops.linalg.solve(precision, pull[..., None])[..., 0]
        scores = latent * (1 + self.residual / self.signal)
        return Projection(scores, latent, precision, offsets, weights)

    def reconstruct(self, scores: Array) -> Array:
        values = self.mean + scores @ self.axes
        return self.centre + self.knee * np.sinh(values.clip(-30, 30)) if self.knee else values

    def misfit(self, projection: Projection) -> Array:
        """Give the root of each row's chi-square per value; NaN for a row of gaps."""
        _, latent, _, offsets, weights = projection
        squares = np.sum(weights * (offsets - latent @ self.axes) ** 2, axis=1)
        squares += latent**2 @ (1 / self.signal)
        counts = np.count_nonzero(weights, axis=1)
        return np.sqrt(squares / np.where(counts, counts, np.nan))

    def errors(self, projection: Projection, deviates: Array) -> Array:
        """Turn normal deviates (components, draws) into errors of each row's scores."""
        lower = np.linalg.cholesky(projection.precision)
        return np.linalg.solve(lower.transpose(0, 2, 1), deviates)


def compress(x: Any, variance: Any, centre: Array, knee: float, ops: Any = np) -> tuple[Any, Any]:
    """Give the values that the components describe, and their variance."""
    variance = ops.zeros_like(x) if variance is None else variance
    if not knee:
        return x, variance
    x, variance = (x - centre) / knee, variance / knee**2
    # The slope is taken where the value probably lies, or noise would raise its own weight.
    return ops.arcsinh(x), variance / (1 + ops.maximum(x * x - variance, 0.0))


@dataclass(frozen=True)
class Part:
    """Some columns, their components, and the gains with which a network takes the scores."""

    columns: Array
    components: Components
    gains: Array

    def project(self, x: Array, variance: Array | None) -> Projection:
        values = bounded(x[:, self.columns]).astype(float)
        noise = None if variance is None else variance[:, self.columns].astype(float)
        # Plain components stay linear; compressed ones are for classifying real measurements.
        if noise is None or not self.components.knee:
            return self.components.project(values, noise)
        return self.components.project_robustly(values, noise)

    def inputs(self, scores: Any, ops: Any = np) -> Any:
        return ops.clip(scores * self.gains, -SCALED_LIMIT, SCALED_LIMIT)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["columns"], Components(**state["components"]), state["gains"])


def array_columns(groups: Mapping[str, Group] | None, width: int) -> Array:
    """Mark the columns of the array features, or all if there are only scalars."""
    marks = np.zeros(width, bool)
    for group in (groups or {}).values():
        marks[group.columns] = bool(group.shape)
    return marks if marks.any() else ~marks
