"""Features from quantities. Arithmetic only: no names, units or tables."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...arrays import Array

#: Nearer than this, a galaxy's own motion makes its redshift a poor distance; it is put here,
#: at the distance of the Virgo cluster.
NEAREST_REDSHIFT = 0.004
#: The half-light radius of a star in SDSS, in arcsec.
SEEING_RADIUS = 0.7

_HUBBLE_DISTANCE_KPC = 299792.458 / 70 * 1000


def luminosity_distance(redshift: Array) -> Array:
    """In kpc, for H0 = 70 and a flat universe with Omega_m = 0.3; within 0.3% to z = 0.5.

    A series, because importing astropy.cosmology takes longer than typing a small table.
    """
    redshift = np.clip(redshift, NEAREST_REDSHIFT, 1)
    return _HUBBLE_DISTANCE_KPC * redshift * (1 + redshift * (0.775 - 0.255 * redshift))


@dataclass(frozen=True)
class Feature:
    """Each formula's parameters name what it needs; a row takes the first that it can."""

    description: str
    formulae: tuple[Callable[..., Array], ...]


def _feature(description: str, *formulae: Callable[..., Array]) -> Feature:
    return Feature(description, formulae)


# A formula may use the features above it.
FEATURES = {
    "cat_u_g": _feature("u - g", lambda mag_u, mag_g: mag_u - mag_g, lambda u_g: u_g),
    "cat_g_r": _feature("g - r", lambda mag_g, mag_r: mag_g - mag_r, lambda g_r: g_r),
    "cat_r_i": _feature("r - i", lambda mag_r, mag_i: mag_r - mag_i, lambda r_i: r_i),
    "cat_i_z": _feature("i - z", lambda mag_i, mag_z: mag_i - mag_z, lambda i_z: i_z),
    "cat_u_r": _feature(
        "u - r",
        lambda cat_u_g, cat_g_r: cat_u_g + cat_g_r,
        lambda mag_u, mag_r: mag_u - mag_r,
        lambda u_r: u_r,
    ),
    "cat_g_i": _feature(
        "g - i",
        lambda cat_g_r, cat_r_i: cat_g_r + cat_r_i,
        lambda mag_g, mag_i: mag_g - mag_i,
        lambda g_i: g_i,
    ),
    "cat_r": _feature(
        "r magnitude, or its estimate from another band",
        lambda mag_r: mag_r,
        lambda mag_i: mag_i + 0.38,
        lambda mag_g: mag_g - 0.75,
    ),
    "cat_redshift": _feature("redshift", lambda redshift: redshift),
    "cat_log_distance": _feature(
        "log10 of the luminosity distance in kpc",
        lambda cat_redshift: np.log10(luminosity_distance(cat_redshift)),
    ),
    "cat_absolute_r": _feature(
        "absolute r magnitude, without K-correction",
        lambda cat_r, cat_log_distance: cat_r - 5 * cat_log_distance - 10,
    ),
    "cat_r50_over_r90": _feature(
        "inverse concentration, R50 / R90",
        lambda r50, r90: r50 / r90,
        lambda r90_over_r50: 1 / r90_over_r50,
        lambda r50_over_r90: r50_over_r90,
        lambda elliptical_r50, elliptical_r90: elliptical_r50 / elliptical_r90,
    ),
    "cat_dev_misfit": _feature(
        "log10(1 - ln L) of the de Vaucouleurs fit", lambda lnl_dev: np.log10(1 - lnl_dev)
    ),
    "cat_exp_misfit": _feature(
        "log10(1 - ln L) of the exponential fit", lambda lnl_exp: np.log10(1 - lnl_exp)
    ),
    "cat_profile_contrast": _feature(
        "from -1 (exponential fits better) to 1 (de Vaucouleurs fits better)",
        lambda lnl_dev, lnl_exp: (lnl_dev - lnl_exp) / (1 + np.abs(lnl_dev) + np.abs(lnl_exp)),
    ),
    "cat_frac_dev": _feature(
        "de Vaucouleurs share of the composite fit", lambda frac_dev: frac_dev
    ),
    "cat_log_sersic_n": _feature("log10 of the Sersic index", lambda sersic_n: np.log10(sersic_n)),
    "cat_radius_ratio": _feature(
        "log10 of the de Vaucouleurs over the exponential radius",
        lambda dev_radius, exp_radius: np.log10(dev_radius / exp_radius),
    ),
    "cat_petro_minus_model": _feature(
        "Petrosian minus model r magnitude", lambda petro_minus_model_r: petro_minus_model_r
    ),
    "cat_psf_minus_model": _feature(
        "PSF minus model r magnitude", lambda psf_minus_model_r: psf_minus_model_r
    ),
    # Model magnitudes weigh the centre more, so these measure colour gradients.
    "cat_gradient_u_r": _feature(
        "Petrosian minus model u - r",
        lambda petro_minus_model_u, petro_minus_model_r: petro_minus_model_u - petro_minus_model_r,
    ),
    "cat_gradient_g_r": _feature(
        "Petrosian minus model g - r",
        lambda petro_minus_model_g, petro_minus_model_r: petro_minus_model_g - petro_minus_model_r,
    ),
    "cat_gradient_r_i": _feature(
        "Petrosian minus model r - i",
        lambda petro_minus_model_r, petro_minus_model_i: petro_minus_model_r - petro_minus_model_i,
    ),
    "cat_gradient_i_z": _feature(
        "Petrosian minus model i - z",
        lambda petro_minus_model_i, petro_minus_model_z: petro_minus_model_i - petro_minus_model_z,
    ),
    "cat_axis_ratio": _feature("minor over major axis", lambda axis_ratio: axis_ratio),
    "cat_log_r50": _feature(
        "log10 of the Petrosian half-light radius in arcsec, or of its estimate",
        lambda r50: np.log10(r50),
        lambda elliptical_r50: np.log10(elliptical_r50 / 1.13),
        lambda petro_radius: np.log10(petro_radius / 2.21),
        lambda exp_radius, axis_ratio: np.log10(
            np.hypot(1.12 * exp_radius * axis_ratio**0.35, SEEING_RADIUS)
        ),
    ),
    "cat_surface_brightness": _feature(
        "mean r surface brightness inside R50, in mag per square arcsec",
        lambda cat_r, cat_log_r50: cat_r + 5 * cat_log_r50 + 1.995,
    ),
    "cat_log_size": _feature(
        "log10 of R50 in kpc",
        lambda cat_log_r50, cat_log_distance, cat_redshift: (
            cat_log_r50 + cat_log_distance - 2 * np.log10(1 + cat_redshift) - 5.3144
        ),
    ),
}


@functools.cache
def _needs(formula: Callable[..., Array]) -> tuple[str, ...]:
    return tuple(inspect.signature(formula).parameters)


def derive(quantities: Mapping[str, Array]) -> dict[str, Array]:
    """Compute every feature that the quantities allow."""
    known = dict(quantities)
    with np.errstate(all="ignore"):
        for name, feature in FEATURES.items():
            for formula in _usable(feature, known):
                values = formula(*(known[need] for need in _needs(formula)))
                if name in known:
                    values = np.where(np.isnan(known[name]), values, known[name])
                known[name] = values
    return {name: known[name] for name in FEATURES if name in known}


def trace(sources: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Follow each feature back to the columns that may feed it."""
    known = dict(sources)
    for name, feature in FEATURES.items():
        if formulae := _usable(feature, known):
            needs = [need for formula in formulae for need in _needs(formula)]
            known[name] = tuple(dict.fromkeys(column for need in needs for column in known[need]))
    return {name: known[name] for name in FEATURES if name in known}


def _usable(feature: Feature, known: Iterable[str]) -> list[Callable[..., Array]]:
    return [formula for formula in feature.formulae if set(_needs(formula)) <= set(known)]
