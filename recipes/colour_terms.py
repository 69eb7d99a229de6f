"""Derive the built-in systems' colour terms and the K-corrections, and print them.

    python recipes/colour_terms.py ../shared/data

kcorrect's five templates (Blanton & Roweis 2007) are fitted to real SDSS galaxies, which gives
each a spectrum. speclite then observes those spectra through every survey's filters.
"""

import argparse
import functools
from importlib.resources import files
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy.optimize import nnls
from speclite.filters import load_filter

import astro_morphnet as morphnet

#: What to add to SDSS's own magnitudes to get AB, as its documentation gives.
SDSS_TO_AB = {"u": -0.04, "z": 0.02}
REFERENCE_FILTERS = {
    **{band: f"galex-{band.lower()}" for band in ("FUV", "NUV")},
    **{band: f"sdss2010-{band}" for band in "ugriz"},
    **{band: f"bessell-{band}" for band in "UBVI"},
    **{"J": "twomass-J", "H": "twomass-H", "K": "twomass-Ks"},
    **{band: f"wise2010-{band}" for band in ("W1", "W2", "W3", "W4")},
}
#: Each system's filters. The Legacy Surveys have two sets, and one term must serve both.
FILTERS = {
    "legacy": [
        {band: f"decamDR1-{band}" for band in "griz"},
        {"g": "BASS-g", "r": "BASS-r", "i": "decamDR1-i", "z": "MzLS-z"},
    ],
    "ps1": [{band: f"panstarrs-{band}" for band in "grizy"}],
    "des": [{band: f"decamDR1-{band.replace('y', 'Y')}" for band in "grizy"}],
    "hsc": [{band: f"hsc2017-{band}{'2' * (band in 'ri')}" for band in "grizy"}],
    "rubin": [{band: f"lsst2023-{band}" for band in "ugrizy"}],
    "johnson": [{band: f"bessell-{band}" for band in "BR"}],
    "johnson, in full": [{band: f"bessell-{band}" for band in "UBRVI"}],
}
#: For each band: the reference band that it stands for, and the colour that its term goes by.
TERMS = {
    "u": ("u", "u-g"),
    "g": ("g", "g-r"),
    "r": ("r", "g-r"),
    "i": ("i", "r-i"),
    "z": ("z", "r-z"),
    "y": ("z", "r-y"),
    "R": ("V", "B-R"),
}
FULL_TERMS = {
    **{"U": ("u", "U-B"), "B": ("g", "B-V"), "R": ("r", "B-R")},
    **{"V": ("r", "B-V"), "I": ("i", "V-I")},
}
FEATURES = ["cat_u_g", "cat_g_r", "cat_r_i", "cat_i_z", "cat_redshift"]
REDSHIFTS = np.linspace(0, 0.3, 31)


@functools.cache
def template_fluxes(name: str) -> np.ndarray:
    """Give the templates' fluxes (redshifts, templates) in a filter, without the distance."""
    spectra = fits.getdata(str(files("kcorrect") / "data/templates/kcorrect-default-v4.fits"), 1)
    wave, flux = (np.asarray(spectra[0][column], float) for column in (0, 1))
    flux, response = flux.reshape(5, -1), load_filter(name)
    return np.array([response.get_ab_maggies(flux / (1 + z), wave * (1 + z)) for z in REDSHIFTS])


class Galaxies:
    """SDSS galaxies of every type, each as a mixture of the templates."""

    def __init__(self, rows: np.ndarray) -> None:
        """Fit rows of `FEATURES`."""
        self.step = np.abs(rows[:, 4:] - REDSHIFTS).argmin(axis=1)
        magnitudes = -np.cumsum(np.c_[np.zeros(len(rows)), rows[:, :4]], axis=1)
        fluxes = 10 ** (-0.4 * (magnitudes + [SDSS_TO_AB.get(band, 0) for band in "ugriz"]))
        errors = fluxes * [0.06, 0.02, 0.02, 0.02, 0.03]
        design = np.stack([template_fluxes(REFERENCE_FILTERS[band]) for band in "ugriz"], axis=1)
        scale = design[0, 2]
        self.mixtures = [
            nnls(design[step] / scale / error[:, None], flux / error)[0] / scale
            for step, flux, error in zip(self.step, fluxes, errors, strict=True)
        ]

    def observe(self, name: str, step: np.ndarray | int | None = None) -> np.ndarray:
        """Give AB magnitudes, at the galaxies' own redshifts or at those steps of `REDSHIFTS`."""
        fluxes = template_fluxes(name)[self.step if step is None else step]
        return -2.5 * np.log10(np.sum(fluxes * self.mixtures, axis=1))


def colour_terms(galaxies: Galaxies, system: str) -> dict[str, tuple[float, float, float]]:
    """Fit reference = band + offset + slope * colour; give the offset, slope and scatter."""
    seen = {
        band: np.concatenate([galaxies.observe(filters[band]) for filters in FILTERS[system]])
        for band in FILTERS[system][0]
    }
    terms, kinds = {}, FULL_TERMS if system.endswith("in full") else TERMS
    for band in (band for band in seen if band in kinds):
        reference, colour = kinds[band]
        wanted = galaxies.observe(REFERENCE_FILTERS[reference]) - SDSS_TO_AB.get(reference, 0)
        gap = np.tile(wanted, len(FILTERS[system])) - seen[band]
        x = np.subtract(*(seen[end] for end in colour.split("-")))
        slope, offset = np.polyfit(x, gap, 1)
        terms[band] = offset, slope, np.std(gap - offset - slope * x)
    return terms


def k_corrections(galaxies: Galaxies) -> dict[str, np.ndarray]:
    """Fit K = z (a + b c) + z^2 (d + e c), where c is the rest-frame g - r; the last is the rms."""
    step = np.random.default_rng(0).integers(26, size=len(galaxies.step))
    z = REDSHIFTS[step]
    colour = galaxies.observe("sdss2010-g", 0) - galaxies.observe("sdss2010-r", 0)
    design = np.c_[z, z * colour, z**2, z**2 * colour]
    fitted = {}
    for band, name in REFERENCE_FILTERS.items():
        correction = galaxies.observe(name, step) - galaxies.observe(name, 0)
        best = np.linalg.lstsq(design, correction)[0]
        fitted[band] = np.append(best, np.std(correction - design @ best))
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalogues/")
    folder = parser.parse_args().data / "catalogues"
    tables = [
        morphnet.extract(folder / name, "catalogue")[FEATURES].to_pandas()[::3]
        for name in ("zoo_votes.csv", "sdss_expert.csv.gz", "nsa_expert.csv.gz")
    ]
    rows = np.concatenate([table.dropna() for table in tables])
    sound = np.abs(rows[:, :4] - [1.7, 0.8, 0.35, 0.25]) < [1, 0.7, 0.4, 0.4]
    galaxies = Galaxies(rows[sound.all(axis=1)])
    print(f"{len(galaxies.step)} galaxies\nsystem band: offset, slope, scatter")
    for system in FILTERS:
        for band, term in colour_terms(galaxies, system).items():
            print(f"{system} {band}: {np.round(term, 3).tolist()}")
    print("band: median less r; K-correction's four coefficients, and its scatter")
    r = galaxies.observe(REFERENCE_FILTERS["r"], 2)
    for band, fitted in k_corrections(galaxies).items():
        typical = np.median(galaxies.observe(REFERENCE_FILTERS[band], 2) - r)
        print(f"{band}: {typical:.2f}; {fitted.round(2).tolist()}")


if __name__ == "__main__":
    main()
