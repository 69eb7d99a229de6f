"""D4000, equivalent widths and the breadth of lines, measured on the grid."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from .grid import BIN_WIDTH, EDGES, WAVELENGTHS

Band = tuple[float, float]

#: Vacuum wavelengths in Angstrom, for marking figures.
LINES = {
    "[O II]": 3728.5,
    "Ca K, H": 3952.2,
    "Hδ": 4102.9,
    "G": 4305.6,
    "Hβ": 4862.7,
    "[O III]": 5008.2,
    "Mg b": 5176.7,
    "Na D": 5894.6,
    "Hα": 6564.6,  # noqa: RUF001
    "[S II]": 6725.5,
}


class Index(NamedTuple):
    """A band, and one on each side through which the continuum is a straight line."""

    title: str
    band: Band
    blue: Band
    red: Band


_HALPHA_SIDES = (6480, 6520), (6612, 6660)
INDICES = {
    "spec_ew_oii": Index("[O II] 3727", (3720, 3740), (3700, 3720), (3740, 3764)),
    "spec_ew_ca_k": Index("Ca II K", (3920, 3948), (3900, 3920), (4000, 4020)),
    "spec_ew_hdelta": Index("H delta", (4084, 4124), (4044, 4080), (4128, 4164)),
    "spec_ew_cn": Index("CN 4160", (4144, 4180), (4044, 4088), (4244, 4284)),
    "spec_ew_g_band": Index("the G band", (4284, 4316), (4256, 4284), (4360, 4380)),
    "spec_ew_hbeta": Index("H beta", (4852, 4872), (4800, 4844), (4880, 4920)),
    "spec_ew_oiii": Index("[O III] 5007", (4996, 5020), (4972, 4996), (5020, 5060)),
    "spec_ew_mgh": Index("MgH 5100", (5072, 5136), (4896, 4948), (5304, 5368)),
    "spec_ew_mg_b": Index("Mg b", (5160, 5196), (5140, 5160), (5208, 5252)),
    "spec_ew_fe": Index("Fe 5270", (5248, 5288), (5228, 5248), (5288, 5320)),
    "spec_ew_na_d": Index("Na D", (5880, 5912), (5824, 5868), (5924, 5952)),
    "spec_ew_tio": Index("TiO 6230", (6192, 6272), (6068, 6144), (6376, 6416)),
    "spec_ew_halpha": Index("H alpha", (6556, 6576), *_HALPHA_SIDES),
    "spec_ew_nii": Index("[N II] 6583", (6576, 6596), *_HALPHA_SIDES),
    "spec_ew_sii": Index("[S II] 6716 and 6731", (6708, 6744), (6660, 6704), (6748, 6792)),
}
#: Only lines thousands of km/s wide reach these.
BROAD_WINGS = (
    Index("H beta's wing", (4880, 4908), (4740, 4780), (5080, 5120)),
    Index("H alpha's wing", (6504, 6536), (6380, 6440), (6780, 6840)),
)
SHAPES = {
    "spec_nii_halpha": "log10 of ([N II] + 1 A) / (H alpha + 3.5 A), in equivalent width",
    "spec_emission_core": "Share of H alpha and [N II] within 4 A of their centres; "
    "0.5 where there is no emission",
    "spec_broadening": "Breadth of the absorption lines, with the instrument's; 0 for the mean "
    "SDSS galaxy",
}
#: The narrow bands of Balogh et al. (1999, ApJ 527, 54).
_BREAK = (3850, 3950), (4000, 4100)
#: The mean `fine_structure` of nearby SDSS galaxies; recipes/spectrum.py writes it.
TEMPLATE = Path(__file__).parents[2] / "pretrained" / "spectrum_lines.npy"
_EMISSION = np.array([3970, 4103, 4342, 4863, 4960, 5008, 5890])
_STELLAR = (np.abs(WAVELENGTHS[:, None] - _EMISSION).min(axis=1) > 16) & (
    (WAVELENGTHS > 3900) & (WAVELENGTHS < 6280)
)
_REACH = 8
#: No normalised continuum is this high: it is a cosmic ray.
_SPIKE = 4


def measure_indices(flux: Array, variance: Array) -> dict[str, tuple[Array, Array]]:
    """Give each measure of spectra (rows, bins), with its variance."""
    with np.errstate(all="ignore"):
        (blue, blue_variance), (red, red_variance) = (
            _mean(flux, variance, band, per_frequency=True) for band in _BREAK
        )
        ratio, ratio_variance = _ratio(red, red_variance, blue, blue_variance)
    widths = {name: equivalent_width(flux, variance, index) for name, index in INDICES.items()}
    return {"spec_d4000": (ratio, ratio_variance)} | widths | _shapes(flux, variance, widths)


def _shapes(
    flux: Array, variance: Array, widths: dict[str, tuple[Array, Array]]
) -> dict[str, tuple[Array, Array]]:
    """Measure what goes with a galaxy's mass: its metallicity and the breadth of its lines.

    The constants keep each ratio steady as its lines fade.
    """

    def width(band: Band, sides: tuple[Band, Band]) -> Array:
        return np.array(equivalent_width(flux, variance, Index("", band, *sides)))

    (halpha, halpha_variance), (nii, nii_variance) = widths["spec_ew_halpha"], widths["spec_ew_nii"]
    top, bottom = np.maximum(nii, 0) + 1, np.maximum(halpha, -1.5) + 3.5
    log_variance = (nii_variance / top**2 + halpha_variance / bottom**2) / np.log(10) ** 2

    core = width((6560, 6568), _HALPHA_SIDES) + width((6580, 6588), _HALPHA_SIDES)
    whole = width((6552, 6596), _HALPHA_SIDES)
    total = np.maximum(whole[0], 0) + 4
    share = (core[0] + 2) / total
    share_variance = (core[1] * (1 - share) ** 2 + np.abs(whole[1] - core[1]) * share**2) / total**2

    pairs = (
        (np.log10(top / bottom), log_variance),
        (share, share_variance),
        _broadening(flux, variance),
    )
    return dict(zip(SHAPES, pairs, strict=True))


def equivalent_width(flux: Array, variance: Array, index: Index) -> tuple[Array, Array]:
    """Give the width in Angstrom, positive for emission, and its variance."""
    bands = index.band, index.blue, index.red
    centre, left, right = np.mean(bands, axis=1)
    lean, width = (centre - left) / (right - left), index.band[1] - index.band[0]
    with np.errstate(all="ignore"):
        line, blue, red = (_mean(flux, variance, band) for band in bands)
        continuum = (1 - lean) * blue[0] + lean * red[0]
        continuum_variance = (1 - lean) ** 2 * blue[1] + lean**2 * red[1]
        # [O II] is often at the very end of a spectrum.
        if index.blue[0] == EDGES[0]:
            continuum, continuum_variance = np.where(
                np.isnan(continuum), red, (continuum, continuum_variance)
            )
        ratio, ratio_variance = _ratio(*line, continuum, continuum_variance)
    return width * (ratio - 1), width**2 * ratio_variance


def _mean(
    flux: Array, variance: Array, band: Band, *, per_frequency: bool = False
) -> tuple[Array, Array]:
    """Average over a band; NaN unless most of it is there."""
    shares = np.diff(np.clip(EDGES, *band)) / BIN_WIDTH
    bins = np.flatnonzero(shares)
    known = ~np.isnan(flux[:, bins])
    covered = known @ shares[bins]
    covered[covered < 0.59 * shares.sum()] = np.nan
    weights = shares[bins] * (WAVELENGTHS[bins] / 4000) ** (2 * per_frequency)
    mean = np.where(known, flux[:, bins], 0) @ weights / covered
    return mean, np.where(known, variance[:, bins], 0) @ weights**2 / covered**2


def _ratio(
    top: Array, top_variance: Array, bottom: Array, bottom_variance: Array
) -> tuple[Array, Array]:
    # Dividing by something that may be zero gives no measurement.
    bottom = np.where(bottom > 2 * np.sqrt(bottom_variance), bottom, np.nan)
    ratio = top / bottom
    return ratio, (top_variance + ratio**2 * bottom_variance) / bottom**2


def fine_structure(flux: Array) -> tuple[Array, Array]:
    """Give flux over its running mean, less 1, and that mean; NaN in gaps and emission lines."""
    known = (np.abs(flux) < _SPIKE) & _STELLAR
    padded = np.pad([np.where(known, flux, 0), known], ((0, 0), (0, 0), (_REACH + 1, _REACH)))
    sums = padded.cumsum(axis=2)
    total, count = sums[..., 2 * _REACH + 1 :] - sums[..., : -2 * _REACH - 1]
    smooth = np.where(known & (total > 0), total, np.nan) / count
    return flux / smooth - 1, smooth


def _broadening(flux: Array, variance: Array) -> tuple[Array, Array]:
    """Fit the template and its second derivative, which is what blurring adds to it."""
    fine, smooth = fine_structure(flux)
    noise = variance / smooth**2 + 0.02**2
    weights = np.where(fine**2 < 0.3**2 + 16 * noise, 1 / noise, 0)
    lines, blur = shapes = _templates()
    aa, ab, bb = (weights @ product for product in (lines * lines, lines * blur, blur * blur))
    ay, by = shapes @ (weights * np.nan_to_num(fine)).T
    determinant = aa * bb - ab**2
    depth, excess = (bb * ay - ab * by) / determinant, (aa * by - ab * ay) / determinant
    # The constant keeps the ratio steady where the lines are weak.
    depth = np.maximum(depth, 0) + 0.3
    return excess / depth, aa / determinant / depth**2


@functools.cache
def _templates() -> Array:
    lines = np.load(TEMPLATE).astype(float)
    return np.nan_to_num([lines, np.pad(np.diff(lines, 2), 1)]) * ~np.isnan(
        np.convolve(lines, np.ones(3), "same")
    )
