"""Giving the cells of a finished map the labels of the rows that fall on and near them."""

from typing import Any

import numpy as np

from ...arrays import Array
from ..clustering import sample
from .grid import Grid
from .matching import sum_by_cell

#: A row takes its probabilities from this many cells. A map folds to fill more than two
#: dimensions, so they are often not neighbours, and together they place the row better than one.
VOTERS = 8
#: A cell's vote falls by a factor e as its squared distance exceeds the nearest's by this share.
_REACH = 0.2
#: Every cell also gets this many rows' worth of the overall mix, which is all that a cell far
#: from any label has.
_PRIOR_ROWS = 0.1


def votes(gaps: Any, ops: Any = np) -> Any:
    """Weigh the nearest cells, from their distances (ranks, rows)."""
    squares = ops.square(ops.nan_to_num(gaps))
    weights = ops.exp((squares[:1] - squares) / (_REACH * squares[:1] + 1e-6))
    return weights / ops.sum(weights, axis=0)


def blend(probabilities: Array, cells: Array, gaps: Array) -> Array:
    ranks = zip(votes(gaps), cells, strict=True)
    return np.asarray(sum(vote[:, None] * probabilities[cell] for vote, cell in ranks))


def label_cells(
    grid: Grid, cells: Array, gaps: Array, y: Array, weights: Array, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Give each cell's class probabilities, each row's without its own label, and the radius.

    The map never saw a label, so taking a row's own out of the sums leaves an honest prediction.
    The labels are smoothed over the radius at which those predictions are best.
    """
    own, shares, positions = y * weights[:, None], votes(gaps), grid.positions
    counts = sum_by_cell(own, cells[0], grid.cells)
    prior = _PRIOR_ROWS * counts.sum(axis=0) / counts.sum()

    def left_out(radius: float, rows: Any) -> Array:
        sums, total = grid.smooth(counts, radius), np.zeros(own[rows].shape, np.float32)
        for share, cell in zip(shares[:, rows], cells[:, rows], strict=True):
            apart = np.sum((positions[cell] - positions[cells[0, rows]]) ** 2, axis=1)
            others = sums[cell] - np.exp(-0.5 * apart / radius**2)[:, None] * own[rows]
            total += share[:, None] * _normalised(np.maximum(others, 0) + prior)
        return total

    some = sample(np.arange(len(y)), rng)
    radius = min(
        np.geomspace(0.3, max(max(grid.shape) / 4, 1), 10).tolist(),
        key=lambda radius: weights[some] @ np.sum((left_out(radius, some) - y[some]) ** 2, axis=1),
    )
    return _normalised(grid.smooth(counts, radius) + prior), left_out(radius, slice(None)), radius


def _normalised(sums: Array) -> Array:
    return (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)
