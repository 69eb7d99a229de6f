"""Rebuild the shipped ``spectrum`` model, and print its scores.

    python recipes/spectrum.py ../shared/data

A teacher ensemble learns the experts' types from the SDSS spectra as they are. The shipped network
learns the teacher's answers, from those spectra, from blends of them and from degraded copies.
Each fold is scored by components and networks that saw nothing from its part of the sky.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astro_morphnet.model.batch import Batch
from astro_morphnet.model.rows import fingerprints
from astropy.table import Table
from shipped.scores import OutOfFold
from shipped.spectrum_lessons import as_2df_counts, blurred, degrade, with_noise
from shipped.spectrum_samples import read_brown, read_kennicutt, read_sdss
from shipped.teacher import SCHEME

import astro_morphnet as morphnet
from astro_morphnet.backends.mlp import MLP
from astro_morphnet.backends.pca import PCA
from astro_morphnet.features.spectrum import SPECTRUM
from astro_morphnet.features.spectrum.broadening import TEMPLATE, fine_structure
from astro_morphnet.features.spectrum.indices import SHAPES
from astro_morphnet.model.calibration import Calibration
from astro_morphnet.model.domain import Domain
from astro_morphnet.model.inputs import Inputs
from astro_morphnet.model.scaling import Scaler
from astro_morphnet.plugin import Features
from astro_morphnet.plugin.registry import OWN_PACKAGE
from astro_morphnet.pretrained import FOLDER as SHIPPED

SEED, COMPONENTS = 0, 16
#: How many of each there are for each spectrum.
BLENDS, DEGRADED = 48, 12
TEACHER = {"ensemble": 10, "bagging": True, "ordinal": 8, "weight_decay": 10}
#: Its rows are copies of a few galaxies, so validation rows could not stop it.
NETWORK = {
    "hidden": (96, 96),
    "ensemble": 2,
    "epochs": 15,
    "batch_size": 256,
    "learning_rate": 0.005,
    "weight_decay": 5,
    "ordinal": 8,
    "validation": 0,
    "hide": 0,
}
INPUTS = Inputs({"spectrum": OWN_PACKAGE})
#: Masked below, flagged below, flagged above, masked above.
LIMITS = {
    "spec_redshift": (-0.01, -0.003, 0.05, 0.5),
    "spec_d4000": (0.2, 0.7, 2.8, 8.0),
    "spec_ew_halpha": (-20.0, -7.0, 500.0, 5000.0),
}
DESCRIPTION = (
    "Types from an optical spectrum. It learnt from 3-arcsec SDSS fibres, which see only a "
    "galaxy's centre, and all its typed galaxies are at z < 0.05. Beyond that a fibre takes in "
    "more of the disc, so types run late, and rows are flagged OUT_OF_RANGE."
)
CREDITS = (
    "Types: Nair & Abraham 2010; EFIGI (Baillard et al. 2011); MaNGA visual morphologies "
    "(Vazquez-Mata and Hernandez-Toledo). Spectra: SDSS; for scoring, Kennicutt 1992 and Brown et "
    "al. 2014."
)


@dataclass(frozen=True)
class Lessons:
    """The measured spectra, their degraded copies, and the experts' share of each stage."""

    clean: Features
    degraded: list[Features]
    shares: np.ndarray


def save_line_template(sdss: Table, folder: Path) -> None:
    """The extractor measures broadening against this mean of every spectrum. It uses no types."""
    with np.errstate(invalid="ignore"):
        fine = fine_structure(INPUTS.measure(sdss).values["spec_flux"])[0]
    mean = np.ma.masked_invalid(fine).mean(axis=0).filled(np.nan)
    np.save(folder / TEMPLATE.name, mean.astype(np.float32))


def prepare(sdss: Table) -> Lessons:
    # Where experts disagree, each has a share.
    votes = [SCHEME.shares(SCHEME.read(sdss[k])) for k in ("T", "T_nair", "T_efigi", "T_manga")]
    shares = np.ma.masked_invalid(votes).mean(axis=0).filled(np.nan)
    degraded = [INPUTS.measure(degrade(sdss, SEED + copy)) for copy in range(DEGRADED)]
    return Lessons(INPUTS.measure(sdss), degraded, shares)


def fitted(backend: Any, x: np.ndarray, y: np.ndarray | None, **options: Any) -> Any:
    backend.fit(x, y, weights=np.ones(len(x)), seed=SEED, progress=lambda *_: None, **options)
    return backend


