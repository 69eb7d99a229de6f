"""Rebuild the shipped ``catalogue`` and ``structure`` models, and print their scores.

    python recipes/catalogue.py ../shared/data

Each fold's galaxies are scored by networks that saw nothing from their part of the sky. The
shipped models then train on all folds, and carry those scores.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from astro_morphnet.model.rows import fingerprints
from shipped import limits
from shipped.lessons import make_lessons
from shipped.samples import (
    as_features,
    colours_alone,
    is_reference,
    magnitudes_alone,
    measure,
    read_tables,
)
from shipped.scores import OutOfFold, all_scores
from shipped.teacher import SCHEME

import astro_morphnet as morphnet
from astro_morphnet.backends.mlp import MLP
from astro_morphnet.features.catalogue.extractor import CATALOGUE, PROFILE, STRUCTURE
from astro_morphnet.model.calibration import Calibration
from astro_morphnet.model.inputs import Inputs
from astro_morphnet.model.scaling import Scaler
from astro_morphnet.plugin.registry import OWN_PACKAGE
from astro_morphnet.pretrained import FOLDER as SHIPPED

SEED = 0
#: One network copies the teacher, and wider ones copy it no better. Its rows are
#: copies of a few galaxies, so validation rows could not stop it: the epochs are fixed.
NETWORK = {
    "hidden": (64, 32),
    "ensemble": 1,
    "epochs": 30,
    "batch_size": 256,
    "learning_rate": 0.003,
    "weight_decay": 10,
    "ordinal": 6,
    "validation": 0,
    "hide": 0,
}
EXTRACTORS = {"catalogue": CATALOGUE, "structure": STRUCTURE}
DESCRIPTIONS = {
    "catalogue": "Types from SDSS colours, brightness, structure and redshift, as far as given.",
    "structure": "Types without colour, for studies of colour against morphology.",
}
CREDITS = (
    "Types: Nair & Abraham 2010; EFIGI (Baillard et al. 2011); MaNGA visual morphologies "
    "(Vazquez-Mata and Hernandez-Toledo); Buta 2017; CALIFA; EVCC (Kim et al. 2014); RC3; the "
    "Galaxy Zoo volunteers. Photometry: SDSS and the NASA-Sloan Atlas. Dust: Schlegel, "
    "Finkbeiner & Davis 1998."
)


def build(rows: pd.DataFrame) -> dict[str, morphnet.Model]:
    """Train both models, uncalibrated, on the same lessons."""
    values, targets = make_lessons(rows, SEED)
    models = {}
    for name, extractor in EXTRACTORS.items():
        features = as_features({key: values[key] for key in extractor.features if key in values})
        taught = np.ones(len(targets), bool)
        if name == "structure":
            profile = [values[key] for key in PROFILE]
            taught = ~np.isnan(profile).all(axis=0)
        scaler, backend = Scaler.fit(features), MLP()
        backend.fit(
            scaler.apply(features[taught]),
            targets[taught],
            weights=np.ones(taught.sum()),
            seed=SEED,
            progress=lambda done, total: None,
            **NETWORK,
        )
        models[name] = morphnet.Model(
            name=name,
            scheme=SCHEME,
            inputs=Inputs({name: OWN_PACKAGE}),
            scaler=scaler,
            domain=limits.domain(rows, extractor.features),
            backend=backend,
            backend_name="mlp",
            calibration=Calibration(np.zeros(len(SCHEME.outcomes), np.float32)),
            prior=SCHEME.membership @ targets[taught].mean(axis=0, dtype=float),
            prior_trend=prior_trend(values["cat_absolute_r"][taught], targets[taught]),
            missing_variance=np.zeros(len(scaler.names), np.float32),
            seen=np.zeros(0, np.uint64),
        )
    return models


def prior_trend(absolute: np.ndarray, targets: np.ndarray) -> dict:
    """The mix of classes at each luminosity: dwarfs and giants have little in common."""
    centres = np.arange(-23, -14)
    shares = [
        SCHEME.membership @ targets[np.abs(absolute - at) < 0.5].mean(axis=0) for at in centres
    ]
    shares = np.transpose(shares).astype(float).round(3)
    return {"feature": "cat_absolute_r", "values": centres.tolist(), "shares": shares.tolist()}


def calibrate(models: dict[int, morphnet.Model], tables: dict, folds: list[int]) -> Calibration:
    """Fit on these folds' expert types, each predicted by the model that had not seen it."""
    reference = tables["sdss"][is_reference(tables["sdss"])]
    samples = [reference, magnitudes_alone(reference), colours_alone(reference), tables["nsa"]]
    outputs, labels = [], []
    for fold in folds:
        model = models[fold]
        for sample in samples:
            try:
                features, types = model.measure_labelled(
                    sample[sample["fold"] == fold], "T", None, {}
                )
            except morphnet.NoInputsError:
                continue
            typed = model.predict(features).typed & np.isfinite(types)
            outputs.append(model.backend.predict(model.scaler.apply(features[typed])))
            labels.append(types[typed])
    return Calibration.fit(np.concatenate(outputs), np.concatenate(labels), SCHEME)


def training_fingerprints(model: morphnet.Model, tables: dict) -> np.ndarray:
    found = []
    for table in tables.values():
        for label in (
            name for name in table.colnames if name.startswith("T") and name != "T_source"
        ):
            try:
                features, types = model.measure_labelled(table, label, None, {})
            except morphnet.NoInputsError:
                continue
            found.append(fingerprints(features, types, model.features)[np.isfinite(types)])
    return np.unique(np.concatenate(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalogues/")
    parser.add_argument("--into", type=Path, default=SHIPPED, help="where to save the models")
    arguments = parser.parse_args()
    tables = read_tables(arguments.data)
    rows = measure(tables)
    folds = sorted(rows.fold.unique().tolist())
    by_fold = {fold: build(rows[rows.fold != fold]) for fold in folds}
    for name, model in build(rows).items():
        raw = {fold: models[name] for fold, models in by_fold.items()}
        scored = {
            fold: replace(
                raw[fold], calibration=calibrate(raw, tables, [f for f in folds if f != fold])
            )
            for fold in folds
        }
        card = {
            "version": morphnet.__version__,
            "description": DESCRIPTIONS[name],
            "credits": CREDITS,
            "training": {
                "rows with expert types": int(rows["T"].notna().sum()),
                "rows with volunteers' votes": int(rows.early.notna().sum()),
                "rows labelled by the teacher model": int((rows.table == "unlabelled").sum()),
                "photometry": "SDSS model and Petrosian magnitudes, NASA-Sloan Atlas",
                "seed": SEED,
                "options": {key: repr(value) for key, value in NETWORK.items()},
            },
            "scores": all_scores(OutOfFold(scored), tables),
        }
        calibration = calibrate(raw, tables, folds)
        model = replace(
            model, calibration=calibration, seen=training_fingerprints(model, tables), card=card
        )
        model.save(arguments.into / f"{name}.npz", overwrite=True)
        morphnet.report(model)


if __name__ == "__main__":
    main()
