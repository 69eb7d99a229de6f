"""A galaxy unrolled into elliptical rings, free of its size, tilt, sky, exposure and tint."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...flags import Flag
from ...io.images import BadImage, Stamp
from .sampling import Outline, Pyramid, ring_medians

RINGS, SPOKES = 32, 64
#: The channels are brightness, blue minus green, red minus green, and detail too fine to keep.
SHAPE = (RINGS, SPOKES, 4)
#: The outer edge of the last ring, in outlines.
REACH = 1.4
#: The least mean radius, in pixels.
MIN_RADIUS = 4.5
#: Beyond this radius, more pixels show the networks nothing more.
WELL_SAMPLED = 20
MEASURES = {
    "img_axis_ratio": "Minor over major axis of the galaxy's outline",
    "img_sampling": f"ln of the outline's mean radius in pixels, up to {WELL_SAMPLED}",
    "img_brightness": "ln of the mean level above the sky over 64; stretched pictures only",
    "img_blue": "Blue minus green over the mean level; stretched pictures only",
    "img_red": "Red minus green over the mean level; stretched pictures only",
}

# Sampled twice as finely as it is kept, and most finely in the bulge.
_RADII = (REACH * ((np.arange(2 * RINGS) + 0.5) / (2 * RINGS)) ** 1.25).astype(np.float32)
_AREAS = _RADII * np.gradient(_RADII)
_BODY = (_AREAS * (_RADII < 0.7) / (_AREAS @ (_RADII < 0.7))).astype(np.float32)
_NUCLEUS = 4
_SKY_RADII = np.linspace(1.1, 2.0, 5, dtype=np.float32)


class Unrolled(NamedTuple):
    """A picture of `SHAPE`, and the `MEASURES`. What the image cannot tell is NaN."""

    picture: Array
    measures: tuple[float, ...]
    flags: int = 0


def unroll(stamp: Stamp, outline: Outline) -> Unrolled:
    if outline.mean_radius < MIN_RADIUS:
        raise BadImage(Flag.UNRESOLVED, "its central source is only a few pixels across")
    pyramid = Pyramid(stamp.pixels)
    rings = pyramid.sample(outline, _RADII, 2 * SPOKES, at_most=56)
    around = np.concatenate(
        [rings[:, -8::2], pyramid.sample(outline, _SKY_RADII, 2 * SPOKES, at_most=56)], axis=1
    )
    sky = np.fmin.reduce(ring_medians(around), axis=1)
    flags = gap_flags(stamp, outline, rings, _RADII)
    rings = _fill_gaps(rings - sky[:, None, None])
    tint = rings.mean(axis=2) @ _BODY
    if not (tint > 0).any():
        raise BadImage(Flag.BLANK, "there is no source near its centre")
    if stamp.linear:
        rings = _stretch(rings, tint)
    means = rings.mean(axis=2) @ _BODY
    brightness = float(np.maximum(means, 0).mean())
    rings /= brightness
    grey = rings.mean(axis=0)

    picture = np.full(SHAPE, np.nan, np.float32)
    softened = np.arcsinh(grey)
    picture[..., 0] = coarse = _bin(softened)
    picture[..., 3] = 8 * np.sqrt(_bin(_detail(softened) ** 2))
    blue = red = np.nan
    if len(rings) == 3:
        # Each band over its own mean: what is left is how colour varies across the galaxy.
        first, middle, last = _bin(rings) - (means / brightness)[:, None, None] * _bin(grey)
        damping = 4 / np.cosh(coarse)
        picture[..., 1], picture[..., 2] = (first - middle) * damping, (last - middle) * damping
        if not stamp.linear:
            blue, red = (tint[[0, 2]] - tint[1]) / np.maximum(tint, 0).mean()
    # A survey's pictures share one stretch; the units of linear bands are anyone's guess.
    level = np.nan if stamp.linear else np.log(brightness / 64)
    sampling = np.log(min(outline.mean_radius, WELL_SAMPLED))
    measures = (outline.axis_ratio, sampling, level, blue, red)
    return Unrolled(np.clip(picture, -4, 4), measures, flags)


def gap_flags(stamp: Stamp, outline: Outline, rings: Array, radii: Array) -> int:
    """Flag a galaxy whose body is partly unseen, and refuse one that mostly is."""
    missing = np.isnan(rings).any(axis=0).mean(axis=1)
    unseen = np.average(missing, weights=radii * np.gradient(radii) * (radii < 0.7))
    if unseen > 0.5:
        raise BadImage(Flag.TOO_FEW_INPUTS, "most of the galaxy is masked or off the edge")
    if unseen < 0.05:  # a small share of the body, but nothing can stand in for the nucleus
        return Flag.BAD_PIXELS if missing[radii < _RADII[_NUCLEUS]].mean() > 0.5 else 0
    height, width = stamp.pixels.shape[1:]
    x, y = outline.x, outline.y
    room = np.array([min(x, width - x), min(y, height - y)])
    overflows = (0.7 * np.hypot(*outline.axes.T) > room).any()
    return Flag.TRUNCATED if overflows else Flag.BAD_PIXELS


def _fill_gaps(rings: Array) -> Array:
    """Take what is missing from the opposite side, or else from the ring's median."""
    missing = np.isnan(rings)
    if missing.any():
        rings = np.where(missing, np.roll(rings, SPOKES, axis=2), rings)
        medians = ring_medians(rings)
        for band in medians:  # a saturated nucleus is at least as bright as its rim
            first = np.isfinite(band).argmax()
            band[:first] = band[first]
        rings = np.where(np.isnan(rings), np.nan_to_num(medians)[..., None], rings)
    return rings


def _stretch(rings: Array, tint: Array) -> Array:
    """Stretch as surveys do (Lupton et al. 2004), but about the galaxy's own brightness."""
    rings = rings / np.maximum(tint, 0.01 * tint.max())[:, None, None]
    grey = rings.mean(axis=0)
    softening = 0.7 * max(float(ring_medians(grey) @ _BODY), 0.2)
    size = np.abs(grey) / softening + 1e-6
    return rings * (np.arcsinh(size) / size)


def _detail(grey: Array) -> Array:
    """What differs from its neighbours round the ring."""
    return grey - (np.roll(grey, 2, axis=1) + np.roll(grey, -2, axis=1)) / 2


def _bin(rings: Array) -> Array:
    pairs = rings[..., 0::2, :] + rings[..., 1::2, :]
    return (pairs[..., 0::2] + pairs[..., 1::2]) * np.float32(0.25)
