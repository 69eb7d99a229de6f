"""Rebuild the shipped ``catalogue`` and ``structure`` models, and print their scores.

    python recipes/catalogue.py ../shared/data

Each fold's galaxies are scored by networks that saw nothing from their part of the sky, in any
table. The shipped models then train on all folds, and carry those scores.
"""

import argparse
import contextlib
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from class_fractions import fraction_scores
from shipped.examples import Galaxies
from shipped.limits import LIMITS
from shipped.samples import (
    COLOURS,
    FOLDS,
    colours_alone,
    expert_rows,
    is_reference,
    magnitudes_alone,
    measure,
    read_surveys,
    read_tables,
    without_fold,
)
from shipped.scores import OutOfFold, all_scores
from shipped.survey_scores import SCORED, survey_scores

import astro_morphnet as morphnet
from astro_morphnet.features.catalogue.extractor import CATALOGUE, PROFILE, STRUCTURE
from astro_morphnet.pretrained import FOLDER

SEED = 0
#: One network copies the teacher, and its width is what the speed of typing allows. Its rows are
#: copies of a few galaxies, so validation rows could not stop it: the epochs are fixed.
NETWORK = {
    "hidden": (96, 40),
    "ensemble": 1,
    "epochs": 30,
    "batch_size": 512,
    "learning_rate": 0.004,
    "weight_decay": 10,
    "ordinal": 6,
    "validation": 0,
    "hide": 0,
}
EXTRACTORS = {"catalogue": CATALOGUE, "structure": STRUCTURE}
DESCRIPTIONS = {
    "catalogue": "Types from any survey's colours, brightness, structure and redshift.",
    "structure": "Types without colour, for studies of colour against morphology.",
}
CREDITS = (
    "Types: Nair & Abraham 2010; EFIGI (Baillard et al. 2011); MaNGA visual morphologies "
    "(Vazquez-Mata and Hernandez-Toledo); Buta 2017; CALIFA; EVCC (Kim et al. 2014); RC3; "
    "HyperLeda, also through OpenNGC (CC-BY-SA-4.0); ZCAT; Karachentsev's Local Volume catalogue; "
    "the 50 Mpc Galaxy Catalog; the Galaxy Zoo volunteers. Photometry: SDSS, the NASA-Sloan Atlas, "
    "the Legacy Surveys and Siena Galaxy Atlas, 2MASS and 2MRS, WISE, GALEX, z0MGS, S4G, "
    "DustPedia, HyperLeda, OpenNGC and RC3. Colour terms: kcorrect's templates (Blanton & Roweis "
    "2007) and speclite's filter curves. Dust: Schlegel, Finkbeiner & Davis 1998."
)

Models = dict[int, morphnet.Model]


def train(examples: Table, name: str) -> morphnet.Model:
    """Train one model, uncalibrated."""
    features = [feature for feature in EXTRACTORS[name].features if feature in examples.colnames]
    table = Table([examples[column] for column in (*features, "T")], copy=False)
    if name == "structure":  # with half the inputs, it needs fewer examples
        table = table[~np.isnan([examples[feature] for feature in PROFILE]).all(axis=0)][::2]
    return morphnet.train(
        table,
        "T",
        features=name,
        extracted=True,
        calibrate=False,
        limits={feature: LIMITS.get(feature) for feature in features},
        locus=COLOURS if name == "catalogue" else (),
        prior_by="cat_absolute_r",
        name=name,
        seed=SEED,
        progress=False,
        **NETWORK,
    )


def build(rows: pd.DataFrame) -> dict[str, morphnet.Model]:
    examples = Galaxies.learn(rows, SEED).examples(SEED)
    return {name: train(examples, name) for name in EXTRACTORS}


def calibrated(model: morphnet.Model, folds: Models, tables: dict[str, Table]) -> morphnet.Model:
    """Fit on these folds' expert types, each predicted by the model that had not seen it."""
    reference = tables["sdss"][is_reference(tables["sdss"])]
    samples = [reference, magnitudes_alone(reference), colours_alone(reference), tables["nsa"]]
    samples += [expert_rows(tables[name]) for name in SCORED]
    samples = [sample for sample in samples if OutOfFold(folds).can_type(sample)]
    held_out = [(folds[fold], each[each["fold"] == fold]) for fold in folds for each in samples]
    return model.calibrate(held_out, "T", scheme="t")


def knowing_its_rows(model: morphnet.Model, tables: dict[str, Table]) -> morphnet.Model:
    """Let `evaluate` tell the training rows, without changing the calibration."""
    marked = model
    for table in (table for name, table in tables.items() if name != "joined"):
        for label in (name for name in table.colnames if name == "T" or name[:2] == "T_"):
            with contextlib.suppress(morphnet.MorphnetError):  # no such inputs, or no types
                marked = marked.calibrate([(model, table)], label, scheme="t")
    return replace(model, seen=marked.seen)


def finish(
    model: morphnet.Model, raw: Models, tables: dict[str, Table], rows: pd.DataFrame, data: Path
) -> tuple[morphnet.Model, Models]:
    """Calibrate and score a model; give the folds' models too, each calibrated on the others."""
    folds = {
        fold: calibrated(raw[fold], {other: raw[other] for other in raw if other != fold}, tables)
        for fold in raw
    }
    scores = all_scores(OutOfFold(folds), tables) | survey_scores(OutOfFold(folds), tables)
    card = {
        "version": morphnet.__version__,
        "description": DESCRIPTIONS[model.name],
        "credits": CREDITS,
        "training": {
            "galaxies with published types": int(rows.galaxy[rows["T"].notna()].nunique()),
            "rows with volunteers' votes": int(rows.early.notna().sum()),
            "rows labelled by the teacher model": int((rows.table == "unlabelled").sum()),
            "scored on real rows": "SDSS, NSA, Legacy (SGA), Johnson, 2MASS, WISE, IRAC, GALEX",
            "scored only by simulation": "Legacy (Tractor), Pan-STARRS, DES, HSC, Rubin",
            "not scored": "KiDS, GAMA",
            "seed": SEED,
            "options": {key: repr(value) for key, value in NETWORK.items()},
        },
        "scores": {f"{title} (out of fold)": values for title, values in scores.items()}
        | fraction_scores(folds, data),
    }
    return replace(knowing_its_rows(calibrated(model, raw, tables), tables), card=card), folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalogues/ and surveys/")
    parser.add_argument("--into", type=Path, default=FOLDER, help="where to save the models")
    parser.add_argument("--folds", type=Path, help="where to save each fold's models, if anywhere")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", morphnet.MorphnetWarning)
    tables = read_tables(arguments.data) | read_surveys(arguments.data)
    rows = measure(tables)
    by_fold = {fold: build(without_fold(rows, fold)) for fold in FOLDS}
    for name, raw in build(rows).items():
        raw_folds = {fold: models[name] for fold, models in by_fold.items()}
        model, folds = finish(raw, raw_folds, tables, rows, arguments.data)
        model.save(arguments.into / f"{name}.npz", overwrite=True)
        for fold, each in folds.items() if arguments.folds else ():
            each.save(arguments.folds / f"{name}_fold{fold}.npz", overwrite=True)
        morphnet.report(model)


if __name__ == "__main__":
    main()
