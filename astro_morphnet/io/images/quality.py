"""What goes with an image's pixels: masks, errors, saturation, filled gaps and the PSF."""

import re
from dataclasses import replace

import numpy as np

from ...arrays import Array
from .plane import WHOLE, Plane, Window
from .stamp import check_size

__all__ = [
    "ERROR_POWERS",
    "KINDS",
    "as_mask",
    "as_weight",
    "kind_named",
    "marks_good",
    "padding",
    "psf_kernel",
    "without_fill",
    "without_saturation",
]

#: The patterns by which HDUs, files and columns name each kind of map.
KINDS = {
    "weight": "weights?|wht|wgt|wt|ivar|inv_?var|ivm|inverse_?variance|invmse",
    "variance": "var|variance|varianceuncertainty|stat|mse",
    "sigma": "err|errors?|sigma|rms|rmse|noise|unc|uncert|uncertainty|std|stddev",
    "dq": "dq|quality|flags?",
    "mask": "masks?|maskbits|msk|bpm|badpix",
    "psf": "psf",
    "segmentation": "seg|segm|segmap|segmentation",
}
#: The power of each kind of error that is an inverse variance.
ERROR_POWERS = {"weight": 1, "variance": -1, "sigma": -2}

#: Of the bits that Rubin's, HSC's and the Legacy Surveys' headers name, those that spoil a pixel.
_BAD_BIT = re.compile(r"BAD(PIX)?|SAT(UR(ATED)?)?|NO_?DATA|UNMASKEDNAN|ALLMASK|BLEED")
#: A flat top of fewer pixels may be chance.
_LEAST_PLATEAU = 5


def kind_named(text: str) -> str:
    """Give the kind of map that some word of ``text`` names, or ""."""
    words = {kind: f"(?<![a-z])({pattern})(?![a-z])" for kind, pattern in KINDS.items()}
    return next((kind for kind, word in words.items() if re.search(word, text.lower())), "")


def as_weight(errors: Plane) -> Plane:
    """Give the inverse variance, scaled to fit float32, with 0 wherever a pixel has none."""

    def read(window: Window) -> Array:
        with np.errstate(all="ignore"):
            stored = errors.values(window).astype(float)
            values = stored ** ERROR_POWERS[errors.kind] * (stored > 0)
        values[~np.isfinite(values)] = 0
        return values / (values.max(initial=0) or 1)

    return replace(errors, read=read)


def as_mask(mask: Plane, band: str) -> Plane:
    """Give a plane that is True at the bad pixels: those with any bit but a harmless one."""
    bits = _bad_bits(mask, band)

    def read(window: Window) -> Array:
        values = mask.read(window)
        if bits is None:
            return values != 0
        return np.nan_to_num(values, nan=bits).astype(np.int64) & bits != 0

    return replace(mask, read=read)


def marks_good(mask: Plane) -> bool:
    """Whether a mask holds only 0 and 1, and so many ones that those must be the good pixels."""
    step = 1 + min(mask.shape) // 64
    sample = mask.read((slice(None, None, step), slice(None, None, step)))
    return bool(sample.max() == 1 and sample.mean() > 0.8)


def _bad_bits(mask: Plane, band: str) -> int | None:
    """Give the bits that mark a bad pixel, if the header tells them from the others."""
    named = {}
    for key in mask.header:
        if key.startswith("MP_"):  # Rubin and HSC: MP_SAT = 1
            named[key[3:]] = int(mask.header[key])
        elif found := re.fullmatch(r"MBIT_(\d+)", key):  # Legacy Surveys: MBIT_2 = 'SATUR_G'
            named[str(mask.header[key]).removesuffix(f"_{band.upper() or 'R'}")] = int(found[1])
    if named:
        return sum({1 << bit for name, bit in named.items() if _BAD_BIT.fullmatch(name)})
    # JWST's bits beyond DO_NOT_USE and SATURATED are remarks on pixels that it has mended.
    return 3 if mask.kind == "dq" and mask.header.get("TELESCOP") == "JWST" else None


