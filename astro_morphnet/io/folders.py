"""The tables that some paths stand for."""

import os
from pathlib import Path

from ..errors import OptionError
from .cds import is_cds
from .gathering import object_rows
from .reading import Paths
from .writing import FORMATS

__all__ = ["table_ending", "tables_in"]


def tables_in(paths: Paths) -> list[str | os.PathLike[str]]:
    """Put each folder's tables in its place. One of images or spectra is one table itself."""
    found: list[str | os.PathLike[str]] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        tables, folder = [], Path(path).expanduser()
        if folder.is_dir() and not is_cds(folder):
            files = [file for file in sorted(folder.iterdir()) if not file.name.startswith(".")]
            if all(object_rows(file) is None for file in files):
                tables = [file for file in files if file.is_file() and table_ending(file)]
        found += tables or [path]
    if not found:
        raise OptionError("The list of files is empty. Check the names or the pattern.")
    return found


def table_ending(path: Path) -> str:
    """Give the ending of a table's name, such as ``.csv.gz``, or ""."""
    endings = (suffix + packed for suffix in FORMATS for packed in ("", ".gz"))
    return next(filter(path.name.lower().endswith, endings), "")
