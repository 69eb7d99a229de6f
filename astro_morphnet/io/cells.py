"""Decide what a column of text cells holds."""

import re
from collections.abc import Iterable

import numpy as np
from astropy.table import Column

from ..arrays import Array
from .columns import decode, make_column
from .formulas import unprotect

__all__ = ["MISSING", "as_comma_decimals", "as_text", "as_typed", "may_be_thousands"]

#: Missing values among numbers or booleans. In a column of text they are text.
MISSING = ("", "null", "NULL", "NA", "N/A", "n/a", "#N/A", "None", "-", "--", "---")

_NAN = ("nan", "NaN", "NAN")
_TRUE = ("True", "true", "TRUE")
_FALSE = ("False", "false", "FALSE")
_INTEGER_BYTES = b"+-0123456789"
_FLOAT_BYTES = _INTEGER_BYTES + b".eEnNaAiIfFtTyY"
_THOUSANDS = re.compile(rb"[+-]?[1-9]\d{0,2},\d{3}")


def as_text(cells: Array, null: Array) -> Column:
    """Give a str column, masked where blank or null."""
    return make_column(unprotect(decode(cells)), null | (cells == b""))


def as_typed(cells: Array, null: Array) -> Column:
    """Give the first of integers, floats, booleans and text that loses nothing."""
    missing = null | _among(cells, MISSING)
    no_integer = missing | _among(cells, _NAN)
    integers = cells[~no_integer]
    if integers.size and _made_of(integers, _INTEGER_BYTES):
        if not _has_leading_zeros(integers):
            for dtype in (np.int64, np.uint64):
                if (column := _convert(cells, no_integer, dtype)) is not None:
                    return column
    elif (column := _as_floats(cells, missing)) is not None:
        return column
    elif (missing | _among(cells, _TRUE + _FALSE)).all():
        return make_column(_among(cells, _TRUE), missing)
    return as_text(cells, null)


def as_comma_decimals(cells: Array, null: Array) -> Column | None:
    """Give floats if the cells are numbers with decimal commas."""
    content = cells.tobytes()
    if b"," not in content or b"." in content:
        return None
    return _as_floats(np.strings.replace(cells, b",", b"."), null | _among(cells, MISSING))


def may_be_thousands(cells: Array) -> bool:
    """Tell whether every comma could as well group thousands, as in 1,234."""
    return all(_THOUSANDS.fullmatch(cell) for cell in cells.tolist() if b"," in cell)


def _as_floats(cells: Array, missing: Array) -> Column | None:
    # Python's float() alone would also take an ID such as 8485_1901.
    return _convert(cells, missing, np.float64) if _made_of(cells[~missing], _FLOAT_BYTES) else None


def _convert(cells: Array, missing: Array, dtype: type) -> Column | None:
    try:
        return make_column(np.where(missing, b"0", cells).astype(dtype), missing)
    except (ValueError, OverflowError):
        return None


def _among(cells: Array, words: Iterable[str]) -> Array:
    return np.isin(cells, [word.encode() for word in words])


def _made_of(cells: Array, allowed: bytes) -> bool:
    return not cells.tobytes().translate(None, allowed + b"\0")


def _has_leading_zeros(integers: Array) -> bool:
    return bool((np.strings.startswith(integers, b"0") & (integers != b"0")).any())
