"""Parquet files: Arrow's own columns and nulls, with astropy's YAML header for units and meta."""

import base64
import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from astropy.table import Table, represent_mixins_as_columns
from astropy.table.meta import get_header_from_yaml, get_yaml_from_table
from pyarrow import compute, parquet

from .arrow import from_arrow, to_arrow, vector_type
from .chunks import Source, chunk_rows
from .columns import is_text, parse_unit, plain_table, real_columns, table_of, text_lengths
from .files import CUT_SHORT, quietly
from .limits import check_columns, check_unpacked
from .metadata import NOTES_KEY, Notes, restore, yaml_safe

_YAML_KEY, _MIXINS_KEY = b"table_meta_yaml", "__serialized_columns__"
_SAMPLE_ROWS, _BYTES = 1024, ("string", "binary")
#: Parquet packs columns of few values far better than gzip does.
_MAX_RATIO = 500


def read_parquet(content: bytes) -> Table:
    if not content.endswith(b"PAR1"):
        raise ValueError(CUT_SHORT)
    file = _open(pa.BufferReader(content), len(content))
    return _as_table(file.read(), _header(file), None, len(content))


def parquet_source(path: Path) -> Source | None:
    """Give a file's chunks, or None if it must be read whole to be understood."""
    size = path.stat().st_size
    try:
        file = _open(path, size)
    except pa.ArrowInvalid:  # packed as a whole, or damaged
        return None
    with file:
        footer, schema, header = file.metadata, file.schema_arrow, _header(file)
        sample = next(file.iter_batches(16), None)
    if sample is None or len(set(schema.names)) < len(schema):
        return None
    sizes = [(c.dictionary if pa.types.is_dictionary(c.type) else c) for c in sample.columns]
    step = chunk_rows(len(schema), sum(each.nbytes / max(len(each), 1) for each in sizes))

    def batches(names: list[str] | None = None) -> Iterator[Any]:
        with _open(path, size) as file:
            for batch in file.iter_batches(step, columns=names):
                yield pa.Table.from_batches([batch])

    # A list is a vector only if every row has one length.
    lists = [f.name for f in schema if isinstance(f.type, pa.ListType | pa.LargeListType)]
    found: dict[str, set[Any]] = {name: set() for name in schema.names}
    for batch in batches(lists) if lists else ():
        for name in lists:
            found[name] |= {vector_type(batch[name].combine_chunks())} - {None}
    types = [found[f.name].pop() if len(found[f.name]) == 1 else f.type for f in schema]
    return Source(footer.num_rows, lambda: (_as_table(b, header, types, size) for b in batches()))


def _open(source: Any, size: int) -> Any:
    footer = parquet.read_metadata(source)
    leaves = [footer.schema.column(index) for index in range(footer.num_columns)]
    check_columns(len(leaves))
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(len(leaves)))
    check_unpacked(max(8 * values, sum(g.total_byte_size for g in groups)), size, _MAX_RATIO)
    # Unbuffered, or buffered ahead, Arrow would hold whole row groups. Text that is read as a
    # dictionary is not repeated for each row.
    flat = [leaf.path for leaf in leaves if leaf.path == leaf.name]
    settings = {"pre_buffer": False, "buffer_size": 2**16, "read_dictionary": flat}
    return parquet.ParquetFile(source, metadata=footer, **settings)


def _header(file: Any) -> dict[str, Any]:
    text = (file.schema_arrow.metadata or {}).get(_YAML_KEY, b"").decode()
    return dict(get_header_from_yaml(text.split("\n"))) if text else {}


