"""Which measures can be trusted, and why the others cannot."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...arrays import Array
from ...flags import Flag
from ...io.images import BadImage, Stamp
from .columns import DETAILS, DISC, FITS, SHAPE, SIZES, TEXTURE
from .detection import mirrored
from .galaxy import Galaxy, measure
from .geometry import Ellipse
from .petrosian import CurveOfGrowth

__all__ = ["assess"]

Doubt = tuple[Flag, Iterable[str]]

_FINE = (*TEXTURE, *DISC, *DETAILS)
#: The share of the Petrosian flux that may be filled in, for the fine measures and for any.
_FILLED = (0.15, 0.3)
#: In pixels of r50.
_LEAST_R50, _LEAST_FINE_R50, _LARGEST_STAR = 1.2, 2.0, 4.0
#: Per pixel (Lotz et al. 2004), and for the whole Petrosian flux.
_LEAST_SIGNAL, _LEAST_TOTAL_SIGNAL = 2.0, 10.0
_LEAST_DISC_RATIO = 0.4


def assess(stamp: Stamp, detailed: bool) -> tuple[Galaxy, dict[str, float], Flag]:
    """Measure a stamp; give also the measures that stand, and why any others do not."""
    if not stamp.linear:
        raise BadImage(Flag.NOT_LINEAR, "it is a stretched picture. Give the FITS image")
    with np.errstate(all="ignore"):  # a measure that is not finite is left out
        galaxy = measure(stamp, detailed)
        doubts = [*_source(galaxy, stamp.psf), *_gaps(galaxy), *_models(galaxy)]
    values = {name: float(value) for name, value in galaxy.values.items() if np.isfinite(value)}
    flags = Flag(0)
    for flag, names in doubts:
        if doubted := values.keys() & names:
            flags |= flag
            values = {name: value for name, value in values.items() if name not in doubted}
    return galaxy, values, flags


def _source(galaxy: Galaxy, psf: Array | None) -> Iterator[Doubt]:
    values = galaxy.values
    area = np.pi * (2 * values["petro_radius"]) ** 2
    flux = values["petro_flux"] / galaxy.scene.unit
    error = galaxy.scene.noise * np.sqrt(area) / flux
    if not 0 <= error < 1 / _LEAST_TOTAL_SIGNAL:
        yield Flag.LOW_SIGNAL, values.keys() - {"signal_to_noise"}
    if _core(galaxy) < 0.2:  # a hollow middle: it lies between sources
        yield Flag.CROWDED, values
    if _is_starlike(galaxy, psf, error):
        yield Flag.NOT_A_GALAXY, values
    if values["r50"] < _LEAST_R50:
        yield Flag.UNRESOLVED, values
    if values["r50"] < _LEAST_FINE_R50:
        yield Flag.UNRESOLVED, (*_FINE, "concentration", "concentration_cas", "r20")
    if not values.get("signal_to_noise", 0) >= _LEAST_SIGNAL:
        yield Flag.LOW_SIGNAL, _FINE


def _core(galaxy: Galaxy) -> float:
    """The share of the light inside r50 that is inside half of it."""
    r50 = galaxy.values["r50"]
    return float(galaxy.growth.within(r50 / 2) / galaxy.growth.within(r50))


def _is_starlike(galaxy: Galaxy, psf: Array | None, error: float) -> bool:
    r50 = galaxy.values["r50"]
    if psf is not None:
        height, width = psf.shape
        star = CurveOfGrowth.exact(psf, (width - 1) / 2, (height - 1) / 2, 2 * max(psf.shape))
        return r50 < 1.1 * star.radius_of(0.5, 2 * galaxy.values["petro_radius"])
    # Seeing leaves a flat core: 0.32 for a Gaussian, against 0.41 for an exponential disc.
    is_flat = _core(galaxy) < 0.353 + error / 2
    return bool(r50 < _LARGEST_STAR and galaxy.shape.ratio > 0.75 and is_flat)


def _gaps(galaxy: Galaxy) -> Iterator[Doubt]:
    cutout, shape, radius = galaxy.cutout, galaxy.shape, galaxy.values["petro_radius"]
    radii = Ellipse(shape.x, shape.y).radii(cutout.light.shape)
    aperture = radii < 2 * radius
    ring = aperture & (radii > 0.8 * radius) & (radii < 1.25 * radius)
    flux = cutout.light[aperture].sum()
    for flag, gap in cutout.gaps.items():
        share = cutout.light[gap & aperture].sum() / flux
        # A neighbour hides a patch, but past the edge even the profile is unknown.
        share *= 2 if flag is Flag.TRUNCATED else 1
        if share > _FILLED[1] or gap[ring].mean() > 0.6:
            yield flag, galaxy.values
        if share > _FILLED[0]:  # and if no profile fits the rest, it may not be one galaxy
            yield flag, _FINE if galaxy.fits["sersic"].converged else galaxy.values
        if gap[radii < 1.5].mean() > 0.5:  # nothing can stand in for the nucleus
            yield flag, (*_FINE, *SIZES, *FITS)
    beyond = cutout.gaps[Flag.TRUNCATED]
    if (beyond & mirrored(beyond, shape.x, shape.y, True))[aperture].mean() > 0.4:
        yield Flag.TRUNCATED, galaxy.values.keys() - SHAPE.keys()
    # Where the galaxy fills the image, the sky rests on extrapolating its profile.
    if galaxy.wings > 0.3 * cutout.light[ring].mean():
        yield Flag.TRUNCATED, galaxy.values.keys() - SHAPE.keys()
    in_scene = Ellipse(
        shape.x + cutout.origin[0], shape.y + cutout.origin[1], shape.ratio, shape.angle
    )
    sky = galaxy.scene.sky
    if in_scene.radii(sky.shape)[sky].mean() < 1.7 * galaxy.major:
        yield Flag.TRUNCATED, galaxy.values.keys() - SHAPE.keys()


def _models(galaxy: Galaxy) -> Iterator[Doubt]:
    for name, fit in galaxy.fits.items():
        if not fit.converged:
            yield Flag.FIT_FAILED, [column for column in FITS if column.startswith(name)]
    if galaxy.shape.ratio < _LEAST_DISC_RATIO:
        yield Flag.EDGE_ON, ("bar_strength", "pitch_angle", "arm_count")
