"""Rebuild the shipped ``image`` model, and print its scores.

    python recipes/image.py ../shared/data

Each fold's galaxies are scored by a network that saw nothing from their part of the sky. The
shipped model then trains on all folds, and carries those scores.
"""

import argparse
import os
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from astro_morphnet.model.rows import fingerprints
from shipped.image_lessons import FLAGS, Lessons, flag_labels, make_lessons, targets, unpack
from shipped.image_scores import Trial, all_scores, make_trials
from shipped.stars import refit_stars, simulations
from shipped.teacher import SCHEME

import astro_morphnet as morphnet
from astro_morphnet.backends.cnn import CNN, Alarm
from astro_morphnet.backends.cnn.options import Options
from astro_morphnet.features.image.polar import MIN_RADIUS
from astro_morphnet.model.calibration import COVERAGE, Calibration
from astro_morphnet.model.domain import Domain
from astro_morphnet.model.inputs import Inputs
from astro_morphnet.model.scaling import Scaler
from astro_morphnet.plugin.registry import OWN_PACKAGE
from astro_morphnet.pretrained import FOLDER as SHIPPED

# It announces itself on stderr, so the package turns it off; here it saves a third of the time.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

SEED = 0
#: The lessons are copies of a few galaxies, so validation rows could not stop the training.
NETWORK = Options(
    ensemble=2, epochs=3, weight_decay=0.1, dropout=0.25, jitter=1.2, ordinal=1.5, validation=0
)
CALIBRATED_ON = [
    name + how
    for name in ("efigi_jpeg", "sdss_jpeg")
    for how in ("", ", greyscale", ", as at z = 0.1")
]
#: Log odds: typing a star is worse than leaving a compact galaxy untyped.
STAR_ODDS = -1.0
#: Far below, lowest, highest and far above. Nothing is too bright or too well sampled.
LIMITS = {
    "img_brightness": np.log(np.array([4, 8, 300, 400]) / 64).tolist(),
    "img_sampling": np.log([0.9 * MIN_RADIUS, 1.5 * MIN_RADIUS, 100, 1000]).tolist(),
    "img_blue": [-2, -0.9, 1.1, 2],
    "img_red": [-2, -0.8, 0.8, 2],
}
DESCRIPTION = "Types from a picture or linear image of any field, in one band or three."
CREDITS = (
    "Types and attributes: EFIGI (Baillard et al. 2011); HyperLeda through OpenNGC "
    "(CC-BY-SA-4.0). For testing only: Nair & Abraham 2010; the Galaxy Zoo volunteers. "
    "Images: SDSS."
)


def build(galaxies: pd.DataFrame, lessons: Lessons, without_fold: int | None) -> morphnet.Model:
    """Train a model, uncalibrated."""
    taught = (galaxies.fold != without_fold).to_numpy()
    rows = np.flatnonzero(np.append(taught, True)[lessons.galaxy])
    shares, weights, traits = (part[lessons.galaxy[rows]] for part in targets(galaxies, taught))
    scaler, backend = Scaler.fit(lessons.features[rows[::20]]), CNN()
    x = scaler.apply(lessons.features[rows])
    backend.learn(x, shares, weights, traits, scaler.shapes, NETWORK, SEED, lambda *steps: None)
    model = morphnet.Model(
        name="image",
        scheme=SCHEME,
        inputs=Inputs({"image": OWN_PACKAGE}),
        scaler=scaler,
        domain=Domain(LIMITS),
        backend=backend,
        backend_name="cnn",
        calibration=Calibration(np.zeros(len(SCHEME.outcomes), np.float32)),
        prior=SCHEME.membership @ np.average(shares, axis=0, weights=weights),
        missing_variance=np.zeros(len(scaler.names), np.float32),
        seen=np.zeros(0, np.uint64),
    )
    refit_stars(model, lessons, rows, simulations(SEED))
    return model