def _as_table(stored: Any, header: dict[str, Any], types: list[Any] | None, size: int) -> Table:
    for coded in (part for column in stored.columns for part in column.chunks):
        if str(getattr(coded.type, "value_type", "")) in _BYTES and hasattr(coded, "dictionary"):
            lengths = compute.binary_length(coded.dictionary).take(coded.indices)
            check_unpacked(compute.sum(lengths).as_py() or 0, size, _MAX_RATIO)
    table = plain_table(from_arrow(stored, types))
    for entry in header.get("datatype", ()):
        if (column := table.columns.get(entry["name"])) is not None:
            column.description, column.format = entry.get("description"), entry.get("format")
            column.meta = dict(entry.get("meta", {})) | column.meta
            column.unit = parse_unit(entry["unit"]) if "unit" in entry else None
    table.meta = dict(header.get("meta", {}))
    if mixins := table.meta.pop(_MIXINS_KEY, None):
        table = _with_mixins(table, stored, mixins)
    if notes := table.meta.pop(NOTES_KEY, None):
        restore(table, notes)
    return table


def _with_mixins(table: Table, stored: Any, mixins: Iterable[str]) -> Table:
    """Let astropy put together a Time, a SkyCoord or a mask of its own, from ``NAME.part``."""
    owners = {n: m for m in mixins for n in table.colnames if n == m or n.startswith(f"{m}.")}
    if not owners:
        return table
    parts = pa.table({name: to_arrow(table[name]) for name in owners})
    parquet.write_table(parts.replace_schema_metadata(stored.schema.metadata), file := BytesIO())
    with quietly():
        built = Table.read(file, format="parquet", include_names=set(owners.values()))
    names = (owners.get(name, name) for name in table.colnames)
    columns = {name: (built if name in built.columns else table)[name] for name in names}
    return plain_table(table_of(columns, table.meta))


def write_parquet(chunks: Iterable[Table], file: IO[bytes]) -> None:
    """Write chunks as row groups, with the meta of the last."""
    writer, writing, lengths = None, None, dict[str, int]()
    with contextlib.ExitStack() as stack:
        for table, rows in map(_as_arrow, chunks):
            if writer is None:
                # By name: through a Python file, each page would wait for the interpreter.
                settings = writer_settings(rows) | {"store_schema": False}
                writer = parquet.ParquetWriter(file.name, rows.schema, **settings)
                stack.enter_context(writer)
                background = stack.enter_context(ThreadPoolExecutor(1))
            if writing:
                writing.result()
            writing = background.submit(writer.write_table, rows)  # while the next is made
            for name, column in table.columns.items():
                if is_text(column):
                    lengths[name] = text_lengths(column).max(initial=lengths.get(name, 1))
        assert writer and writing
        table.meta = yaml_safe(table.meta)
        metadata = {f"table::len::{name}": str(length) for name, length in lengths.items()}
        metadata[_YAML_KEY.decode()] = "\n".join(get_yaml_from_table(table))
        # The meta is known only now, so the schema that Arrow would have stored is added here:
        # https://arrow.apache.org/docs/cpp/parquet.html#roundtripping-arrow-types-and-schema
        schema = base64.b64encode(writer.schema.with_metadata(metadata).serialize())
        writing.result()
        writer.add_key_value_metadata(metadata | {"ARROW:schema": schema})


def _as_arrow(chunk: Table) -> tuple[Table, Any]:
    """Give the chunk as it is stored, and its Arrow table."""
    notes = Notes()
    stored = table_of(chunk.columns, chunk.meta)
    for column in real_columns(chunk):
        if column.ndim > 2:
            stored[column.name] = notes.move_shape(column)
            stored.meta[NOTES_KEY] = notes.dump()
    if stored.has_mixin_columns:
        stored = plain_table(represent_mixins_as_columns(stored))
    return stored, pa.table({name: to_arrow(column) for name, column in stored.columns.items()})


def writer_settings(first: Any) -> dict[str, Any]:
    """A dictionary of IDs or of unrounded measurements only costs time and space."""
    columns = zip(first.column_names, first[:_SAMPLE_ROWS].columns, strict=True)
    return {"use_dictionary": [name for name, each in columns if _repeats(each)]}


def _repeats(cells: Any) -> bool:
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return False
    counts = compute.value_counts(cells).field("counts").to_pylist()
    # A NaN or a sentinel is one value that repeats, however often.
    return sum(count > 1 for count in counts) >= min(10, len(counts) / 2)
