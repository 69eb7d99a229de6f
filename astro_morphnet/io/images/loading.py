"""Make a stamp of one row's cells."""

import os
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...flags import Flag
from ..failures import cause_of
from .bands import Bands, choose_bands
from .cutting import FRAME_SIDE, aligned, galaxy_window, pixel_at, window_around
from .files import file_planes
from .hdus import Hdu
from .header import pixel_scale
from .pictures import array_planes
from .plane import WHOLE, Plane, Window
from .repairs import as_positive, without_fill
from .stamp import LEAST_SIDE, BadImage, Stamp, check_size

__all__ = ["Request", "StampLoader"]


@dataclass(frozen=True)
class Request:
    """One row. Each image is a path or an array, and so are the mask, weight and PSF.

    Attributes
    ----------
    images
        By band; under "" if the band is not known, or the image holds several.
    sky
        Gives the galaxy's ICRS degrees, or None if they are blank. Called only if there is a WCS.
    pixel
        The galaxy's (x, y), which is preferred to ``sky``.
    """

    images: dict[str, Any]
    mask: Any = None
    weight: Any = None
    psf: Any = None
    sky: Callable[[], tuple[float, float] | None] | None = None
    pixel: tuple[float, float] | None = None
    scale: float | None = None


@dataclass
class StampLoader:
    """Loads stamps, keeping a file open for as long as successive rows name it."""

    bands: Bands = ()
    hdu: Hdu = None
    size: int | None = None
    _files: dict[tuple[str, Hdu], tuple[list[Plane], ExitStack]] = field(default_factory=dict)
    _used: set[tuple[str, Hdu]] = field(default_factory=set)

    def load(self, request: Request) -> Stamp:
        """Give the row's stamp, or raise `BadImage`."""
        self._used = set()
        try:
            # Libraries remark on every non-standard header, and on large pictures.
            with warnings.catch_warnings(action="ignore"):
                return self._stamp(request)
        except BadImage:
            raise
        except Exception as error:  # decoders raise almost any type for a damaged file
            raise BadImage(Flag.UNREADABLE, cause_of(error)) from error
        finally:
            self._close(self._files.keys() - self._used)

    def close(self) -> None:
        self._close(set(self._files))

    def _close(self, keys: set[tuple[str, Hdu]]) -> None:
        for key in keys:
            self._files.pop(key)[1].close()

    def _planes(self, cell: Any, hdu: Hdu = None, whole: bool = False) -> list[Plane]:
        if not isinstance(cell, str | os.PathLike):
            return array_planes(cell)
        key = (os.fspath(cell), hdu)
        if "://" in key[0]:
            raise ValueError("it is a URL. Download the file first")
        if key not in self._files:
            with ExitStack() as opened:
                planes = file_planes(Path(cell).expanduser(), hdu, whole, opened)
                self._files[key] = planes, opened.pop_all()
        self._used.add(key)
        return self._files[key][0]

    def _bands(self, request: Request) -> list[Plane]:
        if not request.images:
            raise ValueError("the row has no image")
        whole = not (request.sky or request.pixel or self.size)
        if "" in request.images:
            return choose_bands(self._planes(request.images[""], self.hdu, whole), self.bands)
        planes = []
        for band, cell in request.images.items():
            found = self._planes(cell, self.hdu, whole)
            if len(found) > 1:
                raise ValueError(f"image_{band} has {len(found)} planes. Give one, or use image")
            found[0].band = band
            planes.append(found[0])
        if len({plane.linear for plane in planes}) > 1:
            raise ValueError("its bands mix pictures with linear images. Give one kind")
        return choose_bands(planes, self.bands)

    def _stamp(self, request: Request) -> Stamp:
        planes = self._bands(request)
        middle = planes[len(planes) // 2]
        window, centre = self._place(middle, request)
        pixels = np.stack([aligned(plane, middle, window) for plane in planes])
        if middle.linear:
            pixels = np.stack([without_fill(band) for band in pixels])
        else:
            pixels = as_positive(pixels, centre)
        if (mask := self._mask(request, middle, window)) is not None:
            pixels[:, mask] = np.nan
        weight = self._weight(request, middle, window)
        if weight is not None:
            pixels[:, weight <= 0] = np.nan
        usable = [np.fmin.reduce(band, None) < np.fmax.reduce(band, None) for band in pixels]
        if not usable[len(usable) // 2]:
            raise BadImage(Flag.BLANK, "its pixels are all alike or all bad")
        if middle.linear and not all(usable):  # a survey fills a band that it lacks with zeros
            pixels = pixels[1:2]
        psf = middle.psf if request.psf is None else self._companion(request.psf, middle)
        kernel = None if psf is None else _kernel(psf)
        scale = request.scale or pixel_scale(middle.header)
        origin = window[1].start or 0, window[0].start or 0
        bands = tuple(plane.band for plane in (planes if len(pixels) > 1 else [middle]))
        named = str(middle.header.get("FILTER") or middle.header.get("BAND") or "")
        positioned = bool(request.pixel or (request.sky and middle.wcs and request.sky()))
        return Stamp(
            pixels, middle.linear, centre, scale, weight, kernel, origin, bands, named, positioned
        )

    def _mask(self, request: Request, image: Plane, window: Window) -> Array | None:
        if request.mask is not None:
            return aligned(self._companion(request.mask, image), image, window) != 0
        if image.mask is None:
            return None
        # Pipelines also keep bit fields under this name, whose bits may mark good pixels.
        mask = image.mask.floats(window)
        return mask == 1 if mask.max() == 1 and mask.mean() < 0.5 else None

    def _weight(self, request: Request, image: Plane, window: Window) -> Array | None:
        if request.weight is not None:
            weights = self._companion(request.weight, image).as_weight()
            return np.nan_to_num(aligned(weights, image, window))
        weight = None if image.weight is None else image.weight.floats(window)
        return weight if weight is not None and weight.any() else None  # not a placeholder

    def _companion(self, cell: Any, image: Plane) -> Plane:
        """Give a mask, weight or PSF. An array has its rows in the order of the image's."""
        if isinstance(cell, str | os.PathLike):
            planes = self._planes(cell)
            plane = planes[len(planes) // 2]
            return next((other for other in planes if other.band == image.band != ""), plane)
        values = np.ma.filled(cell, 0).astype(float)
        planes = array_planes(values if image.linear else values[..., ::-1, :], measured=True)
        return planes[len(planes) // 2]

    def _place(self, plane: Plane, request: Request) -> tuple[Window, tuple[float, float]]:
        """Give the part of the plane to take, and where the galaxy is in that part."""
        height, width = plane.shape
        if min(height, width) < LEAST_SIDE:
            raise BadImage(Flag.UNRESOLVED, f"it has only {width} x {height} pixels")
        is_frame = max(height, width) > FRAME_SIDE
        position = request.pixel
        if position is None and request.sky and plane.wcs is not None:
            if (sky := request.sky()) is not None:
                position = pixel_at(plane.wcs, *sky)
            elif is_frame:
                raise ValueError("the row has no ra and dec at which to cut the frame")
        x, y = position or ((width - 1) / 2, (height - 1) / 2)
        if not (-0.5 <= x < width - 0.5 and -0.5 <= y < height - 0.5):
            raise ValueError("the row's position is off the image")
        if self.size:
            window = window_around(plane.shape, (x, y), self.size)
        elif position and is_frame:
            window = galaxy_window(plane, position)
        else:
            check_size(height, width)
            return WHOLE, (x, y)
        return window, (x - window[1].start, y - window[0].start)


def _kernel(plane: Plane) -> Array:
    check_size(*plane.shape)
    values = np.nan_to_num(plane.floats())
    if not values.sum() > 0:
        raise ValueError("its PSF has no flux")
    return values / values.sum()
