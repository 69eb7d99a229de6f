"""A galaxy's picture as other telescopes, detectors and displays would show it.

Pixels run (bands, height, width), from blue to red. "Light" is linear, in units that match
SkyServer's levels at the faint end.
"""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from astro_morphnet.io.images import Stamp

Random = np.random.Generator
#: The strength of the asinh stretch that turns SDSS's pictures back into their frames' counts.
STRETCH = 5.5
#: Most simulations are made no larger than this radius, which saves time.
WORKING_RADIUS = 34
#: The change in ln(r / g) for each unit of redshift, about that of an old population.
_REDDENING = 2.6


class Quality(NamedTuple):
    """The least and greatest radius in pixels, and factors on a telescope's blur and noise."""

    radii: tuple[float, float]
    blur: float
    noise: float

    def radius(self, wanted: float, own: float) -> float:
        return min(max(wanted, self.radii[0]), self.radii[1], own)


ORDINARY = Quality((0, WORKING_RADIUS), 1, 1)
#: For a galaxy that is large on the sky, so that many pixels are binned into each of the view's.
SHARP = Quality((36, 46), 0.6, 0.45)


def between(rng: Random, low: float, high: float) -> float:
    """Draw evenly in the logarithm."""
    return float(low * (high / low) ** rng.random())


def per_band(*values: float) -> np.ndarray:
    return np.array(values, np.float32)[:, None, None]


def as_stamp(pixels: np.ndarray, *, linear: bool = False) -> Stamp:
    centre = ((pixels.shape[2] - 1) / 2, (pixels.shape[1] - 1) / 2)
    return Stamp(np.ascontiguousarray(pixels, np.float32), linear=linear, centre=centre)


def as_bands(picture: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(picture, np.float32)).transpose(2, 0, 1)[::-1]


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Give the array that an image library would: RGB last, or grey."""
    return np.dstack(pixels[::-1].clip(0, 255).round()).astype(np.uint8).squeeze()


def resized(pixels: np.ndarray, factor: float) -> np.ndarray:
    size = [max(round(side * factor), 8) for side in pixels.shape[:0:-1]]
    planes = (Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in pixels)
    return np.stack([plane.resize(size, Image.Resampling.BICUBIC) for plane in planes])


def border(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1]], axis=1)


def unstretched(pixels: np.ndarray, strength: float) -> np.ndarray:
    """Take off the sky and undo an asinh stretch (Lupton et al. 2004)."""
    edge = np.sort(border(pixels))
    pixels = pixels - edge[:, edge.shape[1] * 2 // 5, None, None]
    level = np.abs(pixels.mean(axis=0)) * np.float32(strength / 255) + 1e-6
    return pixels * (np.sinh(level) / level)


def stretched(light: np.ndarray, strength: float) -> np.ndarray:
    level = np.abs(light.mean(axis=0)) * np.float32(strength / 255) + 1e-6
    return light * (np.arcsinh(level) / level)


def like_skyserver(efigi: np.ndarray) -> np.ndarray:
    """Give an EFIGI picture the mean tint and contrast that SkyServer gives the same galaxies."""
    return (1.5 * stretched(unstretched(efigi, 0) * per_band(0.76, 1, 1.14), 2.5)).clip(-20, 255)


def noise(shape: tuple[int, ...], rng: Random, grain: float = 0) -> np.ndarray:
    """Give noise of unit spread, correlated over ``grain`` pixels."""
    values = rng.standard_normal(shape, np.float32)
    if grain < 0.4:
        return values
    values = gaussian_filter(values, (0, grain, grain), truncate=2.5)
    return values / values.std()


def padded(pixels: np.ndarray, factor: float, rng: Random) -> np.ndarray:
    """Widen the field with sky like that at the edges."""
    edge, margin = border(pixels), round(pixels.shape[1] * (factor - 1) / 2)
    wide = noise((len(pixels), *(side + 2 * margin for side in pixels.shape[1:])), rng)
    wide = wide * per_band(*np.median(np.abs(np.diff(edge)), axis=1))
    wide += per_band(*np.median(edge, axis=1))
    wide[:, margin:-margin, margin:-margin] = pixels
    return wide


def deepened(pixels: np.ndarray, rng: Random) -> np.ndarray:
    """Smooth away the noise of the outskirts and of the colours, and often pale the colours."""
    edge = border(pixels)
    sky, spread = per_band(*np.median(edge, axis=1)), np.abs(np.diff(edge.mean(axis=0))).mean()
    smooth = gaussian_filter(pixels - sky, (0, 1.3, 1.3), truncate=2.5)
    level = smooth.mean(axis=0)
    signal = (level / (spread + 0.3)) ** 2
    detail = (pixels.mean(axis=0) - sky.mean() - level) * signal / (signal + 9)
    colour = (smooth - level) * rng.uniform(0.55, 1.1)
    return sky + (level + colour) * signal / (signal + 0.7) + detail


def cropped(stamp: Stamp, rng: Random) -> Stamp:
    """Cut away some of a simulation's wide sky."""
    cut = round(min(stamp.pixels.shape[1:]) * rng.uniform(0.08, 0.24))
    return as_stamp(stamp.pixels[:, cut:-cut, cut:-cut], linear=stamp.linear)