def calibrated(
    model: morphnet.Model, others: dict[int, morphnet.Model], trials: dict[str, Trial]
) -> morphnet.Model:
    """Set the errors and the flags' thresholds on what ``others`` say of rows they had not seen."""
    parts = []
    for trial in (trials[name] for name in CALIBRATED_ON):
        for other, rows, features in trial.folds(others):
            sound = features.flags == 0
            output, odds = other.backend.assess(other.scaler.apply(features[sound]))
            truths = flag_labels(trial.galaxies)[rows][sound]
            parts.append((output, trial.labels[rows][sound], odds, truths))
    outputs, labels, odds, truths = map(np.concatenate, zip(*parts, strict=True))
    backend = CNN.from_state(model.backend.get_state())
    backend.alarms = tuple(
        Alarm(trait, threshold(odds[:, trait], truths[:, trait]), int(flag))
        for trait, flag in enumerate(FLAGS)
    )
    staged = np.isfinite(labels)
    calibration = calibration_for(outputs[staged], labels[staged])
    unseen = {fold: replace(other, calibration=calibration) for fold, other in others.items()}
    # Only linear images lack a brightness.
    extra = linear_variance(unseen, trials) * (np.array(model.features) == "img_brightness")
    return replace(model, backend=backend, calibration=calibration, missing_variance=extra)


def calibration_for(outputs: np.ndarray, labels: np.ndarray) -> Calibration:
    """Fit the temperature to the five classes, whose probabilities are the ones reported.

    The targets were blurred over neighbouring stages, so a fit to those would oversharpen.
    """
    zeros, rows = np.zeros(len(SCHEME.outcomes), np.float32), np.arange(len(labels))

    def surprise(trial: Calibration) -> float:
        chances = SCHEME.membership @ trial.distribution(outputs)
        return -np.log(chances[SCHEME.class_index(labels), rows]).sum()

    trials = (Calibration(zeros, float(temperature)) for temperature in np.arange(0.6, 1.6, 0.02))
    return min(trials, key=surprise).with_error_scale(outputs, labels, SCHEME)


def linear_variance(models: dict[int, morphnet.Model], trials: dict[str, Trial]) -> float:
    """What real linear images need added to the squared error, for it to cover.

    The network has met only pictures with their stretch undone, which are easier.
    """
    needed = []
    for trial in trials["sdss_fits"], trials["efigi_fits, linear"]:
        prediction = trial.predict(models)
        needed.append((prediction.t - trial.labels) ** 2 - prediction.error**2)
    return max(float(np.nanquantile(np.concatenate(needed), COVERAGE)), 0)


def threshold(odds: np.ndarray, truths: np.ndarray) -> float:
    """Raise a flag as often as it is deserved. No galaxy is a star, so that flag has fixed odds."""
    share = np.nanmean(truths)
    return float(np.quantile(odds[np.isfinite(truths)], 1 - share)) if share else STAR_ODDS


def finish(
    models: dict[int | None, morphnet.Model], galaxies: pd.DataFrame, trials: dict[str, Trial]
) -> morphnet.Model:
    """Calibrate and score the model that was trained without no fold."""
    raw = {fold: model for fold, model in models.items() if fold is not None}
    scored = {
        fold: calibrated(model, {f: other for f, other in raw.items() if f != fold}, trials)
        for fold, model in raw.items()
    }
    model = calibrated(models[None], raw, trials)
    seen = [
        fingerprints(trials[name].features, trials[name].labels, model.features)
        for name in ("efigi_jpeg", "sdss_jpeg")
    ]
    card = {
        "version": morphnet.__version__,
        "description": DESCRIPTION,
        "credits": CREDITS,
        "training": {
            "pictures with EFIGI's types": int(galaxies["T"].notna().sum()),
            "pictures with HyperLeda's alone": int(
                (galaxies["T"].isna() & galaxies.T_leda.notna()).sum()
            ),
            "seed": SEED,
            "options": {key: repr(value) for key, value in asdict(NETWORK).items()},
        },
        "scores": all_scores(scored, trials),
    }
    return replace(model, seen=np.unique(np.concatenate(seen)), card=card)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds images/")
    parser.add_argument("--into", type=Path, default=SHIPPED, help="where to save the model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        samples = unpack(arguments.data, Path(folder))
        galaxies = pd.concat([samples["efigi_jpeg"], samples["sdss_jpeg"]], ignore_index=True)
        lessons, trials = make_lessons(galaxies, SEED), make_trials(samples)
    folds = [*sorted(galaxies.fold.unique().tolist()), None]
    model = finish({fold: build(galaxies, lessons, fold) for fold in folds}, galaxies, trials)
    model.save(arguments.into / "image.npz", overwrite=True)
    morphnet.report(model)


if __name__ == "__main__":
    main()
