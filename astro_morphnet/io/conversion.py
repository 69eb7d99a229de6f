"""Turn whatever a verb is given as ``data`` into a Table."""

import os
import sys
from typing import Any

from astropy.table import Table

from ..errors import OptionError
from .reading import read

__all__ = ["as_table"]


def as_table(data: Any) -> Table:
    """Give the Table that `data` holds or names."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read(data)
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        return Table.from_pandas(data)
    raise OptionError(f"data must be a Table, a DataFrame or a path, not {type(data).__name__}.")
