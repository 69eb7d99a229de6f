"""Rebuild the shipped ``image`` model, and print its scores.

    pip install ".[image-recipe]"
    python recipes/image.py ../shared/data ../shared/cases/images

One network is fine-tuned from ImageNet's weights, without one fold of the sky. That fold then
calibrates and scores it. The checkpoints in ``--work`` let a stopped run go on.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd
from imaging import network, samples
from imaging.assembly import assemble, calibrated_backend
from imaging.examples import gather
from imaging.scores import all_scores, draw_reliability
from imaging.training import BATCH, Stage, Trainer
from imaging.trials import make_trials

import astro_morphnet as morphnet
from astro_morphnet.pretrained import FOLDER

STAGES = [
    Stage(200, (1e-5, 5e-4), variety=0),
    Stage(1000, (5e-4, 5e-4), variety=0),
    Stage(1500, (5e-4, 5e-4), variety=0),
    Stage(1500, (5e-4, 5e-4), variety=1),
    Stage(2000, (5e-4, 3.5e-4), taught=True, variety=1),
    Stage(2000, (3.5e-4, 2e-4), variety=2),
    Stage(2000, (2.5e-4, 1.2e-4), taught=True, variety=2),
    Stage(600, (1.5e-4, 1e-5), variety=3),
]
FIGURE = Path(__file__).parents[1] / "docs" / "models" / "image-reliability.png"
DESCRIPTION = "Types, bars, rings and mergers from a picture or linear image, in one band or three."
CREDITS = (
    "The network is ConvNeXt (Liu et al. 2022), fine-tuned from Ross Wightman's ImageNet weights "
    f"{network.PRETRAINED} (Apache-2.0). Types and attributes: EFIGI (Baillard et al. 2011); "
    "HyperLeda through OpenNGC (CC-BY-SA-4.0); the Galaxy Zoo volunteers, also through Galaxy10 "
    "(Leung & Bovy). Images: SDSS, the Legacy Surveys and Stellarium's contributors. For testing "
    "only: Nair & Abraham 2010; the DSS, 2MASS and WISE."
)


def card(rows: pd.DataFrame, scores: dict[str, dict[str, float]]) -> dict[str, object]:
    counts = rows["sample"].value_counts()
    training = {f"pictures from {name}": int(counts[name]) for name in samples.TRAINING_SETS}
    training["stars cut from their fields"] = int(counts["field_star"])
    training["examples shown"] = BATCH * sum(stage.steps for stage in STAGES)
    training["fold held out"] = samples.HELD_OUT_FOLD
    about = {"version": morphnet.__version__, "description": DESCRIPTION, "credits": CREDITS}
    return about | {"training": training, "scores": scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds images/")
    parser.add_argument("field", type=Path, help="the folder that holds deep_field_r.fits")
    parser.add_argument("--work", type=Path, default=Path("build/image"), help="for checkpoints")
    parser.add_argument("--into", type=Path, default=FOLDER, help="where to save the model")
    arguments = parser.parse_args()
    sets = samples.unpack(arguments.data, arguments.work)
    rows, sources = gather(sets, arguments.data)
    trainer, trials = Trainer(rows, sources), make_trials(sets)
    weights = network.folded(trainer.run(STAGES, arguments.work))
    model = assemble(calibrated_backend(weights, trainer.examples, trials), sets, trials)
    model = replace(model, card=card(rows, all_scores(model, trials, arguments.field)))
    model.save(arguments.into / "image.npz", overwrite=True)
    draw_reliability(model.card["scores"], FIGURE)
    morphnet.report(model)


if __name__ == "__main__":
    main()
