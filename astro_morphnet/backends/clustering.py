"""The main trend of a cloud of points, and clusters numbered along it."""

from typing import Any

import numpy as np

from ..arrays import Array, wild_rows

DESCRIPTION = "Cluster, numbered from 0 along the main trend"
MAX_CLUSTERS = 200
#: A few axes or centres are well determined by this many points.
SAMPLE_ROWS = 10_000
_RESTARTS, _ROUNDS = 4, 50
#: A row is wild if its sum of squares is this many times the 95th percentile.
_WILD = 10


def sample(rows: Array, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= SAMPLE_ROWS else rows[rng.choice(len(rows), SAMPLE_ROWS, False)]


def bounded(x: Array) -> Array:
    """Keep the squares of a wild array, which the scaler does not clip, inside single precision."""
    return np.clip(x, -1e6, 1e6).astype(np.float32, copy=False)


def inliers(x: Array) -> Any:
    """Index all but the wild rows, such as a spectrum in other units: one outweighs the rest."""
    sizes = np.nansum(np.square(x), axis=1)
    kept = ~wild_rows(sizes, _WILD)
    return slice(None) if kept.all() or not sizes[kept].any() else np.flatnonzero(kept)


def principal_axes(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Give the leading unit axes (count, features) of centred points, and the spread along each.

    Subspace iteration, which needs no covariance matrix, so a point may be a whole picture.
    """
    basis = rng.normal(size=(points.shape[1], min(count + 14, points.shape[1])))
    for _ in range(6):
        basis = np.linalg.qr(points.T @ (points @ basis.astype(points.dtype)))[0]
    projected = (points @ basis).astype(float)
    variances, turns = np.linalg.eigh(projected.T @ projected / len(points))
    axes = (basis @ turns).T[::-1][:count]
    # An axis has no sign of its own: make its largest element positive.
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    return axes, np.sqrt(np.maximum(variances[::-1][:count], 0))


def nearest_centre(points: Array, centres: Array) -> Array:
    return np.argmin(np.sum(centres**2, axis=1) - 2 * points @ centres.T, axis=1)


def ordered_centres(
    points: Array, weights: Array, count: int, trend: Array, rng: np.random.Generator
) -> Array:
    """Find up to ``count`` centres by weighted k-means, sorted along the direction ``trend``."""
    points, weights = points[weights > 0].astype(float), weights[weights > 0]
    tries = [_k_means(points, weights, count, rng) for _ in range(_RESTARTS)]
    centres = min(tries, key=lambda found: found[0])[1]
    return centres[np.argsort(centres @ trend)]


def _k_means(
    points: Array, weights: Array, count: int, rng: np.random.Generator
) -> tuple[float, Array]:
    """Lloyd's rounds from a k-means++ start; gives the summed squared distance too."""
    chosen: list[int] = []
    odds, gaps = weights, np.full(len(points), np.inf)
    while len(chosen) < count and odds.any():
        chosen.append(rng.choice(len(points), p=odds / odds.sum()))
        gaps = np.minimum(gaps, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
        odds = weights * gaps
    member = nearest_centre(points, points[chosen])
    for _ in range(_ROUNDS):
        shares = (member == np.unique(member)[:, None]) * weights
        centres = shares @ points / shares.sum(axis=1, keepdims=True)
        member, before = nearest_centre(points, centres), member
        if np.array_equal(member, before):
            break
    return float(weights @ np.sum((points - centres[member]) ** 2, axis=1)), centres
