"""The range that the shipped models state."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from astro_morphnet.model.domain import Domain

from .samples import COLOURS

#: Masked below, flagged below, flagged above, masked above.
LIMITS = {
    "cat_r": (6.0, 7.5, 18.0, 19.0),
    "cat_redshift": (-0.01, -0.003, 0.25, 0.33),
    "cat_absolute_r": (-25.5, -24.3, -13.0, -11.0),
    "cat_log_r50": (-0.1, 0.02, 2.2, 2.7),
    "cat_surface_brightness": (15.5, 17.0, 25.0, 26.5),
    "cat_r50_over_r90": (0.05, 0.14, 0.6, 0.8),
    "cat_axis_ratio": (0.0, 0.05, 1.0, 1.05),
    "cat_frac_dev": (-0.05, 0.0, 1.0, 1.05),
    "cat_log_sersic_n": (-1.0, -0.5, 0.9, 1.3),
    "cat_petro_minus_model": (-2.0, -0.7, 0.9, 2.5),
    "cat_u_g": (0.3, 0.55, 3.0, 5.0),
    "cat_g_r": (-0.25, 0.05, 1.6, 1.9),
    "cat_r_i": (-0.5, -0.1, 0.65, 0.9),
    "cat_i_z": (-1.5, -0.4, 0.6, 1.3),
    "cat_u_r": (0.3, 0.7, 4.5, 6.5),
    "cat_g_i": (-0.4, 0.1, 2.2, 2.7),
}
#: Mahalanobis distances from the galaxies' colours: flagged beyond, masked beyond.
NEAR, FAR = 5.5, 9.0


def domain(rows: pd.DataFrame, features: Collection[str]) -> Domain:
    limits = {name: ends for name, ends in LIMITS.items() if name in features}
    if COLOURS[0] not in features:
        return Domain(limits)
    colours = rows[COLOURS]
    for name in COLOURS:
        colours = colours[colours[name].between(LIMITS[name][0], LIMITS[name][-1])]
    centre = colours.mean().to_numpy(np.float32)
    locus = {"names": COLOURS, "centre": centre, "covariance": colours.cov().to_numpy()}
    return Domain(limits, locus | {"near": NEAR, "far": FAR})
