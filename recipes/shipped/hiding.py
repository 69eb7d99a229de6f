"""Cutting gaps in whole rows, as real tables have them, and giving them other surveys' noise."""

import numpy as np
import pandas as pd

from .samples import BEYOND_SDSS, GRADIENTS, GROUPS, MEASURED

_COLOURS = ["u_g", "g_r", "r_i", "r_z"]
_OF_MODELS = GROUPS["gradients"]
#: How often an SDSS table lacks each set of measurements.
_SDSS_GAPS = (
    (0.25, ["redshift"]),
    (0.08, ["mag_r"]),
    (0.10, ["u_g", "cat_gradient_u_r"]),
    (0.10, ["r_z", "cat_gradient_i_z"]),
    (0.05, ["r_i", "r_z", "cat_gradient_r_i", "cat_gradient_i_z"]),
    (0.04, ["u_g", "g_r", "cat_gradient_g_r"]),
    (0.03, ["g_r", "r_i", "r_z", *_OF_MODELS[:4]]),
    (0.04, ["g_r"]),
    (0.02, ["r_i"]),
    (0.10, _COLOURS + GRADIENTS),
    (0.15, GRADIENTS),
    (0.35, _OF_MODELS),
    (0.35, ["cat_axis_ratio"]),
    (0.30, GROUPS["petrosian"]),
    (0.05, ["cat_log_r50"]),
    (0.15, ["cat_r50_over_r90"]),
    (0.50, ["cat_profile_contrast"]),
    (0.60, ["cat_frac_dev"]),
    (0.80, ["cat_log_sersic_n"]),
    (0.60, ["cat_radius_ratio"]),
    (0.08, [name for name in MEASURED if name not in _COLOURS]),
)
#: The same for another optical survey's table.
_SURVEY_GAPS = (
    (1.0, [*_OF_MODELS, "cat_profile_contrast", "cat_radius_ratio"]),
    (0.35, ["redshift"]),
    (0.75, ["u_g"]),
    (0.30, ["u_g", "r_i"]),
    (0.10, ["r_z"]),
    (0.03, ["g_r", "u_g"]),
    (0.45, ["cat_axis_ratio"]),
    (0.55, GROUPS["petrosian"]),
    (0.85, ["cat_r50_over_r90"]),
    (0.88, ["cat_frac_dev"]),
    (0.65, ["cat_log_sersic_n"]),
)
#: And for any table, in the other systems: whole systems first, then parts of them.
_SYSTEM_GAPS = (
    (0.60, GROUPS["johnson"]),
    (0.60, GROUPS["d25"]),
    (0.75, GROUPS["r26"]),
    (0.55, GROUPS["2mass"] + GROUPS["2mass sizes"]),
    (0.40, GROUPS["stellar infrared"] + GROUPS["dust infrared"] + GROUPS["irac sizes"]),
    (0.55, GROUPS["galex"]),
    (0.40, GROUPS["2mass sizes"]),
    (0.10, ["J_K", "H_K"]),
    (0.75, GROUPS["irac sizes"]),
    (0.25, GROUPS["dust infrared"]),
    (0.40, ["W3_W4"]),
    (0.08, ["W1_W2"]),
    (0.10, ["mag_W1"]),
    (0.30, ["FUV_NUV"]),
    (0.60, ["U_B"]),
    (0.40, ["B_V"]),
    (0.60, ["B_I"]),
)
#: The Siena Galaxy Atlas's scatter, as its entry gives it. North of declination 32 its z is 0.3
#: too faint, which is so for a third of its galaxies.
SIENA_SCATTER, SIENA_NORTH = 0.06, 32.375


def sdss_tables(real: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Mark what is shown: for half the rows as in some real row, and for half by `_SDSS_GAPS`."""
    shown = _by_chance(_SDSS_GAPS, len(real), rng)
    borrowed = rng.random(len(real)) < 0.5
    shown.loc[borrowed] = real[MEASURED].notna().to_numpy()[rng.permutation(len(real))[borrowed]]
    shown[BEYOND_SDSS] = False
    return shown


def survey_tables(count: int, rng: np.random.Generator) -> pd.DataFrame:
    shown = _by_chance(_SURVEY_GAPS, count, rng)
    shown[BEYOND_SDSS] = False
    return shown


def with_systems(shown: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Join other systems at random; a quarter of the rows then lose their optical survey."""
    shown = shown.copy()
    shown[BEYOND_SDSS] = _by_chance(_SYSTEM_GAPS, len(shown), rng)[BEYOND_SDSS]
    optical = [
        name for key in ("optical", "petrosian", "gradients", "fits") for name in GROUPS[key]
    ]
    shown.loc[rng.random(len(shown)) < 0.25, [*optical, "log_r26"]] = False
    return shown


def fewer_groups(known: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Hide whole groups of what rows have: few in most rows, and many in some."""
    shown, rates = known.copy(), 0.5 * rng.random(len(known)) ** 1.5
    for names in GROUPS.values():
        shown.loc[rng.random(len(known)) < rates, names] = False
    return shown


def _by_chance(gaps: tuple, count: int, rng: np.random.Generator) -> pd.DataFrame:
    shown = {name: np.ones(count, bool) for name in MEASURED}
    for chance, names in gaps:
        kept = rng.random(count, np.float32) >= chance
        for name in names:
            shown[name] &= kept
    return pd.DataFrame(shown)


def add_scatter(rows: pd.DataFrame, scatter: np.ndarray, rng: np.random.Generator) -> None:
    """Turn SDSS's colours into another survey's, whose g - r scatters by so much about them."""
    scatter = np.where(rows.colour_scatter.isna(), scatter, np.nan)
    u, g, r, i, z = (
        rng.normal(size=(5, len(rows))) * np.nan_to_num(scatter) * np.c_[[2, 0.8, 0.6, 0.6, 1]]
    )
    north = (scatter == SIENA_SCATTER) & rows.r_i.isna() & (rng.random(len(rows)) < 0.33)
    z += north * rng.normal(0.3, 0.12, len(rows))
    rows[_COLOURS] += np.column_stack([u - g, g - r, r - i, r - z])
    rows["mag_r"] += np.nan_to_num(scatter) * rng.normal(0, 2.5, len(rows))
    coloured = rows[_COLOURS].notna().any(axis=1)
    rows["colour_scatter"] = rows.colour_scatter.fillna(pd.Series(scatter, rows.index)).where(
        coloured
    )