def without_saturation(band: Array, plane: Plane) -> Array:
    """Put NaN at and above the header's saturation level, and on a top that is clipped flat."""
    level = plane.number("SATURATE", "SATLEVEL", "SATUR", "SATURATION", "SAT_LVL")
    # A level below most pixels is in other units than they are.
    if level and np.count_nonzero(clipped := band >= np.float64(level)) < band.size / 2:
        band = np.where(clipped, np.float32("nan"), band)
    top = band == np.fmax.reduce(band, None)
    if _LEAST_PLATEAU <= (count := np.count_nonzero(top)) < band.size / 2:
        rest = np.where(top, np.float32("nan"), band)
        # Enlarged pixels and small counts repeat at the next level too.
        if count > 2 * np.count_nonzero(rest == np.fmax.reduce(rest, None)):
            return rest
    return band


def without_fill(band: Array) -> Array:
    """Put NaN in a linear band where a value such as 0 or -9999 stands for a bad pixel."""
    step = 1 + min(band.shape) // 32
    sample = band[::step, ::step]
    sample = np.sort(sample[np.isfinite(sample) & (sample != 0)])
    if not len(sample):
        return band
    low, middle = float(sample[len(sample) // 10]), float(sample[len(sample) // 2])
    # About 14 sigma below the sky. Counts so few that most are alike give no measure of that.
    bad = (band < np.float64(low - 10 * (middle - low))) & (low < middle)
    zero = (band == 0) & ~bad
    if low < 0:  # with the sky taken out, a whole line of zeros cannot be noise
        bad |= zero.all(axis=0) | zero.all(axis=1, keepdims=True)
    # A model without noise also has zeros, where its light ends.
    if np.count_nonzero(zero) >= 9 and (low < 0 or zero.mean() < 0.2):
        bad |= _holes(zero)
    return np.where(bad, np.float32("nan"), band)


def _holes(zero: Array) -> Array:
    """Mark the patches of zeros that are too large for chance, going by the zeros elsewhere."""
    from scipy import ndimage

    for side in 2, 3, 5:
        patches = ndimage.binary_opening(zero, np.ones((side, side)))
        if patches.all() or zero[~patches].mean() ** side**2 * zero.size < 1e-3:
            return patches
    return np.zeros_like(zero)


def padding(pixels: Array) -> Array:
    """Mark a constant border, such as the zeros beyond a survey's edge or round a turned image."""
    corners = (pixels[::down, ::across][:4, :4] for down in (1, -1) for across in (1, -1))
    for level in {corner[0, 0] for corner in corners if (corner == corner[0, 0]).all()}:
        same, flat = pixels == level, np.zeros(pixels.shape, bool)
        for turns in range(4):
            np.rot90(flat, turns)[...] |= np.logical_and.accumulate(np.rot90(same, turns), axis=1)
        beside = [np.roll(flat, step, axis) for step in (1, -1) for axis in (0, 1)]
        rim = pixels[np.any(beside, axis=0) & ~flat & np.isfinite(pixels)]
        # A model without noise also ends in a constant, but fades into it.
        span = np.nanmax(pixels) - np.nanmin(pixels)
        if rim.size and rim.std(dtype=float) > 1e-4 * span:
            return flat
    return np.zeros(pixels.shape, bool)


def psf_kernel(psf: Plane, scale: float | None) -> Array:
    """Give a PSF on pixels of ``scale`` arcsec, summing to 1."""
    check_size(*psf.shape)
    values = np.nan_to_num(psf.floats(WHOLE))
    if not values.sum() > 0:
        raise ValueError("its PSF has no flux")
    if stated := psf.number("OVERSAMP", "OVERSAMPLE", "OVRSMPL", "OSAMP"):
        factor = stated
    else:  # PSFEx gives the size of its pixels in the image's
        factor = 1 / (psf.number("PSF_SAMP") or 1)
    if scale and psf.scale and abs(scale / psf.scale - 1) > 0.01:
        factor = scale / psf.scale
    if not 0.2 <= factor <= 100:
        raise ValueError(
            f"its PSF's header has pixels {1 / factor:.3g} times the image's. Correct the header"
        )
    if factor != 1:
        down, across = (_overlaps(length, factor) for length in values.shape)
        values = down @ values @ across.T
    return values / values.sum()


def _overlaps(length: int, factor: float) -> Array:
    """Give the share of each old pixel in each of an odd number of new ones, with one centre."""
    half = int(np.ceil(length / factor / 2 - 0.5))
    edges = (np.arange(-half, half + 2) - 0.5) * factor + length / 2
    return np.diff(np.clip(edges[:, None] - np.arange(length), 0, 1), axis=0).astype(np.float32)
