"""Tell an image file from a table, by its first bytes and headers alone."""

import math
from contextlib import suppress
from pathlib import Path
from typing import IO

from astropy.io import fits

from ..content import FITS_SIGNATURE, open_unpacked
from .pictures import PICTURE_SIGNATURES
from .stamp import LEAST_SIDE

__all__ = ["is_image_file"]

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
_BLOCK = 2880


def is_image_file(path: Path) -> bool:
    """Whether a file is named or starts as a picture, or is FITS with an image before any table."""
    if path.is_file():  # peeking into a pipe would use it up
        if path.suffix.lower() in _PICTURE_SUFFIXES:
            return True
        # The reader that a damaged file goes to next says what is wrong.
        with suppress(Exception), open_unpacked(path) as file:
            start = file.read(len(FITS_SIGNATURE))
            return (
                _image_first(file)
                if start == FITS_SIGNATURE
                else start.startswith(PICTURE_SIGNATURES)
            )
    return False


def _image_first(file: IO[bytes]) -> bool:
    file.seek(0)
    tiny_image = False
    while file.read(1):
        file.seek(-1, 1)
        header = fits.Header.fromfile(file)
        if "TABLE" in header.get("XTENSION", ""):
            return bool(header.get("ZIMAGE"))
        lengths = sorted(header[f"NAXIS{axis + 1}"] for axis in range(header["NAXIS"]))
        if len(lengths) > 1 and lengths[-2] >= LEAST_SIDE:
            return True
        # A placeholder is smaller still, or has a table after it.
        tiny_image |= len(lengths) > 1 and lengths[-1] > 2
        file.seek(math.ceil(max(header.data_size, 0) / _BLOCK) * _BLOCK, 1)
    return tiny_image
