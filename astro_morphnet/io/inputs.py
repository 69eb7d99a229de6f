"""One table from the files and folders that a user names."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from astropy.table import Table

from ..errors import MorphnetWarning, ReadError
from .astropy_text import is_cds
from .chunks import Map, Source
from .files import Choice, PathLike, local_path, reported_as
from .formats import FORMATS, LOOSE_SUFFIXES, OTHER_SUFFIXES, ending_of
from .images import IMAGE_NAME, companions_among, is_image_file
from .paths import named_files
from .reading import open_table_file, read_table_file
from .spectra import spectrum_rows
from .stacking import Stack, concatenate, header_of, stack_tables

Paths = PathLike | Iterable[PathLike]
#: Each file, with its rows if it holds an image or spectra.
Found = dict[Path, Table | None]


def read(path: Paths, *, table: int | str | None = None, format: str | None = None) -> Table:
    """Read a table from local files.

    Parameters
    ----------
    path : str, path-like or list of them
        FITS, ECSV, VOTable, Parquet, HDF5, structured ``.npy``, CSV, TSV, text, IPAC, MRT,
        SExtractor or LaTeX, compressed or not; or a CDS catalogue's data file, ReadMe or folder.
        Several tables, or a folder of them, are stacked. Images and spectra, or a folder of them,
        give a row for each object, with its file's name in ``image`` or ``spectrum``.
    table : int or str, optional
        The position (from 0) or name of one of a file's tables. By default the first is read,
        with a warning if there are more.
    format : str, optional
        Overrules the guess from the file's content: ``"fits"``, ``"votable"``, ``"parquet"``,
        ``"hdf5"``, ``"npy"``, ``"csv"``, ``"tsv"``, ``"text"``, ``"vizier"``, or one of astropy's
        text formats, such as ``"ipac"`` or ``"no_header"``. With this or `table`, a file is never
        taken as an image or spectrum.

    Returns
    -------
    astropy.table.Table
        Missing values are masked. Relative paths of images and spectra are made absolute,
        starting from the file's folder.

    Raises
    ------
    ReadError
        If a file is absent, damaged or ambiguous, unless it is one image or spectrum of several.

    Examples
    --------
    >>> galaxies = morphnet.read("examples/simulated_galaxies.csv")
    >>> len(galaxies), galaxies.colnames[:2]
    (500, ['simulatedID', 'redshift'])
    """
    return read_inputs(path, table, format)


def read_inputs(
    paths: Paths, choice: Choice = None, format: str | None = None, others: Collection[str] = ()
) -> Table:
    """Do as `read`, with ``others`` naming further columns of paths."""
    files, objects = find_inputs(paths, choice, format)
    if objects is not None:
        return objects
    tables = [read_table_file(file, choice, format, others) for file in files]
    with reported_as(ReadError, "read the files"):
        return tables[0] if len(tables) == 1 else stack_tables(tables, files)


def open_inputs(
    paths: Paths, choice: Choice, format: str | None, others: Collection[str], mapper: Map
) -> Source:
    """Give the rows of `read_inputs` in chunks."""
    files, objects = find_inputs(paths, choice, format)
    if objects is not None:
        return Source(len(objects), lambda: iter([objects]))
    sources, headers = [], []
    for file in files:
        sources.append(source := open_table_file(file, choice, format, others, mapper))
        if len(files) == 1:
            return source
        headers.append(header_of(next(source.chunks())))
    with reported_as(ReadError, "read the files"):
        stack = Stack(headers, files)

    def conformed() -> Iterator[Table]:
        with reported_as(ReadError, "read the files"):
            for index, source in enumerate(sources):
                yield from (stack.conform(index, chunk) for chunk in source.chunks())

    return Source(sum(source.rows for source in sources), conformed)


def find_inputs(
    paths: Paths, choice: Choice, format: str | None
) -> tuple[list[Path], Table | None]:
    """List the files that some paths stand for, and give their rows if they are not tables."""
    any_kind = choice is None and format is None
    found: list[tuple[Path, Table | None]] = []
    for path in as_paths(paths):
        if path.is_dir() and not is_cds(path):
            found += list_folder(path, choice, format).items()
        else:
            found.append((path, _object_rows(path) if any_kind else None))
    if all(rows is None for _, rows in found):
        return [path for path, _ in found], None
    if len(found) > 1:
        found = _without_companions(found)
    kinds = {rows.colnames[0] for _, rows in found if rows is not None}
    if len(kinds) > 1:
        raise ReadError("The files mix images with spectra. Give one kind at a time.")
    kind = kinds.pop()
    for path, rows in found:
        if rows is None and _holds_rows(path, choice, format):
            raise ReadError(f"{path} is a table among images or spectra. Leave it out.")
    files = [path for path, _ in found]
    if kind == "image":
        return files, _named(kind, *files)
    return files, concatenate(
        [_named(kind, path) if rows is None else rows for path, rows in found]
    )


def separate_inputs(paths: Sequence[PathLike], choice: Choice, format: str | None) -> list[Path]:
    """Put each folder's tables in its place. One of images or spectra is one table itself."""
    inputs = []
    for given, path in zip(paths, as_paths(paths), strict=True):
        found = list_folder(path, choice, format) if path.is_dir() and not is_cds(path) else {}
        names = [file.name for file in found] if all(r is None for r in found.values()) else []
        inputs += [Path(given).expanduser() / name for name in names or [""]]
    return inputs


