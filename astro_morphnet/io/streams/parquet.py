"""Parquet files, a batch of rows at a time."""

import base64
import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from astropy.table import Table
from pyarrow import parquet

from ...arrays import Array
from ..columns import blanked, plain_values
from ..parquet import (
    nulls_in_footer,
    open_writer,
    schema_of,
    stored_columns,
    to_arrow,
    values_and_mask,
)
from ..reading import read_content
from .chunks import Chunk, Source, chunk_rows, specimen

_SAMPLE_ROWS = 16
_BUFFER_BYTES = 2**16


def parquet_source(path: Path) -> Source | None:
    with path.open("rb") as file:
        file.seek(-4, 2)
        if file.read() != b"PAR1":  # compressed as a whole, or cut short
            return None
    footer = parquet.read_metadata(path)
    if not footer.num_rows:
        return None

    def batches(size: int, names: list[str] | None = None) -> Iterator[Any]:
        # Unbuffered, or buffered ahead, Arrow would hold whole row groups.
        settings = {"metadata": footer, "pre_buffer": False, "buffer_size": _BUFFER_BYTES}
        with parquet.ParquetFile(path, **settings) as file:
            yield from file.iter_batches(size, columns=names)

    sample = pa.Table.from_batches([next(batches(_SAMPLE_ROWS))])
    stored = sample.column_names
    if len(set(stored)) < len(stored):
        return None
    step = chunk_rows(len(stored), sample.nbytes / len(sample))
    with_nulls, unsure = nulls_in_footer(footer, sample.schema)
    shapes = set()
    for batch in batches(step, unsure) if unsure else ():
        for name, array in zip(batch.column_names, batch.columns, strict=True):
            values, mask = _cells(array)
            shapes.add((name, values.shape[1:], values.dtype.kind))
            with_nulls |= {name} if mask.any() else set()
    if any(column in with_nulls for column in stored):  # as `read` does, ignore astropy's notes
        sample = sample.replace_schema_metadata()
    buffer = pa.BufferOutputStream()
    parquet.write_table(sample, buffer)
    header = read_content(buffer.getvalue().to_pybytes(), path.name, None)[:0]
    masks = {name: f"{name}.mask" for name in header.colnames}
    masks = {k: v for k, v in masks.items() if v in stored and v not in header.columns}
    if {*header.colnames, *masks.values()} != set(stored) or len(shapes) > len(unsure):
        return None
    for name, shape, _ in shapes:
        if name in header.columns and math.prod(header[name].shape[1:]) != math.prod(shape):
            return None
    layout = {name: (-1, *column.shape[1:]) for name, column in header.columns.items()}

    def chunk_of(batch: Any) -> Chunk:
        arrays, chunk = dict(zip(stored, batch.columns, strict=True)), {}
        for name, shape in layout.items():
            values, mask = _cells(arrays[name])
            if name in masks:
                mask = _cells(arrays[masks[name]])[0]
            chunk[name] = blanked(values, mask).reshape(shape), mask.reshape(shape)
        return chunk

    return Source(
        header, footer.num_rows, lambda: map(chunk_of, batches(step)), lambda: with_nulls | {*masks}
    )


def _cells(array: Any) -> tuple[Array, Array]:
    return plain_values(*values_and_mask(array, writable=False))


class ParquetSink:
    """Writes astropy's layout. Its notes go in the footer, so they can wait for the last row."""

    def __init__(self, file: IO[bytes], masked: set[str]) -> None:
        self.file, self.masked = file, masked
        self.writer: Any = None
        self.dtypes: dict[str, Any] = {}

    def encode(self, chunk: Chunk) -> tuple[Any, dict[str, Any]]:
        arrays = {}
        for name, (values, mask) in chunk.items():
            arrays[name] = to_arrow(values)
            if name in self.masked:
                arrays[f"{name}.mask"] = to_arrow(mask)
        return pa.table(arrays), {name: values.dtype for name, (values, _) in chunk.items()}

    def write(self, encoded: tuple[Any, dict[str, Any]]) -> None:
        table, dtypes = encoded
        if self.writer is None:
            self.writer = open_writer(self.file, table, store_schema=False)
        self.dtypes = {k: np.promote_types(v, self.dtypes.get(k, v)) for k, v in dtypes.items()}
        if len(table):
            self.writer.write_table(table)

    def finish(self, header: Table) -> None:
        cells = {name: np.zeros((), dtype) for name, dtype in self.dtypes.items()}
        schema = schema_of(stored_columns(specimen(header, cells, self.masked)))
        # What Arrow's own store_schema would have kept: https://arrow.apache.org/docs/cpp/parquet.html
        own = {b"ARROW:schema": base64.b64encode(schema.serialize())}
        self.writer.add_key_value_metadata(schema.metadata | own)
        self.writer.close()

    def close(self) -> None:
        """After a failure, stop Arrow from writing to the file once that has been closed."""
        if self.writer is not None:
            with contextlib.suppress(OSError):
                self.writer.close()
