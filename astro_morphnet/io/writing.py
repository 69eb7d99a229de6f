"""Writing a table, whole or in chunks, in the format that a file's name implies."""

import contextlib
import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from astropy.table import Table

from ..errors import WriteError
from .astropy_text import write_ecsv
from .chunks import Map
from .columns import NESTED_KEY, check_limits, is_text, plain_table, real_columns
from .conversion import Data, as_table
from .files import PathLike, quietly, reported_as
from .fits_writer import write_fits
from .formats import ending_of, format_of
from .output import atomic_output
from .stacking import concatenate

_GZIP_LEVEL = 6  # as the gzip command; Python's 9 is far slower for little gain


def write(table: Data, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table so that `read` gives back its values and masks.

    Parameters
    ----------
    table : astropy.table.Table
        The table, or anything else that `classify` takes as one. It is left unchanged.
    path : str or path-like
        A name ending in ``.fits``, ``.ecsv``, ``.vot``, ``.xml``, ``.csv`` or ``.tsv``, each
        with or without ``.gz``, or in ``.parquet``. The file appears whole or not at all.
    overwrite : bool, optional
        Whether an existing file may be replaced.

    Returns
    -------
    None

    Raises
    ------
    OutputExistsError
        If the file exists and `overwrite` is false.
    WriteError
        If the file cannot be written or its format cannot hold the table.

    Examples
    --------
    >>> import tempfile
    >>> galaxies = morphnet.read("examples/simulated_galaxies.csv")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     morphnet.write(galaxies[:3], f"{folder}/three.fits")
    ...     len(morphnet.read(f"{folder}/three.fits"))
    3
    """
    write_chunks([as_table(table)], path, overwrite)


def write_chunks(
    chunks: Iterable[Table], path: PathLike, overwrite: bool, mapper: Map = map
) -> None:
    """Write one or more chunks as one table, with the meta of the last."""
    form, not_ours = format_of(path), list[Exception]()

    def given() -> Iterator[Table]:
        try:
            yield from chunks
        except Exception as error:
            not_ours.append(error)
            raise

    try:
        # What a killed process leaves must not match a pattern such as *.csv.
        with (
            atomic_output(path, overwrite=overwrite, ending=".partial") as temporary,
            reported_as(WriteError, f"write {path}"),
            temporary.open("wb") as raw,
            _packed(raw, path) as file,
        ):
            _write_as(form, _plain(given()), file, temporary.parent, mapper)
    except WriteError:
        if not not_ours:
            raise
    if not_ours:  # a failure to make a chunk is no failure to write
        raise not_ours[0]


def _write_as(
    form: str, chunks: Iterator[Table], file: IO[bytes], folder: Path, mapper: Map
) -> None:
    # Formats that need Arrow or the XML writer are imported on use, to keep start-up short.
    if form == "fits":
        write_fits(chunks, file, folder)
    elif form == "parquet":
        from .parquet import write_parquet

        write_parquet(chunks, file)
    elif form in ("csv", "tsv"):
        from .delimited import write_delimited

        write_delimited(chunks, file, mapper, "," if form == "csv" else "\t")
    else:
        from .votable import write_votable

        whole = concatenate(parts := list(chunks), parts[-1].meta)
        with quietly():
            (write_ecsv if form == "ecsv" else write_votable)(whole, file)


def _plain(chunks: Iterable[Table]) -> Iterator[Table]:
    """Join chunks whose storage depends on all their rows: of a Time, or of ragged arrays."""
    rest = map(plain_table, chunks)
    for chunk in rest:
        if not chunk.colnames:
            raise ValueError("the table has no columns")
        boxed = (c for c in real_columns(chunk) if c.dtype.kind == "O" and not is_text(c))
        if chunk.has_mixin_columns or any(NESTED_KEY not in column.meta for column in boxed):
            chunk = concatenate(parts := [chunk, *rest], parts[-1].meta)
        yield check_limits(chunk)


def _packed(file: IO[bytes], name: PathLike) -> Any:
    if not ending_of(name)[1]:
        return contextlib.nullcontext(file)
    # No name, or the header would record the temporary one.
    return gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
