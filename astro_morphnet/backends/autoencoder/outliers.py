"""How unlike the training rows a row is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Array
from ..clustering import principal_axes

#: No feature is trusted to be reconstructed more closely than this share of its variance.
_FLOOR = 0.003
_MOST_FACTORS = 32
#: The shares of the squared score: conditional residuals, residuals and offsets.
_SHARES = (0.7, 0.1, 0.2)


@dataclass(frozen=True)
class OutlierScorer:
    """An rms over the features of three things, each in units of its usual size.

    The residual finds a row that lies off the surface of ordinary ones, and the offset from the
    average one that lies far out along it. The conditional residual is the part that the other
    features' residuals do not predict: it finds ordinary values in a combination that is not.
    Measurement noise counts as usual, so faint is not strange.

    Attributes
    ----------
    residuals, offsets
        Each feature's usual square, less the noise.
    factors, unshared
        The residuals' covariance is ``factors.T @ factors + diag(unshared)``.
    importance
        Each feature's variance, which carries the scaler's balance between kinds of data.
    """

    residuals: Array
    offsets: Array
    factors: Array
    unshared: Array
    importance: Array

    @classmethod
    def fit(
        cls, x: Array, reconstruction: Array, variance: Array | None, rng: np.random.Generator
    ) -> Self:
        importance = np.nansum(x**2, axis=0) / np.maximum(np.sum(~np.isnan(x), axis=0), 1)
        errors, noise = x - reconstruction, _noise(variance)
        residuals = _usual(errors, noise, importance)
        standard = np.nan_to_num(errors / np.sqrt(residuals + noise))
        # Many factors from few rows would only describe those rows.
        count = max(min(x.shape[1] // 2, len(x) // 20, _MOST_FACTORS), 1)
        axes, spreads = principal_axes(standard, count, rng)
        left = np.mean((standard - standard @ axes.T @ axes) ** 2, axis=0)
        # Projecting takes each feature's own scatter with it: give that back.
        left = np.minimum(left / np.maximum(1 - np.sum(axes**2, axis=0), 0.05), 1)
        factors = axes * np.sqrt(np.maximum(spreads**2 - axes**2 @ left, 0))[:, None]
        unshared = left * residuals + _FLOOR * importance + 1e-12
        offsets = _usual(x, noise, importance)
        return cls(residuals, offsets, factors * np.sqrt(residuals), unshared, importance)

    def score(self, x: Array, reconstruction: Array, variance: Array | None) -> Array:
        known, noise = ~np.isnan(x), _noise(variance)
        errors = np.nan_to_num(x - reconstruction).astype(float)
        precision = known / (self.unshared + noise)
        conditional = np.empty(x.shape)
        alike = known.all(axis=1) & (variance is None)
        if alike.any():  # these rows share one matrix
            conditional[alike] = self._conditional(errors[alike], precision[alike][:1])
        conditional[~alike] = self._conditional(errors[~alike], precision[~alike])
        squares = _SHARES[0] * conditional + _SHARES[1] * errors**2 / (self.residuals + noise)
        squares += _SHARES[2] * np.nan_to_num(x) ** 2 / (self.offsets + noise)
        total = known @ self.importance
        return np.sqrt(squares @ self.importance / np.where(total, total, np.nan)).astype(
            np.float32
        )

    def _conditional(self, errors: Array, precision: Array) -> Array:
        """Give (P e)^2 / diag(P), with P the inverse covariance by Woodbury's identity."""
        factors, count = self.factors, len(self.factors)
        pairs = (factors[:, None] * factors).reshape(count**2, -1)
        inverse = np.linalg.inv((precision @ pairs.T).reshape(-1, count, count) + np.eye(count))
        shared = (inverse @ ((precision * errors) @ factors.T)[..., None])[..., 0] @ factors
        leverage = precision * (inverse.reshape(-1, count**2) @ pairs)
        return precision * (errors - shared) ** 2 / np.maximum(1 - leverage, 1e-9)


def _usual(values: Array, noise: Array | float, start: Array) -> Array:
    """Find each feature's variance beyond the noise, by reweighting towards the likeliest."""
    known, squares = ~np.isnan(values), np.nan_to_num(values).astype(float) ** 2
    floor = _FLOOR * start + 1e-12
    usual = start.astype(float) + floor
    for _ in range(6 if np.ndim(noise) else 1):
        precision = known / (usual + noise) ** 2
        excess = np.sum(precision * (squares - noise), axis=0) / (precision.sum(axis=0) + 1e-30)
        usual = np.maximum(excess, 0) + floor
    return usual


def _noise(variance: Array | None) -> Array | float:
    return 0.0 if variance is None else np.nan_to_num(variance, posinf=1e30)
