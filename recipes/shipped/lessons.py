"""The rows and soft labels that the shipped networks train on."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from astro_morphnet.features.catalogue.derived import luminosity_distance
from astro_morphnet.schemes import STAGES

from .completion import borrow, complete, hide
from .moving import Mover, add_noise
from .samples import COLOURS, MEASURED, all_features, is_reference
from .teacher import SCHEME, Teacher

#: Where galaxies are compared with one another: the middle of the reference sample.
HOME_REDSHIFT = 0.035
FAINTEST, FARTHEST = 18.0, 0.3
#: How many times the gaps are filled, and how many rows are drawn from each filling.
FILLINGS, DRAWS = 4, 200_000
INVENTED = 160_000
#: The share of an expert's own label in a target; the rest is the teacher's.
LABEL_SHARE = 0.1
MOVED_SHARE = 0.3
#: How often a row is drawn. Ringed galaxies alone are a poor sample of anything.
WEIGHTS = {
    "reference": 3,
    "expert": 2.5,
    "ringed": 0.2,
    "zoo": 3,
    "confident": 5,
    "unlabelled": 0.8,
}
#: Nair & Abraham typed few galaxies fainter than this; for those EFIGI's scale is used.
NAIR_FAINTEST = -19.0


def make_lessons(rows: pd.DataFrame, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Give features, with gaps that say nothing of the type, and stage probabilities."""
    rng = np.random.default_rng(seed)
    teacher = Teacher(rows[rows["T"].notna() & (rows.cat_g_r.notna() | rows.cat_g_i.notna())], seed)
    usable = rows.cat_g_r.between(-0.3, 2) & ~(rows.cat_r > 19)
    usable &= (rows.table != "zoo") | (rows.early.notna() & (rows.cat_redshift > 0.005))
    rows = rows[usable].drop(columns="cat_g_i").reset_index(drop=True)
    mover = Mover(rows[rows.table == "zoo"])
    kind = np.select(
        [
            rows.table.isin(["zoo", "unlabelled"]),
            rows.photometry_source == "ringed",
            is_reference(rows),
        ],
        [rows.table, "ringed", "reference"],
        "expert",
    )
    kind[(rows.spiral == 1) | (rows.elliptical == 1)] = "confident"
    weights = np.array([WEIGHTS[name] for name in kind])
    features, targets = [], []
    for _ in range(FILLINGS):
        filled, chances = _fill(rows, teacher, mover, rng)
        drawn = rng.choice(len(rows), DRAWS, p=weights / weights.sum())
        seen = _observe(filled.iloc[drawn].reset_index(drop=True), mover, rng)
        features.append(pd.DataFrame(hide(seen, rows.iloc[drawn], rng)))
        targets.append(chances[drawn])
    invented = _invent(rows[is_reference(rows)], rng)
    # Once whole and once with gaps, or having these columns would mark the reference sample.
    features += [pd.DataFrame(all_features(invented)), pd.DataFrame(hide(invented, rows, rng))]
    targets += 2 * [teacher.predict(invented, pd.Series("nair", invented.index))]
    table = pd.concat(features)
    return {name: table[name].to_numpy() for name in table}, np.concatenate(
        targets, dtype=np.float32
    )


def _fill(
    rows: pd.DataFrame, teacher: Teacher, mover: Mover, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    rows = rows.copy()
    labelled, voted = rows["T"].notna().to_numpy(), rows.early.notna().to_numpy()
    experts = rows[labelled].copy()
    borrow(experts, ["cat_redshift"], ["T", "cat_r", "cat_log_r50", *COLOURS], rng)
    rows.loc[labelled, "cat_redshift"] = experts.cat_redshift
    home = mover.move(rows, HOME_REDSHIFT)
    # The teacher saw axis ratios for nearly all of Nair's galaxies, so it is given one here too.
    shaped = home[~labelled | is_reference(rows)].copy()
    borrow(shaped, ["cat_axis_ratio"], ["cat_r", *COLOURS], rng)
    for frame in rows, home:
        frame.loc[~labelled, "cat_axis_ratio"] = shaped.cat_axis_ratio

    shown = rows.copy()
    shown.loc[voted, MEASURED] = home.loc[voted, MEASURED].assign(cat_log_r50=np.nan)
    dwarf = all_features(rows)["cat_absolute_r"] > NAIR_FAINTEST
    scale = pd.Series(np.where(dwarf, "efigi", "nair"))
    own_scale = rows.table.isin(["nsa", "large", "virgo"]) | (rows.photometry_source == "ringed")
    scale = scale.mask(own_scale, rows.T_source)
    chances = teacher.predict(shown, scale)
    own = (scale == rows.T_source).to_numpy()
    chances[own] += LABEL_SHARE * (SCHEME.shares(rows["T"].to_numpy()[own]) - chances[own])
    # Volunteers say early or late; the teacher says where within each.
    for side, share in (STAGES <= 0, rows.early[voted]), (STAGES > 0, 1 - rows.early[voted]):
        part = chances[np.ix_(voted, side)]
        chances[np.ix_(voted, side)] = part * (share.to_numpy() / part.sum(axis=1))[:, None]

    # A borrowed feature can follow only one type, so a row that borrows much keeps that type.
    drawn = np.minimum((chances.cumsum(axis=1) < rng.random((len(rows), 1))).sum(axis=1), 16)
    home["T"] = np.where(own, rows["T"], STAGES[drawn])
    whole = mover.move(complete(home, rng), rows.cat_redshift)
    return rows.fillna(whole[MEASURED]), chances


def _invent(reference: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Scatter new galaxies among the real ones, so that the teacher is copied between them too."""
    real = reference[MEASURED].to_numpy()
    dense = reference[MEASURED].notna().mean().to_numpy() > 0.9
    real = real[np.isfinite(real[:, dense]).all(axis=1)]
    scaled = real[:, dense] / np.subtract(*np.percentile(real[:, dense], [84, 16], axis=0))
    neighbours = KDTree(scaled).query(scaled, 40)[1]
    first = rng.integers(len(real), size=INVENTED)
    second, third = neighbours[first, rng.integers(1, 40, size=(2, INVENTED))]
    step = np.nan_to_num(real[second] - real[third]) * rng.uniform(0, 0.7, (INVENTED, 1))
    invented = pd.DataFrame(real[first] + step, columns=MEASURED)
    return invented.assign(cat_axis_ratio=invented.cat_axis_ratio.clip(0.1, 1))


def _observe(rows: pd.DataFrame, mover: Mover, rng: np.random.Generator) -> pd.DataFrame:
    """Move some galaxies out towards the survey's limit, evenly in redshift."""
    grid = np.linspace(0.004, FARTHEST, 300)
    reach = luminosity_distance(rows.cat_redshift) * 10 ** ((FAINTEST - rows.cat_r) / 5)
    farthest = np.interp(reach, luminosity_distance(grid), grid)
    chosen = (rng.random(len(rows)) < MOVED_SHARE) & (farthest > rows.cat_redshift)
    chosen &= rows.table != "zoo"
    near = rows[chosen]
    moved = mover.move(
        near,
        near.cat_redshift + (farthest[chosen] - near.cat_redshift) * rng.random(len(near)) ** 0.5,
    )
    add_noise(moved, near.cat_r.to_numpy(), rng)
    rows.loc[chosen, MEASURED] = moved[MEASURED]
    return rows
