"""Read a table from any supported files."""

import functools
import os
import re
from collections.abc import Iterable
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
from .formats import format_in, spaces_delimit, suffix_of
from .gathering import object_rows, read_files, read_folder
from .images.files import IMAGE_NAME
from .npy import read_npy
from .vizier import read_vizier

__all__ = ["anchor_paths", "local_path", "read", "read_content", "read_table_file"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_COMPANION_COLUMNS = ("mask", "weight", "psf")
_PATH_COLUMNS = ("image", "image_g", "image_r", "image_i", "spectrum")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_BINARY_SUFFIXES = (".fits", ".fit", ".fts", ".parquet", ".npy")


def read(path: Paths, *, table: int | str | None = None) -> Table:
    """Read a table from local files.

    Parameters
    ----------
    path : str, path-like or list of them
        FITS, ECSV, VOTable, Parquet, structured ``.npy``, CSV, TSV or text, compressed or not;
        or a CDS catalogue's data file, ReadMe or folder. Several tables are stacked.
        Images and spectra, or a folder of them, give a row for each object, with its file's
        name in ``image`` or ``spectrum``.
    table : int or str, optional
        The position (from 0) or name of one of several tables. By default the first is read,
        with a warning if there are more. With it, a file is never taken as an image or spectrum.

    Returns
    -------
    astropy.table.Table
        Missing values are masked. Relative paths in ``image``, ``image_g``, ``image_r``,
        ``image_i``, ``spectrum``, ``mask``, ``weight`` and ``psf`` are made absolute from the
        file's folder.

    Raises
    ------
    ReadError
        If a file is absent, damaged or ambiguous, unless it is one image or spectrum of several.
    """
    read_table = functools.partial(read_table_file, choice=table)
    if not isinstance(path, str | os.PathLike):
        with reported_as(ReadError, "read the files"):
            return read_files([local_path(item) for item in path], read_table, table is None)
    with reported_as(ReadError, f"read {path}"):
        file = local_path(path)
        if file.is_dir() and not is_cds(file):
            return read_folder(file, read_table)
        rows = object_rows(file) if table is None else None
        return read_table(file, name=path) if rows is None else rows


def local_path(path: str | os.PathLike[str]) -> Path:
    with reported_as(ReadError, f"read {path}"):
        if _URL.match(os.fspath(path)):
            raise ValueError("it is a URL. Download the file first")
        return Path(path).expanduser().absolute()


def read_table_file(file: Path, choice: Choice, name: object = None) -> Table:
    """Read a file that is known to hold no image or spectrum."""
    with reported_as(ReadError, f"read {name or file}"):
        if is_cds(file):
            result = plain_table(read_cds(file, choice))
        else:
            result = read_content(load(file), file.name, choice)
        anchor_paths(result, file if file.is_dir() else file.parent)
    return result


def read_content(content: bytes, name: str, choice: Choice) -> Table:
    """Read a file's bytes in the format that they start with."""
    return plain_table(_parse(content, suffix_of(name), choice))


def _parse(content: bytes, suffix: str, choice: Choice) -> Table:
    # Formats that need Arrow or the XML parser are imported on use, to keep start-up short.
    form = format_in(content)
    if not content or content.isspace():
        raise ValueError("it is empty")
    if form == "fits":
        return read_fits(content, choice)
    if form == "votable":
        from .votable import read_votable

        return read_votable(content, choice)
    if form == "vizier":
        return read_vizier(as_text(content), choice)

    choose_table([""], choice)  # the other formats hold one table
    if form == "parquet":
        from .parquet import read_parquet

        return read_parquet(content)
    if form == "npy":
        return read_npy(content)
    if form == "ecsv":
        return read_ecsv(as_text(content))
    if form == "html":
        raise ValueError("it is a web page, perhaps a server's error message. Fetch it again")
    if suffix in _BINARY_SUFFIXES:
        raise ValueError(f"it does not start as a {suffix} file does. Rename it or fetch it again")
    from .delimited import read_delimited

    return read_delimited(content, spaces_delimit=spaces_delimit(suffix))


def anchor_paths(table: Table, folder: Path) -> None:
    for column in real_columns(table):
        name = column.name.lower()
        if name in _PATH_COLUMNS and column.shape == (0,):  # no cell shows that it is text
            table[column.name] = column.astype(str)
        if (
            name in _PATH_COLUMNS + _COMPANION_COLUMNS
            and column.dtype.kind == "U"
            and column.ndim == 1
        ):
            # A catalogue may have a column "mask" of other words.
            paths = [
                _anchor(path, folder) if name in _PATH_COLUMNS or IMAGE_NAME.search(path) else path
                for path in np.asarray(column).tolist()
            ]
            table[column.name] = with_values(column, np.array(paths, dtype=str))


def _anchor(path: str, folder: Path) -> str:
    is_relative = path and not path.startswith("~") and not _URL.match(path)
    return str(folder / path) if is_relative else path
