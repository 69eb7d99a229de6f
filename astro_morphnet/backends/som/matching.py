"""Finding each row's cell, written once for NumPy and for ``keras.ops``.

Over a row's known features, |x - w|^2 = |x|^2 - 2 x.w + known.w^2. The first term is the same for
every cell, and the other two are one matrix product: `row_terms` times `cell_terms`.
"""

from typing import Any

import numpy as np

from ...arrays import Array
from ...chunking import row_chunks

#: Rows times cells in one block: few enough to stay in the processor's cache.
BLOCK_PAIRS = 2**17
#: Rows times features in one chunk.
CHUNK_VALUES = 2**20


def chunks(rows: int, size: int) -> list[slice]:
    return row_chunks(rows, max(size, 32))


def row_terms(x: Any, complete: bool, ops: Any = np) -> Any:
    """Append which features are known, or a single 1 if the rows are ``complete``."""
    if complete:
        return ops.concatenate([x, ops.ones_like(x[:, :1])], axis=1)
    known = ops.logical_not(ops.isnan(x))
    filled = ops.where(known, x, ops.zeros_like(x))
    return ops.concatenate([filled, ops.array(known, dtype=x.dtype)], axis=1)


def cell_terms(codebook: Any, complete: bool, ops: Any = np) -> Any:
    vectors = ops.transpose(codebook)
    squares = ops.square(vectors)
    squares = ops.sum(squares, axis=0, keepdims=True) if complete else squares
    return ops.concatenate([-2 * vectors, squares], axis=0)


def nearest(rows: Any, cells: Any, ops: Any = np) -> Any:
    return ops.argmin(ops.matmul(rows, cells), axis=1)


def distances(x: Any, vectors: Any, ops: Any = np) -> Any:
    """Euclidean, scaled up for missing features so that all rows compare; NaN if none is known."""
    known = ops.logical_not(ops.isnan(x))
    squares = ops.sum(ops.where(known, ops.square(x - vectors), ops.zeros_like(x)), axis=-1)
    share = ops.mean(ops.array(known, dtype=x.dtype), axis=-1)
    return ops.sqrt(squares / ops.where(share > 0, share, np.nan))


def assign(x: Array, codebook: Array, ranks: int = 1) -> tuple[Array, Array]:
    """Give each row's nearest few cells and its distances to them, both shaped (ranks, rows).

    In double precision, because in single the rounding, and with it a close call between two
    cells, would depend on the rows that came along.
    """
    shape = min(ranks, len(codebook)), len(x)
    best, gaps = np.empty(shape, np.int32), np.empty(shape, np.float32)
    complete = not np.isnan(x).any()
    cells = np.ascontiguousarray(cell_terms(codebook.astype(float), complete))
    for chunk in chunks(len(x), CHUNK_VALUES // x.shape[1]):
        values = np.ascontiguousarray(x[chunk])
        rows, found = row_terms(values.astype(float), complete), best[:, chunk]
        for block in chunks(len(rows), BLOCK_PAIRS // len(codebook)):
            scores = rows[block] @ cells
            for rank in found[:, block]:
                rank[:] = scores.argmin(axis=1)
                scores[np.arange(len(scores)), rank] = np.inf
        gaps[:, chunk] = [distances(values, codebook[rank]) for rank in found]
    return best, gaps


def sum_by_cell(values: Array, best: Array, cells: int) -> Array:
    """Add up ``values`` (rows, n) into (cells, n)."""
    width = values.shape[1]
    sums = np.zeros(cells * width)
    for chunk in chunks(len(values), max(CHUNK_VALUES // 16 // width, cells)):
        slots = best[chunk, None].astype(np.intp) * width + np.arange(width)
        sums += np.bincount(slots.ravel(), values[chunk].ravel(), len(sums))
    return sums.reshape(cells, width)
