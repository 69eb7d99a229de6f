"""Write a table."""

import os

from astropy.table import Table

from .output import atomic_output, check_output

__all__ = ["check_table_output", "write"]


def check_table_output(path: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Raise if a table cannot be written."""
    check_output(path, overwrite=overwrite)


def write(table: Table, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table."""
    with atomic_output(path, overwrite=overwrite) as temporary:
        table.write(temporary)
