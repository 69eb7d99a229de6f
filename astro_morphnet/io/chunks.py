"""Tables that are read some rows at a time, so that memory stays flat."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from astropy.table import Table

from .stacking import concatenate

#: Like the built-in ``map``, but perhaps on threads.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

#: A smaller file is quicker to read whole.
LEAST_BYTES = 2**23
CHUNK_BYTES, MOST_ROWS = 2**25, 2**17
_WIDE = 250


@dataclass(frozen=True)
class Source:
    """A table's length, and a way to go through it: at least one chunk, all with one layout."""

    rows: int
    chunks: Callable[[], Iterator[Table]]

    def whole(self) -> Table:
        return concatenate(chunks := list(self.chunks()), chunks[-1].meta)


def chunk_bytes(columns: int) -> int:
    """Each column costs some time in each chunk, so a wide table takes larger ones."""
    return CHUNK_BYTES * (2 if columns > _WIDE else 1)


def chunk_rows(columns: int, row_bytes: float) -> int:
    return max(min(int(chunk_bytes(columns) / max(row_bytes, 1)), MOST_ROWS), 1)
