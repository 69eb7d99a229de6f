"""The built-in photometric systems beyond SDSS, under their archives' own column names.

The optical colour terms are from recipes/colour_terms.py. The offsets between apertures, and
from IRAC to WISE, are medians over galaxies measured both ways.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Array
from .sdss import DUSTPEDIA_MARKS, NSA_CORRECTED, NSA_RAW, NSA_VECTOR
from .system import Band, Magnitudes, PhotometricSystem


def _from_ellipticities(e1: Array, e2: Array) -> Array:
    """Give b/a from the Tractor's shape, which is exactly 0 where none was fitted."""
    size = np.hypot(e1, e2)
    return np.where(size > 0, (1 - size) / (1 + size), np.nan)


def _from_moments(xx: Array, yy: Array, xy: Array) -> Array:
    """Give b/a from second moments."""
    difference = np.hypot(xx - yy, 2 * xy)
    return np.sqrt((xx + yy - difference) / (xx + yy + difference))


def _ordered_ratio(first: Array, second: Array) -> Array:
    return np.minimum(first, second) / np.maximum(first, second)


def _antilog(values: Array) -> Array:
    return 10**values


def _dustpedia(name: str) -> Magnitudes:
    return Magnitudes("DustPedia", [name], "Jy", dereddened=True, beside=DUSTPEDIA_MARKS)


def _central(kind: str, names: Sequence[str], **more: Any) -> Magnitudes:
    """Magnitudes of a galaxy's centre. No typed table had any, so their error is a guess."""
    return Magnitudes(kind, names, total=False, type_error=1.0, **more)


def _z0mgs(**offsets: float) -> tuple[Magnitudes, Magnitudes]:
    median = Magnitudes("z0MGS", ["{}_medflux"], "Jy", dereddened=True, offsets=offsets)
    return median, replace(median, kind="z0MGS summed", names=["{}_flux"], beside=["logd25hyp"])


def _ab(system: PhotometricSystem, *bands: str) -> dict[str, Band]:
    """Take another system's bands, for a survey that gives them on the AB scale."""
    return {band: replace(system.bands[band], vega=0.0) for band in bands}


_VELOCITIES = ("radial_velocity", "radvel", "vel_helio", "vhelio", "rvel", "hrv", "vrad", "vopt")
_OPENNGC = ("majax", "minax")

GALEX = PhotometricSystem(
    "GALEX",
    bands={
        "FUV": Band("FUV", 8.24, faintest=23.0),
        "NUV": Band("NUV", 8.2, faintest=23.0),
    },
    magnitudes=(
        # This working file's ultraviolet is fainter than DustPedia's and Karachentsev's.
        *_z0mgs(FUV=-0.5, NUV=-0.45),
        _dustpedia("galex_{}"),
        Magnitudes("total", ("{}_mag", "{}mag", "mag_{}", "galex_{}")),
        Magnitudes("total", ["{}_flux"], "uJy", unless=["nuv_medflux"]),
        Magnitudes("NSA", NSA_CORRECTED, "nanomaggy", dereddened=True),
        Magnitudes("NSA raw", NSA_RAW, "nanomaggy"),
    ),
    vectors=[NSA_VECTOR],
)

WISE = PhotometricSystem(
    "WISE",
    bands={
        "W1": Band("W1", 0.184, vega=2.699, faintest=19.6, spellings=["3.4"]),
        "W2": Band("W2", 0.113, vega=3.339, faintest=19.0, spellings=["4.6"]),
        "W3": Band("W3", 0.024, vega=5.174, faintest=16.9, spellings=["12"]),
        "W4": Band("W4", 0.009, vega=6.620, faintest=14.8, spellings=["22"]),
    },
    magnitudes=(
        *_z0mgs(),
        _dustpedia("wise_{}"),
        # AllWISE scales these apertures from 2MASS's isophote, and so misses some light.
        Magnitudes("elliptical", ["{}gmag"], total=False),
        _central("point-source", ("{}mpro", "{}mag", "{}mpropm")),
    ),
    measures={"velocity": _VELOCITIES},
    pixel_scale=1.375,
)

