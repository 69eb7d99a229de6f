"""Write a table in the format that a file's name implies."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from astropy.table import Table

from ..errors import WriteError
from .columns import plain_table
from .conversion import as_table
from .ecsv import write_ecsv
from .failures import reported_as
from .fits import write_fits
from .formats import suffix_of
from .output import atomic_output, check_output

__all__ = ["FORMATS", "check_table_output", "format_of", "table_output", "write", "write_as"]

FORMATS = {
    ".fits": "fits",
    ".fit": "fits",
    ".ecsv": "ecsv",
    ".vot": "votable",
    ".votable": "votable",
    ".xml": "votable",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
}
_GZIP_LEVEL = 6  # as the gzip command; Python's 9 is far slower for little gain


def check_table_output(path: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Raise now, before any long work, if a table cannot be written.

    Parameters
    ----------
    path : str or path-like
        The file to be written.
    overwrite : bool
        Whether an existing file may be replaced.

    Raises
    ------
    WriteError
        As `check_output`, and if the name implies no table format.
    """
    format_of(path)
    check_output(path, overwrite=overwrite)


def write(table: Table, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table so that `read` gives back its values and masks.

    Parameters
    ----------
    table : astropy.table.Table
        The table, which is left unchanged.
    path : str or path-like
        A name ending in ``.fits``, ``.ecsv``, ``.vot``, ``.xml``, ``.csv`` or ``.tsv``, each
        with or without ``.gz``, or in ``.parquet``. The file appears whole or not at all.
    overwrite : bool, optional
        Whether an existing file may be replaced.

    Raises
    ------
    OutputExistsError
        If the file exists and `overwrite` is false.
    WriteError
        If the file cannot be written or its format cannot hold the table.
    """
    table, form = as_table(table), format_of(path)
    with table_output(path, overwrite=overwrite) as file, reported_as(WriteError, f"write {path}"):
        if not table.colnames:
            raise ValueError("the table has no columns")
        write_as(form, plain_table(table), file)


@contextmanager
def table_output(path: str | os.PathLike[str], *, overwrite: bool) -> Iterator[IO[bytes]]:
    """Open a file that is compressed if its name says so, and appears only when it is whole."""
    # What a killed process leaves must not match a pattern such as *.csv.
    with (
        atomic_output(path, overwrite=overwrite, ending=".partial") as temporary,
        temporary.open("wb") as file,
    ):
        if os.fspath(path).lower().endswith(".gz"):
            # No name, or the header would record the temporary one.
            stream: Any = gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
            with stream:
                yield stream
        else:
            yield file


def format_of(path: str | os.PathLike[str]) -> str:
    """Name the format that a file's name implies."""
    name = os.fspath(path).lower()
    suffix = suffix_of(name)
    if suffix not in FORMATS or name.endswith(".parquet.gz"):
        raise WriteError(
            f"Cannot write {path}: the name implies no table format. End it in one of "
            f"{', '.join(FORMATS)}; all but the last may add .gz."
        )
    return FORMATS[suffix]


def write_as(form: str, table: Table, file: IO[bytes]) -> None:
    """Call the format's writer, which may alter `table` but not its values."""
    # Formats that need Arrow or the XML writer are imported on use, to keep start-up short.
    if form == "fits":
        write_fits(table, file)
    elif form == "ecsv":
        if not len(table) and any(len(column.shape) > 1 for column in table.itercols()):
            raise ValueError(
                "astropy cannot read ECSV that has vector columns but no rows. Use FITS"
            )
        write_ecsv(table, file)
    elif form == "votable":
        from .votable import write_votable

        write_votable(table, file)
    elif form == "parquet":
        from .parquet import write_parquet

        write_parquet(table, file)
    else:
        from .delimited import write_delimited

        write_delimited(table, file, "," if form == "csv" else "\t")
