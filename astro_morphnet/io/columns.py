"""Columns in the plain form that every format shares."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
from astropy import units
from astropy.table import Column, MaskedColumn, Table, represent_mixins_as_columns
from astropy.utils.data_info import serialize_context_as

from ..arrays import Array
from ..tables import unmask

__all__ = [
    "blanked",
    "decode",
    "encode",
    "flatten_mixins",
    "make_column",
    "mask_blank_text",
    "mask_of",
    "parse_unit",
    "plain_table",
    "plain_values",
    "real_columns",
    "unique_names",
    "with_values",
]


def make_column(values: Array, mask: Array, **attributes: Any) -> Column:
    """Give a column that is masked only if it must be, with NaN or "" under the mask."""
    if not mask.any():
        return Column(values, copy=False, **attributes)
    return MaskedColumn(blanked(values, mask), mask=mask, copy=False, **attributes)


def blanked(values: Array, mask: Array) -> Array:
    """Give the values with NaN or "" under the mask."""
    if values.dtype.kind in "fSU" and mask.any():
        values = values.copy()
        values[mask] = np.nan if values.dtype.kind == "f" else ""
    return values


def mask_of(column: Any) -> Array:
    """Give a mask of the column's shape, whether or not it has one."""
    return unmask(column)[1].copy()


def with_values(column: Any, values: Array, mask: Array | None = None) -> Column:
    """Give a column with the attributes of `column`, and by default its mask."""
    info = column.info
    # No file can hold a format that is a function.
    keeps_format = isinstance(info.format, str) and values.dtype.kind == column.dtype.kind
    return make_column(
        values,
        mask_of(column) if mask is None else mask,
        name=info.name,
        unit=info.unit,
        description=info.description,
        meta=info.meta,
        format=info.format if keeps_format else None,
    )


def real_columns(table: Table) -> Iterator[Column]:
    """Go through the columns that are not mixins; the caller may replace them meanwhile."""
    return iter(table.columns.isinstance(Column))


def plain_table(table: Table) -> Table:
    """Give a new table of native byte order, with str for text and Columns for Quantities.

    It may share values with `table`: replace its columns, never write into them.
    """
    columns = [
        _plain_column(column) if isinstance(column, Column | units.Quantity) else column
        for column in table.itercols()
    ]
    plain = Table(columns, names=table.colnames or None, copy=False)
    plain.meta = dict(table.meta)
    return plain


def mask_blank_text(table: Table) -> None:
    """Mask empty strings in place, for formats whose readers leave them unmasked."""
    for column in real_columns(table):
        if column.dtype.kind == "U":
            values = np.asarray(column)
            table[column.name] = with_values(column, values, mask_of(column) | (values == ""))


def flatten_mixins(table: Table) -> Table:
    """Turn a Time into its values, a SkyCoord into ``name.ra`` and ``name.dec``, and so on."""
    with serialize_context_as("ecsv"):  # the context that keeps times readable
        flat = plain_table(represent_mixins_as_columns(table))
    flat.meta = dict(table.meta)
    return flat


def _plain_column(column: Any) -> Column:
    return with_values(column, *plain_values(np.asarray(column), mask_of(column)))


def plain_values(values: Array, mask: Array) -> tuple[Array, Array]:
    """Give one column's values and mask as `plain_table` has them."""
    if values.dtype.kind == "O":
        values, mask = _unbox(values, mask)
    if values.dtype.kind == "S":
        values = decode(values)
    elif values.dtype.kind == "T":
        values = np.array(values.tolist(), dtype=str)
    elif values.dtype == np.float16:  # most formats lack it, and astropy cannot mask it
        values = values.astype(np.float32)
    elif values.dtype.kind == "M":
        values, mask = np.datetime_as_string(values), mask | np.isnat(values)
    return values.astype(values.dtype.newbyteorder("="), copy=False), mask