_S4G = ("c31_1", "c42_1", "sma1_25p5", "ellip1_25p5", "mabs1")
IRAC = PhotometricSystem(
    "Spitzer IRAC",
    bands={
        f"I{channel}": Band(
            *band, spellings=(str(channel), micron, f"ch{channel}", f"irac{channel}")
        )
        for channel, micron, band in (
            (1, "3.6", ("W1", 0.18, -0.06)),
            (2, "4.5", ("W2", 0.13, 0.09)),
            (4, "8.0", ("W3", 0.08, 0.05)),
        )
    },
    magnitudes=(Magnitudes("total", ["mag{}"], plain=True), _dustpedia("spitzer_{}")),
    measures={
        "irac_radius": ["sma1_25p5"],
        "ellipticity": ["ellip1_25p5"],
        "c31": ["c31_1", "c31_2"],
        "c42": ["c42_1", "c42_2"],
        "velocity": _VELOCITIES,
    },
    marks=_S4G,
    unused={"spitzer_5.8": "no model has learnt that band"},
)

_ISOPHOTAL = dict.fromkeys("JHK", -0.13)
TWOMASS = PhotometricSystem(
    "2MASS",
    bands={
        "J": Band("J", 0.72, vega=0.91),
        "H": Band("H", 0.46, vega=1.39),
        "K": Band("K", 0.31, vega=1.85, spellings=["Ks"]),
    },
    magnitudes=(
        Magnitudes("total", ["{}tmag"], dereddened=True),
        Magnitudes("total", ("{}_m_ext", "{}.ext")),
        Magnitudes("total", ["{}t"], beside=("bt", "logd25")),
        Magnitudes("isophotal", ["{}cmag"], dereddened=True, offsets=_ISOPHOTAL),
        Magnitudes("isophotal", ("{}_m_k20fe", "{}.k20e"), offsets=_ISOPHOTAL),
        _dustpedia("2mass_{}"),
        Magnitudes("total", ("{}mag", "{}_mag"), beside=_OPENNGC),
        _central("point-source", ("{}_m", "{}_m_2mass")),
        _central("point-source", ["{}mag"], beside=("qflg", "allwise", "w1mag")),
    ),
    measures={
        "k20_radius": ["r_k20fe", "r.k20e", (_antilog, "riso")],
        "k_total_radius": ["r_ext", "r.ext", (_antilog, "rext")],
        "k20_minus_total": [
            (np.subtract, "kcmag", "ktmag"),
            (np.subtract, "k_m_k20fe", "k_m_ext"),
            (np.subtract, "k.k20e", "k.ext"),
        ],
        "axis_ratio": ["sup_ba", "sb/a", "k_ba", "kb/a"],
        "velocity": _VELOCITIES,
    },
    marks=("r_k20fe", "r.k20e"),
    pixel_scale=1.0,
)

