"""Tell images from tables and from their own masks and errors, by names and headers alone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from astropy.io import fits

from ..files import FITS_SIGNATURE, open_unpacked
from .bands import BAND
from .fits import header_kind, headers
from .pictures import PICTURE_SIGNATURES
from .quality import KINDS, kind_named
from .stamp import LEAST_SIDE

__all__ = [
    "COMPANION_COLUMN",
    "DETECT_FLAGS",
    "IMAGE_COLUMN",
    "IMAGE_NAME",
    "companions_among",
    "file_kind",
    "is_image_file",
]

IMAGE_NAME = re.compile(
    r"\.(fits?|fts|fz|jpe?g|png|tiff?|npy)(\.gz|\.bz2|\.xz)?\s*$", re.IGNORECASE
)
#: The lower-case names of the columns that hold images, and of those that hold their maps.
IMAGE_COLUMN = re.compile(f"image(?:_(?P<band>{BAND}))?")
COMPANION_COLUMN = re.compile(
    f"(?P<kind>{'|'.join(KINDS.values())})(?:_?(?:file|path|map|image))?(?:_(?P<band>{BAND}))?"
)
#: The column in which `detect` sets sources aside. A row with a flag there is not looked at.
DETECT_FLAGS = "detect_flags"

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
#: Words that a galaxy's own file may have in its name.
_NOT_A_MAP = re.compile(r"psf.?(match|conv)\w*|(with|no|un).?(psf|mask)|noise|quality|stat")


def is_image_file(path: Path) -> bool:
    """Whether a file is named or starts as a picture, or is FITS with an image before any table."""
    if not path.is_file():  # peeking into a pipe would use it up
        return False
    if path.suffix.lower() in _PICTURE_SUFFIXES:
        return True
    tiny_image = False
    # The reader that a damaged file goes to next says what is wrong.
    with suppress(Exception), open_unpacked(path) as file:
        if (start := file.read(len(FITS_SIGNATURE))) != FITS_SIGNATURE:
            return bool(start.startswith(PICTURE_SIGNATURES))
        for header in headers(file):
            if "TABLE" in header.get("XTENSION", ""):
                return bool(header.get("ZIMAGE"))
            if (sides := _sides(header))[0] >= LEAST_SIDE:
                return True
            tiny_image |= sides[0] > 0 and sides[1] > 2  # a placeholder is smaller still
    return tiny_image


def companions_among(paths: Sequence[Path]) -> dict[Path, str]:
    """Give the image files that are masks, errors or PSFs, and their kinds, if others are not."""
    found = {path: kind for path in paths if (kind := file_kind(path)) and _is_one_map(path)}
    return found if len(found) < len(set(paths)) else {}


def file_kind(path: Path) -> str:
    """Give the kind of map that a file's name calls it, as in ``m51_r.weight.fits``; or ""."""
    stem = _NOT_A_MAP.sub(" ", IMAGE_NAME.sub("", path.name).lower())
    return kind_named(re.sub("(sigma|weight|mask|psf)$", r" \1", stem))


def _is_one_map(path: Path) -> bool:
    """A file with a science image beside its maps is a galaxy, whatever its name."""
    kinds = []
    with suppress(Exception), open_unpacked(path) as file:
        kinds = [header_kind(h) for h in headers(file) if h.get("ZIMAGE") or _sides(h)[0] > 1]
    return all(kinds) or not any(kinds)


def _sides(header: fits.Header) -> list[int]:
    """Give the two longest axes, the shorter first."""
    return sorted([0, 0, *(header[f"NAXIS{axis + 1}"] for axis in range(header["NAXIS"]))])[-2:]
