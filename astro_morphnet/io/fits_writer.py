"""Writing a FITS binary table from chunks, each of which astropy converts."""

import contextlib
import re
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table

from ..arrays import Array
from ..tables import unmask
from .columns import (
    at_least_as_wide,
    is_text,
    is_uneven,
    mask_of,
    real_columns,
    table_of,
    text_lengths,
    unique_names,
    with_values,
)
from .files import quietly
from .fits import BLOCK, hdu_table
from .metadata import NOTES_KEY, Notes
from .stacking import concatenate

_CARD_TEXT, _COMMENTARY_TEXT = 68, 72  # the longest strings in one card
_MOST_COLUMNS = 999
#: A keyword that does not describe the table's own structure.
_FREE_KEYWORD = re.compile(
    r"(?!(NAXIS\d*|END|CONTINUE|COMMENT|SIMPLE|EXTEND|XTENSION|BITPIX|[PG]COUNT|THEAP|TFIELDS"
    r"|T[A-Z]+\d+[A-Z]?)\Z)[A-Z0-9_-]{1,8}"
)


def write_fits(chunks: Iterable[Table], file: IO[bytes], folder: Path) -> None:
    """Write a binary table, with the meta of the last chunk.

    The header comes first but depends on every row, so the chunks wait in ``folder``. Those that
    turn out to need wider text or other nulls are converted again, below the rows that do.
    """
    with TemporaryFile(dir=folder) as waiting:
        parts, extremes, rows, has_heap = [], list[Table](), 0, False
        for chunk in chunks:
            header, data = _encode(chunk)
            parts.append((waiting.write(header.tostring().encode()), waiting.write(data)))
            extremes = [_extremes(concatenate([*extremes, _extremes(chunk)], chunk.meta))]
            rows, has_heap = rows + len(chunk), has_heap or header["PCOUNT"]
        size = waiting.tell()
        waiting.seek(0)
        stored = ((fits.Header.fromstring(waiting.read(a)), waiting.read(b)) for a, b in parts)
        if len(parts) > 1:
            header = _encode(extremes[0], heap=False)[0]
            header["NAXIS2"] = rows
            if has_heap or header.data_size > 8 * size:  # long text needs one heap for all rows
                whole = concatenate([hdu_table(*each) for each in stored], chunk.meta)
                header, data = _encode(whole)
                stored = (each for each in [(header, data)])
        file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        for own, data in stored:
            if _forms(own) != _forms(header):
                data = _encode(concatenate([*extremes, hdu_table(own, data)]), heap=False)[1]
                data = data[len(extremes[0]) * header["NAXIS1"] :]
            file.write(data)
    file.write(bytes(-header.data_size % BLOCK))


def _forms(header: fits.Header) -> tuple[tuple[str, str], ...]:
    numbers = range(1, header["TFIELDS"] + 1)
    return tuple((header[f"TTYPE{n}"], header[f"TFORM{n}"]) for n in numbers)


def _extremes(table: Table) -> Table:
    """Give the rows that decide the layout: the longest cells, lowest integers and some nulls."""
    rows = {0} if len(table) else set()
    for column in real_columns(table) if len(table) else ():
        values, mask = unmask(column)
        scores = [mask, _is_lowest(values) & ~mask] if values.dtype.kind in "biu" else []
        if is_text(values):
            scores = [np.fromiter(map(len, map(str.encode, values.ravel().tolist())), int)]
        rows |= {int(each.argmax()) * len(table) // each.size for each in scores if each.size}
    return table[sorted(rows)]


def _encode(table: Table, *, heap: bool = True) -> tuple[fits.Header, bytes]:
    """Give an HDU's header and data, keeping in notes what cards cannot hold.

    Uneven text goes in the ``heap``, where a cell takes only its own length.
    """
    notes, meta, columns, heap_names = Notes(), dict[str, Any](), {}, set()
    for key, value in table.meta.items():
        if key not in ("CHECKSUM", "DATASUM"):  # true only of the file that they came from
            (meta if _fits_in_cards(key, value) else notes.meta)[key] = value
    for index, (name, column) in enumerate(table.columns.items()):
        stored, is_long = name, is_text(column) and is_uneven(text_lengths(column))
        in_heap = heap and is_long and column.ndim == 1
        if isinstance(column, Column):
            column = _storable(column, in_heap)
            if not _is_card_text(name, _CARD_TEXT):
                stored = column.name = unique_names([*table.colnames, f"col{index}"])[-1]
                notes.add(stored, name=name)
            notes.move_unit(column, "fits")
        columns[stored] = column
        heap_names |= {stored} if in_heap else set()
    if len(columns) > _MOST_COLUMNS:
        raise ValueError(f"FITS holds at most {_MOST_COLUMNS} columns. Use Parquet")
    if text := notes.dump():
        # A quote or an ampersand can be misread at the break between CONTINUE cards.
        meta[NOTES_KEY] = text.replace("'", r"\u0027").replace("&", r"\u0026")
    buffer = BytesIO()
    with quietly():
        table_of(columns, meta).write(buffer, format="fits")
        buffer.seek(BLOCK)
        header = fits.Header.fromfile(buffer)
    for number, (name, _) in enumerate(_forms(header), 1):
        if name in heap_names:
            header[f"TFORM{number}"] = header[f"TFORM{number}"].replace("B", "A")
    return header, buffer.read(header.data_size)


def _storable(column: Column, in_heap: bool) -> Column:
    values, mask = np.asarray(column), mask_of(column)
    if is_text(values):
        cells = list(map(str.encode, np.asarray(np.ma.filled(column, "")).ravel().tolist()))
        if in_heap:
            values = np.fromiter((np.frombuffer(cell, np.uint8) for cell in cells), object)
        else:
            values = at_least_as_wide(np.array(cells, bytes).reshape(values.shape), values)
        mask[...] = False
    elif values.dtype.kind == "O":
        if not all(isinstance(cell, np.ndarray) for cell in values[~mask]):
            raise ValueError(f"column {column.name!r} holds nested values. Use Parquet or ECSV")
        empty = next(iter(values[~mask]), np.zeros(0))[:0]
        arrays = [empty if gap else cell for cell, gap in zip(values, mask, strict=True)]
        values, mask = np.fromiter(arrays, object, len(values)), np.zeros_like(mask)
    elif values.dtype == np.int8:  # astropy would write booleans
        values = values.astype(np.int16)
    stored = with_values(column, values, mask)
    stored.format = None if in_heap else column.format
    if isinstance(stored, MaskedColumn) and values.dtype.kind in "biu":
        if values.dtype.kind == "i" and not (_is_lowest(values) & ~mask).any():
            stored.fill_value = np.iinfo(values.dtype).min
        else:  # no value is free to be TNULL, or astropy would not offset it by TZERO
            stored.info.serialize_method["fits"] = "data_mask"
    return stored


def _is_lowest(values: Array) -> Array:
    return values == (np.iinfo(values.dtype).min if values.dtype.kind == "i" else 0)


def _fits_in_cards(key: Any, value: Any) -> bool:
    if key in ("comments", "HISTORY"):
        return isinstance(value, list) and all(_is_card_text(v, _COMMENTARY_TEXT) for v in value)
    if not (isinstance(key, str) and _FREE_KEYWORD.fullmatch(key)):
        return False
    with quietly(), contextlib.suppress(ValueError, fits.VerifyError):
        return bool(fits.Card.fromstring(fits.Card(key, value).image).value == value)
    return False


def _is_card_text(text: Any, limit: int) -> bool:
    return isinstance(text, str) and text.isascii() and text.isprintable() and len(text) <= limit
