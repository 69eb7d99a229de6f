"""Measure one galaxy."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays import Array
from ...flags import Flag
from ...io.images import BadImage, Stamp
from . import indices
from .columns import HARMONICS, OCTANTS
from .disc import Disc, bar_and_arms
from .geometry import Ellipse
from .petrosian import ETA, CurveOfGrowth
from .scene import Cutout, Scene, cut_out, find_scene
from .sersic import Cells, Fit, bulge_to_total, fit_profiles, light_in_sky

__all__ = ["Galaxy", "measure"]


@dataclass
class Galaxy:
    """Every measure, trusted or not, and what it was made from.

    Attributes
    ----------
    shape
        The centre of least asymmetry and the outer isophotes' shape, in the cutout's pixels.
    major
        The Petrosian radius along the major axis.
    wings
        The light that the Sersic fit puts where the sky was measured.
    """

    scene: Scene
    cutout: Cutout
    shape: Ellipse
    major: float
    growth: CurveOfGrowth
    fits: dict[str, Fit]
    wings: float
    values: dict[str, float] = field(default_factory=dict)


def measure(stamp: Stamp, detailed: bool) -> Galaxy:
    """Measure a stamp's middle band, or raise `BadImage` if it has nothing to measure."""
    scene = find_scene(stamp)
    usable = scene.usable
    shape = _outer_shape(scene, _rough_radius(scene, usable, scene.outline)[1])
    rough, major = _rough_radius(scene, usable, shape)
    cells = Cells(scene, shape, max(2 * major, 8), stamp.psf)
    if len(cells.values) < 20:
        raise BadImage(Flag.UNRESOLVED, "the galaxy covers too few good pixels")
    fits = fit_profiles(cells, shape, rough, major)
    sersic = fits["sersic"].parts[0]
    wings = light_in_sky(scene, sersic) if fits["sersic"].converged else 0.0
    as_fitted, scene = scene, replace(scene, light=scene.light + np.float32(wings))
    if wings > 1e-3 * rough.within(major) / (shape.ratio * major**2):
        major = _rough_radius(scene, usable, shape)[1]
    radius = _rough_radius(scene, usable, Ellipse(shape.x, shape.y))[1]

    if (
        fits["sersic"].converged
        and math.hypot(sersic.shape.x - shape.x, sersic.shape.y - shape.y) < 1
    ):
        shape = replace(shape, x=sersic.shape.x, y=sersic.shape.y)
    half = int(max(2.3 * radius, 1.8 * major)) + 6
    cutout = cut_out(scene, shape, half)
    x, y = shape.x - cutout.origin[0], shape.y - cutout.origin[1]
    asymmetry, x, y = indices.asymmetry(cutout, x, y, radius, scene.noise)
    growth = CurveOfGrowth.exact(cutout.light, x, y, half)
    galaxy = Galaxy(scene, cutout, replace(shape, x=x, y=y), major, growth, fits, wings)
    if math.isnan(radius := growth.petrosian_radius()):
        raise _no_radius(scene, growth)
    disc = Disc(cutout.light, galaxy.shape, major)
    galaxy.values = {"petro_radius": radius, "asymmetry": asymmetry}
    galaxy.values |= _sizes(galaxy, radius) | _texture(galaxy, radius) | _shape(galaxy, disc)
    if detailed:
        share = bulge_to_total(as_fitted, shape, cells.reach, stamp.psf, fits)
        galaxy.values |= bar_and_arms(disc) | {"bulge_to_total": share}
    return galaxy


def _rough_radius(scene: Scene, usable: Array, shape: Ellipse) -> tuple[CurveOfGrowth, float]:
    growth = CurveOfGrowth.rough(scene.light, usable, shape)
    radius = growth.petrosian_radius()
    if not growth.within(2 * radius) > 0:
        raise _no_radius(scene, growth)
    return growth, radius


def _no_radius(scene: Scene, growth: CurveOfGrowth) -> BadImage:
    if scene.smooth[scene.source].max(initial=0) < 3:
        return BadImage(Flag.LOW_SIGNAL, "the galaxy is too faint to have a Petrosian radius")
    if np.count_nonzero(scene.source) < 50 or (growth.ratios()[1][:2] < ETA).all():
        return BadImage(Flag.UNRESOLVED, "the source is too small to have a Petrosian radius")
    if np.count_nonzero(scene.neighbours) > np.count_nonzero(scene.source):
        return BadImage(Flag.CROWDED, "neighbours hide the galaxy's Petrosian radius")
    return BadImage(Flag.TRUNCATED, "the galaxy's Petrosian radius is off the image")


def _outer_shape(scene: Scene, radius: float) -> Ellipse:
    """Give the shape of the isophotes outside ``radius``, which a bar or bulge does not sway."""
    outline = scene.outline
    cutout = cut_out(replace(scene, light=scene.smooth), outline, int(2.5 * radius) + 3)
    local = replace(outline, x=outline.x - cutout.origin[0], y=outline.y - cutout.origin[1])
    radii = local.radii(cutout.light.shape)
    level = float(cutout.light[np.abs(radii - radius) < 0.1 * radius + 1].mean())
    floor = max(0.25 * level, 0.6)
    light = np.clip(cutout.light - floor, 0, max(level - floor, floor)) * (radii < 2.5 * radius)
    return replace(Ellipse.of_light(light, local.x, local.y), x=outline.x, y=outline.y)


def _sizes(galaxy: Galaxy, radius: float) -> dict[str, float]:
    growth, narrow = galaxy.growth, indices.APERTURE * radius
    sizes = {f"r{share}": growth.radius_of(share / 100, 2 * radius) for share in (20, 50, 80, 90)}
    return sizes | {
        "petro_flux": float(growth.within(2 * radius)) * galaxy.scene.unit,
        "concentration": 5 * np.log10(np.divide(sizes["r80"], sizes["r20"])),
        "concentration_cas": 5
        * np.log10(np.divide(growth.radius_of(0.8, narrow), growth.radius_of(0.2, narrow))),
    }


def _texture(galaxy: Galaxy, radius: float) -> dict[str, float]:
    cutout, shape = galaxy.cutout, galaxy.shape
    radii = Ellipse(shape.x, shape.y).radii(cutout.light.shape)
    values = {"smoothness": indices.smoothness(cutout, galaxy.scene, radii, radius)}
    pixels = indices.gini_pixels(cutout.light, shape, galaxy.major)
    if len(light := cutout.light[pixels]) > 1:
        values |= {"gini": indices.gini(light), "m20": indices.m20(cutout.light, pixels)}
        values["signal_to_noise"] = float(light.mean()) / max(galaxy.scene.noise, 1e-3)
    return values


def _shape(galaxy: Galaxy, disc: Disc) -> dict[str, float]:
    angle = (math.degrees(galaxy.shape.angle) - 90) % 180
    values = {"axis_ratio": galaxy.shape.ratio, "position_angle": angle}
    for name, fit in galaxy.fits.items():
        part = fit.parts[0]
        values[f"{name}_radius"], values[f"{name}_axis_ratio"] = part.radius, part.shape.ratio
        values[f"{name}_flux"], values[f"{name}_misfit"] = part.flux * galaxy.scene.unit, fit.misfit
    values["sersic_n"] = galaxy.fits["sersic"].parts[0].index
    slopes = disc.octant_slopes()
    values |= zip(OCTANTS, slopes, strict=True)
    values |= {"octant_slope_mean": slopes.mean(), "octant_slope_scatter": slopes.std()}
    return values | dict(zip(HARMONICS, disc.harmonics(), strict=True))
