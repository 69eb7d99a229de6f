"""Arrow arrays to and from NumPy, through their buffers.

pyarrow's own ``array`` and ``to_numpy`` import pandas, which takes longer than a whole small
run. The layout is at https://arrow.apache.org/docs/format/Columnar.html.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from .columns import encode

__all__ = ["from_numpy", "to_bytes", "to_floats"]


def to_floats(chunks: Any) -> tuple[Array, Array]:
    """Give the values and the null mask of a chunked float64 array."""
    array = chunks.combine_chunks()
    return np.frombuffer(array.buffers()[1], np.float64, len(array)).copy(), _nulls(array)


def to_bytes(chunks: Any) -> tuple[Array, Array]:
    """Give the values, as fixed-width bytes, and the null mask of a chunked large_string array."""
    if not len(chunks):
        return np.empty(0, "S1"), np.empty(0, bool)
    array = chunks.combine_chunks()
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1)
    lengths = np.diff(offsets)
    cells = np.zeros(len(array), f"S{max(lengths.max(), 1)}")
    _byte_grid(cells)[_in_use(cells, lengths)] = np.frombuffer(data, np.uint8, offsets[-1])
    return cells, _nulls(array)


def from_numpy(values: Array, mask: Array) -> Any:
    """Give the Arrow array of one-dimensional numbers or str."""
    if values.dtype.kind == "U":
        cells = encode(values)
        lengths = np.strings.str_len(cells)
        offsets = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)
        kind, buffers = pa.large_string(), [offsets, _byte_grid(cells)[_in_use(cells, lengths)]]
    else:
        kind, buffers = pa.from_numpy_dtype(values.dtype), [np.ascontiguousarray(values)]
    buffers.insert(0, np.packbits(~mask, bitorder="little"))
    return pa.Array.from_buffers(kind, len(values), [pa.py_buffer(part) for part in buffers])


def _nulls(array: Any) -> Array:
    if not array.null_count:
        return np.zeros(len(array), bool)
    validity = np.frombuffer(array.buffers()[0], np.uint8)
    return np.unpackbits(validity, count=len(array), bitorder="little") == 0


def _byte_grid(cells: Array) -> Array:
    return cells.view(np.uint8).reshape(len(cells), cells.itemsize)


def _in_use(cells: Array, lengths: Array) -> Array:
    return np.arange(cells.itemsize) < lengths[:, None]
