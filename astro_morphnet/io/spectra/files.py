"""Telling a file of spectra from other files, and listing its objects."""

import io
import mmap
import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from ..columns import make_column
from ..content import FITS_SIGNATURE, open_unpacked
from ..formats import format_in
from .arrays import from_cell
from .hdus import HDU, scan
from .headers import has_wavelength_axis
from .spectrum import Entry, TooLargeError
from .surveys import fits_entries
from .text import holds_spectrum, read_text

#: These are held in memory. Plain FITS is mapped, and may be of any size.
MAX_UNPACKED_BYTES, MAX_TEXT_BYTES = 1 << 30, 1 << 27
#: Enough for the whole of any survey's file of one spectrum.
_PEEK_BYTES, _PEEK_TEXT = 1 << 21, 1 << 16
_MAX_HDUS = 100


def spectrum_rows(path: Path) -> Table | None:
    """Give a row for each object in a file of spectra, or None for any other file.

    The columns are ``spectrum``, the absolute path; ``spectrum_id``, which names the object and
    picks it from a file of many; and ``redshift``, if the file has a reliable one.
    """
    entries = None
    with suppress(Exception):  # the reader that the file goes to next says what is wrong
        entries = _recognise(path)
    if not entries:
        return None
    ids, redshifts = np.array([e.id for e in entries]), np.array([e.redshift for e in entries])
    columns = {
        "spectrum": np.array([str(path.absolute())] * len(entries)),
        "spectrum_id": make_column(ids, ids == ""),
    }
    if np.isfinite(redshifts).any():
        columns["redshift"] = redshifts
    return Table(columns, copy=False)


def open_spectra(path: Path) -> list[Entry]:
    """List the objects in a file that is known to hold spectra."""
    content = _whole(path)
    if _is_fits(content):
        entries = fits_entries(_hdus(content))
        return entries or [Entry("", lambda: from_cell(_read_with_specutils(path)))]
    if format_in(content) in ("ecsv", "votable", "parquet", "npy"):
        from ..reading import read_content  # which imports this module

        return [Entry("", lambda: from_cell(read_content(content[:], path.name, None)))]
    return [Entry("", lambda: read_text(_as_text(content[:])))]


def _recognise(path: Path) -> list[Entry]:
    content = _content(path, _PEEK_BYTES)
    if format_in(content) in ("parquet", "npy"):
        return []
    if not _is_fits(content):
        return open_spectra(path) if holds_spectrum(_as_text(content[:_PEEK_TEXT])) else []
    hdus = _hdus(content)
    if _is_part(content) and any(h.name == "FIBERMAP" or has_wavelength_axis(h) for h in hdus[:2]):
        hdus = _hdus(_whole(path))
    return fits_entries(hdus)


def _whole(path: Path) -> Any:
    content = _content(path, _PEEK_BYTES)
    limit = MAX_UNPACKED_BYTES if _is_fits(content) else MAX_TEXT_BYTES
    if _is_part(content):
        content = _content(path, limit + 1)
    if len(content) > limit and not (_is_fits(content) and isinstance(content, mmap.mmap)):
        raise TooLargeError(f"it is over {limit >> 20} MiB. Save it as uncompressed FITS")
    return content


def _content(path: Path, limit: int) -> Any:
    """Map a plain file, or give up to ``limit`` bytes of a compressed one."""
    if not path.is_file():
        raise ValueError("there is no such file")
    with open_unpacked(path) as file:
        if not isinstance(file, io.BufferedReader):
            return file.read(limit)
        if not file.peek(1):
            raise ValueError("it is empty")
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _hdus(content: Any) -> list[HDU]:
    return list(islice(scan(content), _MAX_HDUS))


def _is_part(content: Any) -> bool:
    return isinstance(content, bytes) and len(content) == _PEEK_BYTES


def _is_fits(content: Any) -> bool:
    return bool(content[: len(FITS_SIGNATURE)] == FITS_SIGNATURE)


def _as_text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")


def _read_with_specutils(path: Path) -> Any:
    """Try the loaders of the many instruments that specutils knows; it is slow to import."""
    from specutils import Spectrum

    with warnings.catch_warnings(action="ignore"):
        return Spectrum.read(path)
