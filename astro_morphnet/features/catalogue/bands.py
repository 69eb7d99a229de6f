"""The reference bands, to which every survey's magnitudes are brought.

They are SDSS's ugriz as its pipeline gives model magnitudes, and on the AB scale Johnson and
Cousins' UBVI, 2MASS's JHK, WISE's W1 to W4 and GALEX's FUV and NUV.
"""

from ...arrays import Array

#: For each band: a typical nearby galaxy's magnitude less r, and the four coefficients of
#: `k_correction`, from recipes/colour_terms.py. W4, which the templates fit ill, has W3's.
_BANDS = {
    "FUV": (3.2, 1.02, -0.19, 21.23, -26.81),
    "NUV": (2.7, -5.42, 12.8, 12.9, -26.66),
    "u": (2.3, 0.49, 3.21, -13.03, 23.92),
    "g": (0.75, -1.64, 5.47, 2.95, 2.69),
    "r": (0.0, 0.45, 1.14, -5.55, 7.44),
    "i": (-0.38, -2.69, 4.39, 6.1, -7.74),
    "z": (-0.6, -0.96, 1.87, -0.74, 1.78),
    "U": (2.2, 0.92, 3.15, -13.63, 22.92),
    "B": (1.05, -1.1, 7.17, 4.07, -5.54),
    "V": (0.3, -1.45, 3.34, -0.52, 4.75),
    "I": (-0.45, -1.62, 2.98, 0.76, -0.92),
    "J": (-0.85, -1.09, 0.92, -0.4, 2.11),
    "H": (-1.05, -0.48, 1.33, -1.55, -0.47),
    "K": (-0.85, -2.92, 1.37, 3.51, -3.8),
    "W1": (-0.2, -1.87, 0.73, -0.76, -1.17),
    "W2": (0.4, -4.04, 1.23, 5.56, -4.73),
    "W3": (0.0, -5.34, 3.67, 28.82, -28.26),
    "W4": (-0.3, -5.34, 3.67, 28.82, -28.26),
}
TYPICAL = {band: row[0] for band, row in _BANDS.items()}

OPTICAL_COLOURS = ("u_g", "g_r", "r_i", "i_z", "u_r", "g_i", "r_z")
#: The colours that are taken within one kind of magnitude, and never between two.
COLOURS = {
    name: tuple(name.split("_"))
    for name in (
        *OPTICAL_COLOURS,
        *("U_B", "B_V", "B_I", "V_I", "J_K", "H_K", "FUV_NUV", "W1_W2", "W1_W3", "W2_W3", "W3_W4"),
    )
}
#: The shipped models flag a galaxy fainter than the first r magnitude, and mask it at the second.
FAINTEST = (18.0, 19.0)


def k_correction(band: str, redshift: Array, g_r: Array | float) -> Array:
    """Give observed less rest-frame magnitude, to z = 0.25, from the rest-frame g - r."""
    _, a, b, c, d = _BANDS[band]
    return redshift * (a + b * g_r + redshift * (c + d * g_r))
