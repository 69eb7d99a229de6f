"""Find the galaxy, and tell its neighbours from its own knots and arms."""

import numpy as np
from scipy import ndimage

from ...arrays import Array
from ...flags import Flag
from ...io.images import BadImage
from .geometry import Ellipse, ring_means

__all__ = ["THRESHOLD", "central_source", "dilated", "find_centre", "mirrored", "neighbours"]

#: A source is this many times one pixel's noise above the sky, in the smoothed image.
THRESHOLD = 1.0
_LEAST_AREA = 8
#: A neighbour's peak is this many times brighter than the galaxy should be there.
_CONTRAST = 4.0


def central_source(labels: Array, x: float, y: float) -> int:
    """Give the label of the source at (x, y), or of one no further off than its own radius."""
    rows, columns = np.nonzero(labels)
    found = labels[rows, columns]
    areas = np.bincount(found)[found]
    gaps = (np.hypot(columns - x, rows - y) + 1) / np.maximum(np.sqrt(areas / np.pi), 4)
    gaps[areas < _LEAST_AREA] = np.inf
    if not (gaps < 1.25).any():
        raise BadImage(Flag.BLANK, "there is no source where the galaxy should be")
    return int(found[gaps.argmin()])


def find_centre(smooth: Array, source: Array, x: float, y: float) -> tuple[int, int]:
    """Give the column and row of the galaxy's nucleus, which need not be its brightest point."""
    light = smooth * source
    rows, columns = np.nonzero(source)
    nearest = np.hypot(columns - x, rows - y).argmin()
    start = int(columns[nearest]), int(rows[nearest])
    peak = _climb(light, *start)
    if np.hypot(peak[0] - x, peak[1] - y) <= 3:
        return peak
    # An opening removes stars and knots, on which a climb would stop.
    width = 2 * int(np.sqrt(len(rows)) / 16) + 3
    broad = ndimage.gaussian_filter(ndimage.grey_opening(light, width), width / 2)
    summit = _climb(broad, *start)
    peak = _climb(light, *summit)
    return peak if np.hypot(peak[0] - summit[0], peak[1] - summit[1]) <= width / 2 else summit


def _climb(light: Array, x: int, y: int) -> tuple[int, int]:
    while True:
        left, top = max(x - 1, 0), max(y - 1, 0)
        near = light[top : y + 2, left : x + 2]
        row, column = divmod(int(near.argmax()), near.shape[1])
        if near[row, column] <= light[y, x]:
            return x, y
        x, y = left + column, top + row


def mirrored(image: Array, x: float, y: float, outside: float = 0) -> Array:
    """Turn an image half a turn about (x, y), to the nearest half pixel."""
    result = np.full_like(image, outside)
    rows, columns = (
        slice(max(round(2 * at) - length + 1, 0), min(round(2 * at) + 1, length))
        for at, length in zip((y, x), image.shape, strict=True)
    )
    result[rows, columns] = image[rows, columns][::-1, ::-1]
    return result


def dilated(mask: Array, by: int) -> Array:
    """Widen a mask by whole pixels, alternating crosses and squares to stay roughly round."""
    # Equal to ndimage.binary_dilation, as the tests check, which takes 17 times as long.
    mask = mask.copy()
    for step in range(by):
        before = mask.copy()
        mask[1:] |= before[:-1]
        mask[:-1] |= before[1:]
        before = mask.copy() if step % 2 else before
        mask[:, 1:] |= before[:, :-1]
        mask[:, :-1] |= before[:, 1:]
    return mask


def neighbours(smooth: Array, source: Array, x: int, y: int) -> Array:
    """Mark what is blended with the galaxy but far outshines both its ring and its far side."""
    opposite = mirrored(smooth, x, y, np.inf)
    # The fainter of each opposite pair is the galaxy alone, unless both have a neighbour.
    alone = np.maximum(np.minimum(smooth, opposite), 0)
    radii = Ellipse.of_light(np.sqrt(alone) * source, x, y).radii(smooth.shape)
    profile = ring_means(alone, radii).astype(np.float32)
    expected = np.maximum(profile[radii.astype(np.intp)], alone * np.isfinite(opposite))
    cores = source & (smooth > _CONTRAST * expected + 3 * THRESHOLD)
    if not cores.any():
        return cores
    labels, count = ndimage.label(source & (smooth > 1.5 * expected + THRESHOLD / 2))
    # A lopsided galaxy also outshines its far side, but with no peak of its own there.
    rows, columns = np.nonzero(cores[1:-1, 1:-1])
    around = [smooth[rows + down, columns + across] for down, across in np.ndindex(3, 3)]
    is_peak = around[4] >= np.max(around, axis=0)
    chosen = np.zeros(count + 1, bool)
    chosen[labels[rows[is_peak] + 1, columns[is_peak] + 1]] = True
    return chosen[labels]