def _unbox(objects: Array, mask: Array) -> tuple[Array, Array]:
    """Give Python objects a dtype, unless they are themselves arrays or containers."""
    if any(isinstance(item, np.ndarray | list | tuple | dict) for item in objects[~mask]):
        return objects, mask
    absent = np.vectorize(_is_absent, otypes=[bool])(objects)
    mask = mask | absent
    items = objects[~mask].tolist()
    present = np.array(items)
    if items and all(type(item) is int for item in items) and present.dtype.kind != "i":
        # NumPy rounds a mixture of small and huge integers to floats.
        present = np.array(items, dtype=np.uint64 if 0 <= min(items) <= max(items) < 2**64 else str)
    elif present.dtype.kind == "O" or not items:
        present = np.array([str(item) for item in items], dtype=str)
    values = np.zeros(objects.shape, present.dtype)
    values[~mask] = present
    return values, mask


def _is_absent(item: object) -> bool:
    return item is None or item is np.ma.masked or (isinstance(item, float) and np.isnan(item))


def decode(text: Array) -> Array:
    """Turn UTF-8 bytes into str."""
    # ASCII needs only wider bytes, which is many times faster than NumPy's codec.
    codes = np.frombuffer(text.tobytes(), np.uint8)
    if codes.max(initial=0) < 128 and text.itemsize:
        return codes.astype(np.uint32).view(f"U{text.itemsize}").reshape(text.shape)
    return np.strings.decode(text, "utf-8", "backslashreplace")


def encode(text: Array) -> Array:
    """Turn str into UTF-8 bytes."""
    codes = np.frombuffer(text.tobytes(), np.uint32)
    if codes.max(initial=0) < 128 and text.itemsize:
        return codes.astype(np.uint8).view(f"S{text.itemsize // 4}").reshape(text.shape)
    return np.strings.encode(text, "utf-8")


def parse_unit(text: str, dialect: str = "generic") -> Any:
    """Give the unit, or astropy's stand-in that keeps the spelling of an unknown one."""
    return units.Unit(text, format=dialect, parse_strict="silent")


def unique_names(names: Iterable[str]) -> list[str]:
    """Number repeats (``z``, ``z_1``) and name blanks by position (``col0``)."""
    wanted = [name or f"col{index}" for index, name in enumerate(names)]
    taken = set(wanted)
    unique: dict[str, None] = {}
    for name in wanted:
        if name in unique:
            name = next(f"{name}_{n}" for n in count(1) if f"{name}_{n}" not in taken)
            taken.add(name)
        unique[name] = None
    return list(unique)


def table_of(columns: dict[str, Any], meta: Any = None) -> Table:
    """Give a table that shares the columns' values, and the meta's."""
    table = Table(list(columns.values()), names=list(columns) or None, copy=False)
    table.meta = dict(meta or {})
    return table


def is_uneven(lengths: Array, rows: int | None = None) -> bool:
    """Whether padding every cell to the longest would waste most of a lot of room."""
    longest = int(lengths.max(initial=0))
    return longest > 256 and longest * (rows or lengths.size) > max(8 * lengths.sum(), 2**20)


def text_array(words: list[str], rows: int | None = None) -> Array:
    """Give str of a fixed width, or objects if one long cell would cost its length in every row."""
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    return np.array(words, object if is_uneven(lengths, rows) else f"U{lengths.max(initial=1)}")


def is_text(column: Any) -> bool:
    """Whether a plain column or array holds str, of a fixed width or as objects."""
    if not isinstance(column, np.ndarray):
        return False
    values = np.asarray(column)
    is_boxed = values.dtype.kind == "O" and values.size and isinstance(values.flat[0], str)
    return values.dtype.kind == "U" or bool(is_boxed)


def text_lengths(column: Any) -> Array:
    values = np.asarray(column)
    if values.dtype.kind == "O":
        return np.fromiter(map(len, values.flat), np.int64)
    return np.strings.str_len(values)
