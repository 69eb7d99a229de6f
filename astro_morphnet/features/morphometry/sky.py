"""The sky's level, slope and noise."""

import numpy as np

from ...arrays import Array
from .geometry import bounding_box

__all__ = ["sigma_clipped", "sky_plane", "subtract_sky"]

#: The share of a normal distribution's spread that is left after clipping at 3 sigma.
_CLIPPED_SPREAD = 0.985


def sigma_clipped(values: Array) -> tuple[float, float]:
    """Give the mean and spread without outliers. A median would be coarse for whole counts."""
    # astropy's sigma_clipped_stats takes ten times as long on SDSS stamps, which would add a fifth
    # to all of morphometry. The tests compare the two.
    ordered = np.sort(values).astype(float)
    low, mean = ordered[int(0.16 * len(ordered))], ordered[len(ordered) // 2]
    spread = (mean - low) or ordered.std()
    for _ in range(4):
        start = np.searchsorted(ordered, mean - 3 * spread, "left")
        kept = ordered[start : np.searchsorted(ordered, mean + 3 * spread, "right")]
        mean = kept.mean()
        spread = np.sqrt((kept - mean) @ (kept - mean) / len(kept)) / _CLIPPED_SPREAD
    return float(mean), float(spread)


def subtract_sky(pixels: Array, good: Array) -> tuple[Array, float]:
    """Give the image less its sky, and the noise, going by the outer pixels alone."""
    rows, columns = bounding_box(good)
    top, bottom, left, right = rows.start, rows.stop, columns.start, columns.stop
    width = max(min(bottom - top, right - left) // 16, 2)
    border = good.copy()
    border[top + width : bottom - width, left + width : right - width] = False
    level, spread = sigma_clipped(pixels[border])
    light = np.where(good, pixels - level, 0)
    light -= sky_plane(light, border & (np.abs(light) <= 3 * spread))
    level, spread = sigma_clipped(light[border])
    # Differences ignore a galaxy that reaches the border, but understate correlated noise.
    across = (light[:, 2:] - light[:, :-2])[border[:, 2:] & border[:, :-2]]
    down = (light[2:] - light[:-2])[border[2:] & border[:-2]]
    steps = np.abs(np.concatenate([across, down, [spread]]))
    return (light - level) * good, min(spread, 1.5 * float(np.median(steps)) or spread)


def sky_plane(pixels: Array, is_sky: Array) -> Array:
    """Fit a tilted plane to the marked pixels."""
    y, x = (np.arange(1 - n, n, 2, dtype=np.float32) / n for n in pixels.shape)
    count = is_sky.astype(np.float32)
    light = pixels * count
    by_x, by_y = count.sum(0), count.sum(1)
    n, sx, sy, sxy = by_x.sum(), by_x @ x, by_y @ y, y @ count @ x
    # The small penalty keeps the plane level where the sky is seen on one side only.
    normal = [[n, sx, sy], [sx, by_x @ x**2 + n / 100, sxy], [sy, sxy, by_y @ y**2 + n / 100]]
    sums = [light.sum(), light.sum(0) @ x, light.sum(1) @ y]
    level, slope_x, slope_y = np.linalg.solve(np.array(normal, float), sums).tolist()
    return level + slope_x * x + slope_y * y[:, None]
