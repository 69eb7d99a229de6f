"""Asymmetry and smoothness (Conselice 2003), and Gini and M20 (Lotz et al. 2004).

The conventions are statmorph's (Rodriguez-Gomez et al. 2019).
"""

import functools
import math

import numpy as np
from scipy import linalg, ndimage

from ...arrays import Array
from .detection import mirrored
from .geometry import Ellipse
from .scene import Cutout, Scene

__all__ = ["APERTURE", "asymmetry", "gini", "gini_pixels", "m20", "smoothness"]

#: In Petrosian radii.
APERTURE = 1.5
_SMOOTHING = 0.25
#: The mean absolute difference of two pixels of unit noise.
_NOISE_DIFFERENCE = 2 / math.sqrt(math.pi)


def asymmetry(
    cutout: Cutout, x: float, y: float, radius: float, noise: float
) -> tuple[float, float, float]:
    """Give the least asymmetry about any centre near (x, y), and that centre."""
    stray = max(_SMOOTHING * radius, 1.5)
    first = _Rotation(cutout, x, y, APERTURE * radius)
    # Interpolation smooths the noise most at quarter pixels, so each has a minimum of its own.
    best = (math.floor(2 * x) + 0.5) / 2, (math.floor(2 * y) + 0.5) / 2
    cost = functools.cache(first.difference)
    strides = [2.0**power for power in range(int(math.log2(stray / 1.5)) - 1, -2, -1)]
    for step in (*strides, 1 / 8, 1 / 16, 1 / 32):
        while True:
            moves = ((0, 0), (step, 0), (-step, 0), (0, step), (0, -step))
            near = [(best[0] + dx, best[1] + dy) for dx, dy in moves]
            allowed = [at for at in near if math.hypot(at[0] - x, at[1] - y) <= stray]
            if (found := min(allowed, key=lambda at: cost(*at))) == best:
                break
            best = found
    final = _Rotation(cutout, *best, APERTURE * radius)
    sky = _NOISE_DIFFERENCE * noise * float(final.aperture.sum())
    total = float(np.vdot(np.abs(final.light), final.aperture))
    return (final.difference(*best) - sky) / total if total else np.nan, *best


class _Rotation:
    """Compares the light in a circle with itself, turned half a turn about nearby centres."""

    def __init__(self, cutout: Cutout, x: float, y: float, radius: float) -> None:
        self._whole, half = cutout.light, int(radius) + 1
        self._left, self._top, self._side = round(x) - half, round(y) - half, 2 * half + 1
        box = np.s_[self._top : self._top + self._side, self._left : self._left + self._side]
        self.light = np.ascontiguousarray(cutout.light[box])
        radii = Ellipse(x - self._left, y - self._top).radii(self.light.shape)
        paired = (cutout.seen & mirrored(cutout.seen, x, y))[box]
        self.aperture = np.clip(radius + 0.5 - radii, 0, 1) * paired

    def difference(self, x: float, y: float) -> float:
        column, across = divmod(2 * x - self._left - self._side + 1, 1)
        row, down = divmod(2 * y - self._top - self._side + 1, 1)
        part = self._whole[int(row) :, int(column) :][: self._side + 1, : self._side + 1]
        part = part[:-1] * (1 - down) + part[1:] * down
        part = part[:, :-1] * (1 - across) + part[:, 1:] * across
        return float(np.vdot(np.abs(part[::-1, ::-1] - self.light), self.aperture))


def smoothness(cutout: Cutout, scene: Scene, radii: Array, radius: float) -> float:
    """Give the share of light that stands above a boxcar-smoothed copy, less the sky's."""
    width = max(_SMOOTHING * radius, 2)
    ring = cutout.seen & (radii > _SMOOTHING * radius) & (radii < APERTURE * radius)
    flux = float(cutout.light[ring].sum())
    sky = _excess(scene.light * scene.usable, width)[scene.sky].mean()
    return float((_excess(cutout.light, width)[ring] - sky).sum()) / flux if flux > 0 else np.nan


def _excess(light: Array, width: float) -> Array:
    # The boxcar has fractional ends: one of even width would shift the image.
    offsets = np.arange(-int(width / 2 + 0.5), int(width / 2 + 0.5) + 1)
    boxcar = np.clip(width / 2 + 0.5 - np.abs(offsets), 0, 1) / width
    smooth = ndimage.correlate1d(ndimage.correlate1d(light, boxcar, 0), boxcar, 1)
    return np.maximum(light - smooth, 0)


def gini_pixels(light: Array, shape: Ellipse, radius: float) -> Array:
    """Mark where the smoothed galaxy is brighter than at its elliptical Petrosian radius."""
    # A kernel this wide is applied quickest as a matrix.
    kernel = np.exp(-0.5 * np.minimum(np.arange(len(light)) / (0.2 * radius), 6) ** 2)
    blur = linalg.toeplitz(kernel.astype(np.float32))
    smooth = blur @ light @ blur
    x, y = shape.points(np.array(radius), np.linspace(0, 2 * np.pi, 64, endpoint=False))
    level = ndimage.map_coordinates(smooth, [y, x], order=1).mean()
    labels, _ = ndimage.label(smooth >= level, np.ones((3, 3)))
    return (labels == labels[round(shape.y), round(shape.x)]) & (labels > 0)


def gini(values: Array) -> float:
    ordered, n = np.sort(np.abs(values)).astype(float), len(values)
    return float((2 * np.arange(1, n + 1) - n - 1) @ ordered / ((n - 1) * ordered.sum()))


def m20(light: Array, pixels: Array) -> float:
    """Give the log share of the second moment that the brightest fifth of the flux has."""
    rows, columns = np.nonzero(pixels)
    values = light[pixels].astype(float)
    total = values.sum()
    moments = values * (
        (columns - values @ columns / total) ** 2 + (rows - values @ rows / total) ** 2
    )
    order = np.argsort(-values)
    count = int(np.argmax(np.cumsum(values[order]) > 0.2 * total)) + 1
    return float(np.log10(moments[order[:count]].sum() / moments.sum()))
