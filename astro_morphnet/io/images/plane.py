"""One band of an image, whose pixels are read only when asked for, and its place on the sky."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy import units
from astropy.io.fits import Header
from astropy.utils.exceptions import AstropyWarning

from ...arrays import Array
from ...quiet import ignoring

if TYPE_CHECKING:
    from astropy.wcs import WCS

__all__ = ["WHOLE", "Plane", "Window"]

#: Rows, then columns.
Window = tuple[slice, slice]
WHOLE: Window = (slice(None), slice(None))

_CELESTIAL = re.compile(r"RA--|[GE]LON|DEC-|[GE]LAT")


@dataclass(eq=False)
class Plane:
    """A band, or a map that goes with one.

    Attributes
    ----------
    read
        Gives a window of it as a plain array, with NaN where it is bad.
    kind
        For a map, a key of `quality.KINDS`, such as ``"variance"``.
    companions
        The maps that its own file holds for it.
    remarks
        What was assumed of it, or cannot be used with it.
    index
        Its position among the image's planes.
    """

    read: Callable[[Window], Array]
    shape: tuple[int, int]
    linear: bool = True
    band: str = ""
    header: Header | dict[str, Any] = field(default_factory=dict)
    kind: str = ""
    companions: list["Plane"] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    index: int = 0

    @classmethod
    def of(cls, values: Array, **attributes: Any) -> "Plane":
        return cls(values.__getitem__, (values.shape[0], values.shape[1]), **attributes)

    def values(self, window: Window) -> Array:
        """Read a window, undoing the asinh scale on which Pan-STARRS stores its stacks."""
        values = self.read(window)
        # A copy that was made linear may have kept the cards.
        if (softening := self.number("BSOFTEN")) and np.fmax.reduce(np.abs(values), None) < 25:
            linear = 2 * softening * np.sinh(0.4 * math.log(10) * values)
            return np.asarray(linear + self.header.get("BOFFSET", 0))
        return values

    def floats(self, window: Window = WHOLE) -> Array:
        """Copy a window as float32, in which all that is not finite is NaN."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = (self.read if self.kind else self.values)(window).astype(np.float32)
        if self.linear:
            values[np.isinf(values)] = np.nan
        return values

    def number(self, *keys: str) -> float | None:
        """Give the first of these cards that holds a positive number."""
        values = (self.header.get(key) for key in keys)
        return next(
            (v for v in values if isinstance(v, int | float) and v is not True and v > 0), None
        )

    def holds(self, x: float, y: float) -> bool:
        return -0.5 <= x < self.shape[1] - 0.5 and -0.5 <= y < self.shape[0] - 0.5

    @property
    def is_celestial(self) -> bool:
        return bool(_CELESTIAL.match(str(self.header.get("CTYPE1", ""))))

    @functools.cached_property
    def wcs(self) -> "WCS":
        from astropy.wcs import WCS

        # Lookup-table distortions, a fraction of a pixel, would need the file's other HDUs.
        cards = Header(self.header, copy=True)
        for key in [key for key in cards if key.startswith(("CPDIS", "D2IM", "DP1", "DP2"))]:
            cards.remove(key, ignore_missing=True, remove_all=True)
        with ignoring(AstropyWarning):
            return WCS(cards, naxis=2)

    def pixel_at(self, ra: float, dec: float) -> tuple[float, float]:
        """Find the (x, y) of a position in ICRS degrees."""
        from astropy.coordinates import SkyCoord

        wcs = self.wcs
        with ignoring(UserWarning):  # that a distortion cannot be inverted far off the image
            # Most files need no change of frame, and a SkyCoord costs more than the projection.
            if (wcs.wcs.radesys, wcs.wcs.lngtyp, wcs.wcs.lng) == ("ICRS", "RA", 0):
                x, y = wcs.world_to_pixel_values(ra, dec)
            else:
                x, y = wcs.world_to_pixel(SkyCoord(ra, dec, unit="deg"))
        return float(x), float(y)

    @functools.cached_property
    def scale(self) -> float | None:
        """Arcseconds per pixel, found without the cost of building a WCS."""
        header, corners = self.header, ("1_1", "2_2", "1_2", "2_1")
        if not self.is_celestial or not any(k in header for k in ("CD1_1", "CD1_2", "CDELT1")):
            return self.number("PIXSCALE", "PIXSCAL1", "SECPIX", "PIXELSCL")
        has_pc, has_cd = (any(key + at in header for at in corners) for key in ("PC", "CD"))
        if has_pc or not has_cd:
            a, b, c, d = (header.get(f"PC{at}", float(at[0] == at[2])) for at in corners)
            area = (a * b - c * d) * header.get("CDELT1", 1.0) * header.get("CDELT2", 1.0)
        else:
            a, b, c, d = (header.get(f"CD{at}", 0.0) for at in corners)
            area = a * b - c * d
        unit = str(header.get("CUNIT1") or "deg").lower()
        arcsec = 3600.0 if unit.startswith("deg") else float(units.Unit(unit).to("arcsec"))
        return math.sqrt(abs(area)) * arcsec or None
