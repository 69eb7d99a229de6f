"""The size of a frame's PSF, and the sources that are too like it to have a type."""

import numpy as np
import sep

from ...arrays import Array
from ...flags import Flag
from .sources import FAINT, THINNEST

#: Half-light radii, over the PSF's, below which a source is a point, and barely resolved.
_POINT, _RESOLVED = 1.15, 1.5
#: Fainter sources' sizes are too noisy to show that they are stars.
_LEAST_SNR = 20
#: Stars' radii agree to this share. Hot pixels and cosmic rays are smaller than any.
_SPREAD, _LEAST_RADIUS = 0.06, 0.7
_FEWEST_STARS, _BRIGHTEST = 3, 60
#: A Gaussian's flatness is 0.72, a real PSF's about 0.6, and a disc's 0.36.
_PEAKED, _CLIPPED = 0.4, 0.72
#: A clipped star may look this many times as wide as the others.
_MOST_SWOLLEN = 8
#: A star this bright may be nearing saturation, and so up to twice as wide.
_DAZZLING = 5000


def stellar_radius(sources: Array) -> float:
    """Give the least half-light radius that many bright, round sources share; NaN if none."""
    usable = (sources["snr"] > _LEAST_SNR) & (sources["axis_ratio"] > 0.6)
    usable &= (sources["radius"] > _LEAST_RADIUS) & (sources["flatness"] > _PEAKED)
    radii = np.sort(np.sort(sources[usable], order="snr")[-_BRIGHTEST:]["radius"])
    alike = np.abs(radii / radii[:, None] - 1) < _SPREAD
    counts = alike.sum(axis=1)
    if not (shared := counts >= max(_FEWEST_STARS, counts.max(initial=0) / 3)).any():
        return np.nan
    least = np.median(radii[alike[shared.argmax()]])
    stars = radii[np.abs(radii / least - 1) < 2 * _SPREAD]
    # Nothing real is smaller than a star, so these would be galaxies that agree by chance.
    return np.nan if np.sum(radii < 0.85 * least) > len(stars) / 2 else float(np.median(stars))


def kernel_radius(psf: Array | None) -> float:
    """Give the half-light radius of a centred PSF; NaN for none."""
    if psf is None:
        return np.nan
    y, x = (np.array(psf.shape) - 1) / 2
    return float(sep.flux_radius(psf.astype(float), [x], [y], [min(x, y)], 0.5)[0][0])


def set_aside(sources: Array, psf_radius: Array) -> Array:
    """Flag stars, trails, and what is too small or faint. A radius of NaN flags no stars."""
    size = sources["radius"] / psf_radius
    is_clipped = (sources["flatness"] > _CLIPPED) & (sources["snr"] > 10 * _LEAST_SNR)
    limit = np.select([is_clipped, sources["snr"] > _DAZZLING], [_MOST_SWOLLEN, 2], _POINT)
    is_star = (size < limit) & (sources["snr"] > _LEAST_SNR)
    causes = [
        is_star | (sources["axis_ratio"] < THINNEST),
        size < _RESOLVED,
        sources["snr"] < FAINT,
    ]
    flags = Flag.NOT_A_GALAXY, Flag.UNRESOLVED, Flag.BLANK
    return np.select(causes, list(map(int, flags))).astype(np.int32)
