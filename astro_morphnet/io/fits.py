"""FITS tables."""

import re
from io import BytesIO
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.io.fits.connect import REMOVE_KEYWORDS, is_column_keyword
from astropy.table import MaskedColumn, Table
from astropy.units import UnrecognizedUnit

from .choice import Choice, choose_table
from .columns import encode, parse_unit, real_columns, unique_names, with_values
from .notes import NOTES_KEY, Notes, restore

__all__ = ["read_fits", "write_fits"]

_KEYWORD = re.compile(r"(?!(?:NAXIS\d*|END|CONTINUE|COMMENT|SIMPLE|EXTEND)\Z)[A-Z0-9_-]{1,8}")
_CARD_TEXT = 68  # the longest string in one card
_COMMENTARY_TEXT = 72


def read_fits(content: bytes, choice: Choice) -> Table:
    """Read one table HDU."""
    with fits.open(BytesIO(content), character_as_bytes=True) as hdus:
        last = hdus[-1]
        if last.fileinfo()["datLoc"] + last.size > len(content) or (
            content.startswith(b"XTENSION", last.fileinfo()["datLoc"] + last.fileinfo()["datSpan"])
        ):
            raise ValueError("it is cut short. Fetch it again")
        tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        hdu = tables[choose_table([hdu.name for hdu in tables], choice)]
        keys = [f"TTYPE{index + 1}" for index in range(hdu.header["TFIELDS"])]
        names = unique_names(hdu.header.get(key, "") for key in keys)
        for key, name in zip(keys, names, strict=True):
            if hdu.header.get(key) != name:
                hdu.header[key] = name
        table = Table.read(hdu, format="fits", unit_parse_strict="silent")
    for column in real_columns(table):
        # Surveys use units that astropy knows but the FITS standard does not, such as Msun.
        if isinstance(column.unit, UnrecognizedUnit):
            column.unit = parse_unit(column.unit.name)
    if notes := table.meta.pop(NOTES_KEY, None):
        restore(table, notes)
    return table


def write_fits(table: Table, file: IO[bytes]) -> None:
    """Write a binary table, keeping in notes what cards cannot hold."""
    notes = Notes()
    for key in ("CHECKSUM", "DATASUM"):  # true only of the file that they came from
        table.meta.pop(key, None)
    for key in [key for key, value in table.meta.items() if not _fits_in_cards(key, value)]:
        notes.meta[key] = table.meta.pop(key)
    for index, column in enumerate(real_columns(table)):
        name = column.name
        table[name] = _storable(column)
        if not _is_card_text(name, _CARD_TEXT):
            stored = unique_names([*table.colnames, f"col{index}"])[-1]
            table.rename_column(name, stored)
            notes.add(stored, name=name)
            name = stored
        notes.move_unit(table[name], "fits")
    if text := notes.dump():
        # A quote or an ampersand can be misread at the break between CONTINUE cards.
        table.meta[NOTES_KEY] = text.replace("'", r"\u0027").replace("&", r"\u0026")
    buffer = BytesIO()  # astropy seeks, which a gzip stream cannot
    table.write(buffer, format="fits")
    file.write(buffer.getbuffer())


def _storable(column: Any) -> Any:
    values = np.asarray(column)
    if values.dtype.kind == "U":
        values = encode(values)
    elif values.dtype == np.int8:  # astropy would write booleans
        values = values.astype(np.int16)
    stored = with_values(column, values)
    stored.format = column.format
    if isinstance(stored, MaskedColumn) and values.dtype.kind in "biu":
        if values.dtype.kind == "i" and np.iinfo(values.dtype).min not in stored.compressed():
            stored.fill_value = np.iinfo(values.dtype).min
        else:  # no value is free to be TNULL, or astropy would not offset it by TZERO
            stored.info.serialize_method["fits"] = "data_mask"
    return stored


def _fits_in_cards(key: Any, value: Any) -> bool:
    if key in ("comments", "HISTORY"):
        return isinstance(value, list) and all(_is_card_text(v, _COMMENTARY_TEXT) for v in value)
    if not (isinstance(key, str) and _KEYWORD.fullmatch(key)):
        return False
    if key in REMOVE_KEYWORDS or is_column_keyword(key):
        return False
    try:
        return bool(fits.Card.fromstring(fits.Card(key, value).image).value == value)
    except (ValueError, fits.VerifyError):
        return False


def _is_card_text(text: Any, limit: int) -> bool:
    return isinstance(text, str) and text.isascii() and text.isprintable() and len(text) <= limit
