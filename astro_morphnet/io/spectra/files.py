"""Telling a file of spectra from other files, and listing its objects."""

import io
import mmap
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io.registry import IORegistryError
from astropy.table import Table
from astropy.utils.exceptions import AstropyWarning

from ...quiet import ignoring
from ..columns import make_column
from ..files import file_text, load, open_unpacked
from ..formats import format_in
from ..reading import read_content
from .fits import Entry, fits_entries
from .hdus import scan
from .headers import has_wavelength_axis
from .objects import from_object, from_table
from .pixels import SpectrumData, TooLargeError
from .text import holds_spectrum, read_text

#: Of any file but FITS, which is mapped and may be of any size.
MAX_TEXT_BYTES = 1 << 27
#: Enough for the whole of any survey's file of one spectrum.
_PEEK_BYTES, _PEEK_TEXT = 1 << 21, 1 << 16


def spectrum_rows(path: Path) -> Table | None:
    """Give a row for each object in a file of spectra, or None for any other file.

    The columns are ``spectrum``, the absolute path; ``spectrum_id``, which names the object and
    picks it from a file of many; and ``redshift``, if the file has a reliable one.
    """
    entries = None
    # The reader that the file goes to next says what is wrong.
    with suppress(Exception), ignoring(AstropyWarning):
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
    content = _content(path)
    if (form := format_in(content)) == "fits":
        entries = fits_entries(scan(content), known=True)
        return entries or [Entry("", lambda: _read_with_specutils(path))]
    if len(content) > MAX_TEXT_BYTES:
        raise TooLargeError(f"it is over {MAX_TEXT_BYTES >> 20} MiB. Save it as FITS")
    if form == "text":
        return [Entry("", lambda: read_text(file_text(content[:])))]
    return [Entry("", lambda: from_table(read_content(content[:], path.name, None)))]


def _recognise(path: Path) -> list[Entry]:
    content = _content(path, _PEEK_BYTES)
    if format_in(content) != "fits":
        start = file_text(content[:_PEEK_TEXT].rpartition(b"\n")[0] or content[:_PEEK_TEXT])
        return open_spectra(path) if holds_spectrum(start) else []
    if isinstance(content, bytes) and len(content) == _PEEK_BYTES:
        headers = [hdu.header for hdu in islice(scan(content), 2)]
        if any(h.name == "FIBERMAP" or has_wavelength_axis(h) for h in headers):
            content = _content(path)
    return fits_entries(scan(content), known=False)


def _content(path: Path, peek: int = 0) -> Any:
    """Map a plain file. Of a compressed one, give the first ``peek`` bytes, or else all."""
    if not (path.is_file() and path.stat().st_size):
        raise ValueError("it is empty" if path.is_file() else "there is no such file")
    with open_unpacked(path) as file:
        if isinstance(file, io.BufferedReader):
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            return file.read(peek) if peek else load(path)
        except ValueError as error:  # the limit on unpacking; damage raises other types
            raise TooLargeError(error) from None


def _read_with_specutils(path: Path) -> SpectrumData:
    """Try the loaders of the many instruments that specutils knows; it is slow to import."""
    from specutils import Spectrum

    with ignoring(Warning):
        try:
            return from_object(Spectrum.read(path))
        except IORegistryError:
            raise ValueError("it holds no spectrum in a known layout. Save it as a table") from None
