"""What the formats' streams share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from astropy.table import Column, Table

from ...arrays import Array
from ...tables import unmask
from ..columns import with_values

#: Each column's values and mask. astropy's columns cost too much to make for every one.
Chunk = dict[str, tuple[Array, Array]]
#: Like the built-in ``map``, but perhaps on threads.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

CHUNK_BYTES, MOST_ROWS = 2**25, 2**17
_WIDE = 250


def chunk_bytes(columns: int) -> int:
    """Each column costs some time in each chunk, so a wide table takes larger ones."""
    return CHUNK_BYTES * (2 if columns > _WIDE else 1)


def chunk_rows(columns: int, row_bytes: float) -> int:
    return int(np.clip(chunk_bytes(columns) / max(row_bytes, 1), 1, MOST_ROWS))


@dataclass(frozen=True)
class Source:
    """A file's table.

    Attributes
    ----------
    header
        Its columns and meta, without rows.
    masked
        Names the columns that may have masked values, which can take a pass over the file.
    """

    header: Table
    rows: int
    chunks: Callable[[], Iterator[Chunk]]
    masked: Callable[[], set[str]]

    def table(self, chunk: Chunk, names: list[str]) -> Table:
        """Give some of a chunk's columns, with their units."""
        columns = [with_values(self.header[name], *chunk[name]) for name in names]
        return Table(columns, names=names, copy=False)


class Sink(Protocol):
    def encode(self, chunk: Chunk) -> Any:
        """Do the part of the writing that any thread can."""

    def write(self, encoded: Any) -> None: ...

    def finish(self, header: Table) -> None:
        """End the file, now that its columns' attributes and its meta are known."""


def as_chunk(columns: Any) -> Chunk:
    """Take the values and masks of a mapping of columns."""
    return {name: _bare(*unmask(column)) for name, column in columns.items()}


def has_plain_columns(table: Table) -> bool:
    """A Time, a SkyCoord or a ragged array is stored in ways that depend on all of its rows."""
    return all(isinstance(c, Column) and c.dtype.kind in "biufU" for c in table.itercols())


def masked_in(chunks: Iterable[Chunk]) -> set[str]:
    return {name for chunk in chunks for name, (_, mask) in chunk.items() if mask.any()}


def specimen(header: Table, cells: dict[str, Array], masked: set[str]) -> Table:
    """Give two rows of the ``cells``, for which a writer lays a file out as for the whole table."""
    columns = []
    for name, column in header.columns.items():
        values = np.full((2, *column.shape[1:]), cells[name], cells[name].dtype)
        mask = np.zeros(values.shape, bool)
        mask[1] = name in masked
        columns.append(with_values(column, values, mask))
    return Table(columns, names=header.colnames, meta=dict(header.meta), copy=False)


def _bare(values: Array, mask: Array) -> tuple[Array, Array]:
    return values, mask.copy() if 0 in mask.strides else mask
