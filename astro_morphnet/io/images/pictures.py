"""JPEG and PNG files, and arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...flags import Flag
from ...tables import unmask
from .bands import has_bands_last
from .plane import Plane
from .stamp import MAX_SIDE, BadImage, check_size

__all__ = ["PICTURE_SIGNATURES", "array_planes", "picture_planes"]

PICTURE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")


def picture_planes(path: Path) -> list[Plane]:
    """Decode a JPEG or PNG."""
    from PIL import Image, ImageOps

    try:
        opened = Image.open(path, formats=("JPEG", "PNG"))
    except Image.DecompressionBombError:
        reason = f"it is far above the limit of {MAX_SIDE} x {MAX_SIDE} pixels. Shrink it"
        raise BadImage(Flag.OVERSIZED, reason) from None
    with opened as image:
        check_size(image.height, image.width)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey
            return _from_channels([np.asarray(image) / np.float32(257)])
        mode = "RGBA" if image.has_transparency_data else "L" if image.mode == "L" else "RGB"
        channels = (image if image.mode == mode else image.convert(mode)).split()
        return _from_channels([np.asarray(channel) for channel in channels])


def array_planes(cell: Any, measured: bool = False) -> list[Plane]:
    """Take an array with its bands first or last. One of bytes is a picture, top row first.

    ``measured`` says that it is no picture, whatever its values.
    """
    values, mask = unmask(cell)
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3):
        raise ValueError(
            f"it is an array of {values.dtype} shaped {values.shape}. Give 2-D or 3-D numbers"
        )
    if values.ndim == 2:
        values, mask = values[None], mask[None]
    bands_last = has_bands_last(values.shape)
    if bands_last:
        values, mask = np.moveaxis(values, 2, 0), np.moveaxis(mask, 2, 0)
    check_size(*values.shape[1:])
    to_bytes = 1 if values.dtype == np.uint8 else _byte_factor(values, bands_last)
    if mask.any():
        values = np.where(mask, np.float32("nan"), values)
    if to_bytes and not measured and len(values) <= 4:
        return _from_channels(list(values * to_bytes))
    return [Plane.of(band) for band in values]


def _byte_factor(values: Array, bands_last: bool) -> int:
    """Know a picture that was cast to floats, or divided by 255, by its 256 levels."""
    if not values.size or not 0 <= values.min() <= values.max() <= 255:
        return 0
    factor = 255 if values.max() <= 1 else 1
    if factor == 1 and not (bands_last and len(values) >= 3):  # they may well be counts
        return 0
    scaled = values * np.float32(factor)
    levels = np.rint(scaled)
    # Fluxes in tiny units are all near the level 0.
    is_picture = np.abs(scaled - levels).max() < 1e-3 and len(np.unique(levels)) > 2
    return factor if is_picture else 0


def _from_channels(channels: list[Array]) -> list[Plane]:
    """Take grey or red, green and blue, then perhaps alpha."""
    alpha = channels.pop() if len(channels) in (2, 4) else None
    if all(np.array_equal(channels[0], other) for other in channels[1:]):
        channels = channels[:1]
    if alpha is not None and not alpha.all():
        channels = [np.where(alpha == 0, np.float32("nan"), channel) for channel in channels]
    return [Plane.of(channel[::-1], linear=False) for channel in reversed(channels)]
