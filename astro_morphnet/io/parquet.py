"""Parquet files."""

from io import BytesIO
from math import prod
from typing import IO, Any

import numpy as np
import pyarrow as pa
from astropy.table import Table, represent_mixins_as_columns
from astropy.table.meta import get_yaml_from_table
from astropy.utils.data_info import serialize_context_as
from pyarrow import compute, parquet

from ..arrays import Array
from . import arrow
from .columns import decode, encode, make_column, real_columns, unique_names
from .ecsv import yaml_safe
from .notes import NOTES_KEY, Notes, restore

__all__ = [
    "nulls_in_footer",
    "open_writer",
    "read_parquet",
    "schema_of",
    "stored_columns",
    "to_arrow",
    "values_and_mask",
    "write_parquet",
    "writer_settings",
]

_SAMPLE_ROWS = 1024


def read_parquet(content: bytes) -> Table:
    """Read a file from astropy with its meta, or one from any other program with its nulls."""
    if not content.endswith(b"PAR1"):
        raise ValueError("it is cut short. Fetch it again")
    file = parquet.ParquetFile(pa.BufferReader(content))
    # astropy's reader turns integers with nulls into floats.
    if b"table_meta_yaml" in (file.schema_arrow.metadata or {}) and not _has_nulls(file):
        table = Table.read(BytesIO(content), format="parquet")
        if notes := table.meta.pop(NOTES_KEY, None):
            restore(table, notes)
        return table
    stored = file.read()
    columns = [make_column(*values_and_mask(each.combine_chunks())) for each in stored.columns]
    return Table(columns, names=unique_names(stored.column_names), copy=False)


def _has_nulls(file: Any) -> bool:
    with_nulls, unsure = nulls_in_footer(file.metadata, file.schema_arrow)
    return bool(with_nulls) or any(column.null_count for column in file.read(unsure).columns)


def nulls_in_footer(footer: Any, schema: Any) -> tuple[set[str], list[str]]:
    """Name the columns that have nulls, and those that must be read to know, or to know a shape."""
    leaves = {footer.schema.column(index).path: index for index in range(footer.num_columns)}
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    with_nulls, unsure = set(), []
    for field in schema:
        is_flat = not pa.types.is_nested(field.type)
        found = [group.column(leaves[field.name]).statistics for group in groups if is_flat]
        if not is_flat or not all(each is not None and each.has_null_count for each in found):
            unsure.append(field.name)
        elif any(each.null_count for each in found):
            with_nulls.add(field.name)
    return with_nulls, unsure


def values_and_mask(array: Any, *, writable: bool = True) -> tuple[Array, Array]:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type in (pa.string(), pa.large_string()):
        cells, mask = arrow.to_bytes(pa.chunked_array([array.cast(pa.large_string())]))
        return decode(cells), mask
    mask = np.zeros(len(array), bool)
    if array.null_count:
        mask = array.is_null().to_numpy(zero_copy_only=False)
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lengths = array.value_lengths().drop_null().unique().to_pylist()
        if len(lengths) == 1:
            present, present_mask = values_and_mask(array.flatten())
            shape = (len(array) - array.null_count, lengths[0], *present.shape[1:])
            values = np.zeros((len(array), *shape[1:]), present.dtype)
            element_mask = np.ones(values.shape, bool)
            values[~mask], element_mask[~mask] = present.reshape(shape), present_mask.reshape(shape)
            return values, element_mask
    elif array.null_count and (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)):
        array = array.fill_null(pa.scalar(0).cast(array.type))
    return array.to_numpy(zero_copy_only=False, writable=writable), mask


def write_parquet(table: Table, file: IO[bytes]) -> None:
    """Write astropy's layout, in which a mask is a column of its own.

    astropy's own writer takes a time that grows as the square of the columns: minutes for 2,000.
    """
    stored = stored_columns(table)
    if any(column.dtype.kind not in "biufU" for column in stored.itercols()):
        table.write(file.name, format="parquet", overwrite=True)  # ragged arrays, and the like
        return
    schema = schema_of(stored)
    arrays = [to_arrow(np.asarray(column)) for column in stored.itercols()]
    rows = pa.Table.from_arrays(arrays, schema=schema)
    with open_writer(file, rows) as writer:
        writer.write_table(rows)


def stored_columns(table: Table) -> Table:
    """Give plain columns only, after simplifying the shapes and meta of ``table`` in place."""
    notes = Notes()
    for column in real_columns(table):
        if column.ndim > 2:
            table[column.name] = notes.move_shape(column)
    if text := notes.dump():
        table.meta[NOTES_KEY] = text
    with serialize_context_as("parquet"):
        return represent_mixins_as_columns(yaml_safe(table))


def schema_of(stored: Table) -> Any:
    """Give the types, with the metadata that astropy's reader expects."""
    fields, metadata = [], {"table_meta_yaml": "\n".join(get_yaml_from_table(stored))}
    for name, column in stored.columns.items():
        kind = pa.from_numpy_dtype(column.dtype.type)
        fields.append((name, pa.list_(kind, prod(column.shape[1:])) if column.ndim > 1 else kind))
        if column.dtype.kind == "U":
            metadata[f"table::len::{name}"] = str(column.dtype.itemsize // 4)
    return pa.schema(fields, metadata)


def open_writer(file: IO[bytes], first: Any, **settings: Any) -> Any:
    """Give the writer for an Arrow table and others like it."""
    # By name: through a Python file, each page would wait for the interpreter.
    return parquet.ParquetWriter(file.name, first.schema, **writer_settings(first) | settings)


def writer_settings(first: Any) -> dict[str, Any]:
    """A dictionary of IDs or of unrounded measurements only costs time and space."""
    columns = zip(first.column_names, first[:_SAMPLE_ROWS].columns, strict=True)
    return {"version": "2.4", "use_dictionary": [name for name, each in columns if _repeats(each)]}


def _repeats(cells: Any) -> bool:
    if pa.types.is_nested(cells.type):
        return False
    counts = compute.value_counts(cells).field("counts").to_numpy()
    # A NaN or a sentinel is one value that repeats, however often.
    return bool(np.sum(counts > 1) >= min(10, len(counts) / 2))


def to_arrow(values: Array) -> Any:
    """Give numbers, booleans or text as an Arrow array, in which any further axes are a list."""
    if values.dtype.kind == "U":
        cells = encode(values.ravel())
        offsets = np.arange(len(cells) + 1, dtype=np.int64) * cells.itemsize
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(cells)]
        padded = pa.Array.from_buffers(pa.large_string(), len(cells), buffers)
        array = compute.ascii_rtrim(padded, "\0")
    else:
        array = pa.array(values.ravel())
    if values.ndim == 1:
        return array
    return pa.FixedSizeListArray.from_arrays(array, prod(values.shape[1:]))