def as_paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else list(paths)
    if not listed:
        raise ReadError("The list of files is empty. Check the names or the pattern.")
    return [local_path(path) for path in listed]


def list_folder(folder: Path, choice: Choice, format: str | None) -> Found:
    """Give a folder's tables or else its images or spectra, whichever are more, and name the rest.

    A file that is named like the others but cannot be read is kept, to fail or be flagged.
    """
    with reported_as(ReadError, f"read {folder}"):
        paths = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    paths = [path for path in paths if not path.name.lower().startswith("readme")]
    any_kind = choice is None and format is None
    found = {path: _object_rows(path) if any_kind else None for path in paths if not path.is_dir()}
    objects = [path for path, rows in found.items() if rows is not None]
    tables, damaged = [], []
    for path in found.keys() - objects:
        suffix = ending_of(path)[0]
        if objects and IMAGE_NAME.search(path.name) and not _holds_rows(path, choice, format, 0):
            damaged.append(path)
        elif suffix in LOOSE_SUFFIXES:
            tables += [path] if _holds_rows(path, choice, format) else []
        elif suffix in FORMATS or suffix in OTHER_SUFFIXES or format is not None:
            tables.append(path)
    if not objects and not tables:
        raise ReadError(f"{folder} is a directory with no tables, images or spectra. Name a file.")
    is_of_tables = len(tables) > len(objects)
    kept = {*(tables if is_of_tables else objects), *damaged}
    kind = "tables" if is_of_tables else "images or spectra"
    _passed_over(
        [path for path in paths if path not in kept],
        f"{folder} is read as a folder of {kind}",
        "To read one of those, name it.",
    )
    return {path: rows for path, rows in found.items() if path in kept}


def _without_companions(found: list[tuple[Path, Table | None]]) -> list[tuple[Path, Table | None]]:
    images = [path for path, rows in found if rows is not None and "image" in rows.columns]
    companions = companions_among(images)
    _passed_over(
        list(companions),
        "Each image is read as a galaxy",
        "These are maps of errors, bad pixels or the PSF. To use them, list them in a table, in "
        "columns named sigma, variance, weight, mask or psf.",
    )
    return [(path, rows) for path, rows in found if path not in companions]


def _passed_over(paths: list[Path], what: str, cure: str) -> None:
    if paths:
        more = f" and {len(paths) - 20:,} more" if len(paths) > 20 else ""
        names = ", ".join(path.name for path in paths[:20])
        warnings.warn(f"{what}, without {names}{more}. {cure}", MorphnetWarning, stacklevel=3)


def _object_rows(path: Path) -> Table | None:
    """Give the rows for a file of spectra or an image, or None for any other file."""
    if not path.is_file():
        return None
    rows = spectrum_rows(path)  # first, since some spectra are small images
    return _named("image", path) if rows is None and is_image_file(path) else rows


def _named(column: str, *paths: Path) -> Table:
    return Table({column: np.array([str(path) for path in paths])}, copy=False)


def _holds_rows(path: Path, choice: Choice, format: str | None, least: int = 1) -> bool:
    """Notes and damaged files may pass for tables, but not for ones with numbers or paths."""
    try:
        source = open_table_file(path, choice, format, (), map)
        first = next(source.chunks())
    except ReadError:
        return False
    has_values = any(getattr(c, "dtype", np.dtype("U")).kind != "U" for c in first.itercols())
    return source.rows >= least and (has_values or bool(named_files(first)))
