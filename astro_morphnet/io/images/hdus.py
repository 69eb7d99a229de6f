"""The images in a FITS file."""

import functools
import itertools
import math
import re
from typing import Any

import numpy as np
from astropy.io import fits

from ...arrays import Array
from .bands import band_name, has_bands_last
from .plane import Plane, Window

__all__ = ["Hdu", "fits_planes", "is_image", "science_hdus"]

Hdu = int | str | None

#: The power of each kind of HDU that is a weight.
_WEIGHT_POWERS = {
    "WEIGHTS?|WHT|WGT|WT|IVAR|INVVAR|IVM": 1,
    "VAR|VARIANCE": -1,
    "ERR|ERRORS?|SIGMA|RMS|NOISE|UNCERT|UNCERTAINTY|STD": -2,
}
_OTHERS = "MASKS?|MASKBITS|MSK|BPM|DQ|FLAGS?|QUALITY|SEG|SEGMAP|SEGMENTATION|PSF|CTX|CON|EXP|EXPMAP"
_NOT_SCIENCE = "|".join([*_WEIGHT_POWERS, _OTHERS, "SKY|BKG|BACKGROUND|MODEL|RESIDUAL|AREA|NEXP"])


def is_image(hdu: Any) -> bool:
    return bool(hdu.is_image) and sum(length > 1 for length in hdu.shape) >= 2


def science_hdus(hdus: fits.HDUList) -> list[Any]:
    """Give the images that are not named as weights, masks and the like."""
    return [hdu for hdu in hdus if is_image(hdu) and not _is_named(hdu, _NOT_SCIENCE)]


def fits_planes(hdus: fits.HDUList, choice: Hdu) -> list[Plane]:
    """Give the chosen HDU's planes; by default the first science image's, or one per band."""
    science = science_hdus(hdus)
    if choice is not None:
        chosen = [_find(hdus, choice)]
    elif len(science) > 1 and len({_band(hdu) for hdu in science} - {""}) == len(science):
        chosen = science
    else:
        labelled = [hdu for hdu in science if _is_named(hdu, "SCI|SCIENCE|IMAGE")]
        chosen = (labelled or science or [hdu for hdu in hdus if is_image(hdu)])[:1]
    if not chosen:
        raise ValueError("it holds no image")
    return [plane for hdu in chosen for plane in _with_companions(hdus, hdu, science)]


def _find(hdus: fits.HDUList, choice: int | str) -> Any:
    images = {index: hdu for index, hdu in enumerate(hdus) if is_image(hdu)}
    for index, hdu in images.items():
        if str(choice).upper() in (str(index), hdu.name.upper()):
            return hdu
    listing = ", ".join(f"{index} ({hdu.name or 'unnamed'})" for index, hdu in images.items())
    raise ValueError(f"it has no image in HDU {choice!r}. Its images: {listing or 'none'}")


def _with_companions(hdus: fits.HDUList, hdu: Any, science: list[Any]) -> list[Plane]:
    """Attach the mask, weight and PSF that belong to a science image, up to the next one."""
    planes = _planes(hdu, hdus[0].header)
    if hdu not in science:
        return planes
    for other in hdus if len(science) == 1 else hdus[hdus.index(hdu) + 1 :]:
        if other is not hdu and other in science:
            break
        if other is hdu or not is_image(other):
            continue
        power = next((p for name, p in _WEIGHT_POWERS.items() if _is_named(other, name)), 0)
        parts = _planes(other, {})
        for plane, part in zip(planes, parts if len(parts) == len(planes) else [], strict=False):
            if power and other.shape == hdu.shape and plane.weight is None:
                plane.weight = part.as_weight(power)
            elif _is_named(other, "MASK|BPM") and other.shape == hdu.shape:
                plane.mask = part
            elif _is_named(other, "PSF"):
                plane.psf = part
    return planes


def _planes(hdu: Any, primary: Any) -> list[Plane]:
    header, shape = hdu.header, hdu.shape
    # Tiles are decompressed only where they are read, and anything else is memory-mapped.
    data = hdu.section if isinstance(hdu, fits.CompImageHDU) else hdu.data
    if has_bands_last(shape):
        data = np.moveaxis(hdu.data, 2, 0)
        shape = data.shape
    count = math.prod(shape[:-2])
    names = [_band(hdu)] if count == 1 and _band(hdu) else _plane_names(header, count)
    scaling = header.get("BSCALE", 1), header.get("BZERO", 0), header.get("BLANK")
    if primary and header is not primary:  # the pixel scale may be in the primary header alone
        header = header.copy()
        header.extend(primary, unique=True)
    linear = header["BITPIX"] != 8 or scaling[:2] != (1, 0)
    planes = [
        Plane(functools.partial(_read, data, index, *scaling), shape[-2:], linear, name, header)
        for index, name in zip(np.ndindex(shape[:-2]), names, strict=True)
    ]
    return planes if linear or any(names) else planes[::-1]  # bytes are red, green and blue


def _plane_names(header: Any, count: int) -> list[str]:
    """Take a card for each plane, counted from 0 or 1, or else one that lists them."""
    for key, first in itertools.product(("BAND", "FILTER"), (0, 1)):
        names = [band_name(header.get(f"{key}{first + index}", "")) for index in range(count)]
        if all(names):
            return names
    listed = re.findall("[a-z]", str(header.get("BANDS", header.get("FILTERS", ""))).lower())
    return listed if len(listed) == count else [""] * count


def _read(
    data: Any, index: tuple[int, ...], scale: float, zero: float, blank: int | None, window: Window
) -> Array:
    stored = np.asarray(data[(*index, *window)])
    values = stored if (scale, zero) == (1, 0) else stored * float(scale) + float(zero)
    if blank is not None and stored.dtype.kind in "iu":
        return np.where(stored == blank, np.nan, values)
    return values


def _band(hdu: Any) -> str:
    header = hdu.header
    return band_name(header.get("FILTER") or header.get("BAND") or hdu.name)


def _is_named(hdu: Any, pattern: str) -> bool:
    names = " ".join(str(hdu.header.get(key, "")) for key in ("EXTNAME", "EXTTYPE", "IMAGETYP"))
    return bool(re.search(f"(?<![A-Z])({pattern})(?![A-Z])", names.upper()))
