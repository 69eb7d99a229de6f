"""A simulated survey frame of stars and galaxies, for trying `detect` and for testing it.

Run this file with a FITS file's name, and perhaps a side in pixels, to write one there. What was
put in it is listed in the file's table TRUTH.
"""

import functools
import sys

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from simulate_images import observe, sersic, spiral, star

#: Each source has a square of this side to itself, somewhere near whose middle it lies.
CELL = 150
SIDE, SCALE, SKY, NOISE = 121, 0.4, 100.0, 3.0
KINDS = ("star", "spiral", "star", "elliptical")


def simulate_frame(size: int = 900, seed: int = 0) -> tuple[fits.PrimaryHDU, Table]:
    """Give a frame with a WCS, and the kind, ``x``, ``y``, ``ra`` and ``dec`` of its sources."""
    rng = np.random.default_rng(seed)
    pixels = rng.standard_normal((size, size), np.float32)
    pixels *= NOISE
    pixels += SKY
    rows, cells = [], (size // CELL) ** 2
    for at, cell in enumerate(rng.permutation(cells)):
        y, x = np.multiply(divmod(cell, size // CELL), CELL) + rng.integers(0, CELL - SIDE, 2)
        kind = KINDS[at % len(KINDS)]
        light = np.rot90(_source(kind, at // len(KINDS) % 16), rng.integers(4))
        pixels[y : y + SIDE, x : x + SIDE] += light * rng.uniform(0.6, 1.6)
        rows.append((kind, x + SIDE // 2, y + SIDE // 2))
    truth = Table(rows=rows, names=("kind", "x", "y"))
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [150, 2]
    wcs.wcs.crpix, wcs.wcs.cdelt = [size / 2] * 2, [-SCALE / 3600, SCALE / 3600]
    truth["ra"], truth["dec"] = wcs.pixel_to_world_values(truth["x"], truth["y"])
    return fits.PrimaryHDU(pixels, wcs.to_header()), truth


@functools.cache
def _source(kind: str, variant: int) -> np.ndarray:
    rng = np.random.default_rng(variant)
    shape = {"axis_ratio": rng.uniform(0.55, 1), "angle": rng.uniform(0, 180)}
    if kind == "star":
        light = np.pad([[10 ** rng.uniform(3.3, 5.3)]], SIDE // 2)
    elif kind == "spiral":
        light = spiral(SIDE, flux=1e5, radius=rng.uniform(9, 14), contrast=0.8, **shape)
        light += sersic(SIDE, flux=6e3, radius=2, index=2)
    else:
        light = sersic(SIDE, flux=1e5, radius=rng.uniform(5, 8), index=4, **shape)
    return observe(light, psf=star(), sky=0, noise=0)


if __name__ == "__main__":
    frame, truth = simulate_frame(*map(int, sys.argv[2:]))
    fits.HDUList([frame, fits.BinTableHDU(truth, name="TRUTH")]).writeto(sys.argv[1])
