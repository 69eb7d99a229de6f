"""The names that catalogues give to the quantities we use. Earlier names win."""

from dataclasses import dataclass

BANDS = "ugriz"
COLOURS = ("u_g", "g_r", "r_i", "i_z", "u_r", "g_i")

#: Structure is measured in r; a table that lacks it may have i or g, which differ little.
STRUCTURE_BANDS = "rig"

#: The bands in a vector column of each length: SDSS's, and the NSA's with GALEX in front.
VECTOR_BANDS = {5: "ugriz", 7: "FNugriz"}


@dataclass(frozen=True)
class Family:
    """Columns that give one kind of brightness in every band.

    Attributes
    ----------
    patterns
        Names with ``{}`` for the band. Without its ``_{}``, a name may be a vector column.
    system
        The photometric system that the names imply, if any.
    """

    patterns: tuple[str, ...]
    system: str | None
    nanomaggies: bool = False
    dereddened: bool = False


TOTAL_FAMILIES = (
    Family(("dered_{}", "deredmag_{}"), "model", dereddened=True),
    Family(("modelmag_{}", "model_mag_{}"), "model"),
    Family(("modelflux_{}", "model_flux_{}"), "model", nanomaggies=True),
    Family(("sersic_nmgy_{}", "nmgy_{}", "elpetro_nmgy_{}"), "nsa", True, dereddened=True),
    Family(("sersic_flux_{}", "sersicflux_{}", "elpetro_flux_{}"), "nsa_flux", nanomaggies=True),
    Family(("mag_{}", "{}mag", "{}_mag", "{}"), None),
    Family(("cmodelmag_{}",), None),
    Family(("cmodelflux_{}",), None, nanomaggies=True),
)
#: Beside one of these, Umag, Rmag and Imag are Johnson's or Cousins' bands, not SDSS's.
JOHNSON_MARKS = ("bmag", "vmag", "b_mag", "v_mag")
# VizieR tells Petrosian from PSF magnitudes by letter case alone.
PETROSIAN_FAMILIES = (
    Family(("petromag_{}", "petro_mag_{}", "={}Pmag"), "petro"),
    Family(("petroflux_{}", "petro_flux_{}"), "petro", nanomaggies=True),
)
PSF_FAMILIES = (
    Family(("psfmag_{}", "psf_mag_{}", "={}pmag"), None),
    Family(("psfflux_{}",), None, nanomaggies=True),
)
EXTINCTION = ("extinction_{}", "ext_{}", "reddening_{}")
REDDENING = ("ebv", "e(b_v)", "ebv_sfd")

#: Beside magnitudes whose own names imply no system, these imply the NASA-Sloan Atlas.
NSA_MARKS = (
    *("nsaid", "nsa_nsaid", "sersic_ba", "sersic_th50", "elpetro_th50_r", "elpetro_ba"),
    *("petroth50", "petroth90", "petro_th50", "petro_th90"),
)

REDSHIFT = (
    *("redshift", "zspec", "z_spec", "specz", "spec_z", "zsp", "zhelio", "z_helio", "zhel"),
    *("nsa_z", "z_noqso", "zdist", "z_cmb", "zcmb"),
)
VELOCITY = ("cz",)
#: Used only where there is no spectroscopic redshift.
PHOTOMETRIC_REDSHIFT = ("photoz", "photo_z", "zphot", "z_phot", "zph")

RADII = {
    "r50": ("r50", "petror50_{}", "petroth50_{}", "petro_th50_{}", "r50_{}"),
    "r90": ("r90", "petror90_{}", "petroth90_{}", "petro_th90_{}", "r90_{}"),
    "elliptical_r50": ("elliptical_r50", "elpetro_th50_{}"),
    "elliptical_r90": ("elliptical_r90", "elpetro_th90_{}"),
    "petro_radius": ("petro_radius", "petrorad_{}", "petrotheta_{}", "petro_theta_{}", "{}prad"),
    "dev_radius": ("dev_radius", "devrad_{}", "theta_dev_{}", "r_dev_{}", "{}dvrad"),
    "exp_radius": ("exp_radius", "exprad_{}", "theta_exp_{}", "r_exp_{}"),
}
#: The photo pipeline's own files give these vector columns in pixels.
PIXEL_VECTORS = ("petror50", "petror90", "petrorad", "r_dev", "r_exp")
ARCSEC_PER_PIXEL = 0.396

RATIOS = {
    "r90_over_r50": ("r90_over_r50", "r90_r50", "r90/r50"),
    "r50_over_r90": ("r50_over_r90", "r50_r90", "r50/r90", "inverse_concentration"),
    "axis_ratio": (
        *("axis_ratio", "expab_{}", "ab_exp_{}", "sersic_ba", "elpetro_ba"),
        *("devab_{}", "ab_dev_{}", "ba", "b/a"),
    ),
    "sersic_n": ("sersic_n", "sersic_index", "n_sersic"),
}
#: Quantities for which zero is a real value.
PROFILE_FITS = {
    "lnl_dev": ("lnl_dev", "lnldev_{}", "dev_lnl_{}"),
    "lnl_exp": ("lnl_exp", "lnlexp_{}", "exp_lnl_{}"),
    "lnl_star": ("lnl_star", "lnlstar_{}", "star_lnl_{}"),
    "frac_dev": ("frac_dev", "fracdev_{}", "fracpsf_{}"),
}

#: These may hold "STAR" or "QSO", or SDSS's code, which is 6 for a star.
OBJECT_CODES = ("object_type", "objc_type")
SPECTRAL_CLASSES = ("spectral_class", "spcl", "sdss_class", "specclass")
COMMON_CLASSES = ("type", "class")
