"""Working through many rows a chunk at a time, so that memory stays flat."""

from collections.abc import Mapping

import numpy as np

from .arrays import Array

_MOST_ROWS, _MOST_VALUES = 8192, 2**22


def rows_per_chunk(width: int, most: int = _MOST_ROWS) -> int:
    """How many rows of ``width`` values to take at once."""
    return max(min(_MOST_VALUES // max(width, 1), most), 1)


def row_chunks(rows: int, step: int) -> list[slice]:
    """Divide the rows. No rows make one empty chunk, from which results get their dtypes."""
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]


class Stack(dict[str, Array]):
    """Arrays for a whole table, filled in chunk by chunk.

    Where a chunk lacks an array, floats hold ``blank``.
    """

    def __init__(self, rows: int, blank: float = np.nan) -> None:
        super().__init__()
        self.rows, self.blank = rows, blank

    def put(self, rows: slice | Array, arrays: Mapping[str, Array]) -> None:
        for name, values in arrays.items():
            if name not in self:
                self[name] = np.zeros((self.rows, *values.shape[1:]), values.dtype)
                if values.dtype.kind == "f":
                    self[name].fill(self.blank)
            wide_enough = np.promote_types(self[name].dtype, values.dtype)
            self[name] = self[name].astype(wide_enough, copy=False)
            self[name][rows] = values
