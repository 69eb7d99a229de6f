"""What a few labels buy: fine-tuning, against recalibrating and training from nothing.

    python recipes/fine_tuning.py ../shared/data --figure docs/figures/fine_tuning.png

Prints the table of docs/labelling.md. Labels are drawn from three folds of the sky, and the
scores are those of the fourth, which the image network never saw.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from imaging.samples import HELD_OUT_FOLD, unpack
from matplotlib.figure import Figure

import astro_morphnet as morphnet
from astro_morphnet.reports.content import PALETTE

SIZES = (100, 300)
#: Only types can be recalibrated, so here the classes stand for stages. These are our guesses.
STAGES = {
    **{"round_smooth": -5, "in_between_round_smooth": -4, "cigar_shaped_smooth": -2},
    **{"edge_on_with_bulge": 1, "unbarred_tight_spiral": 3, "barred_spiral": 3},
    **{"unbarred_loose_spiral": 5, "edge_on_without_bulge": 6, "disturbed": None, "merging": None},
}
METHODS = ("as shipped", "recalibrate", "train", "train, cnn", "train, embedding", "fine_tune")


class Task(NamedTuple):
    """The table has ``label`` and ``fold``."""

    title: str
    table: Table
    scheme: str


def tasks(data: Path, work: Path) -> list[Task]:
    legacy = unpack(data, work)["decals_jpeg"][["image", "class", "fold"]]
    classes = Table.from_pandas(legacy.rename(columns={"class": "label"}))
    staged = Table.from_pandas(legacy.assign(label=legacy["class"].map(STAGES)).dropna())
    # So that the network has seen neither the labelled rows nor the scored ones.
    unseen = classes[classes["fold"] == HELD_OUT_FOLD]
    unseen["fold"][np.random.default_rng(0).permutation(len(unseen))[: SIZES[0]]] = 0
    return [
        Task("Legacy pictures, ten classes", classes, "unordered"),
        Task("Legacy pictures, as stages", staged, "t"),
        Task("Ten classes, labels from the unseen fold", unseen, "unordered"),
    ]


def methods(task: Task, rows: Table, seed: int) -> dict[str, Callable[[], morphnet.Model]]:
    start = morphnet.load_model("image")

    def train(**options: str) -> morphnet.Model:
        return morphnet.train(rows, "label", scheme=task.scheme, seed=seed, **options)

    found = {
        "train": train,
        "fine_tune": lambda: start.fine_tune(rows, "label", scheme=task.scheme, seed=seed),
        "train, cnn": lambda: train(backend="cnn"),
        "train, embedding": lambda: train(features="embedding"),
    }
    if task.scheme == "t":
        found["as shipped"] = lambda: start
        found["recalibrate"] = lambda: start.recalibrate(rows, "label", scheme="t")
    return {name: found[name] for name in METHODS if name in found}


def curves(task: Task, repeats: int) -> dict[str, list[float]]:
    """Give each method's mean score at each size. Untyped rows count against it."""
    held_out = task.table["fold"] == HELD_OUT_FOLD
    sizes = [size for size in SIZES if size <= np.sum(~held_out)]
    scores: dict[str, np.ndarray] = {}
    for seed, (place, size) in ((s, p) for s in range(repeats) for p in enumerate(sizes)):
        drawn = np.random.default_rng(seed).permutation(np.flatnonzero(~held_out))[:size]
        for name, make in methods(task, task.table[drawn], seed).items():
            began = time.process_time()
            model, took = make(), time.process_time() - began
            scheme = "t" if task.scheme == "t" else None
            result = morphnet.evaluate(model, task.table[held_out], "label", scheme=scheme)
            score = result.loss if scheme else 100 * (1 - result.loss)
            scores.setdefault(name, np.zeros(len(sizes)))[place] += score / repeats
            untyped, coverage = (result.metrics[key] for key in ("untyped", "coverage"))
            figures = f"{score:.2f}, untyped {untyped:.1%}, coverage {coverage:.0%}, {took:.0f} s"
            print(f"{task.title}; {held_out.sum()} scored; {size}; {name}: {figures}", flush=True)
    return {name: each.tolist() for name, each in scores.items()}


def draw(found: list[tuple[Task, dict[str, list[float]]]], path: Path) -> None:
    figure = Figure(figsize=(3.6 * len(found), 3.6), layout="constrained")
    lines = {}
    for axes, (task, scores) in zip(figure.subplots(1, len(found)), found, strict=True):
        for name, values in scores.items():
            (lines[name],) = axes.plot(SIZES, values, "o-", color=PALETTE[5 - METHODS.index(name)])
        measure = "rms in T" if task.scheme == "t" else "Right (%)"
        axes.set(title=task.title, xlabel="Labels", ylabel=measure, xticks=SIZES)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds images/")
    parser.add_argument("--work", type=Path, default=Path("build/image"), help="for the pictures")
    parser.add_argument("--repeats", type=int, default=1, help="how many draws of the labels")
    parser.add_argument("--figure", type=Path, help="where to draw the curves")
    chosen = parser.parse_args()
    warnings.simplefilter("always", morphnet.MorphnetWarning)
    found = [(task, curves(task, chosen.repeats)) for task in tasks(chosen.data, chosen.work)]
    for task, scores in found:
        for name, values in scores.items():
            print(f"| {task.title} | {name} | {' | '.join(f'{v:.2f}' for v in values)} |")
    if chosen.figure:
        draw([(t, scores) for t, scores in found if len(scores["train"]) > 1], chosen.figure)


if __name__ == "__main__":
    main()
