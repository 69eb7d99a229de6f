"""Reading a picture along ellipses, at a resolution that suits their size."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...arrays import Array


@dataclass(frozen=True)
class Outline:
    """An ellipse round a galaxy, in pixels. ``angle`` runs from the x axis, in radians."""

    x: float
    y: float
    radius: float
    axis_ratio: float = 1.0
    angle: float = 0.0

    @property
    def mean_radius(self) -> float:
        """The radius of a circle of the same area."""
        return self.radius * self.axis_ratio**0.5

    @property
    def axes(self) -> Array:
        """The matrix that takes the unit circle to the ellipse."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        major, minor = self.radius, self.radius * self.axis_ratio
        return np.array([[major * cos, -minor * sin], [major * sin, minor * cos]], np.float32)


@cache
def directions(spokes: int) -> Array:
    """Unit vectors (2, spokes), evenly round the circle."""
    angles = (np.arange(spokes) + 0.5) * 2 * np.pi / spokes
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


class Pyramid:
    """Planes (planes, height, width), halved as often as a sampling needs."""

    def __init__(self, planes: Array) -> None:
        self.levels = [planes]

    def level(self, pixels: float, at_most: float) -> tuple[Array, int]:
        """Give the planes in which a length is at most ``at_most``, and their binning."""
        depth = 0
        while pixels > at_most * 2**depth and min(self.levels[depth].shape[1:]) >= 8:
            depth += 1
            if depth == len(self.levels):
                self.levels.append(_halve(self.levels[-1]))
        return self.levels[depth], 2**depth

    def sample(self, outline: Outline, radii: Array, spokes: int, at_most: float) -> Array:
        """Give values (planes, radii, spokes), NaN off the picture; radii are in outlines."""
        planes, binning = self.level(outline.mean_radius, at_most)
        steps = outline.axes @ directions(spokes) / np.float32(binning)
        x, y = (
            radii[:, None] * step + np.float32((centre + 0.5) / binning - 0.5)
            for centre, step in zip((outline.x, outline.y), steps, strict=True)
        )
        return _interpolate(planes, x, y)


def ring_medians(rings: Array) -> Array:
    """The median along the last axis, ignoring NaN: np.nanmedian takes twenty times as long."""
    ordered = np.sort(rings, axis=-1)
    count = rings.shape[-1] - np.isnan(rings).sum(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, count // 2, axis=-1)[..., 0]


def _halve(planes: Array) -> Array:
    height, width = (size // 2 * 2 for size in planes.shape[1:])
    rows = planes[:, 0:height:2, :width] + planes[:, 1:height:2, :width]
    return (rows[..., 0::2] + rows[..., 1::2]) * np.float32(0.25)


def _interpolate(planes: Array, x: Array, y: Array) -> Array:
    # Bilinear. ndimage.map_coordinates, with which the tests compare it, takes 1.6 times as long,
    # and importing it costs as much as typing fifty galaxies.
    _, height, width = planes.shape
    near_x, near_y = np.clip(x, 0, width - 1.001), np.clip(y, 0, height - 1.001)
    left, low = np.floor(near_x), np.floor(near_y)
    index = low.astype(np.intp) * width + left.astype(np.intp)
    across, up = near_x - left, near_y - low
    flat = planes.reshape(len(planes), -1)
    below, above = flat.take(index, axis=1), flat.take(index + width, axis=1)
    below += across * (flat.take(index + 1, axis=1) - below)
    above += across * (flat.take(index + (width + 1), axis=1) - above)
    below += up * (above - below)
    outside = np.abs(near_x - x) + np.abs(near_y - y) > 0.5
    return np.where(outside, np.float32(np.nan), below)
