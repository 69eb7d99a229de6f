"""Choose one band or three, from blue to red."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import OptionError
from .plane import Plane

__all__ = ["Bands", "band_name", "choose_bands", "has_bands_last", "parse_bands"]

#: Names, or positions from 0.
Bands = tuple[str, ...] | tuple[int, ...]

_BLUE_TO_RED = ("fuv", "nuv", "u", "b", "g", "v", "r", "i", "z", "y", "j", "h", "k", "ks")
#: The nearest to g, r and i come first.
_PREFERRED = ("r", "g", "i", "z", "v", "b", "y", "u", "j", "h", "k", "ks", "nuv", "fuv")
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
        if names and set(names) <= set(_BLUE_TO_RED):
            return tuple(names)
    raise OptionError(
        f"bands must be different names among {', '.join(_BLUE_TO_RED)}, such as 'grz', or the "
        f"positions (from 0) of one plane or of three from blue to red, not {bands!r}."
    )


def band_name(text: Any) -> str:
    """Find the band in a filter's name, such as ``HSC-G`` or ``r.00000``; else give ""."""
    words = re.split(r"[^a-z0-9]+", str(text).lower())
    return next((word for word in words if word in _BLUE_TO_RED), "")


def has_bands_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] <= _MOST_BANDS < shape[0]


def choose_bands(planes: Sequence[Plane], bands: Bands) -> list[Plane]:
    """Give one plane or three. Names select among named planes, and name unnamed ones."""
    if len(planes) == 1 or not planes[0].linear:  # a picture's order is fixed
        return list(planes) if len(planes) != 2 else [planes[1]]
    if positions := [band for band in bands if isinstance(band, int)]:
        if max(positions) >= len(planes):
            raise ValueError(f"it has {len(planes)} planes. Count bands from 0")
        return [planes[position] for position in positions]
    named = {plane.band: plane for plane in planes if plane.band in _BLUE_TO_RED}
    if named and all(plane.band for plane in planes):
        if absent := [band for band in bands if band not in named]:
            raise ValueError(f"it has no band {absent[0]}. Choose bands from {', '.join(named)}")
        named = {str(band): named[str(band)] for band in bands} or named
    elif len(bands) == len(planes):
        named = dict(zip(map(str, bands), planes, strict=True))
    elif len(planes) == 3 and not bands:
        return list(planes)
    else:
        raise ValueError(
            f"its {len(planes)} planes have no names. Name them all, as in bands='ugriz', or "
            "give the positions of one or three, as in bands=[1, 2, 3]"
        )
    best = sorted(named, key=_PREFERRED.index)[: 3 if len(named) >= 3 else 1]
    return [named[band] for band in sorted(best, key=_BLUE_TO_RED.index)]


def _split(text: str) -> list[str]:
    words = re.findall(r"[^\s,]+", text)
    is_run = len(words) == 1 and text.lower() not in _BLUE_TO_RED and not text.isdecimal()
    return list(words[0]) if is_run else words
