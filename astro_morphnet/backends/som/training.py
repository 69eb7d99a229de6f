"""The batch algorithm of Kohonen (2013, Neural Networks 37, 52)."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array, Progress
from ..clustering import principal_axes, sample
from .grid import Grid
from .matching import BLOCK_PAIRS, cell_terms, chunks, nearest, row_terms, sum_by_cell
from .options import Options


def start(x: Array, grid: Grid, rng: np.random.Generator) -> tuple[Array, Array]:
    """Lay the cells on the plane of the first two principal components; give the first too.

    It runs along the longer side, or along x if they are equal.
    """
    points = np.nan_to_num(sample(x, rng))
    centre = points.mean(axis=0)
    axes, spreads = principal_axes(points - centre, 2, rng)
    positions = grid.positions - grid.positions.mean(axis=0)
    positions /= np.maximum(positions.std(axis=0), 1e-9)
    if grid.rows > grid.columns:
        positions = positions[:, ::-1]
    codebook = centre + (positions[:, : len(axes)] * spreads) @ axes
    return codebook.astype(np.float32), axes[0]


def organise(x: Array, codebook: Array, grid: Grid, options: Options, progress: Progress) -> Array:
    """Move every cell to the mean of the rows in its neighbourhood, which shrinks each epoch."""
    features, complete = x.shape[1], not np.isnan(x).any()
    rows = np.ascontiguousarray(row_terms(x, complete), np.float32)
    match: Callable[[Array, Array], Array] = nearest
    pairs = BLOCK_PAIRS
    if options.engine == "keras":
        from .keras_model import COMPILED_PAIRS, compiled_nearest

        match, pairs = compiled_nearest, COMPILED_PAIRS
    # The start is in order already, so the neighbourhood need not begin as wide as the map.
    widest = max(max(grid.shape) / 6, options.radius)
    for epoch, radius in enumerate(np.geomspace(options.radius, widest, options.epochs)[::-1]):
        cells = np.ascontiguousarray(cell_terms(codebook, complete))
        blocks = chunks(len(rows), pairs // grid.cells)
        best = np.concatenate([match(rows[block], cells) for block in blocks])
        sums = grid.smooth(sum_by_cell(rows, best, grid.cells), radius)
        totals, counts = sums[:, :features], sums[:, features:]
        np.divide(totals, counts, out=codebook, where=counts > 0, casting="same_kind")
        progress(epoch + 1, options.epochs)
    return codebook