_LOG_D25 = ("logd25", "log_d25", "logd25hyp")
JOHNSON = PhotometricSystem(
    "Johnson-Cousins",
    bands={
        "U": Band("U", 4.334, vega=0.79),
        "B": Band("B", 3.626, vega=-0.09),
        "V": Band("V", 2.742, vega=0.02),
        "R": Band("V", 2.169, 0.085, 0.251, "B-R", vega=0.21),
        "I": Band("I", 1.505, vega=0.45),
    },
    # The compilations' colours, from which the models learnt these bands, are rough. A table with
    # more than B and V is someone's own photometry, which is better taken as SDSS's would be.
    full_bands={
        "U": Band("u", 4.334, 0.094, -0.040, "U-B", vega=0.79),
        "B": Band("g", 3.626, -0.012, -0.374, "B-V", vega=-0.09),
        "R": Band("r", 2.169, 0.024, 0.076, "B-R", vega=0.21),
        "V": Band("r", 2.742, -0.092, -0.221, "B-V", vega=0.02),
        "I": Band("i", 1.505, -0.029, 0.188, "V-I", vega=0.45),
    },
    magnitudes=(
        Magnitudes("total", ("{}t_mag", "{}tmag")),
        Magnitudes("total", ["{}t"], beside=(*_LOG_D25, "r25")),
        Magnitudes("photographic", ["phot_mag"], only="B", beside=["log_d25"]),
        Magnitudes("HyperLeda", ["mag_leda"], only="B"),
        # z0MGS's B is HyperLeda's, less the extinction inside the galaxy as well.
        Magnitudes("z0MGS", ["={}mag"], dereddened=True, offsets={"B": 0.3}, beside=["logd25hyp"]),
    ),
    colours=("{}{}_color_tot", "{}_{}t", "({}_{})t"),
    extinction=["a_{}mag_galactic"],
    measures={
        "d25": [
            *((lambda log: 6 * 10**log, name) for name in _LOG_D25),  # in units of 0.1 arcmin
            (lambda log, _: 6 * 10**log, "d25", "r25"),  # VizieR's RC3
            (lambda holmberg: 60 * holmberg / 1.21, "a26"),
            *("majax [arcmin]", "d25_leda [arcmin]", "d25 [arcmin]"),
        ],
        "axis_ratio": [
            *((lambda log: 10**-log, name) for name in ("logr25", "log_r25", "logr25hyp", "r25")),
            (_ordered_ratio, *_OPENNGC),
            "ba_leda",
        ],
        "ebv": [(lambda b, _: b / 3.626, *pair) for pair in (("ag", "logd25"), ("ab", "a26"))],
        "velocity": [*_VELOCITIES[:6], (lambda speed, _: speed, "v", "logd25"), *_VELOCITIES[6:]],
    },
    described_as=r"johnson|cousins",
    marks=(*_LOG_D25, "majax", "d25_leda", "d25", "a26"),
    unused={
        **dict.fromkeys(
            ("btc", "itc", "ubtc", "bvtc", "bt_mag_corr", "bv_color_tot_corr", "ub_color_tot_corr"),
            "corrected by means of the type",
        ),
        "v-r": "give the magnitudes, or B - V",
    },
)

_LEGACY_MARKS = ("brickid", "brickname", "brick_objid", "ls_id", "mw_transmission_r", "sga_id")
LEGACY = PhotometricSystem(
    "Legacy Surveys",
    bands={
        "g": Band("g", 3.214, -0.016, 0.097, "g-r"),
        "r": Band("r", 2.165, 0.034, 0.058, "g-r"),
        "i": Band("i", 1.592, -0.010, 0.216, "r-i"),
        "z": Band("z", 1.211, -0.010, 0.061, "r-z"),
        **_ab(WISE, "W1", "W2", "W3", "W4"),
    },
    magnitudes=(
        Magnitudes(
            "Siena Galaxy Atlas",
            ("{}_mag_sb26", "{}magsb26", "{}_cog_params_mtot"),
            offsets={"g": -0.035, "r": -0.08, "z": -0.12},
            scatter=0.06,
        ),
        Magnitudes("Tractor", ["flux_{}"], "nanomaggy", unless=("flux_u", "flux_y")),
        Magnitudes("Tractor", ["dered_flux_{}"], "nanomaggy", dereddened=True),
        Magnitudes("Tractor", ["dered_mag_{}"], dereddened=True, beside=_LEGACY_MARKS),
    ),
    transmission=["mw_transmission_{}"],
    measures={
        "sersic_n": ["sersic"],
        "effective_radius": ["shape_r", "shapeexp_r", "shapedev_r", "r_sma50"],
        "axis_ratio": [
            (_from_ellipticities, f"{model}_e1", f"{model}_e2")
            for model in ("shape", "shapeexp", "shapedev")
        ],
        "r26": ["sma_sb26", "smasb26", "radius_sb26", (lambda diameter: 30 * diameter, "d26")],
        "redshift": ["z_leda", "z_phot_median", "z_phot_mean"],
    },
    stars=[(name, "PSF", "DUP", "GPSF") for name in ("type", "morphtype")],
    marks=_LEGACY_MARKS,
    described_as=r"legacy surve|decals",
    pixel_scale=0.262,
    depth=23.4,
)

