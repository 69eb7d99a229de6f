"""Choosing a file's stream, if it has one."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from astropy.table import Table

from ...errors import ReadError, WriteError
from ..cds import is_cds
from ..choice import Choice, choose_table
from ..columns import plain_table
from ..content import open_unpacked
from ..failures import reported_as
from ..formats import PEEK_BYTES, format_in, spaces_delimit, suffix_of
from ..reading import anchor_paths, local_path
from ..writing import format_of, table_output, write_as
from .chunks import Chunk, Map, Sink, Source, as_chunk, has_plain_columns

#: A smaller file is quicker to read whole.
LEAST_BYTES = 2**23
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".cat")


def is_large(files: Iterable[Path]) -> bool:
    return sum(file.stat().st_size for file in files) >= LEAST_BYTES


def open_source(path: str | os.PathLike[str], choice: Choice, mapper: Map) -> Source | None:
    """Give the stream of a table, or None for one that `read` must take whole."""
    file = local_path(path)
    with reported_as(ReadError, f"read {path}"):
        source = _by_format(file, choice, mapper) if is_large([file]) and not is_cds(file) else None
    if source is None or not source.rows or not has_plain_columns(source.header):
        return None
    columns = source.header.columns
    texts = [name for name, column in columns.items() if column.dtype.kind == "U"]

    def chunks() -> Iterator[Chunk]:
        rest = source.chunks()
        while True:
            with reported_as(ReadError, f"read {path}"):
                if (chunk := next(rest, None)) is None:
                    return
                text = source.table(chunk, texts)
                anchor_paths(text, file.parent)
            yield chunk | as_chunk(text.columns)

    def masked() -> set[str]:
        with reported_as(ReadError, f"read {path}"):
            return source.masked()

    return replace(source, chunks=chunks, masked=masked)


def _by_format(file: Path, choice: Choice, mapper: Map) -> Source | None:
    with open_unpacked(file) as stream:
        form, suffix = format_in(stream.read(PEEK_BYTES)), suffix_of(file.name)
    if form == "fits":
        from .fits import fits_source

        return fits_source(file, choice)
    if form == "parquet":
        from .parquet import parquet_source

        choose_table([""], choice)
        return parquet_source(file)
    if form == "text" and suffix in _TEXT_SUFFIXES:
        from .text import text_source

        choose_table([""], choice)
        return text_source(file, mapper, spaces_delimit=spaces_delimit(suffix))
    return None


def can_stream_to(path: str | os.PathLike[str]) -> bool:
    return format_of(path) in ("fits", "parquet", "csv", "tsv")


@contextlib.contextmanager
def open_sink(
    path: str | os.PathLike[str],
    header: Callable[[], Table],
    masked: Callable[[], set[str]],
    *,
    overwrite: bool,
) -> Iterator[Sink]:
    """Give the sink of a file that appears only if the block succeeds.

    ``header`` gives the table without its rows; its meta may grow until the block ends.
    ``masked`` names the columns that may have masked values, for a format that must know first.
    """
    form = format_of(path)
    with table_output(path, overwrite=overwrite) as file, contextlib.ExitStack() as stack:
        if form == "parquet":
            from .parquet import ParquetSink

            sink: Sink = stack.enter_context(contextlib.closing(ParquetSink(file, masked())))
        elif form == "fits":
            from .fits import FitsSink

            folder = Path(path).expanduser().resolve().parent
            sink = FitsSink(file, stack.enter_context(tempfile.TemporaryFile(dir=folder)))
        else:
            from .text import TextSink

            sink = TextSink(file, "," if form == "csv" else "\t")
        if form != "parquet":  # find now any columns that the format cannot hold
            with reported_as(WriteError, f"write {path}"):
                write_as(form, plain_table(header()), BytesIO())
        yield sink
        with reported_as(WriteError, f"write {path}"):
            sink.finish(header())
