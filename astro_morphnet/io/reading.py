"""Reading the table of one file, whole or in chunks."""

from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from astropy.io.ascii.core import FORMAT_CLASSES
from astropy.table import Table

from ..errors import OptionError, ReadError
from . import chunks
from .astropy_text import is_cds, read_cds, read_ecsv, read_with_astropy
from .chunks import Map, Source
from .columns import check_limits, plain_table
from .files import (
    NOT_TEXT,
    Choice,
    check_packing,
    choose_table,
    load,
    quietly,
    read_blocks,
    reported_as,
)
from .fits import fits_source, read_fits
from .formats import PEEK_BYTES, ending_of, format_in
from .limits import check_unpacked
from .paths import anchor_paths

_DELIMITERS = {"text": "", "csv": ",", "tsv": "\t"}
_OWN_FORMATS = ("fits", "votable", "parquet", "hdf5", "npy", "ecsv", "vizier", *_DELIMITERS)
_BINARY_SUFFIXES = (".fits", ".fit", ".fts", ".parquet", ".npy", ".h5", ".hdf5")


def read_table_file(
    file: Path, choice: Choice = None, format: str | None = None, paths: Collection[str] = ()
) -> Table:
    """Read a file as a table. ``paths`` names further columns that hold paths."""
    with reported_as(ReadError, f"read {file}"):
        if format in (None, "cds", "ascii.cds") and is_cds(file):
            with quietly():
                table = read_cds(file, choice)
        else:
            table = read_content(load(file), file.name, choice, format)
        return anchor_paths(table, file if file.is_dir() else file.parent, paths)


def read_content(content: bytes, name: str, choice: Choice, format: str | None = None) -> Table:
    """Read a file's bytes, by default in the format that they start with."""
    table = _parse(content, _format(content, name, format), name, choice)
    check_limits(table)
    return table


def open_table_file(
    file: Path, choice: Choice, format: str | None, paths: Collection[str], mapper: Map
) -> Source:
    """Give a file's table in chunks, or as one chunk if it is small or its format has no way."""
    source = None
    with reported_as(ReadError, f"read {file}"):
        if file.is_file() and file.stat().st_size >= chunks.LEAST_BYTES and not is_cds(file):
            check_packing(file)
            form = _format(next(read_blocks(file, PEEK_BYTES), b""), file.name, format)
            source = _source(file, form, choice, mapper)
    if source is None:
        # Read again if it is wanted again, so that a stack holds one file at a time.
        held = [read_table_file(file, choice, format, paths)]
        again = lambda: read_table_file(file, choice, format, paths)  # noqa: E731
        return Source(len(held[0]), lambda: iter([held.pop() if held else again()]))

    def checked() -> Iterator[Table]:
        with reported_as(ReadError, f"read {file}"):
            for chunk in source.chunks():
                check_limits(chunk)
                yield anchor_paths(chunk, file.parent, paths)

    return Source(source.rows, checked)


def _format(start: bytes, name: str, given: str | None) -> str:
    if given is not None:
        known = [*_OWN_FORMATS, *(form for form in FORMAT_CLASSES if not form.startswith("fast"))]
        if (form := str(given).lower().removeprefix("ascii.")) not in known:
            listed = ", ".join(dict.fromkeys(known))
            raise OptionError(f"The format must be one of {listed}, not {given!r}.")
        return form
    form, suffix = format_in(start), ending_of(name)[0]
    if not start or start.isspace():
        raise ValueError("it is empty")
    if form == "web page":
        raise ValueError("it is a web page, perhaps a server's error message. Fetch it again")
    if form in ("text", "binary") and suffix in _BINARY_SUFFIXES:
        raise ValueError(f"it does not start as a {suffix} file does. Rename it or fetch it again")
    if form == "binary":
        raise ValueError(NOT_TEXT)
    return form


def _spaces_delimit(name: str) -> bool:
    return ending_of(name)[0] not in (".csv", ".tsv")


def _source(file: Path, form: str, choice: Choice, mapper: Map) -> Source | None:
    # Formats that need Arrow, XML or HDF5 are imported on use, to keep start-up short.
    if form == "fits":
        return fits_source(file, choice)
    if form == "parquet":
        from .parquet import parquet_source

        choose_table([""], choice)
        return parquet_source(file)
    if form in _DELIMITERS:
        from .delimited import delimited_source

        choose_table([""], choice)
        spaces = _spaces_delimit(file.name)
        return delimited_source(file, mapper, spaces_delimit=spaces, delimiter=_DELIMITERS[form])
    return None


def _parse(content: bytes, form: str, name: str, choice: Choice) -> Table:
    if form == "fits":
        return read_fits(content, choice)
    if form == "hdf5":
        return _read_hdf5(content, choice)
    if form == "votable":
        from .votable import read_votable

        return read_votable(content, choice)
    if form == "vizier":
        from .vizier import read_vizier

        return read_vizier(content, choice)

    choose_table([""], choice)  # the other formats hold one table
    if form == "parquet":
        from .parquet import read_parquet

        return read_parquet(content)
    if form in _DELIMITERS:
        from .delimited import read_delimited

        spaces = _spaces_delimit(name)
        return read_delimited(content, spaces_delimit=spaces, delimiter=_DELIMITERS[form])
    if form == "npy":
        array = np.load(BytesIO(content), allow_pickle=False)
        if array.dtype.names is None or array.ndim != 1:
            raise ValueError("its array has no column names. Save a 1-D structured array")
        return plain_table(Table(array, copy=False))
    with quietly():
        return plain_table(
            read_ecsv(content) if form == "ecsv" else read_with_astropy(content, form)
        )


def _read_hdf5(content: bytes, choice: Choice) -> Table:
    import h5py

    with h5py.File(BytesIO(content)) as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if getattr(file[name], "dtype", np.dtype(int)).names]
        name = names[choose_table(names, choice)]
        check_unpacked(file[name].nbytes, len(content))
        if file[name].external or file[name].is_virtual:
            raise ValueError("its rows are kept elsewhere. Save a file that includes them")
        with quietly():
            return plain_table(Table.read(file, path=name, format="hdf5"))