PS1 = PhotometricSystem(
    "Pan-STARRS",
    bands={
        # g and r are Tonry et al.'s (2012). The templates' terms make g - r 0.02 bluer.
        "g": Band("g", 3.172, 0.014, 0.162, "g-r"),
        "r": Band("r", 2.271, 0.0, 0.008, "g-r"),
        "i": Band("i", 1.682, -0.002, 0.027, "r-i"),
        "z": Band("z", 1.322, -0.030, -0.052, "r-z"),
        "y": Band("z", 1.087, 0.002, 0.136, "r-y"),
    },
    magnitudes=(
        Magnitudes("stack Kron", ["{}kronmag"]),
        Magnitudes("forced Kron", ["{}fmeankronmag"]),
        Magnitudes("mean Kron", ("{}meankronmag", "{}kmag")),
        Magnitudes("Sersic", ["{}sermag"]),
        Magnitudes("PSF", ["{}meanpsfmag"]),
        Magnitudes("PSF", ["{}psfmag"], beside=("rkronmag", "ikronmag")),
        Magnitudes("PSF", ["{}mag"], beside=("rkmag", "ikmag")),
    ),
    measures={"effective_radius": ["{}serradius"], "axis_ratio": ["{}serab"]},
    # The survey's own line between stars and galaxies.
    stars=[
        (lambda psf, kron: psf - kron < 0.05, band + psf, band + kron)
        for band in "ir"
        for psf, kron in (("psfmag", "kronmag"), ("meanpsfmag", "meankronmag"), ("mag", "kmag"))
    ],
    marks=("objinfoflag", "ramean"),
    described_as=r"pan-?starrs|\bps1\b",
    pixel_scale=0.25,
    depth=23.2,
)

DES = PhotometricSystem(
    "DES",
    bands={
        "g": Band("g", 3.186, -0.028, 0.143, "g-r"),
        "r": Band("r", 2.140, 0.033, 0.065, "g-r"),
        "i": Band("i", 1.569, -0.010, 0.219, "r-i"),
        "z": Band("z", 1.196, -0.010, 0.057, "r-z"),
        "y": Band("z", 1.048, 0.009, 0.205, "r-y"),
    },
    magnitudes=(
        Magnitudes("fitted", ("bdf_mag_{}_corrected", "sof_cm_mag_corrected_{}"), dereddened=True),
        Magnitudes("fitted", ("bdf_mag_{}", "sof_cm_mag_{}")),
        Magnitudes("Kron", ["mag_auto_{}_dered"], dereddened=True),
        Magnitudes("Kron", ["mag_auto_{}"], unless=("mag_auto_u", "kids_tile")),
        Magnitudes("PSF", ["wavg_mag_psf_{}"]),
    ),
    measures={
        "r50": ["flux_radius_{} [pix]"],
        "axis_ratio": [(_ordered_ratio, "a_image", "b_image")],
        "redshift": ["dnf_z", "dnf_zmean_sof"],
    },
    stars=[
        *(
            (lambda code: (code == 0) | (code == 1), name)
            for name in ("extended_class_coadd", "ext_mash", "extended_class_mash_sof")
        ),
        *((lambda spread: np.abs(spread) < 0.003, f"spread_model_{band}") for band in "ir"),
        *((lambda score: score > 0.95, f"class_star_{band}") for band in "ir"),
    ],
    marks=["coadd_object_id"],
    described_as=r"\bdes\b|dark energy survey|decam",
    pixel_scale=0.263,
    depth=24.4,
)

HSC = PhotometricSystem(
    "HSC",
    bands={
        "g": Band("g", 3.240, -0.018, 0.122, "g-r"),
        "r": Band("r", 2.276, 0.014, -0.002, "g-r"),
        "i": Band("i", 1.633, -0.008, 0.142, "r-i"),
        "z": Band("z", 1.263, -0.027, 0.005, "r-z"),
        "y": Band("z", 1.075, 0.005, 0.165, "r-y"),
    },
    magnitudes=(
        Magnitudes("cModel", ["{}_cmodel_mag"]),
        Magnitudes("cModel", ["{}_cmodel_flux"], "nJy"),
        Magnitudes("Kron", ["{}_kronflux_mag"]),
        Magnitudes("PSF", ["{}_psfflux_mag"]),
    ),
    extinction=["a_{}"],
    measures={
        "frac_dev": ["{}_cmodel_fracdev"],
        "axis_ratio": [
            (_from_moments, *(f"i_{shape}{pair}" for pair in ("11", "22", "12")))
            for shape in ("cmodel_ellipse_", "sdssshape_shape")
        ],
        "redshift": ["specz_redshift", "photoz_best"],
    },
    stars=[(lambda value: value < 0.5, f"{band}_extendedness_value") for band in "ir"],
    described_as=r"\bhsc\b|hyper suprime",
    pixel_scale=0.168,
    depth=26.0,
)

