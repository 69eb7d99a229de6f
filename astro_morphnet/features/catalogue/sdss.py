"""The SDSS and the NASA-Sloan Atlas, whose model magnitudes are the reference in ugriz."""

from dataclasses import replace
from typing import Any

from .system import Band, Magnitudes, PhotometricSystem

#: What to add to u, g, r, i and z to get model magnitudes: medians over galaxies measured both
#: ways, with r held fixed. The keys are values of ``photometry=``.
OFFSETS = {
    name: dict(zip("ugriz", offsets, strict=True))
    for name, offsets in {
        "model": (0.0, 0.0, 0.0, 0.0, 0.0),
        "petro": (0.080, 0.021, 0.0, -0.010, -0.057),
        "nsa": (0.140, 0.010, 0.0, -0.026, -0.042),
        "nsa_flux": (0.104, 0.022, 0.010, 0.002, -0.002),  # "nsa" plus the NSA's AB corrections
    }.items()
}
KINDS = {"model": "model", "petro": "Petrosian", "nsa": "NSA", "nsa_flux": "NSA raw"}
#: Beside magnitudes whose own names imply no system, these imply the NASA-Sloan Atlas.
NSA_MARKS = (
    *("nsaid", "nsa_nsaid", "sersic_ba", "sersic_th50", "elpetro_th50_r", "elpetro_ba"),
    *("petroth50", "petroth90", "petro_th50", "petro_th90"),
)
DUSTPEDIA_MARKS = ("semimaj_arcsec", "global_flag", "wise_3.4", "spitzer_3.6")


def _and_manga(*names: str) -> tuple[str, ...]:
    """MaNGA's tables give the NSA's columns with a prefix."""
    return (*names, *(f"nsa_{name}" for name in names))


NSA_VECTOR = ("FUV", "NUV", *"ugriz")
NSA_CORRECTED = _and_manga("sersic_nmgy_{}", "nmgy_{}", "elpetro_nmgy_{}")
NSA_RAW = _and_manga("sersic_flux_{}", "sersicflux_{}", "elpetro_flux_{}")
#: The NSA's absolute magnitudes are for H0 = 100.
_NSA_ABSOLUTE = {band: offset - 0.775 for band, offset in OFFSETS["nsa"].items()}


def _sdss(kind: str, *names: str, **more: Any) -> Magnitudes:
    return replace(Magnitudes(KINDS[kind], names, offsets=OFFSETS[kind]), **more)


SDSS = PhotometricSystem(
    "SDSS",
    bands={
        "u": Band("u", 5.155, faintest=23.0),
        "g": Band("g", 3.793),
        "r": Band("r", 2.751),
        "i": Band("i", 2.086),
        "z": Band("z", 1.479, faintest=21.5),
    },
    magnitudes=(
        _sdss("model", "dered_{}", "deredmag_{}", dereddened=True),
        _sdss("model", "modelmag_{}", "model_mag_{}"),
        _sdss("model", "modelflux_{}", "model_flux_{}", unit="nanomaggy"),
        _sdss("nsa", *NSA_CORRECTED, unit="nanomaggy", dereddened=True),
        _sdss("nsa_flux", *NSA_RAW, unit="nanomaggy"),
        _sdss("model", "cmodelmag_{}", assumed=True),
        _sdss("model", "cmodelflux_{}", unit="nanomaggy", assumed=True),
        # VizieR tells Petrosian from PSF magnitudes by letter case alone.
        _sdss("petro", "petromag_{}", "petro_mag_{}", "={}Pmag"),
        _sdss("petro", *_and_manga("petroflux_{}", "petro_flux_{}"), unit="nanomaggy"),
        Magnitudes("PSF", ("psfmag_{}", "psf_mag_{}", "={}pmag")),
        Magnitudes("PSF", ("psfflux_{}",), "nanomaggy"),
        Magnitudes(
            "DustPedia",
            ["sdss_{}"],
            "Jy",
            True,
            OFFSETS["nsa"],
            scatter=0.1,
            beside=DUSTPEDIA_MARKS,
        ),
        _sdss("model", "sdss_{}", assumed=True),
        _sdss("petro", "petroabsmag_{}", absolute=True),
        *(
            _sdss("nsa", *names, offsets=_NSA_ABSOLUTE, absolute=True, beside=marks)
            for names, marks in (
                (_and_manga("elpetro_absmag_{}", "sersic_absmag_{}"), ()),
                (("absmag_{}",), NSA_MARKS),
            )
        ),
    ),
    scatter=0.0,
    extinction=("extinction_{}", "ext_{}", "reddening_{}", "nsa_extinction_{}"),
    measures={
        "r50": (
            *("r50", "petror50_{}", "petroth50_{}", "petro_th50_{}", "r50_{}"),
            *("nsa_petro_th50_{}", "r50_arcsec", "r50_arcmin", "r50_pix"),
        ),
        "r90": (
            *("r90", "petror90_{}", "petroth90_{}", "petro_th90_{}", "r90_{}"),
            *("nsa_petro_th90_{}", "r90_arcsec", "r90_arcmin", "r90_pix"),
        ),
        "elliptical_r50": ("elliptical_r50", *_and_manga("elpetro_th50_{}")),
        "elliptical_r90": ("elliptical_r90", *_and_manga("elpetro_th90_{}")),
        "petro_radius": (
            *("petro_radius", "petrorad_{}", "petrotheta_{}", "petro_theta_{}", "{}prad"),
        ),
        "dev_radius": ("dev_radius", "devrad_{}", "theta_dev_{}", "r_dev_{}", "{}dvrad"),
        "exp_radius": ("exp_radius", "exprad_{}", "theta_exp_{}", "r_exp_{}"),
        "r90_over_r50": ("r90_over_r50", "r90_r50", "r90/r50"),
        "r50_over_r90": ("r50_over_r90", "r50_r90", "r50/r90", "inverse_concentration"),
        "axis_ratio": (
            *("axis_ratio", "expab_{}", "ab_exp_{}", "sersic_ba", "elpetro_ba", "devab_{}"),
            *("ab_dev_{}", "ba", "b/a", "nsa_sersic_ba", "nsa_elpetro_ba"),
        ),
        "sersic_n": ("sersic_n", "sersic_index", "n_sersic", "nsa_sersic_n"),
        "lnl_dev": ("lnl_dev", "lnldev_{}", "dev_lnl_{}"),
        "lnl_exp": ("lnl_exp", "lnlexp_{}", "exp_lnl_{}"),
        "lnl_star": ("lnl_star", "lnlstar_{}", "star_lnl_{}"),
        "frac_dev": ("frac_dev", "fracdev_{}", "fracpsf_{}"),
    },
    unused=dict.fromkeys(("r50_kpc", "r90_kpc", "re_kpc"), "sizes must be angles"),
    described_as="sdss|sloan",
    vectors=["ugriz", NSA_VECTOR],
    pixel_scale=0.396,
    depth=22.2,
)
#: The photo pipeline's own files give these vector columns in pixels.
PIXEL_VECTORS = ("petror50", "petror90", "petrorad", "r_dev", "r_exp")
