"""Several files as one stream, with the columns that `read` would give their stack."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from astropy.table import Table

from ...errors import ReadError
from ..choice import Choice
from ..columns import plain_table
from ..failures import reported_as
from ..gathering import object_rows, stack_tables
from ..reading import local_path, read_table_file
from .chunks import Chunk, Map, Source, as_chunk, has_plain_columns, masked_in
from .opening import is_large, open_source


def open_sources(
    paths: Sequence[str | os.PathLike[str]], choice: Choice, mapper: Map
) -> Source | None:
    """Give the stream of large tables, or None for files that `read` must take whole."""
    files = [local_path(path) for path in paths]
    with reported_as(ReadError, "read the files"):
        if not (all(file.is_file() for file in files) and is_large(files)):
            return None
        if choice is None and any(object_rows(file) is not None for file in files):
            return None
        if len(paths) == 1:
            return open_source(paths[0], choice, mapper)
        sources = [open_source(path, choice, mapper) or _whole(path, choice) for path in paths]
        header = stack_tables([source.header for source in sources])
    if not (has_plain_columns(header) and (rows := sum(source.rows for source in sources))):
        return None

    def chunks() -> Iterator[Chunk]:
        for source in sources:
            is_alike = _layout(source.header) == _layout(header)
            for chunk in source.chunks():
                yield chunk if is_alike else _conformed(source, chunk, header)

    def masked() -> set[str]:
        lacking = (header.columns.keys() - source.header.colnames for source in sources)
        return set().union(*lacking, *(source.masked() for source in sources))

    return Source(header, rows, chunks, masked)


def _whole(path: str | os.PathLike[str], choice: Choice) -> Source:
    """A file that has no stream is read again when its turn comes, so that one is held at once."""

    def chunks() -> Iterator[Chunk]:
        if len(table := read_table_file(local_path(path), choice, path)):
            yield as_chunk(table.columns)

    table = read_table_file(local_path(path), choice, path)
    masked = masked_in([as_chunk(table.columns)]) if has_plain_columns(table) else set()
    return Source(table[:0].copy(), len(table), chunks, lambda: masked)


def _layout(header: Table) -> list[tuple[str, Any]]:
    """Text may have any length."""
    return [(k, "U" if v.dtype.kind == "U" else v.dtype) for k, v in header.columns.items()]


def _conformed(source: Source, chunk: Chunk, header: Table) -> Chunk:
    with reported_as(ReadError, "read the files"):
        table = stack_tables([header, source.table(chunk, source.header.colnames)])
    return as_chunk(plain_table(table).columns)
