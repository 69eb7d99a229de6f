"""Read a table."""

import os

from astropy.table import Table

__all__ = ["read"]


def read(path: str | os.PathLike[str], *, table: int | str | None = None) -> Table:
    """Read a table."""
    is_csv = os.fspath(path).endswith((".csv", ".csv.gz"))
    return Table.read(path, format="ascii.csv", comment="#") if is_csv else Table.read(path)
