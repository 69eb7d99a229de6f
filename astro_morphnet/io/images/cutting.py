"""Cut a galaxy from a frame, and bring other bands onto the same pixels."""

import numpy as np

from ...arrays import Array
from .plane import Plane, Window
from .stamp import MAX_SIDE

__all__ = ["FRAME_SIDE", "aligned", "galaxy_window", "window_around"]

#: An image with a longer side than this is a frame, from which a stamp is cut.
FRAME_SIDE = 512

#: A cut reaches this many times as far as the galaxy's faintest detected light.
_MARGIN = 2.5
_LEAST_REACH, _FIRST_LOOK = 64, 128
#: Grids that agree to this many pixels are the same.
_SAME_GRID = 0.05


def window_around(shape: tuple[int, int], centre: tuple[float, float], side: int) -> Window:
    rows, columns = (
        slice(max(start, 0), min(start + side, length))
        for length, at in zip(shape, centre[::-1], strict=True)
        for start in [int(np.floor(at + 1 - side / 2))]
    )
    return rows, columns


def galaxy_window(plane: Plane, centre: tuple[float, float]) -> Window:
    """Look ever more widely, until the source at ``centre`` has sky all around it."""
    look = _FIRST_LOOK
    while True:
        window = window_around(plane.shape, centre, 2 * look)
        x, y = centre[0] - window[1].start, centre[1] - window[0].start
        reach = _MARGIN * _extent(plane.floats(window), x, y, look // 32)
        if reach <= look or 2 * look >= min(MAX_SIDE, 2 * max(plane.shape)):
            half = int(np.clip(reach, _LEAST_REACH, MAX_SIDE // 2 - 1))
            return window_around(plane.shape, centre, 2 * half + 1)
        look *= 2


def _extent(pixels: Array, x: float, y: float, block: int) -> float:
    """How far the light that is joined to (x, y) reaches, seen in square blocks."""
    from scipy import ndimage

    rows, columns = pixels.shape[0] // block, pixels.shape[1] // block
    good = np.isfinite(pixels)
    if min(rows, columns) < 3 or not good.any():
        return 0.0
    filled = np.where(good, pixels, np.median(pixels[good]))[: rows * block, : columns * block]
    binned = filled.reshape(rows, block, columns, block).mean(axis=(1, 3), dtype=float)
    # The noise of single pixels, so that wider looks do not join ever fainter things.
    noise = 1.05 * np.median(np.abs(np.diff(filled[::block])))
    above = binned - np.quantile(binned, 0.4)
    row, column = min(int(y / block), rows - 1), min(int(x / block), columns - 1)
    near = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    labels, _ = ndimage.label(above > max(0.75 * noise, 1e-4 * above[near].max()))
    label = labels[near].flat[above[near].argmax()]
    down, across = np.nonzero(labels == label)
    return float(np.hypot(down - row, across - column).max() + 1) * block if label else 0.0


def aligned(plane: Plane, reference: Plane, window: Window) -> Array:
    """Give ``plane`` on a window of the reference's pixels, resampling it if their grids differ."""
    same_header = plane.header is reference.header
    if same_header or not (plane.is_celestial and reference.is_celestial):
        if plane.shape != reference.shape:
            raise ValueError(
                f"its parts are shaped {reference.shape} and {plane.shape}, and have no WCS to "
                "align them by. Put them on one grid"
            )
        return plane.floats(window)
    from scipy import ndimage

    rows, columns = (np.arange(n)[part] for n, part in zip(reference.shape, window, strict=True))
    corners = np.array(np.meshgrid(columns[[0, -1]], rows[[0, -1]]))
    offsets = _transfer(corners, reference, plane) - corners
    if plane.shape == reference.shape and np.abs(offsets).max() < _SAME_GRID:
        return plane.floats(window)
    at = _transfer(np.array(np.meshgrid(columns, rows)), reference, plane)[::-1].round(3)
    low = np.maximum(np.floor(at.min(axis=(1, 2))), 0)
    high = np.minimum(np.ceil(at.max(axis=(1, 2))) + 1, plane.shape)
    if not (low < high).all():
        raise ValueError("its parts show different places on the sky. Check the file names")
    part = plane.floats((slice(int(low[0]), int(high[0])), slice(int(low[1]), int(high[1]))))
    values = ndimage.map_coordinates(part, at - low[:, None, None], order=1, cval=np.nan)
    if "sr" in str(plane.header.get("BUNIT", "")):  # a surface brightness
        return values
    return values * ((reference.scale or 1) / (plane.scale or 1)) ** 2


def _transfer(pixels: Array, source: Plane, target: Plane) -> Array:
    return np.array(target.wcs.world_to_pixel(source.wcs.pixel_to_world(*pixels)))
