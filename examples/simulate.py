"""Simulated SDSS-like galaxies, for trying the package and for timing it.

The rows follow rough textbook trends with T. They are not real galaxies, and scores on them
say nothing about accuracy. Run this file to rewrite ``simulated_galaxies.csv``.
"""

from pathlib import Path

import numpy as np
from astropy.table import Table


def simulate(rows: int, seed: int = 0) -> Table:
    """Give a table under SkyServer's column names, with the type used in ``T_simulated``."""
    rng = np.random.default_rng(seed)
    stages, shares = [-5, -3, -2, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], np.ones(14)
    shares[[0, 2, 6, 8]] = 3, 2, 2, 2
    t = rng.choice(stages, rows, p=shares / shares.sum())

    def trend(values: list[float], scatter: float) -> np.ndarray:
        return np.interp(t, [-5, -2, 1, 3, 5, 7, 10], values) + rng.normal(0, scatter, rows)

    absolute = trend([-21.5, -20.8, -21.0, -21.0, -20.5, -19.0, -17.0], 0.6)
    r = rng.uniform(14.0, 16.8, rows)
    redshift = np.minimum(10 ** ((r - absolute - 43.2) / 5), 0.12)
    g_r = trend([0.76, 0.74, 0.70, 0.63, 0.51, 0.42, 0.33], 0.04) + 2 * redshift
    model = {"r": r, "g": r + g_r}
    model["u"] = model["g"] + 0.45 + 1.65 * g_r + rng.normal(0, 0.06, rows)
    model["i"] = r - 0.08 - 0.39 * g_r + rng.normal(0, 0.015, rows)
    model["z"] = model["i"] + 0.02 - 0.38 * g_r + rng.normal(0, 0.025, rows)
    reddening = rng.gamma(3, 0.01, rows)
    brightness = trend([19.6, 19.5, 20.0, 20.5, 21.1, 21.7, 22.4], 0.35)
    r50 = 10 ** ((brightness - r - 1.995) / 5)

    table = Table({"simulatedID": np.arange(1, rows + 1), "redshift": redshift.round(5)})
    law = {"u": 5.155, "g": 3.793, "r": 2.751, "i": 2.086, "z": 1.479}
    for band, factor in law.items():
        table[f"modelMag_{band}"] = (model[band] + factor * reddening).round(3)
    for band, factor in law.items():
        table[f"extinction_{band}"] = (factor * reddening).round(3)
    table["petroR50_r"] = r50.round(2)
    table["petroR90_r"] = (r50 * trend([3.25, 3.05, 2.85, 2.55, 2.25, 2.25, 2.3], 0.14)).round(2)
    table["expAB_r"] = rng.uniform(np.where(t == -5, 0.65, 0.25), 0.98).round(2)
    table["T_simulated"] = t
    return table


if __name__ == "__main__":
    simulate(500).write(Path(__file__).with_name("simulated_galaxies.csv"), overwrite=True)
