"""From a back end's output to one honest distribution over the outcomes.

Distributions run (outcomes, rows).
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..schemes import Scheme

COVERAGE = 0.6827
#: A few parameters need no more rows than this.
MAX_FIT_ROWS = 5000
_FLOOR = 1e-7
_STAGE_VARIANCE = 1 / 12  # of rounding to a whole stage
_GRID_POINTS = 129


@dataclass(frozen=True)
class Calibration:
    """How to correct a back end's output.

    Attributes
    ----------
    offsets, temperature
        Probabilities become proportional to ``(p * exp(offsets)) ** (1 / temperature)``.
    shift
        Moves them along an ordered scale first, for a user whose types run earlier or later.
    error_scale
        The error over the half-width of the distribution's central 68%.
    grid, table
        For a back end that gives values: the distribution at each of some values.
    """

    offsets: Array
    temperature: float = 1.0
    shift: float = 0.0
    error_scale: float = 1.0
    grid: Array | None = None
    table: Array | None = None

    @classmethod
    def fit(
        cls, output: Array, labels: Array, scheme: Scheme, weights: Array | None = None
    ) -> Self:
        """Calibrate on held-out output, undoing the ``weights`` that each outcome had."""
        from scipy.optimize import minimize_scalar

        zeros = np.zeros(len(scheme.outcomes), np.float32)
        if output.ndim == 1:
            grid, table = _tabulate(output, labels, scheme, keep_mean=weights is None)
            return cls(zeros, grid=grid, table=table).with_error_scale(output, labels, scheme)
        start = cls(zeros if weights is None else -np.log(weights, dtype=np.float32))
        sample, shares = _thinned(output), scheme.shares(_thinned(labels)).T
        best = minimize_scalar(
            lambda log: replace(start, temperature=float(np.exp(log)))._surprise(sample, shares),
            bounds=(-1, 3.5),
            options={"xatol": 0.005},
        )
        fitted = replace(start, temperature=float(np.exp(best.x)))
        return fitted.with_error_scale(output, labels, scheme)

    def refit(self, output: Array, labels: Array, scheme: Scheme) -> "Calibration":
        """Adjust to new labels. Gaussian priors keep a few rows from moving it far."""
        from scipy.optimize import minimize

        sample, shares = _thinned(output), scheme.shares(_thinned(labels)).T

        def adjusted(change: Array) -> "Calibration":
            return replace(
                self,
                shift=self.shift + 2 * float(change[0]) * scheme.ordered,
                temperature=self.temperature * float(np.exp(0.3 * change[1])),
                offsets=self.offsets + 0.7 * change[2:],
            )

        best = minimize(
            lambda change: adjusted(change)._surprise(sample, shares) + change @ change / 2,
            np.zeros(2 + len(self.offsets)),
            method="L-BFGS-B",
            options={"eps": 1e-3, "ftol": 1e-6},
        )
        return adjusted(best.x).with_error_scale(output, labels, scheme)

    def distribution(self, output: Array, softening: Any = 1.0) -> Array:
        """Give calibrated probabilities; ``softening`` above 1 flattens a row's."""
        if self.grid is not None and self.table is not None:
            chances = np.stack([np.interp(output, self.grid, row) for row in self.table])
        else:
            chances = output.T
        if self.shift:
            steps = np.arange(len(chances))
            landing = np.clip(steps + self.shift, 0, steps[-1])
            chances = np.maximum(1 - np.abs(steps[:, None] - landing), 0) @ chances
        logits = np.add(chances, _FLOOR, dtype=np.float32)
        np.log(logits, out=logits)
        logits += self.offsets[:, None]
        logits -= logits.max(axis=0)
        logits /= self.temperature * softening
        chances = np.exp(logits, out=logits)
        chances /= chances.sum(axis=0)
        return chances

    def moments(self, distribution: Array, scheme: Scheme) -> tuple[Array, Array]:
        """Give the mean and its calibrated error."""
        positions = scheme.positions.astype(np.float32)
        mean = positions @ distribution
        distances = positions[:, None] - mean
        weighted = np.abs(distances, out=distances) * distribution
        first = weighted.sum(axis=0)
        second = np.multiply(weighted, distances, out=weighted).sum(axis=0)
        # The standard deviation overstates the central 68% of a long-tailed distribution and
        # understates that of a flat one. This ratio is within 4% of it for both.
        spread = 1.57 * first**2 / np.sqrt(second + _FLOOR)
        return mean, self.error_scale * np.sqrt(spread**2 + _STAGE_VARIANCE)

    def prior(self, output: Array, scheme: Scheme) -> Array:
        """Give the mean probability of each class."""
        return scheme.membership @ self.distribution(output).mean(axis=1, dtype=float)

    def _surprise(self, output: Array, shares: Array) -> float:
        return -float(np.sum(shares * np.log(self.distribution(output) + 1e-12), dtype=float))

    def with_error_scale(self, output: Array, labels: Array, scheme: Scheme) -> Self:
        mean, error = self.moments(self.distribution(output), scheme)
        ratio = float(np.quantile(np.abs(labels - mean) / error, COVERAGE))
        return replace(self, error_scale=max(self.error_scale * ratio, 0.2))


def _thinned(rows: Array) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows))[:MAX_FIT_ROWS]]


def _tabulate(
    values: Array, labels: Array, scheme: Scheme, *, keep_mean: bool
) -> tuple[Array, Array]:
    """Find the labels' distribution near each predicted value.

    With ``keep_mean``, each is tilted until its mean is that value, so that the type reported
    is the back end's own.
    """
    values, labels, positions = _thinned(values), _thinned(labels), scheme.positions
    scatter = max(float(np.sqrt(np.mean((labels - values) ** 2))), 0.3)
    # At the very end of the scale, a distribution with that mean would have no width.
    margin = min(scatter, np.ptp(positions) / 4) / 4
    grid = np.linspace(positions[0] + margin, positions[-1] - margin, _GRID_POINTS)
    nearby = np.exp(-0.5 * ((values[:, None] - grid) / (0.3 * scatter)) ** 2)
    # Where held-out rows are few, a Gaussian of their overall scatter takes over.
    gaussian = np.exp(-0.5 * ((positions[:, None] - grid) / scatter) ** 2)
    table = scheme.shares(labels).T @ nearby + 5 * gaussian / gaussian.sum(axis=0)
    table /= table.sum(axis=0)
    return grid, (tilted(table, positions, grid) if keep_mean else table).astype(np.float32)


def tilted(chances: Array, positions: Array, means: Array) -> Array:
    """Weigh each distribution by an exponential along the scale, until it has its mean."""
    offsets = positions[:, None] - means
    for _ in range(50):  # Newton's method, in small steps
        error = np.sum(offsets * chances, axis=0)
        if np.abs(error).max() < 1e-6:
            break
        variance = np.sum((offsets - error) ** 2 * chances, axis=0)
        chances = chances * np.exp(np.clip(-error / (variance + 1e-6), -0.3, 0.3) * offsets)
        chances /= chances.sum(axis=0)
    return chances