def faint(stamp: Stamp, rng: Random) -> Stamp:
    """Add noise in proportion to the galaxy's flux, so that noise is no sign of a dim disc."""
    side = min(stamp.pixels.shape[1:])
    flux = stamp.pixels[:, side // 3 : -side // 3, side // 3 : -side // 3].sum(axis=(1, 2)).mean()
    spread = abs(flux) / (0.25 * side * between(rng, 20, 200))
    return as_stamp(stamp.pixels + noise(stamp.pixels.shape, rng) * spread, linear=True)


def scene(pixels: np.ndarray, radius: float, wanted: float, rng: Random) -> np.ndarray:
    """Give a picture's light, shrunk to the ``wanted`` radius, in a wide field."""
    light = unstretched(pixels, STRETCH + rng.uniform(-0.8, 1.2))
    light = resized(light, wanted / radius) if wanted < radius else light
    margin = round(max(wanted * rng.uniform(1.6, 2.3), 20) - min(light.shape[1:]) / 2)
    if margin > 0:  # the outskirts fade away beyond the old edge
        light = np.pad(light, ((0, 0), (margin, margin), (margin, margin)), "symmetric")
        for axis in 1, 2:
            steps = np.arange(light.shape[axis], dtype=np.float32)
            beyond = (margin - np.minimum(steps, steps[::-1])).clip(0)
            light *= np.expand_dims(np.exp(-beyond / (0.12 * wanted)), 2 - axis)
    return light


def observed(light: np.ndarray, seeing: float, stars: float, rng: Random) -> np.ndarray:
    """Add about so many field stars, and blur by a PSF with wings; ``seeing`` is its sigma."""
    count, (bands, height, width) = rng.poisson(stars), light.shape
    y, x = rng.integers(height, size=count), rng.integers(width, size=count)
    fluxes = 150 * (seeing**2 + 0.3) * rng.uniform(0.003, 1, count) ** -1.1
    colours = np.exp(np.outer([-1, 0, 0.6] if bands == 3 else [0], rng.normal(0.2, 0.3, count)))
    light = light.copy()
    light[:, y, x] += fluxes * colours * (np.hypot(y - height / 2, x - width / 2) > 3 + 4 * seeing)
    core = gaussian_filter(light, (0, seeing, seeing), truncate=3)
    if bands == 3:
        return core
    return 0.85 * core + 0.15 * gaussian_filter(core, (0, 2 * seeing, 2 * seeing), truncate=2.5)


def distant(pixels: np.ndarray, radius: float, rng: Random) -> Stamp:
    """As SkyServer shows a galaxy out to a redshift of 0.2."""
    wanted, redshift = min(between(rng, 5, 20), radius), rng.uniform(0, 0.2)
    light = observed(scene(pixels, radius, wanted, rng), rng.uniform(0.8, 1.5), 0.5, rng)
    tilt = rng.normal(_REDDENING * redshift * 0.7, 0.06) * per_band(-1, 0, 0.3)
    light *= np.exp(tilt + rng.normal(-redshift, 0.25))
    light += noise(light.shape, rng) * between(rng, 2, 8)
    shown = stretched(light, STRETCH) + rng.uniform(0, 6)
    return as_picture(resized(shown, rng.uniform(1.5, 3)) if rng.random() < 0.6 else shown, rng)


def deep_survey(
    pixels: np.ndarray, radius: float, rng: Random, quality: Quality = ORDINARY
) -> Stamp:
    """In the grz colours and hard stretch of the Legacy Surveys' viewer."""
    wanted = quality.radius(between(rng, 8, 1.4 * WORKING_RADIUS), radius)
    light = scene(pixels, radius, wanted, rng)
    light = observed(light, quality.blur * between(rng, 0.35, 1.3), between(rng, 1, 30), rng)
    light[2] += rng.uniform(0, 0.25) * (light[2] - light[0])  # z lies further from r than i does
    light *= per_band(*np.exp(rng.normal((0.13, 0, -0.08), 0.05))) * between(rng, 0.002, 0.0055)
    light += 0.03 + noise(light.shape, rng) * quality.noise * between(rng, 0.001, 0.015)
    grey = np.maximum(light.mean(axis=0), 1e-6)
    return as_picture(255 * light * np.arcsinh(20 * grey) / (20**0.5 * grey), rng)


def any_display(pixels: np.ndarray, radius: float, rng: Random) -> Stamp:
    """With any stretch, exposure, tint and saturation."""
    wanted = min(between(rng, 10, 2 * WORKING_RADIUS), WORKING_RADIUS, radius)
    light = scene(pixels, radius, wanted, rng)
    light = observed(light, between(rng, 0.35, 1.3), between(rng, 0.3, 80), rng)
    gains = rng.normal(0, 0.15) * per_band(-1, 0, 0.5) + per_band(*rng.normal(0, 0.05, 3))
    light = light * np.exp(gains + rng.normal(0.2, 0.5))
    light += noise(light.shape, rng, rng.uniform(0, 0.9)) * between(rng, 0.5, 10)
    return as_picture(display(light, rng), rng, grey=0.25)


def display(light: np.ndarray, rng: Random) -> np.ndarray:
    strength = STRETCH * between(rng, 0.3, 5)
    pixels = stretched(light, strength) * np.float32(strength / np.arcsinh(22 * strength))
    if rng.random() < 0.4:
        pixels = 255 * np.tanh(pixels * np.float32(between(rng, 1, 2.5) / 255))
    grey = pixels.mean(axis=0)
    return grey + (pixels - grey) * between(rng, 0.5, 1.7) + max(rng.uniform(-30, 40), -12)


def thumbnail(pixels: np.ndarray, radius: float, rng: Random) -> Stamp:
    """Shrunk, cropped or padded as it stands, as users do."""
    wanted = min(between(rng, 8, 2 * WORKING_RADIUS), WORKING_RADIUS, radius)
    pixels = resized(pixels, wanted / radius)
    cut = round(min(pixels.shape[1:]) / 2 - wanted * rng.uniform(0.6, 1.3))
    if rng.random() < 0.6:
        pixels = padded(pixels, rng.uniform(1.3, 1.8), rng)
    elif cut > 0:
        pixels = pixels[:, cut:-cut, cut:-cut]
    return as_picture(pixels, rng, grey=0.15)


def ccd(pixels: np.ndarray, radius: float, rng: Random, quality: Quality = ORDINARY) -> Stamp:
    """As a linear image, in one band or three."""
    wanted = quality.radius(between(rng, 6, 2 * WORKING_RADIUS), radius)
    if rng.random() < 0.75:
        return _exposed(_one_band(scene(pixels, radius, wanted, rng), rng), rng, quality)
    return _exposed(scene(pixels, radius, wanted, rng), rng, quality)


def _one_band(light: np.ndarray, rng: Random) -> np.ndarray:
    return np.tensordot(rng.dirichlet((0.7, 1.2, 0.7)).astype(np.float32), light, 1)[None]


def _exposed(light: np.ndarray, rng: Random, quality: Quality) -> Stamp:
    light = observed(light, quality.blur * between(rng, 0.35, 1.7), between(rng, 0.3, 10), rng)
    light += noise(light.shape, rng, rng.uniform(0, 0.7)) * quality.noise * between(rng, 0.7, 20)
    return as_stamp(light, linear=True)


def plate(pixels: np.ndarray, radius: float, rng: Random, quality: Quality = ORDINARY) -> Stamp:
    """As a scan of a photographic plate, whose density saturates; files call it linear."""
    wanted = quality.radius(between(rng, 14, 2 * WORKING_RADIUS), radius)
    light = _one_band(scene(pixels, radius, wanted, rng), rng)
    light = observed(light, quality.blur * between(rng, 0.4, 1.3), between(rng, 1, 25), rng)
    exposure = np.log1p(np.maximum(light / between(rng, 120, 600), -0.5))
    density = np.tanh(exposure * between(rng, 0.4, 1.5))
    density += (
        noise(light.shape, rng, rng.uniform(0, 0.8)) * quality.noise * between(rng, 0.003, 0.035)
    )
    if rng.random() < 0.15:
        return as_picture(230 * density + 20, rng)
    return as_stamp(density, linear=True)


def infrared(pixels: np.ndarray, radius: float, rng: Random, quality: Quality = ORDINARY) -> Stamp:
    """In the light of old stars: shallow and sharp like 2MASS, or deep and blurred like WISE."""
    wanted = quality.radius(between(rng, 18, 2 * WORKING_RADIUS), radius)
    light = scene(pixels, radius, wanted, rng)
    blue, red = gaussian_filter(light[::2], (0, 0.8, 0.8), truncate=2).clip(0) + 15
    light = light[1:].mean(axis=0, keepdims=True) * (red / blue).clip(0.4, 2) ** rng.uniform(0, 1.3)
    if rng.random() < 0.5:
        light = observed(light, quality.blur * between(rng, 0.5, 1.4), between(rng, 0.5, 8), rng)
        light += noise(light.shape, rng, rng.uniform(0, 0.9)) * quality.noise * between(rng, 6, 60)
    else:
        seeing = quality.blur * between(rng, 0.8, 3.2)
        light = observed(light, seeing, between(rng, 3, 60), rng)
        light += noise(light.shape, rng, 0.7 * seeing) * quality.noise * between(rng, 0.7, 7)
    return as_stamp(light, linear=True)


def as_picture(pixels: np.ndarray, rng: Random, grey: float = 0.05) -> Stamp:
    picture = Image.fromarray(as_bytes(pixels))
    if rng.random() < grey:
        picture = picture.convert("L")
    if rng.random() < 0.5:
        file = io.BytesIO()
        picture.save(file, "jpeg", quality=int(rng.integers(70, 96)))
        picture = Image.open(file)
    return as_stamp(as_bands(picture))
