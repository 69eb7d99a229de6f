"""A stamp taken apart into sky, galaxy and neighbours, and the galaxy cut out alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...arrays import Array
from ...flags import Flag
from ...io.images import BadImage, Stamp
from ...io.images.cutting import FRAME_SIDE, galaxy_window
from ...io.images.plane import WHOLE, Plane
from ...io.images.quality import padding
from .detection import THRESHOLD, central_source, dilated, find_centre, mirrored, neighbours
from .geometry import Ellipse, bounding_box, ring_means
from .sky import sigma_clipped, sky_plane, subtract_sky

__all__ = ["Cutout", "Scene", "cut_out", "find_scene"]

#: Sky is taken from beyond this many times the galaxy's detected radius, where there is room.
_SKY_BEYOND = 2.0
#: The least noise assumed, as a share of the brightest pixel, so that models can be measured.
_LEAST_NOISE = 1e-5


@dataclass(frozen=True)
class Scene:
    """The middle band of a stamp.

    Attributes
    ----------
    light, smooth
        The image less the sky, in units of about the noise; and that smoothed by one pixel.
    noise, unit
        The sky's noise in those units, and their size in the stamp's.
    bad, neighbours, source, sky
        Masks. ``source`` is the galaxy's detected light.
    outline
        The galaxy's nucleus, and the shape of ``source``.
    """

    light: Array
    smooth: Array
    noise: float
    unit: float
    bad: Array
    neighbours: Array
    source: Array
    sky: Array
    outline: Ellipse
    weight: Array | None

    @property
    def usable(self) -> Array:
        return ~(self.bad | self.neighbours)


def find_scene(stamp: Stamp) -> Scene:
    band = stamp.pixels[len(stamp.pixels) // 2]
    window = galaxy_window(Plane.of(band), stamp.centre) if max(band.shape) > FRAME_SIDE else WHOLE
    origin = window[1].start or 0, window[0].start or 0
    pixels, x, y = band[window], stamp.centre[0] - origin[0], stamp.centre[1] - origin[1]
    bad = np.isnan(pixels) | padding(pixels)
    if np.count_nonzero(~bad) < 50:
        raise BadImage(Flag.BLANK, "nearly all its pixels are bad")
    light, noise = subtract_sky(pixels, ~bad)
    if not (unit := max(noise, _LEAST_NOISE * float(light.max()))):
        raise BadImage(Flag.BLANK, "its pixels are all alike")
    light /= unit
    smooth = _smoothed(light, bad)

    labels, _ = ndimage.label(smooth > THRESHOLD, np.ones((3, 3)))
    source = labels == central_source(labels, x, y)
    box = bounding_box(source)
    left, top = box[1].start, box[0].start
    column, row = find_centre(smooth[box], source[box], x - left, y - top)
    others = (labels > 0) & ~source
    # Faint specks are noise or the galaxy's own outskirts: masking them would bias both.
    is_bright = np.zeros(labels.max() + 1, bool)
    is_bright[labels[others & (smooth > 2 * THRESHOLD)]] = True
    others = dilated(is_bright[labels], 3) & ~source
    blended = np.zeros_like(source)
    blended[box] = neighbours(smooth[box], source[box], column, row)
    if (
        blended[round(y - 1e-3), round(x - 1e-3)]
        and np.hypot(column + left - x, row + top - y) > 10
    ):
        raise BadImage(Flag.CROWDED, "a brighter source beside the galaxy hides it")
    if blended.any():
        others |= dilated(blended, 1) | (dilated(blended, 4) & ~source)
        source &= ~others
    outline = Ellipse.of_light(source.astype(np.float32), column + left, row + top)

    free = ~(bad | others | source)
    sky = _outermost(free if free.sum() >= 20 else ~bad, outline, int(source.sum()))
    mean, noise = sigma_clipped(light[sky])
    plane = sky_plane(light, sky & (np.abs(light - mean) <= 4 * noise + 1e-3))
    light, smooth = np.where(bad, 0, light - plane), smooth - plane
    noise = float(np.sqrt(np.mean(np.minimum(light[sky] ** 2, (4 * noise) ** 2))))
    weight = None if stamp.weight is None else stamp.weight[window]
    return Scene(light, smooth, noise, unit, bad, others, source, sky, outline, weight)


def _smoothed(light: Array, bad: Array) -> Array:
    smooth = _blurred(light)
    if not bad.any():
        return smooth
    # Bridged, so that a bad column does not cut the galaxy in two.
    good = (~bad).astype(np.float32)
    cover = ndimage.uniform_filter(good, 11)
    bridge = np.where(cover > 0.2, ndimage.uniform_filter(light, 11) / np.maximum(cover, 0.2), 0)
    near = _blurred(good)
    return np.where(near > 0.2, smooth / np.maximum(near, 0.2), bridge)


def _blurred(image: Array) -> Array:
    """Smooth by a binomial kernel with a sigma of one pixel, in a third of SciPy's time."""
    image = np.pad(image, 2, mode="edge")
    for _ in range(4):
        image = image[1:] + image[:-1]
        image = image[:, 1:] + image[:, :-1]
    return image / 256


def _outermost(free: Array, outline: Ellipse, area: int) -> Array:
    """Mark the free pixels that are well clear of the galaxy, or else the farthest quarter."""
    radii = outline.radii(free.shape)
    clear = free & (radii > _SKY_BEYOND * np.sqrt(area / np.pi / outline.ratio))
    if np.count_nonzero(clear) >= np.count_nonzero(free) / 4:
        return clear
    return free & (radii >= np.quantile(radii[free], 0.75))


@dataclass(frozen=True)
class Cutout:
    """``gaps`` marks the filled pixels by cause; ``origin`` is the scene's (x, y) of the first."""

    light: Array
    seen: Array
    gaps: dict[Flag, Array]
    origin: tuple[int, int]


def cut_out(scene: Scene, shape: Ellipse, half: int) -> Cutout:
    """Fill each gap from the galaxy's far side, or else with the mean of its elliptical ring."""
    left, top, side = round(shape.x) - half, round(shape.y) - half, 2 * half + 1
    height, width = scene.light.shape
    rows, columns = (
        slice(max(top, 0), min(top + side, height)),
        slice(max(left, 0), min(left + side, width)),
    )
    inside = np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    def square(image: Array) -> Array:
        result = np.zeros((side, side), image.dtype)
        result[inside] = image[rows, columns]
        return result

    light, bad, seen = square(scene.light), square(scene.bad), square(scene.usable)
    crowded = square(scene.neighbours) & ~bad
    gaps = {Flag.BAD_PIXELS: bad, Flag.CROWDED: crowded, Flag.TRUNCATED: ~(seen | bad | crowded)}
    if seen.any() and not seen.all():
        x, y = shape.x - left, shape.y - top
        radii = replace(shape, x=x, y=y).radii(light.shape)
        means = ring_means(light[seen], radii[seen])
        rings = np.interp(radii[~seen], np.arange(len(means)) + 0.5, means, right=0)
        light[~seen] = np.where(mirrored(seen, x, y)[~seen], mirrored(light, x, y)[~seen], rings)
    return Cutout(light, seen, gaps, (left, top))
