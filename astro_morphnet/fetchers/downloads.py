"""Files in a folder: each appears whole or not at all, and one that is there is kept."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Column

from ..arrays import Progress
from ..errors import FetchError, MorphnetWarning, OptionError, WriteError
from ..io import atomic_output
from ..io.columns import make_column
from ..io.files import quietly, reported_as
from .replies import read_fits_reply
from .service import BusyError, UnreachableError

#: After so many files in a row have used up their retries, the service itself is down.
MOST_FAILURES_IN_A_ROW = 10


@dataclass(frozen=True)
class Download:
    """A target's FITS file. ``get`` gives its bytes, or None if the archive has no data there."""

    row: int
    name: str
    get: Callable[[], bytes | None]


def download(
    files: Sequence[Download], place: str | os.PathLike[str], length: int, progress: Progress
) -> Column:
    """Give the path for each of ``length`` targets, masked where there is no file."""
    if not isinstance(place, str | os.PathLike):
        raise OptionError(f"folder must be a path, not {place!r}.")
    with reported_as(WriteError, f"make the folder {place}"):
        folder = Path(place).expanduser().absolute()
        if files:
            folder.mkdir(parents=True, exist_ok=True)
    paths, failures, in_a_row = [""] * length, [], 0
    for done, file in enumerate(files):
        progress(done, len(files))
        try:
            if _is_whole(folder / file.name) or _save(file.get(), folder / file.name):
                paths[file.row] = str(folder / file.name)
            in_a_row = 0
        except FetchError as error:
            in_a_row += isinstance(error, BusyError)
            if isinstance(error, UnreachableError) or in_a_row == MOST_FAILURES_IN_A_ROW:
                raise
            failures.append(str(error))
    if files:
        progress(len(files), len(files))
    if failures and len(failures) == len(files):
        raise FetchError(failures[0])
    if failures:
        warnings.warn(
            f"{len(failures)} of {len(files)} files failed, and their rows are masked. Repeat "
            f"the call to try only those. The first: {failures[0]}",
            MorphnetWarning,
            stacklevel=2,
        )
    column = np.array(paths, str)
    return make_column(column, column == "")


def _save(content: bytes | None, path: Path) -> bool:
    if content is not None:
        with atomic_output(path, overwrite=True) as temporary:
            temporary.write_bytes(content)
    return content is not None


def _is_whole(path: Path) -> bool:
    try:
        with reported_as(FetchError, f"read {path}"), quietly():
            read_fits_reply(path.read_bytes())
    except FetchError:
        return False
    return True
