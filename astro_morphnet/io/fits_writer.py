"""Writing a FITS binary table, in the layout that astropy gives it."""

import contextlib
import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Column, Table

from ..arrays import Array
from ..tables import unmask
from .chunks import concatenate
from .columns import (
    is_text,
    is_uneven,
    plain_table,
    table_of,
    text_lengths,
    unique_names,
    with_values,
)
from .files import quietly
from .fits import BLOCK
from .metadata import NOTES_KEY, Notes

_CARD_TEXT, _COMMENTARY_TEXT = 68, 72  # the longest strings in one card
_MOST_COLUMNS = 999
#: A keyword that does not describe the table's own structure.
_FREE_KEYWORD = re.compile(
    r"(?!(NAXIS\d*|END|CONTINUE|COMMENT|SIMPLE|EXTEND|XTENSION|BITPIX|[PG]COUNT|THEAP|TFIELDS"
    r"|T[A-Z]+\d+[A-Z]?)\Z)[A-Z0-9_-]{1,8}"
)


class FitsWriter:
    """Writes chunks as one table, with the meta of the last.

    The header comes first, but the widths of text and the nulls depend on every row. So the
    columns wait in a temporary file in ``folder``, and a sample of the rows decides the layout.
    """

    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self._file, self._waiting = file, TemporaryFile(dir=folder)  # noqa: SIM115
        self._held, self._samples, self._lengths = list[Table](), list[Table](), list[int]()

    def write(self, chunk: Table) -> None:
        if len(self._held) == 1 and not self._lengths:
            _encode(self._held[0][:100])  # so that what FITS cannot hold is refused at once
        # A table that needs a heap stays in memory, and so does a lone chunk.
        if len(self._held) == 1 and not any(map(_needs_heap, self._held[0].itercols())):
            self._save(self._held.pop())
        self._held.append(chunk)

    def finish(self) -> None:
        meta, held = self._held[-1].meta, self._held
        in_chunks = bool(self._lengths) and not any(map(_needs_heap, held[0].itercols()))
        if in_chunks:
            self._save(held.pop())
            header = _encode(table_of(self._samples[0].columns, meta))[0]
            header["NAXIS2"] = sum(self._lengths)
            # One chunk's long text must not cost its length in the rows of all the others.
            in_chunks = header.data_size < 8 * self._waiting.tell()
        if in_chunks:
            parts = map(self._rows, self._saved())
        else:
            header, data = _encode(concatenate([*map(plain_table, self._saved()), *held], meta))
            parts = map(bytes, [data])
        self._file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        self._file.writelines(parts)
        self._file.write(bytes(-header.data_size % BLOCK))

    def close(self) -> None:
        self._waiting.close()

    def _save(self, chunk: Table) -> None:
        chunk = table_of({name: _storable(column) for name, column in chunk.columns.items()})
        for column in chunk.itercols():
            np.save(self._waiting, np.asarray(column))
            np.save(self._waiting, np.ma.getmask(column))
        self._samples = [_sample(concatenate([*self._samples, _sample(chunk)]))]
        self._lengths.append(len(chunk))

    def _saved(self) -> Iterator[Table]:
        self._waiting.seek(0)
        for _ in self._lengths:
            columns = {}
            for name, like in self._samples[0].columns.items():
                values, mask = np.load(self._waiting), np.load(self._waiting)
                columns[name] = with_values(like, values, mask)
            yield table_of(columns)

    def _rows(self, chunk: Table) -> bytes:
        """Lay out a chunk as the sample is. astropy takes several times as long to do so."""
        fields = []
        for name, like in self._samples[0].columns.items():
            values, mask = unmask(chunk[name])
            if _needs_mask_column(like):
                fields += [values, mask]
            elif values.dtype.kind == "i":
                fields.append(np.where(mask, np.iinfo(values.dtype).min, values))
            else:
                fields.append(values.astype(like.dtype, copy=False))
        fields = list(map(_as_stored, fields))
        row_type = [("", each.dtype.newbyteorder(">"), each.shape[1:]) for each in fields]
        return np.rec.fromarrays(fields, row_type).tobytes()