def teach(pca: PCA, x: np.ndarray, shares: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Average two ensembles that lean on the measures of mass: one sees the widths, one not."""
    axes, typed = pca.parts[1].components.axes, np.isfinite(shares[:, 0])
    spread = (x[:, COMPONENTS:] @ axes).std(axis=0)
    is_shape = np.isin(list(SPECTRUM.features)[1:], list(SHAPES))

    def views(x: np.ndarray) -> list[np.ndarray]:
        scores, scalars = x[:, :COMPONENTS], x[:, COMPONENTS:] @ axes / spread
        scalars *= np.where(is_shape, 1.2, 0.35)
        return [np.hstack([scores, scalars]), np.hstack([scores, scalars[:, is_shape]])]

    ensembles = [fitted(MLP(), view, shares[typed], **TEACHER) for view in views(x[typed])]
    return lambda x: np.mean(list(map(MLP.predict, ensembles, views(x))), axis=0)


def build(lessons: Lessons, rows: np.ndarray) -> morphnet.Model:
    """Train on these rows and no others, uncalibrated."""
    clean = lessons.clean[rows].using(list(SPECTRUM.features))
    scaler = Scaler.fit(clean)
    options = {"components": COMPONENTS, "compress": True, "shapes": scaler.shapes}
    pca = fitted(PCA(), scaler.apply(clean), None, variance=scaler.variance(clean), **options)
    x, *copies = (
        pca.inputs(scaler.apply(features), scaler.variance(features))
        for features in (clean, *(copy[rows] for copy in lessons.degraded))
    )
    teacher = teach(pca, x, lessons.shares[rows])
    targets = teacher(x)
    # A thousand galaxies would not pin the teacher's answers down; the space between them does.
    rng = np.random.default_rng(SEED)
    blends = np.tile(x, (BLENDS, 1))
    blends += rng.normal(0, 0.2, (len(blends), 1)) * (rng.permutation(blends) - blends)
    blends += rng.normal(0, 0.07, blends.shape)
    answers = np.vstack([teacher(blends), *[targets] * len(copies)])
    pca.network = fitted(MLP(), np.vstack([blends, *copies]), answers, **NETWORK)
    return morphnet.Model(
        name="spectrum",
        scheme=SCHEME,
        inputs=INPUTS,
        scaler=scaler,
        domain=Domain(LIMITS),
        backend=pca,
        backend_name="pca",
        calibration=Calibration(np.zeros(len(SCHEME.outcomes), np.float32)),
        prior=SCHEME.membership @ targets.mean(axis=0, dtype=float),
        missing_variance=np.zeros(len(scaler.names), np.float32),
        seen=np.zeros(0, np.uint64),
    )


def calibrate(models: dict[int, morphnet.Model], typed: Table, folds: list[int]) -> Calibration:
    """Fit on these folds' expert types, each predicted by the model that had not seen it."""
    outputs, labels = [], []
    for fold in folds:
        model = models[fold]
        features, types = model.measure_labelled(typed[typed["fold"] == fold], "T", None, {})
        outputs.append(Batch.scale(features, model.scaler, PCA).predict(model.backend))
        labels.append(types)
    return Calibration.fit(np.concatenate(outputs), np.concatenate(labels), SCHEME)


def all_scores(models: OutOfFold, final: morphnet.Model, typed: Table, data: Path) -> dict:
    results = {
        "SDSS": models.evaluate(typed),
        "SDSS at S/N 5": models.evaluate(with_noise(typed, 5, seed=100)),
        "SDSS as 2dF counts": models.evaluate(as_2df_counts(typed)),
        "SDSS as 2dF counts at S/N 5": models.evaluate(as_2df_counts(with_noise(typed, 5, 100))),
        "SDSS at 9 A resolution": models.evaluate(blurred(typed, np.full(len(typed), 2.9))),
        "Brown atlas": morphnet.evaluate(final, read_brown(data), "T"),
        "Kennicutt atlas": morphnet.evaluate(final, read_kennicutt(data), "hubble_openngc"),
    }
    scores = {}
    for name, result in results.items():
        scores[name] = result.metrics | {
            "mean error": float(np.mean(result.prediction.error[result.scored]))
        }
        if name.startswith("SDSS "):
            shift = result.prediction.t - results["SDSS"].prediction.t
            scores[name]["mean shift"] = float(np.nanmean(shift))
    for name, counts in zip(SCHEME.classes, results["SDSS"].confusion.tolist(), strict=True):
        scores[f"SDSS, the experts' {name} typed as"] = dict(
            zip(SCHEME.classes, counts, strict=True)
        )
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds spectra/")
    parser.add_argument("--into", type=Path, default=SHIPPED, help="where to save the model")
    arguments = parser.parse_args()
    sdss = read_sdss(arguments.data)
    save_line_template(sdss, arguments.into)
    lessons, types = prepare(sdss), SCHEME.read(sdss["T"])
    typed, folds = sdss[np.isfinite(types)], np.unique(sdss["fold"]).tolist()
    raw = {fold: build(lessons, np.asarray(sdss["fold"] != fold)) for fold in folds}
    scored = {
        fold: replace(model, calibration=calibrate(raw, typed, [f for f in folds if f != fold]))
        for fold, model in raw.items()
    }
    model = build(lessons, np.ones(len(sdss), bool))
    seen = np.unique(fingerprints(lessons.clean, types, model.features)[np.isfinite(types)])
    model = replace(model, calibration=calibrate(raw, typed, folds), seen=seen)
    card = {
        "version": morphnet.__version__,
        "description": DESCRIPTION,
        "credits": CREDITS,
        "training": {
            "rows with expert types": len(typed),
            "rows labelled by the teacher model": len(sdss),
            "seed": SEED,
            "options": {key: repr(value) for key, value in NETWORK.items()},
        },
        "fit": model.backend.summary,
        "scores": all_scores(OutOfFold(scored), model, typed, arguments.data),
    }
    model = replace(model, card=card)
    model.save(arguments.into / "spectrum.npz", overwrite=True)
    morphnet.report(model)


if __name__ == "__main__":
    main()
