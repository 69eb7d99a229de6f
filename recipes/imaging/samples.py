"""The sets of pictures, and what their experts and volunteers said of each."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from astro_morphnet.schemes import STAGES

HELD_OUT_FOLD = 3
TRAINING_SETS = (
    *("efigi_jpeg", "sdss_jpeg", "zoo_kaggle", "zoo_detailed"),
    *("decals_jpeg", "decals_rings", "amateur_jpeg"),
)
#: Their galaxies are left out of every training set, whatever their fold.
SCORING_SETS = ("legacy_virgo", "other_bands", "sdss_fits", "efigi_fits", "zoo_jpeg")
#: The side outputs that ship. Any other label only teaches the network what to look at.
ATTRIBUTES = (
    *("bar", "inner_ring", "outer_ring", "edge_on", "disturbed", "merger", "featured", "bulge"),
    *("dwarf_elliptical", "star", "nebula"),
)
EFIGI_GRADES = (
    *("Bulge_to_Total", "Arm_Strength", "Arm_Curvature", "Bar_Length", "Inner_Ring"),
    *("Outer_Ring", "Pseudo_Ring", "Perturbation", "Visible_Dust", "Dust_Dispersion"),
    *("Flocculence", "Hot_Spots", "Inclination", "Contamination", "Multiplicity"),
)
_VOTES = {
    "smooth": "t01_smooth_or_features_a01_smooth",
    "featured": "t01_smooth_or_features_a02_features_or_disk",
    "edge_on": "t02_edgeon_a04_yes",
    "odd": "t06_odd_a14_yes",
    "bar": "t03_bar_a06_bar",
    "spiral": "t04_spiral_a08_spiral",
    "round": "t07_rounded_a16_completely_round",
    "cigar": "t07_rounded_a18_cigar_shaped",
    "ring": "t08_odd_feature_a19_ring",
    "disturbed": "t08_odd_feature_a21_disturbed",
    "irregular": "t08_odd_feature_a22_irregular",
    "merger": "t08_odd_feature_a24_merger",
}
#: The stages that each of Galaxy10's classes allows. Its smooth galaxies include blue discs.
_CLASS_STAGES = {
    "round_smooth": (-6, 0),
    "barred_spiral": (0, 8),
    "unbarred_tight_spiral": (1, 7),
    "unbarred_loose_spiral": (1, 9),
    "edge_on_without_bulge": (3, 10),
    "edge_on_with_bulge": (-3, 5),
}


def unpack(data: Path, into: Path) -> dict[str, pd.DataFrame]:
    """Give each set's table, with ``image``, ``held_out`` and any expert's ``T``."""
    sets = {}
    for name in (*TRAINING_SETS, *SCORING_SETS):
        if not (into / name).exists():
            with tarfile.open(data / "images" / f"{name}.tar.gz") as archive:
                archive.extractall(into / name, filter="data")
        table = pd.read_csv(data / "images" / f"{name}.csv")
        files = table["file"] if "file" in table else table.PGC_name + ".png"
        table = table.assign(image=[str(into / name / file) for file in files], sample=name)
        sets[name] = table.assign(T=table.get("T", table.get("T_efigi", np.nan)))
    sets["sdss_fits"]["T"] = sets["sdss_fits"]["T"].fillna(sets["sdss_fits"].T_nair)
    sets["zoo_detailed"] = _with_kaggle_names(sets["zoo_detailed"])
    grades = sets["efigi_jpeg"][["PGC_name", *EFIGI_GRADES]]
    sets["sdss_jpeg"] = sets["sdss_jpeg"].merge(grades, on="PGC_name", how="left")

    scored = pd.concat([sets[name] for name in SCORING_SETS]).dropna(subset="ra")
    for name, table in sets.items():
        table["held_out"] = name in SCORING_SETS or table.fold == HELD_OUT_FOLD
        table["taught"] = ~table.held_out
        if name in TRAINING_SETS and "ra" in table:
            table["taught"] &= ~is_among(table, scored)
    return sets


def is_among(table: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """Mark the rows that lie within 30 arcseconds of one of ``other``."""

    def directions(rows: pd.DataFrame) -> np.ndarray:
        ra, dec = np.radians(rows.ra), np.radians(rows.dec)
        return np.transpose([np.cos(ra) * np.cos(dec), np.sin(ra) * np.cos(dec), np.sin(dec)])

    return KDTree(directions(other)).query(directions(table))[0] < np.radians(30 / 3600)


def _with_kaggle_names(table: pd.DataFrame) -> pd.DataFrame:
    """Multiply each answer by the share that reached its question, as the Kaggle set does."""
    votes = pd.DataFrame({name: table[f"{q}_weighted_fraction"] for name, q in _VOTES.items()})
    votes["edge_on"] *= votes.featured
    votes[["bar", "spiral"]] = votes[["bar", "spiral"]].where(votes.featured - votes.edge_on > 0.3)
    for names, reached in (["round", "cigar"], "smooth"), (list(_VOTES)[-4:], "odd"):
        votes[names] = votes[names].mul(votes[reached], axis=0)
    return pd.concat([table[["image", "sample", "fold", "T"]], votes], axis=1)


def side_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Give one set's targets for the side outputs, from 0 to 1; NaN is unknown."""
    name = table["sample"].iloc[0]
    labels = {"star": 0.0, "nebula": 0.0}
    if name in ("efigi_jpeg", "sdss_jpeg"):
        labels |= _expert_labels(table)
    elif name in ("zoo_kaggle", "zoo_detailed"):
        labels |= _vote_labels(table)
    elif name == "decals_jpeg":
        labels |= _class_labels(table["class"])
    elif name == "decals_rings":
        no_ring = table.ring.map({0: 0.05})
        labels |= {"ring": table.ring, "inner_ring": no_ring, "outer_ring": no_ring}
    else:
        labels["nebula"] = table.kind != "galaxy"
    return pd.DataFrame(labels, table.index).astype(float)


