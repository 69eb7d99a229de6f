"""Filling the gaps in the training rows, and then cutting new ones at random.

Each source chose its galaxies differently, so which columns a row has predicts its type. After
these two steps it no longer does, and the network cannot learn it.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from .samples import COLOURS, GRADIENTS, MEASURED, all_features


def borrow(
    rows: pd.DataFrame, wanted: list[str], clues: list[str], rng: np.random.Generator
) -> None:
    """Copy missing features from a galaxy that is alike in the clues, keeping their scatter."""
    complete = rows[wanted].notna().all(axis=1).to_numpy()
    if complete.all():
        return
    x, known = rows[clues].to_numpy(np.float32), rows.loc[complete, wanted].to_numpy()
    ranks = pd.DataFrame(known).rank(pct=True).to_numpy()
    forest = ExtraTreesRegressor(12, min_samples_leaf=4, random_state=int(rng.integers(2**31)))
    forest.fit(x[complete], ranks.squeeze(axis=1) if len(wanted) == 1 else ranks)
    donor_leaves, leaves = forest.apply(x[complete]), forest.apply(x[~complete])
    trees, donors = rng.integers(leaves.shape[1], size=len(leaves)), np.zeros(len(leaves), int)
    for tree in np.unique(trees):
        order = np.argsort(donor_leaves[:, tree])
        ordered, leaf = donor_leaves[order, tree], leaves[trees == tree, tree]
        first, last = np.searchsorted(ordered, leaf), np.searchsorted(ordered, leaf, "right")
        donors[trees == tree] = order[rng.integers(first, last)]
    gaps = rows.loc[~complete, wanted].to_numpy()
    rows.loc[~complete, wanted] = np.where(np.isnan(gaps), known[donors], gaps)


#: In order; each group, once filled, is a clue for the next.
_FILLING = (
    ["cat_r"],
    COLOURS,
    ["cat_axis_ratio"],
    ["cat_log_r50"],
    ["cat_r50_over_r90"],
    ["cat_petro_minus_model", *GRADIENTS],
    ["cat_profile_contrast"],
    ["cat_frac_dev"],
    ["cat_log_sersic_n"],
    ["cat_radius_ratio"],
)


def complete(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Fill every gap in rows that are all at one redshift and have a ``T``."""
    rows = rows.copy()
    for wanted in _FILLING:
        clues = ["T", *(name for name in MEASURED if name not in (*wanted, "cat_redshift"))]
        # Which later features are missing would tell the source, so they are no clue.
        clues = [name for name in clues if rows[name].notna().mean() > 0.8 or name == "T"]
        borrow(rows, wanted, clues, rng)
    return rows


#: How often a table lacks each group of features.
_ABSENCE = (
    (0.25, ["cat_redshift"]),
    (0.08, ["cat_r"]),
    (0.10, ["cat_u_g", "cat_gradient_u_r"]),
    (0.10, ["cat_i_z", "cat_gradient_i_z"]),
    (0.05, ["cat_r_i", "cat_i_z", "cat_gradient_r_i", "cat_gradient_i_z"]),
    (0.04, ["cat_u_g", "cat_g_r", "cat_gradient_g_r"]),
    (0.04, ["cat_g_r", "cat_r_i", "cat_petro_minus_model", *GRADIENTS[:3]]),
    (0.04, ["cat_g_r"]),
    (0.02, ["cat_r_i"]),
    (0.10, COLOURS + GRADIENTS),
    (0.15, GRADIENTS),
    (0.35, ["cat_petro_minus_model", *GRADIENTS]),
    (0.35, ["cat_axis_ratio"]),
    (0.30, ["cat_log_r50", "cat_r50_over_r90"]),
    (0.05, ["cat_log_r50"]),
    (0.15, ["cat_r50_over_r90"]),
    (0.50, ["cat_profile_contrast"]),
    (0.60, ["cat_frac_dev"]),
    (0.80, ["cat_log_sersic_n"]),
    (0.60, ["cat_radius_ratio"]),
)


def hide(rows: pd.DataFrame, real: pd.DataFrame, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Give features with gaps: half as in some other real row, and half by `_ABSENCE`."""
    count = len(rows)
    gaps = pd.DataFrame(False, rows.index, MEASURED)
    for chance, names in _ABSENCE:
        gaps.loc[rng.random(count) < chance, names] = True
    gaps.loc[rng.random(count) < 0.08, [name for name in MEASURED if name not in COLOURS]] = True
    borrowed = rng.random(count) < 0.5
    patterns = real[MEASURED].isna().to_numpy()
    gaps.loc[borrowed] = patterns[rng.integers(len(patterns), size=borrowed.sum())]
    shown = rows[MEASURED].mask(gaps)
    # Some tables give only a wide colour.
    whole = all_features(rows[MEASURED])
    for name in "cat_u_r", "cat_g_i":
        shown[name] = np.where(
            shown.cat_g_r.isna() & (rng.random(count) < 0.4), whole[name], np.nan
        )
    return all_features(shown)
