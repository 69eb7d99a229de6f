"""Stars cut from real fields; and simulated stars, clusters and smooth galaxies."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter
from scipy.signal import fftconvolve

from astro_morphnet.features.image.sampling import Outline, Pyramid, ring_medians
from astro_morphnet.io.images import Stamp

from . import telescopes
from .telescopes import Random, between

_RADII = np.geomspace(0.5, 24, 30, dtype=np.float32)


def field_stars(stamp: Stamp, galaxy: Outline | None, most: int) -> list[np.ndarray]:
    """Cut out the bright, round, sharp-edged sources that lie well away from the galaxy."""
    grey = stamp.pixels.mean(axis=0)
    grey = grey - np.median(grey[::4, ::4])
    bright = 60 * np.median(np.abs(grey[::4, ::4])) if stamp.linear else 165
    smooth, pyramid, found = gaussian_filter(grey, 1.5, truncate=2), Pyramid(grey[None]), []
    for y, x in np.argwhere((grey > bright) & (smooth == maximum_filter(smooth, 9))):
        if galaxy and np.hypot(x - galaxy.x, y - galaxy.y) < 1.6 * galaxy.radius:
            continue
        rings = pyramid.sample(Outline(x, y, 1), _RADII, 16, at_most=1)[0] / grey[y, x]
        profile = np.minimum.accumulate(ring_medians(rings))
        half, faint = np.interp([-0.5, -0.15], -profile, _RADII)
        round_ = rings[np.searchsorted(_RADII, half).clip(0, len(_RADII) - 1)].std() < 0.11
        sharp = half > 0.54 * faint and half < (2.2 if stamp.linear else 10)
        reach = int(np.clip(5 * faint, 20, 64))
        if round_ and sharp and reach <= min(x, y, grey.shape[1] - x - 1, len(grey) - y - 1):
            found.append(stamp.pixels[:, y - reach : y + reach + 1, x - reach : x + reach + 1])
    return found[:most]


def _axes(size: int, rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Give each pixel's distance from about the middle, along and across a random direction."""
    y, x = np.indices((size, size)) - size / 2 + rng.random((2, 1, 1))
    angle = rng.uniform(0, np.pi)
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _psf(size: int, width: float, rng: Random) -> np.ndarray:
    """Moffat's profile with a halo and spikes, and sometimes a space telescope's ring."""
    (along, across), beta = _axes(size, rng), between(rng, 2, 10)
    distance = np.hypot(along, across * (1 + abs(rng.normal(0, 0.08)))) / width
    light = (1 + 4 * (2 ** (1 / beta) - 1) * distance**2) ** -beta
    light += between(rng, 1e-4, 0.02) * (1 + distance**2) ** -1.5
    nearest_axis = np.minimum(np.abs(along), np.abs(across)) / width
    light += between(rng, 1e-5, 0.004) * np.exp(-4 * nearest_axis**2) / (1 + distance**2 / 4)
    if rng.random() < 0.2:
        lobes = 1 + rng.uniform(0, 0.5) * np.cos(rng.choice((3, 4, 6)) * np.arctan2(along, across))
        light += between(rng, 0.01, 0.07) * lobes * np.exp(-8 * (distance - 1.6) ** 2)
    return light


def star(rng: Random) -> Stamp:
    """Sharp or magnified, faint or saturated."""
    width = between(rng, 2, 8) if rng.random() < 0.85 else between(rng, 8, 16)
    light = _psf(round(np.clip(width * rng.uniform(8, 20), 40, 110)), width, rng)
    return _shown(np.minimum(light * between(rng, 100, 3e3 if width > 8 else 3e5), 6e4), rng)


def smooth_galaxy(rng: Random) -> Stamp:
    """A resolved Sersic profile, so that being simulated is no sign of being a star."""
    width, index = between(rng, 1.5, 5), between(rng, 0.6, 6)
    radius, ratio = width * between(rng, 0.8, 4), min(rng.uniform(0.3, 1.2), 1)
    along, across = _axes(round(np.clip(radius * rng.uniform(6, 14), 40, 110)), rng)
    distance = np.hypot(np.hypot(along, across / ratio), 0.3) / radius
    profile = np.exp(-(2 * index - 1 / 3) * distance ** (1 / index))
    light = fftconvolve(profile, _psf(25, width, rng), "same")
    return _shown(light / light.max() * between(rng, 60, 2e4), rng)


def cluster(rng: Random) -> Stamp:
    """Stars drawn from Plummer's profile, over the glow of those too faint to see."""
    size, count, core = 128, round(between(rng, 150, 6000)), between(rng, 5, 22)
    radii, angles = core / np.sqrt(1 / rng.random(count) - 1), rng.uniform(0, 7, count)
    y, x = size / 2 + radii * np.array([np.sin(angles), np.cos(angles)])
    fluxes = rng.uniform(0.01, 1, count) ** -1.0
    light = np.histogram2d(y, x, size, [(0, size)] * 2, weights=fluxes)[0]
    light = gaussian_filter(light, between(rng, 0.4, 0.9))
    glow = (1 + (np.hypot(*_axes(size, rng)) / core) ** 2) ** -2
    light += glow * rng.uniform(0, 1) * fluxes.sum() / glow.sum()
    return _shown(light / np.quantile(light, 0.995) * between(rng, 300, 5000), rng, linear=0.2)


def _shown(light: np.ndarray, rng: Random, linear: float = 0.55) -> Stamp:
    """Give a simulated source a colour, neighbours and noise, as a linear image or a picture."""
    pixels = light.astype(np.float32) * np.exp(
        rng.normal(0.15, 0.25) * telescopes.per_band(-1, 0, 0.6)
    )
    is_linear = rng.random() < linear
    if is_linear and rng.random() < 0.75:
        pixels = pixels[1:2]
    if rng.random() < 0.4:
        pixels += telescopes.observed(0 * pixels, between(rng, 0.6, 2), between(rng, 1, 15), rng)
    pixels += telescopes.noise(pixels.shape, rng, rng.uniform(0, 0.8)) * between(rng, 0.7, 12)
    if is_linear:
        return telescopes.as_stamp(pixels, linear=True)
    return telescopes.as_picture(telescopes.display(pixels, rng), rng, grey=0.2)
