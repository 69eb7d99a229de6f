"""Finding the components: exactly, then by expectation-maximisation for noise and gaps."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...chunking import row_chunks
from ..clustering import bounded, inliers, principal_axes
from .components import Components, compress

#: The components of a larger table come from a random part of it: 25,000 spectra.
MAX_FIT_VALUES = 20_000_000
#: Beyond this many columns, their covariance matrix is too slow to take apart.
_WIDE = 2000
_STEPS = 12
#: The knee, in median absolute deviations.
_KNEE = 2.5


def chunks(x: Array) -> list[slice]:
    """Divide rows so that the arrays of a projection stay small."""
    return row_chunks(len(x), int(np.clip(400_000 // x.shape[1], 8, 2048)))


def fit_components(
    x: Array,
    variance: Array | None,
    weights: Array,
    count: int,
    rng: np.random.Generator,
    *,
    compressed: bool = False,
) -> Components:
    """Find up to ``count`` components of rows that have these ``weights``."""
    rows = np.flatnonzero(~np.isnan(x).all(axis=1))
    rows = np.sort(rng.permutation(rows)[: max(MAX_FIT_VALUES // x.shape[1], 200)])
    rows = rows[inliers(bounded(x[rows]))]
    x, weights = x[rows].astype(float), weights[rows] / weights[rows].mean()
    centre, knee = np.zeros(x.shape[1]), 0.0
    if compressed:
        centre = np.ma.median(np.ma.masked_invalid(x), axis=0).filled(0)
        knee = _KNEE * float(np.nanmedian(np.abs(x - centre)))
    x, noise = compress(x, None if variance is None else variance[rows], centre, knee)
    components = _start(x, noise, weights, min(count, x.shape[1], max(len(x) - 1, 1)), rng)
    for _ in range(_STEPS if np.isnan(x).any() or noise.any() else 0):
        components = _improve(components, x, noise, weights)
    # An axis has no sign of its own: make its largest element positive.
    axes = components.axes
    signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    return replace(components, axes=axes * signs, centre=centre, knee=knee)


def _start(
    x: Array, noise: Array, weights: Array, count: int, rng: np.random.Generator
) -> Components:
    """Take the plain components, with gaps at the mean and very noisy values drawn towards it."""
    known, width = np.isfinite(x + noise), x.shape[1]
    typical = np.nanvar(x) + np.median(noise[known]) + 1e-30
    trust = np.where(known, typical / (typical + noise), 0)
    x = np.where(known, x, 0)
    mean = weights @ (trust * x) / np.maximum(weights @ trust, 1e-30)
    points = (x - mean) * trust * np.sqrt(weights)[:, None]
    if width > _WIDE:
        axes, spreads = principal_axes(points, count, rng)
        variances = spreads**2
    else:
        variances, vectors = np.linalg.eigh(points.T @ points / len(x))
        axes, variances = vectors.T[::-1][:count], np.maximum(variances[::-1][:count], 0)
    total = np.vdot(points, points) / len(x)
    residual = (total - variances.sum()) / max(width - count, 1)
    return Components(mean, axes, variances, max(residual, 1e-5 * total / width, 1e-20), mean, 0.0)


def _improve(old: Components, x: Array, noise: Array, weights: Array) -> Components:
    """Regress each column on the rows' scores, then make the axes principal again."""
    count, width = old.axes.shape
    size = count + 1  # the last score is 1, for the mean
    normal, pull = np.zeros((width, size * size)), np.zeros((width, size))
    moments, excess, evidence = np.zeros(size * size), 0.0, 0.0
    freedom = max(1 - count / width, 1e-3)
    for rows in chunks(x):
        _, latent, precision, offsets, inverse = old.project(x[rows], noise[rows])
        scores = np.column_stack([latent, np.ones(len(latent))])
        products = scores[:, :, None] * scores[:, None]
        products[:, :-1, :-1] += np.linalg.inv(precision)
        products = products.reshape(len(scores), -1)
        trust = inverse * weights[rows, None]
        normal += trust.T @ products
        pull += (trust * offsets).T @ scores
        moments += weights[rows] @ products / len(x)
        excess += np.sum(trust * (inverse * (offsets - latent @ old.axes) ** 2 / freedom - 1))
        evidence += np.sum(trust * inverse)
    # The ridge leaves a column that no row has at zero.
    normal = normal.reshape(width, size, size) + 1e-9 * np.eye(size)
    solved = np.linalg.solve(normal, pull[..., None])[..., 0].T
    second = moments.reshape(size, size)
    shift = second[-1, :-1]
    root = np.linalg.cholesky(second[:-1, :-1] - np.outer(shift, shift))
    _, spreads, axes = np.linalg.svd(root.T @ solved[:-1], full_matrices=False)
    residual = old.residual
    if count < width:
        residual = max(
            residual + excess / evidence, residual / 2, 1e-5 * np.sum(spreads**2) / width
        )
    mean = old.mean + solved[-1] + shift @ solved[:-1]
    return replace(old, mean=mean, axes=axes, variances=spreads**2 + residual, residual=residual)
