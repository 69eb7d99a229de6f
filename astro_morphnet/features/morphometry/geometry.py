"""Ellipses, boxes, and the mean light in rings."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array

__all__ = ["Ellipse", "bounding_box", "ring_means"]


@dataclass(frozen=True)
class Ellipse:
    """A centre, an axis ratio, and the major axis's angle in radians from +x towards +y."""

    x: float
    y: float
    ratio: float = 1.0
    angle: float = 0.0

    @classmethod
    def of_light(cls, light: Array, x: float, y: float) -> "Ellipse":
        """Give the shape of the second moments of ``light`` about (x, y)."""
        dx, dy = np.arange(light.shape[1]) - x, np.arange(light.shape[0]) - y
        xx, yy, xy = light.sum(0) @ dx**2, light.sum(1) @ dy**2, dy @ light @ dx
        mean, half_difference = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        if mean <= half_difference:
            return cls(x, y)
        ratio = np.sqrt((mean - half_difference) / (mean + half_difference))
        return cls(x, y, max(float(ratio), 0.05), float(np.arctan2(2 * xy, xx - yy) / 2))

    def radii(self, shape: tuple[int, ...]) -> Array:
        """Give the semi-major axis of the ellipse through each pixel."""
        dx = np.arange(shape[1], dtype=np.float32) - np.float32(self.x)
        dy = np.arange(shape[0], dtype=np.float32)[:, None] - np.float32(self.y)
        cos, sin = float(np.cos(self.angle)), float(np.sin(self.angle))
        along, across = dx * cos + dy * sin, dy * (cos / self.ratio) - dx * (sin / self.ratio)
        return np.sqrt(along * along + across * across)

    def points(self, radius: Array, phase: Array) -> tuple[Array, Array]:
        """Give x and y on ellipses; ``phase`` runs from the major axis, in the disc's plane."""
        along, across = radius * np.cos(phase), self.ratio * radius * np.sin(phase)
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return self.x + along * cos - across * sin, self.y + along * sin + across * cos


def bounding_box(mask: Array) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def ring_means(values: Array, radii: Array) -> Array:
    """Average in rings one pixel wide, the first from 0 to 1; empty rings are interpolated."""
    rings = radii.astype(np.intp).ravel()
    counts = np.bincount(rings)
    filled = np.flatnonzero(counts)
    means = np.bincount(rings, values.ravel())[filled] / counts[filled]
    return np.interp(np.arange(len(counts)), filled, means)