RUBIN = PhotometricSystem(
    "Rubin",
    bands={
        "u": Band("u", 4.145, 0.064, 0.092, "u-g"),
        "g": Band("g", 3.237, -0.024, 0.120, "g-r"),
        "r": Band("r", 2.273, 0.015, -0.004, "g-r"),
        "i": Band("i", 1.684, 0.001, 0.029, "r-i"),
        "z": Band("z", 1.323, -0.030, -0.053, "r-z"),
        "y": Band("z", 1.088, 0.004, 0.161, "r-y"),
    },
    magnitudes=(
        Magnitudes("cModel", ["{}_cmodelmag"]),
        Magnitudes("cModel", ["{}_cmodelflux"], "nJy"),
        Magnitudes("Sersic", ["{}_sersicflux"], "nJy"),
        Magnitudes("Kron", ["{}_kronflux"], "nJy"),
        Magnitudes("PSF", ["{}_psfmag"]),
        Magnitudes("PSF", ["{}_psfflux"], "nJy"),
    ),
    measures={
        "effective_radius": [
            "sersic_reff_major",
            (lambda x, y: 0.2 * np.maximum(x, y), "sersic_reff_x", "sersic_reff_y"),
        ],
        "axis_ratio": [
            (_ordered_ratio, "sersic_reff_major", "sersic_reff_minor"),
            (
                lambda x, y, rho: _from_moments(x * x, y * y, rho * x * y),
                *("sersic_reff_x", "sersic_reff_y", "sersic_rho"),
            ),
            (_from_moments, "shape_xx", "shape_yy", "shape_xy"),
        ],
    },
    stars=[
        (lambda value: value < 0.5, name)
        for name in ("refextendedness", "i_extendedness", "r_extendedness")
    ],
    marks=["refextendedness"],
    described_as=r"rubin|lsst",
    pixel_scale=0.2,
    depth=26.0,
)

#: OmegaCAM's ugri were made to match SDSS's, and no colour terms were derived for them.
KIDS = PhotometricSystem(
    "KiDS",
    bands={
        "u": Band("u", 4.239, 0.04),
        "g": Band("g", 3.303),
        "r": Band("r", 2.285),
        "i": Band("i", 1.698, spellings=["i1"]),
        "z": Band("z", 1.263, -0.030, -0.053, "r-z"),
        "y": Band("z", 1.088, 0.009, 0.205, "r-y"),
        **_ab(TWOMASS, "J", "H", "K"),
    },
    magnitudes=(
        _central("GAaP", ["mag_gaap_{}"], dereddened=True),
        Magnitudes("Kron", ["mag_auto_{}"], beside=("mag_gaap_r", "kids_tile")),
        Magnitudes("Kron", ["mag_auto"], only="r", beside=("mag_gaap_r", "kids_tile")),
    ),
    scatter=0.06,
    extinction=["extinction_{}"],
    measures={
        "r50": ["flux_radius [pix]"],
        "axis_ratio": [(_ordered_ratio, "a_world", "b_world")],
        "redshift": ["z_b"],
    },
    stars=[
        (lambda code: np.isin(code, (1, 4, 5)), "sg2dphot"),
        (lambda code: code == 0, "sg_flag"),
        (lambda score: score > 0.95, "class_star"),
    ],
    marks=["kids_tile"],
    described_as=r"\bkids\b|omegacam",
    pixel_scale=0.214,
    depth=25.0,
)

GAMA = PhotometricSystem(
    "GAMA",
    bands={**GALEX.bands, **KIDS.bands, **_ab(WISE, "W1", "W2", "W3", "W4")},
    magnitudes=[Magnitudes("ProFound", ["flux_{}t"], "Jy", dereddened=True)],
    scatter=0.06,
    measures={
        "effective_radius": ["galre_{}"],
        "sersic_n": ["galindex_{}"],
        "axis_ratio": ["axrat"],
        "ellipticity": ["galellip_{}"],
    },
    stars=[(lambda code: code == 2, "uberclass")],
    described_as=r"\bgama\b",
    marks=["galindex_r"],
    depth=19.8,
)
