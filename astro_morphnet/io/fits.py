"""Reading FITS tables. astropy takes each chunk's records as a small table of its own."""

import re
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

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


def read_fits(content: bytes, choice: Choice) -> Table:
    """Read one table HDU."""
    header, start = _find_table(BytesIO(content), len(content), choice)
    return hdu_table(header, memoryview(content)[start : start + header.data_size])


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
                yield hdu_table(part, file.read(part["NAXIS2"] * width))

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


def hdu_table(header: fits.Header, data: bytes | memoryview) -> Table:
    """Convert an HDU. astropy gets the stored values, since it mistakes scaled nulls and arrays."""
    header, is_ascii = header.copy(), header["XTENSION"] == "TABLE"
    numbers = range(1, header["TFIELDS"] + 1)
    names = unique_names(str(header.get(f"TTYPE{n}", "")).strip() for n in numbers)
    codings = {}
    for n, name in zip(numbers, names, strict=True):
        if header.get(f"TTYPE{n}") != name:
            header[f"TTYPE{n}"] = name
        keys = f"TSCAL{n}", f"TZERO{n}", f"TNULL{n}"
        codings[name] = _Coding(header[f"TFORM{n}"], *map(header.pop, keys, (1, 0, None)))
        if codings[name].is_heap_text:
            header[f"TFORM{n}"] = codings[name].form.replace("A", "B")

    def parse(data: bytes | memoryview) -> Any:
        content = b"".join([header.tostring().encode(), data, bytes(-len(data) % BLOCK)])
        kind = fits.TableHDU if is_ascii else fits.BinTableHDU
        return kind.fromstring(content, character_as_bytes=True)

    with quietly():
        hdu = parse(data)
        stored = np.asarray(hdu.data.view(np.ndarray))
        nulls = {name: stored[name] == 0 for name in names if re.match(r"\d*L", codings[name].form)}
        if is_ascii:  # astropy reads a blank as 0, and fails on a null such as "***"
            stored = stored.copy()
            for name, coding in codings.items():
                words = [b"", str(coding.null or "").strip().encode()]
                nulls[name] = np.isin(np.strings.strip(stored[name]), words)
                stored[name][nulls[name]] = b"0"
            hdu = parse(stored.tobytes())
        table = Table.read(hdu, format="fits", unit_parse_strict="silent")
    columns = dict(table.columns)
    for column in real_columns(table):
        values, mask = codings.get(column.name, _Coding()).decode(np.asarray(column))
        mask |= mask_of(column) | nulls.get(column.name, mask).reshape(mask.shape)
        # Surveys use units that astropy knows but the FITS standard does not, such as Msun.
        if isinstance(column.unit, UnrecognizedUnit):
            column.unit = parse_unit(column.unit.name)
        columns[column.name] = with_values(column, values, mask)
    table = plain_table(table_of(columns, table.meta))
    if notes := table.meta.pop(NOTES_KEY, None):
        restore(table, notes)
    return table


class _Coding(NamedTuple):
    """A column's TFORM, TSCAL, TZERO and TNULL."""

    form: str = ""
    scale: float = 1
    zero: float = 0
    null: int | str | None = None

    @property
    def is_heap_text(self) -> bool:
        return bool(re.match(r"1?[PQ]A", self.form))

    def decode(self, stored: Array) -> tuple[Array, Array]:
        """Give new values, and mark the nulls."""
        if self.is_heap_text:
            text = np.fromiter((bytes(cell).rstrip(b" \0") for cell in stored), object)
            return text, text == b""
        if stored.dtype.kind == "O":
            cells = (np.where(m, np.nan, v) if m.any() else v for v, m in map(self.decode, stored))
            return np.fromiter(cells, object), np.zeros(len(stored), bool)
        (_, scale, zero, null), kind, size = self, stored.dtype.kind, stored.dtype.itemsize
        values, nulls = stored.astype(stored.dtype.newbyteorder("=")), np.zeros(stored.shape, bool)
        if kind in "iu" and isinstance(null, int):
            nulls = values == null
        if kind not in "iuf" or (scale == 1 and zero == 0):
            return values, nulls
        if kind == "f" or scale != 1 or zero != int(zero):
            return values.astype(np.float64) * scale + zero, nulls
        if zero != (-128 if kind == "u" else 256**size // 2):
            return values.astype(np.int64) + int(zero), nulls
        values = values.view(f"u{size}") ^ (256**size // 2)  # the other signedness
        # astropy writes its fill value as TNULL, without the offset that the standard asks for.
        if isinstance(null, int) and (null >= zero > 0 or null == 999999 % 256**size):
            nulls = values == null
        return values.view(f"{'i' if zero < 0 else 'u'}{size}"), nulls
