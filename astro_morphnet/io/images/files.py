"""Open an image file by its content."""

import bz2
import gzip
import re
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from astropy.io import fits

from ...flags import Flag
from ..content import FITS_SIGNATURE, open_unpacked
from .hdus import Hdu, fits_planes
from .pictures import PICTURE_SIGNATURES, array_planes, picture_planes
from .plane import Plane
from .stamp import BadImage, check_size

__all__ = ["IMAGE_NAME", "file_planes"]

IMAGE_NAME = re.compile(r"\.(fits?|fts|fz|jpe?g|png|npy)(\.gz|\.bz2)?\s*$", re.IGNORECASE)
#: A gzip or bzip2 file cannot be memory-mapped, so it is unpacked whole, up to this size.
_MAX_UNPACKED = 2**30


def file_planes(path: Path, hdu: Hdu, whole: bool, opened: ExitStack) -> list[Plane]:
    """Give a file's planes, which can be read until ``opened`` closes.

    ``whole`` says that no stamp will be cut, so that a packed frame can be refused unread.
    """
    if path.exists() and not path.is_file():
        raise ValueError("it is a folder or a device. Name a file")
    with open_unpacked(path) as file:
        start = file.read(len(FITS_SIGNATURE))
        if start.startswith(PICTURE_SIGNATURES):
            return picture_planes(path)
        if start.startswith(b"\x93NUMPY"):
            return array_planes(np.load(path, mmap_mode="r", allow_pickle=False))
        if start != FITS_SIGNATURE:
            raise ValueError("it is not FITS, JPEG, PNG or .npy" if start else "it is empty")
        is_packed = isinstance(file, gzip.GzipFile | bz2.BZ2File)
        source = _unpack(file, whole and hdu is None) if is_packed else path
    # Scaled by astropy, integers could not be memory-mapped.
    hdus = opened.enter_context(fits.open(source, do_not_scale_image_data=True))
    try:
        return fits_planes(hdus, hdu)
    except TypeError as error:  # NumPy's "buffer is too small"
        raise ValueError("it is cut short or damaged. Fetch it again") from error


def _unpack(file: IO[bytes], whole: bool) -> BytesIO:
    file.seek(0)
    header = fits.Header.fromfile(file)
    if whole or "CTYPE1" not in header:
        check_size(header.get("NAXIS2", 0), header.get("NAXIS1", 0))
    file.seek(0)
    content = BytesIO()
    while block := file.read(2**20):
        if max(content.tell(), header.data_size) > _MAX_UNPACKED:
            raise BadImage(Flag.OVERSIZED, "it unpacks to over 1 GiB. Unpack it first")
        content.write(block)
    content.seek(0)
    return content
