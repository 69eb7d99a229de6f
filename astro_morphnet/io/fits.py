"""Reading FITS tables.

astropy parses each chunk's rows as a small table of its own. It is given the stored values, without
TSCAL, TZERO and TNULL, because it scales nulls into numbers and misreads scaled arrays.
"""

import re
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.units import UnrecognizedUnit

from ..arrays import Array
from .chunks import Source, chunk_rows
from .columns import (
    mask_of,
    parse_unit,
    plain_table,
    real_columns,
    table_of,
    unique_names,
    with_values,
)
from .files import CUT_SHORT, Choice, choose_table, open_unpacked, quietly, read_blocks
from .metadata import NOTES_KEY, restore

BLOCK = 2880
#: The stored type and TZERO with which FITS holds each integer type that it lacks.
_OFFSET_TYPES = {("u1", -128): "i1", ("i2", 2**15): "u2", ("i4", 2**31): "u4", ("i8", 2**63): "u8"}
_HEAP_TEXT, _LOGICAL = re.compile(r"1?[PQ]A"), re.compile(r"\d*L")


def read_fits(content: bytes, choice: Choice) -> Table:
    """Read one table HDU."""
    header, start = _find_table(BytesIO(content), len(content), choice)
    return _as_table(header, memoryview(content)[start : start + header.data_size])


def fits_source(path: Path, choice: Choice) -> Source | None:
    """Give a table's chunks, or None if its rows point into a heap."""
    with open_unpacked(path) as file:
        is_plain = isinstance(file, BufferedReader)
        size = path.stat().st_size if is_plain else sum(map(len, read_blocks(path)))
        header, start = _find_table(file, size, choice)
    rows, width = header["NAXIS2"], header["NAXIS1"]
    step = chunk_rows(header["TFIELDS"], width)

    def chunks() -> Iterator[Table]:
        with open_unpacked(path) as file:
            file.seek(start)
            for done in range(0, max(rows, 1), step):
                part = header.copy()
                part["NAXIS2"] = min(step, rows - done)
                yield _as_table(part, file.read(part["NAXIS2"] * width))

    return None if header["PCOUNT"] else Source(rows, chunks)


def check_whole(hdus: fits.HDUList, size: int) -> None:
    """Raise if a file of ``size`` bytes ends inside its last HDU."""
    place = hdus[-1].fileinfo()
    place["file"].seek(min(place["datLoc"] + place["datSpan"], size))
    if place["datLoc"] + hdus[-1].size > size or place["file"].read(8) == b"XTENSION":
        raise ValueError(CUT_SHORT)


def _find_table(file: IO[bytes], size: int, choice: Choice) -> tuple[fits.Header, int]:
    """Give the chosen table's header, and the byte at which its data start."""
    with quietly(), fits.open(file, memmap=False) as hdus:
        check_whole(hdus, size)
        tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        hdu = tables[choose_table([hdu.name for hdu in tables], choice)]
        if hdu.header.get("ZTABLE"):
            raise ValueError("its table is tile-compressed. Unpack it with funpack")
        return hdu.header, hdu.fileinfo()["datLoc"]


def _as_table(header: fits.Header, data: bytes | memoryview) -> Table:
    """Convert an HDU, using up its header."""
    numbers = range(1, header["TFIELDS"] + 1)
    names = unique_names(str(header.get(f"TTYPE{n}", "")).strip() for n in numbers)
    forms, scalings = {}, {}
    for n, name in enumerate(names, 1):
        header[f"TTYPE{n}"], forms[name] = name, header[f"TFORM{n}"]
        scalings[name] = [header.pop(f"{key}{n}", None) for key in ("TSCAL", "TZERO", "TNULL")]
        if _HEAP_TEXT.match(forms[name]):  # astropy would drop its spaces
            header[f"TFORM{n}"] = forms[name].replace("A", "B")

    with quietly():
        hdu = _as_hdu(header, data)
        stored = np.asarray(hdu.data.view(np.ndarray))
        nulls = {name: stored[name] == 0 for name in names if _LOGICAL.match(forms[name])}
        if isinstance(hdu, fits.TableHDU):  # astropy reads a blank as 0, and fails on "***"
            stored = stored.copy()
            for name, (_, _, null) in scalings.items():
                words = [b"", str(null or "").strip().encode()]
                nulls[name] = np.isin(np.strings.strip(stored[name]), words)
                stored[name][nulls[name]] = b"0"
            hdu = _as_hdu(header, stored.tobytes())
        table = Table.read(hdu, format="fits", unit_parse_strict="silent")

    columns = dict(table.columns)
    for column in real_columns(table):
        if _HEAP_TEXT.match(forms.get(column.name, "")):
            values = np.fromiter((bytes(cell).rstrip(b" \0") for cell in column), object)
            mask = values == b""
        else:
            values, mask = _scaled(np.asarray(column), *scalings.get(column.name, [None] * 3))
        mask |= mask_of(column) | nulls.get(column.name, mask).reshape(mask.shape)
        # Surveys use units that astropy knows but the FITS standard does not, such as Msun.
        if isinstance(column.unit, UnrecognizedUnit):
            column.unit = parse_unit(column.unit.name)
        columns[column.name] = with_values(column, values, mask)
    notes = table.meta.pop(NOTES_KEY, "")
    return restore(plain_table(table_of(columns, table.meta)), notes)


def _as_hdu(header: fits.Header, data: bytes | memoryview) -> Any:
    content = b"".join([header.tostring().encode(), data, bytes(-len(data) % BLOCK)])
    kind = fits.TableHDU if header["XTENSION"] == "TABLE" else fits.BinTableHDU
    return kind.fromstring(content, character_as_bytes=True)


def _scaled(stored: Array, scale: Any, zero: Any, null: Any) -> tuple[Array, Array]:
    """Apply a column's TSCAL and TZERO, in a copy, and mark the values that are its TNULL."""
    kind, nulls = stored.dtype.kind, np.zeros(stored.shape, bool)
    if kind == "O":  # arrays of any length, in which a null becomes NaN
        cells = (_scaled(cell, scale, zero, null) for cell in stored)
        filled = (np.where(gaps, np.nan, cell) if gaps.any() else cell for cell, gaps in cells)
        return np.fromiter(filled, object), nulls
    if kind in "iu" and isinstance(null, int):
        nulls = stored == null
    scale, zero = 1 if scale is None else scale, zero or 0
    if kind not in "iuf" or (scale, zero) == (1, 0):
        return stored.astype(stored.dtype.newbyteorder("=")), nulls
    if kind == "f" or scale != 1 or zero % 1:
        return stored.astype(np.float64) * scale + zero, nulls
    values = stored.astype(_OFFSET_TYPES.get((stored.dtype.str[1:], zero), "i8")) + int(zero)
    # astropy writes an unsigned column's fill value as TNULL, without the standard's offset.
    is_unsigned = values.dtype.kind == "u" and isinstance(null, int)
    if is_unsigned and (null >= zero or null == 999999 % 256**values.itemsize):
        nulls = values == null
    return values, nulls