def _expert_labels(table: pd.DataFrame) -> dict[str, pd.Series]:
    grades = table[list(EFIGI_GRADES)].where(lambda grade: grade >= 0)

    def graded(name: str, *targets: float) -> pd.Series:
        return grades[name].map(dict(zip((0, 0.25, 0.5, 0.75, 1), targets, strict=True)))

    labels = {
        "bar": graded("Bar_Length", 0, 0.2, 0.8, 1, 1),
        "inner_ring": graded("Inner_Ring", 0, 0.7, 1, 1, 1),
        "outer_ring": graded("Outer_Ring", 0, 0.8, 1, 1, 1),
        "edge_on": graded("Inclination", 0, 0, 0, 0.15, 1),
        "disturbed": graded("Perturbation", 0, 0.15, 0.75, 1, 1),
        "merger": graded("Perturbation", 0, *[np.nan] * 4).where(grades.Contamination < 0.5),
        "featured": graded("Arm_Strength", np.nan, 0.9, 1, 1, 1).mask(table["T"] < -3, 0.05),
        "bulge": grades.pop("Bulge_to_Total"),
        "dwarf_elliptical": (table["T"] == 11).where(table["T"].notna()),
    }
    if "Hubble" in table:
        spiral = table.Hubble.str.match(r"S(A?B)?[a-dm]", na=False)
        labels["leda_bar"] = table.Hubble.str.contains("B", na=False).where(spiral)
    return labels | dict(grades.items())


def _vote_labels(votes: pd.DataFrame) -> dict[str, pd.Series]:
    edge_on = (votes.edge_on / votes.featured).where(votes.featured > 0.5)
    no_ring = pd.Series(0.02, votes.index).where((votes.ring < 0.02) & (votes.smooth > 0.7))
    return {
        "featured": votes.featured,
        "edge_on": edge_on.fillna(votes.edge_on + 0.6 * votes.cigar),
        "disturbed": (1.5 * (votes.disturbed + votes.irregular + votes.merger)).clip(0, 1),
        "merger": ((votes.merger - 0.1) / 0.5).clip(0, 1),
        "ring": (2 * votes.ring).clip(0, 1),
        "inner_ring": no_ring,
        "outer_ring": no_ring,
        "dwarf_elliptical": no_ring * 0,
        "bar": votes.get("bar", no_ring).fillna(no_ring),
        **{f"votes_{name}": votes[name] for name in ("odd", "round", "spiral") if name in votes},
    }


def _class_labels(classes: pd.Series) -> dict[str, pd.Series]:
    def either(yes: str, no: str) -> pd.Series:
        return classes.str.contains(yes).where(classes.str.contains(f"{yes}|{no}"))

    return {
        "bar": either("^barred", "unbarred|round"),
        "edge_on": either("edge_on", "spiral|round"),
        "disturbed": either("disturbed|merging", "smooth|edge_on|tight"),
        "merger": either("merging", "smooth|edge_on|spiral"),
        "featured": either("spiral|edge_on", "smooth"),
        **{f"class_{name}": classes == name for name in sorted(set(classes))},
    }


def near(values: np.ndarray, width: float) -> np.ndarray:
    """Give a Gaussian over the stages about each value."""
    return np.exp(-0.5 * ((np.asarray(values)[:, None] - STAGES) / width) ** 2)


def stage_likelihoods(rows: pd.DataFrame) -> np.ndarray:
    """Give the chance of each row's lesser labels, were EFIGI's experts to give it each stage.

    Those labels are HyperLeda's types, and the volunteers' answers.
    """
    likelihood = np.ones((len(rows), len(STAGES)))
    known = rows.T_leda.notna().to_numpy()
    both = rows[known & rows["T"].le(10)]
    counts = near(both.T_leda, 0.7).T @ near(both["T"], 0.7) + 0.1
    likelihood[known] = near(rows.T_leda[known], 0.5) @ (counts / counts.sum(axis=0))
    allowed = [
        (rows.smooth > 0.8, (-6, 0)),
        (rows.featured - rows.edge_on > 0.65, (1, 10)),
        ((rows.featured > 0.8) & (rows.edge_on > 0.3), (0, 10)),
        *((rows["class"] == name, stages) for name, stages in _CLASS_STAGES.items()),
    ]
    for chosen, (first, last) in allowed:
        outside = np.maximum(first - STAGES, STAGES - last).clip(0)
        likelihood[chosen.to_numpy()] *= 0.02 + np.exp(-1.5 * outside)
    return likelihood / likelihood.max(axis=1, keepdims=True)
