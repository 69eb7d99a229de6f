"""How the package names and reads the columns of users' tables."""

import functools
import re
from typing import Any

import numpy as np
from astropy.table import Table

from .arrays import Array
from .errors import ColumnError, OptionError

#: Numbers and (lower-case) words that mean "no value".
SENTINELS = (-9999.0, -999.0, 99.99)
BLANKS = frozenset({"", "null", "nan", "none", "n/a", "na", "-", "--", "---", "...", "<na>"})


def as_text(content: bytes, errors: str = "backslashreplace") -> str:
    """Turn UTF-8 bytes into text. This is the package's one way to do so.

    A stray byte in a cell of a binary file is shown as an escape, so that the rest can be read.
    """
    return content.decode("utf-8", errors)


def unmask(column: Any) -> tuple[Array, Array]:
    """Give the bare values and the mask of any kind of column."""
    values = np.asarray(getattr(column, "unmasked", column))
    mask = getattr(column, "mask", False)
    # A pandas Series has a method of that name.
    return values, np.broadcast_to(np.asarray(False if callable(mask) else mask), values.shape)


def is_placeholder(numbers: Array) -> Array:
    """Mark the infinities and the sentinels."""
    found = np.isinf(numbers)
    for sentinel in SENTINELS:
        found |= numbers == sentinel
    if numbers.itemsize > 4:  # 99.99 may have passed through single precision
        found |= numbers == float(np.float32(99.99))
    return found


def as_names(names: Any, role: str) -> list[str]:
    """Take one name, or any collection of them."""
    listed = list(names) if np.iterable(names) and not isinstance(names, str) else [names]
    if not listed or not all(isinstance(name, str) for name in listed):
        raise OptionError(f"{role} must be a name or a list of names, not {names!r}.")
    return [str(name) for name in listed]


@functools.lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """Make ``"U - G"``, ``"u-g"`` and ``"u_g"`` one name."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def column_name(table: Table, name: str, role: str) -> str:
    """Find the column that a user means by ``name``, in any letter case."""
    if isinstance(name, str) and name in table.columns:
        return name
    matches = [column for column in table.colnames if fold_name(column) == fold_name(str(name))]
    if len(matches) != 1:
        raise ColumnError(f"The table has no column {name!r} for {role}. {listing(table)}")
    return str(matches[0])


def listing(table: Table) -> str:
    more = len(table.colnames) - 30
    return f"It has: {', '.join(table.colnames[:30])}{f' and {more} more' if more > 0 else ''}."