def _as_stored(values: Array) -> Array:
    """FITS has letters for booleans, and offsets its wider unsigned integers by TZERO."""
    if values.dtype.kind == "b":
        return np.where(values, b"T", b"F")
    is_offset = values.dtype.kind == "u" and values.itemsize > 1
    return values ^ (256**values.itemsize // 2) if is_offset else values


def _sample(table: Table) -> Table:
    """Give the rows that decide how nulls are stored: a masked and the lowest of each integer."""
    rows: set[int] = set()
    for values, mask in map(unmask, table.itercols()):
        if values.dtype.kind in "biu" and values.size:
            places = [mask.argmax(), np.where(mask, 0, values).argmin()]
            rows.update(np.unravel_index(places, values.shape)[0])
    return table[np.array(sorted(rows), np.int64)]


def _encode(table: Table) -> tuple[fits.Header, bytes]:
    """Give an HDU's header and data, keeping in notes what cards cannot hold."""
    notes, meta, columns = Notes(), dict[str, Any](), {}
    for key, value in table.meta.items():
        if key not in ("CHECKSUM", "DATASUM"):  # true only of the file that they came from
            (meta if _fits_in_cards(key, value) else notes.meta)[key] = value
    heap_text, nulls = set(), {}
    for index, (name, column) in enumerate(table.columns.items()):
        stored = name
        if isinstance(column, Column):
            if not _is_card_text(name, _CARD_TEXT):
                stored = unique_names([*table.colnames, f"col{index}"])[-1]
                notes.add(stored, name=name)
            if is_text(column) and _needs_heap(column):
                heap_text.add(stored)
            column = _storable(column)
            column.name = stored
            notes.move_unit(column, "fits")
            if _needs_mask_column(column):
                column.info.serialize_method["fits"] = "data_mask"
            elif column.dtype.kind == "i" and np.ma.is_masked(column):
                # astropy passes over the fill value of a vector column.
                nulls[stored] = np.iinfo(column.dtype).min
                column = column.filled(nulls[stored])
        columns[stored] = column
    if len(columns) > _MOST_COLUMNS:
        raise ValueError(f"FITS holds at most {_MOST_COLUMNS} columns. Use Parquet")
    if text := notes.dump():
        # A quote or an ampersand can be misread at the break between CONTINUE cards.
        meta[NOTES_KEY] = text.replace("'", r"\u0027").replace("&", r"\u0026")
    header, data = _by_astropy(table_of(columns, meta))
    for n in range(1, header["TFIELDS"] + 1):
        if header[f"TTYPE{n}"] in heap_text:
            header[f"TFORM{n}"] = header[f"TFORM{n}"].replace("B", "A")
        if header[f"TTYPE{n}"] in nulls:
            header[f"TNULL{n}"] = nulls[header[f"TTYPE{n}"]]
    return header, data


def _by_astropy(table: Table) -> tuple[fits.Header, bytes]:
    with quietly():
        table.write(buffer := BytesIO(), format="fits")
        buffer.seek(BLOCK)  # past the empty primary HDU
        header = fits.Header.fromfile(buffer)
    return header, buffer.read(header.data_size)


def _storable(column: Column) -> Column:
    """Give a column in a type that astropy writes rightly, with text as UTF-8."""
    values, mask = unmask(column)
    if is_text(values):
        cells = list(map(str.encode, np.where(mask, "", values).ravel().tolist()))
        if _needs_heap(column):
            values = np.fromiter((np.frombuffer(cell, np.uint8) for cell in cells), object)
        else:
            values = np.array(cells, bytes).reshape(values.shape)
    elif values.dtype.kind == "O":
        if not all(isinstance(cell, np.ndarray) for cell in values[~mask]):
            raise ValueError(f"column {column.name!r} holds nested values. Use Parquet or ECSV")
        empty = next(iter(values[~mask]), np.zeros(0))[:0]
        arrays = [empty if gap else cell for cell, gap in zip(values, mask, strict=True)]
        values = np.fromiter(arrays, object, len(values))
    elif values.dtype == np.int8:  # astropy would write booleans
        values = values.astype(np.int16)
    # Empty text, or an empty array, is its own null.
    stored = with_values(column, values, mask & (values.dtype.kind not in "SO"))
    stored.format = None if values.dtype.kind == "O" else column.format
    return stored


def _needs_heap(column: Any) -> bool:
    """Whether the cells are arrays, or text so uneven that each must take only its own length."""
    if is_text(column):
        return column.ndim == 1 and is_uneven(text_lengths(column))
    return isinstance(column, Column) and column.dtype.kind == "O"


def _needs_mask_column(column: Column) -> bool:
    """A signed integer's lowest value is its TNULL if it is free. astropy can mask no other."""
    values, mask = unmask(column)
    if values.dtype.kind not in "biu" or not mask.any():
        return False
    return values.dtype.kind != "i" or np.iinfo(values.dtype).min in values[~mask]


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
