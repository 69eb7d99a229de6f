"""A file's bytes and text."""

import bz2
import gzip
from pathlib import Path
from typing import Any

from astropy.utils.data import get_readable_fileobj

__all__ = ["FITS_SIGNATURE", "QUOTED", "as_text", "load", "open_unpacked"]

FITS_SIGNATURE = b"SIMPLE  ="
#: The pattern of a quoted cell, in which a quote is doubled.
QUOTED = r'"[^"]*(?:""[^"]*)*"'


def load(path: Path) -> bytes:
    """Give the content of a local file, decompressed."""
    with get_readable_fileobj(path.absolute(), encoding="binary") as file:
        return file.read()


def open_unpacked(path: Path) -> Any:
    """Open a file as a stream that undoes gzip or bzip2 as far as it is read."""
    with path.open("rb") as file:
        start = file.read(3)
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(path)
    return bz2.open(path) if start == b"BZh" else path.open("rb")


def as_text(content: bytes) -> str:
    """Decode UTF-8, with or without a byte-order mark."""
    try:
        # NUL is valid UTF-8, but marks UTF-16 or a binary file.
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise ValueError(
        "it is not FITS, Parquet, VOTable, .npy or UTF-8 text. "
        "Save it as one of those (in a spreadsheet, as CSV UTF-8)"
    )
