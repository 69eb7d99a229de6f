"""Read a table from any supported file."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np
from astropy.table import Table

from ..errors import ReadError
from .cds import is_cds, read_cds
from .choice import Choice, choose_table
from .columns import plain_table, real_columns, with_values
from .content import as_text, load
from .ecsv import read_ecsv
from .failures import reported_as
from .fits import read_fits
from .npy import read_npy
from .vizier import is_vizier, read_vizier

__all__ = ["read", "read_content"]

_PATH_COLUMNS = ("image", "image_g", "image_r", "image_i", "spectrum")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_BINARY_SUFFIXES = (".fits", ".fit", ".fts", ".parquet", ".npy")


def read(path: str | os.PathLike[str], *, table: int | str | None = None) -> Table:
    """Read a table from a local file.

    Parameters
    ----------
    path : str or path-like
        FITS, ECSV, VOTable, Parquet, structured ``.npy``, CSV, TSV or text, compressed or not;
        or a CDS catalogue's data file, ReadMe or folder.
    table : int or str, optional
        The position (from 0) or name of one of several tables. By default the first is read,
        with a warning if there are more.

    Returns
    -------
    astropy.table.Table
        Missing values are masked. Relative paths in ``image``, ``image_g``, ``image_r``,
        ``image_i`` and ``spectrum`` are made absolute from the file's folder.

    Raises
    ------
    ReadError
        If the file is absent, damaged, ambiguous or not a table.
    """
    with reported_as(ReadError, f"read {path}"):
        if _URL.match(os.fspath(path)):
            raise ValueError("it is a URL. Download the file first")
        file = Path(path).expanduser().absolute()
        if is_cds(file):
            result = plain_table(read_cds(file, table))
        else:
            result = read_content(load(file), file.name, table)
        _anchor_paths(result, file if file.is_dir() else file.parent)
    return result


def read_content(content: bytes, name: str, choice: Choice) -> Table:
    """Read a file's bytes in the format that they start with."""
    return plain_table(_parse(content, Path(name.lower().removesuffix(".gz")).suffix, choice))


def _parse(content: bytes, suffix: str, choice: Choice) -> Table:
    # Formats that need Arrow or the XML parser are imported on use, to keep start-up short.
    start = content[:1024].removeprefix(BOM_UTF8).lstrip()
    if not content or content.isspace():
        raise ValueError("it is empty")
    if start.startswith(b"SIMPLE  ="):
        return read_fits(content, choice)
    if start.startswith((b"<?xml", b"<VOTABLE", b"<!--")):
        from .votable import read_votable

        return read_votable(content, choice)
    if is_vizier(start):
        return read_vizier(as_text(content), choice)

    choose_table([""], choice)  # the other formats hold one table
    if start.startswith(b"PAR1") and b"\0" in start:
        from .parquet import read_parquet

        return read_parquet(content)
    if start.startswith(b"\x93NUMPY"):
        return read_npy(content)
    if start.startswith(b"# %ECSV"):
        return read_ecsv(as_text(content))
    if start.lower().startswith((b"<!doctype", b"<html")):
        raise ValueError("it is a web page, perhaps a server's error message. Fetch it again")
    if suffix in _BINARY_SUFFIXES:
        raise ValueError(f"it does not start as a {suffix} file does. Rename it or fetch it again")
    from .delimited import read_delimited

    return read_delimited(content, spaces_delimit=suffix not in (".csv", ".tsv"))


def _anchor_paths(table: Table, folder: Path) -> None:
    for column in real_columns(table):
        if column.name.lower() in _PATH_COLUMNS and column.dtype.kind == "U" and column.ndim == 1:
            paths = [_anchor(path, folder) for path in np.asarray(column).tolist()]
            table[column.name] = with_values(column, np.array(paths, dtype=str))


def _anchor(path: str, folder: Path) -> str:
    is_relative = path and not path.startswith("~") and not _URL.match(path)
    return str(folder / path) if is_relative else path
