"""Column names that belong to no one survey. Earlier names win."""

#: Structure is measured in r; a table that lacks it may have i or g, which differ little.
STRUCTURE_BANDS = "rig"

#: Magnitudes that do not say whose they are, apparent and absolute.
PLAIN = ("mag_{}", "{}mag", "{}_mag", "{}")
PLAIN_ABSOLUTE = ("absmag_{}", "abs_mag_{}", "{}_absmag", "m_{}")
#: Beside one of these, a G magnitude is Gaia's.
GAIA_MARKS = ("bpmag", "bp_mag", "bp_rp", "plx", "parallax", "ruwe")
#: Tables with one of these publish K-corrected colours, as often as not.
REST_FRAME_MARKS = (
    *("absmag", "absmag_r", "abs_mag_r", "petroabsmag_r", "kcorrect", "kcorr_r", "kcorrr"),
    *("elpetro_th50_r", "elpetro_ba", "elpetro_mass", "nsa_elpetro_th50_r", "nsa_elpetro_ba"),
)
#: What a column's name or description may say of it.
UNKNOWN_FILTERS = r"gaia|skymapper|megacam|cfht|euclid|gunn|[js]-plus|\bztf\b|\bhst\b|usno"
K_CORRECTED = r"^(?!.*(?:\bno|not|without|un).?k.?corr).*(?:rest.?frame|\bk.?corrected)"
ELLIPTICITY = r"ellip(?!se|tical)|eccen|^ecc|^eps|\b1 ?- ?\(?b/a"
REDDENING = ("ebv", "e(b_v)", "ebv_sfd", "e_bv", "ebv_sfd98", "ebvgal")

REDSHIFT = (
    *("redshift", "zspec", "z_spec", "specz", "spec_z", "zsp", "zhelio", "z_helio", "zhel"),
    *("nsa_z", "z_noqso", "zdist", "z_cmb", "zcmb"),
)
VELOCITY = ("cz",)
#: Used only where there is no spectroscopic redshift.
PHOTOMETRIC_REDSHIFT = ("photoz", "photo_z", "zphot", "z_phot", "zph")
#: The pipelines' warnings that a redshift is not to be trusted.
REDSHIFT_WARNINGS = {
    "zsp": ("f_zsp",),
    "z_noqso": ("zwarning_noqso",),
    **dict.fromkeys(("z", "redshift"), ("zwarning", "zwarn")),
}

#: The sizes and shapes that a system can give, under our names, with the unit in which we keep
#: each. "+" is a ratio, which like a size is missing at zero or below.
MEASURES = {
    **dict.fromkeys(("r50", "r90", "elliptical_r50", "elliptical_r90", "petro_radius"), "arcsec"),
    **dict.fromkeys(("dev_radius", "exp_radius", "effective_radius"), "arcsec"),
    **dict.fromkeys(("d25", "r26", "k20_radius", "k_total_radius", "irac_radius"), "arcsec"),
    **dict.fromkeys(("r90_over_r50", "r50_over_r90", "axis_ratio", "sersic_n", "c31", "c42"), "+"),
    **dict.fromkeys(("lnl_dev", "lnl_exp", "lnl_star", "frac_dev", "ellipticity"), ""),
    **dict.fromkeys(("k20_minus_total", "redshift", "velocity", "ebv"), ""),
}

#: These may hold "STAR" or "QSO", or SDSS's code, which is 6 for a star.
OBJECT_CODES = ("object_type", "objc_type")
SPECTRAL_CLASSES = ("spectral_class", "spcl", "sdss_class", "specclass", "spectype")
COMMON_CLASSES = ("type", "class", "cl")
#: Columns of VizieR's copies of the SDSS catalogue.
VIZIER_SDSS = ("cl", "q_mode", "f_zsp", "sdss", "sdss9", "sdss12", "sdss16")
