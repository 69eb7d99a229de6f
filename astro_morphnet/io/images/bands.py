"""Choose one band or three, from blue to red."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import OptionError
from .plane import Plane

__all__ = [
    "BAND",
    "Bands",
    "band_name",
    "choose_bands",
    "has_bands_last",
    "microns",
    "parse_bands",
    "wavelength",
]

#: Names, or positions from 0.
Bands = tuple[str, ...] | tuple[int, ...]

#: Rough wavelengths in nm, the nearest to g, r and i first.
_NAMED = {
    **{"r": 620, "g": 480, "i": 760, "z": 900, "v": 550, "b": 440, "vis": 715, "y": 1000},
    **{"u": 355, "j": 1250, "h": 1650, "k": 2150, "ks": 2160, "nuv": 230, "fuv": 153},
    **{"w1": 3400, "w2": 4600},
}
#: The pattern of a band's name: one of those, or a filter of HST or JWST.
BAND = "|".join([*_NAMED, r"f\d{3}(?:[wm]|lp)"])
#: These filters, and all up to 210, are numbered in tens of nm.
_INFRARED = (250, 277, 335, 356, 360, 410, 430, 444, 460, 480, 560, 770)
#: Microns, for instruments whose headers number their bands.
_INSTRUMENTS = {"GALEX|UV[WM]": 0.2, "2MASS": 1.65, r"\bWISE|IRAC": 3.5, "MIRI|MIPS|PACS": 10.0}
#: An axis no longer than this counts bands, not pixels.
_MOST_BANDS = 7


def parse_bands(bands: Any) -> Bands:
    """Take ``"grz"``, ``"g,r,z"``, ``["g", "r", "z"]``, ``[1, 2, 3]`` or ``2``."""
    if bands is None:
        return ()
    items = _split(bands) if isinstance(bands, str) else np.atleast_1d(bands).tolist()
    names = [str(item).lower() for item in items]
    if len(set(names)) == len(names):
        if len(names) in (1, 3) and all(name.isdecimal() for name in names):
            return tuple(map(int, names))
        if names and all(band_name(name) == name for name in names):
            return tuple(names)
    raise OptionError(
        f"bands must be different names among {', '.join(_NAMED)} and f814w and its like, such "
        f"as 'grz', or the positions (from 0) of one plane or of three from blue to red, "
        f"not {bands!r}."
    )


def band_name(text: Any) -> str:
    """Find the band in a filter's name, such as ``HSC-G`` or ``r.00000``; else give ""."""
    words = re.split(r"[^a-z0-9]+", str(text).lower())
    return next((word for word in words if re.fullmatch(BAND, word)), "")


def has_bands_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] <= _MOST_BANDS < shape[0]


def choose_bands(planes: Sequence[Plane], bands: Bands) -> list[Plane]:
    """Give one plane or three. Names select among named planes, and name unnamed ones."""
    if len(planes) == 1 or not planes[0].linear:  # a picture's order is fixed
        only = planes[0].band if len(planes) == 1 else ""
        if only and bands and isinstance(bands[0], str) and only not in bands:
            raise ValueError(f"its only band is {only}. Leave out bands")
        return list(planes) if len(planes) != 2 else [planes[1]]
    if positions := [band for band in bands if isinstance(band, int)]:
        if max(positions) >= len(planes):
            raise ValueError(f"it has {len(planes)} planes. Count bands from 0")
        return [planes[position] for position in positions]
    named = {plane.band: plane for plane in planes if band_name(plane.band)}
    if named and all(plane.band for plane in planes):
        if absent := [band for band in bands if band not in named]:
            raise ValueError(f"it has no band {absent[0]}. Choose bands from {', '.join(named)}")
        named = {str(band): named[str(band)] for band in bands} or named
    elif len(bands) == len(planes):
        for band, plane in zip(bands, planes, strict=True):
            plane.band = str(band)
        named = {plane.band: plane for plane in planes}
    elif len(planes) == 3 and not bands:
        return list(planes)
    else:
        raise ValueError(
            f"its {len(planes)} planes have no names. Name them all, as in bands='ugriz', or "
            "give the positions of one or three, as in bands=[1, 2, 3]"
        )
    best = sorted(named, key=_preference)[: 3 if len(named) >= 3 else 1]
    return [named[band] for band in sorted(best, key=wavelength)]


def wavelength(band: str) -> int:
    if band in _NAMED:
        return _NAMED[band]
    number = int(band[1:4])
    return 10 * number if number <= 210 or number in _INFRARED else number


def microns(plane: Plane) -> float | None:
    """Give a plane's rough wavelength, from its band or else its header."""
    if band := band_name(plane.band or plane.header.get("FILTER", "")):
        return wavelength(band) / 1000
    cards = " ".join(str(plane.header.get(key, "")) for key in ("TELESCOP", "INSTRUME", "FILTER"))
    return next((at for name, at in _INSTRUMENTS.items() if re.search(name, cards.upper())), None)


def _preference(band: str) -> int:
    return list(_NAMED).index(band) if band in _NAMED else len(_NAMED) + abs(wavelength(band) - 620)


def _split(text: str) -> list[str]:
    words = re.findall(r"[^\s,]+", text)
    is_run = len(words) == 1 and not band_name(text) and not text.isdecimal()
    return list(words[0]) if is_run else words
