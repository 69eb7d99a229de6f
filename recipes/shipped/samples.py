"""The labelled and unlabelled tables, as rows of features."""

from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

import astro_morphnet as morphnet
from astro_morphnet.features.catalogue.derived import derive
from astro_morphnet.flags import MASKING
from astro_morphnet.plugin import Features

FILES = {
    "sdss": "sdss_expert.csv.gz",
    "nsa": "nsa_expert.csv.gz",
    "large": "large_galaxies_expert.csv.gz",
    "virgo": "virgo_expert.csv.gz",
    "manga": "manga_expert.csv.gz",
    "zoo": "zoo_votes.csv",
    "unlabelled": "sdss_unlabelled.csv.gz",
}
COLOURS = ["cat_u_g", "cat_g_r", "cat_r_i", "cat_i_z"]
GRADIENTS = ["cat_gradient_u_r", "cat_gradient_g_r", "cat_gradient_r_i", "cat_gradient_i_z"]
#: The features that are measured. The others follow from these.
MEASURED = [
    *COLOURS,
    *GRADIENTS,
    *("cat_r", "cat_redshift", "cat_axis_ratio", "cat_log_r50", "cat_r50_over_r90"),
    *("cat_petro_minus_model", "cat_profile_contrast", "cat_frac_dev", "cat_log_sersic_n"),
    "cat_radius_ratio",
]
_KEPT = ("fold", "T", "T_source", "photometry_source", "spiral", "elliptical")


def read_tables(data: Path) -> dict[str, Table]:
    return {name: morphnet.read(data / "catalogues" / file) for name, file in FILES.items()}


def is_reference(rows: Table | pd.DataFrame) -> np.ndarray:
    return np.array((rows["photometry_source"] == "nearby") & (rows["T_source"] == "nair"))


def colours_alone(table: Table) -> Table:
    """Keep only the four dereddened colours, with the label and fold."""
    features = morphnet.extract(table, COLOURS)
    kept = {name.removeprefix("cat_"): features[name] for name in COLOURS}
    return Table(kept | {"ebv": np.zeros(len(table)), "T": table["T"], "fold": table["fold"]})


def magnitudes_alone(table: Table) -> Table:
    kept = [name for name in table.colnames if name.startswith(("modelMag", "extinction"))]
    return table[[*kept, "T", "fold"]]


def measure(tables: dict[str, Table]) -> pd.DataFrame:
    """Read every table just as `classify` would."""
    frames = []
    for name, table in tables.items():
        frame = morphnet.extract(table, "catalogue").to_pandas()
        if name == "manga":
            frame["T_source"] = "manga"
        if name == "zoo":
            votes = frame.p_el_debiased + frame.p_cs_debiased
            frame["early"] = (frame.p_el_debiased / votes).mask(frame.spiral == 1, 0)
            frame["early"] = frame.early.mask(frame.elliptical == 1, 1)
        frame = frame[frame.feature_flags & int(MASKING) == 0]
        frames.append(
            frame.reindex(columns=[*MEASURED, "cat_g_i", *_KEPT, "early"]).assign(table=name)
        )
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(MEASURED, float))


def all_features(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Add the features that follow from the measured ones."""
    return derive(
        {name: rows[name].to_numpy(np.float32) for name in rows if name.startswith("cat_")}
    )


def as_features(values: dict[str, np.ndarray]) -> Features:
    return Features(values, np.zeros(len(next(iter(values.values()))), np.int32))
