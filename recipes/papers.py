"""Repeat the experiments of Ball (2001) and Lahav (1996) on real stand-in data.

    python recipes/papers.py ../shared/data

Prints the tables of docs/papers.md. The papers' own samples are not available.
"""

import argparse
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from shipped.samples import GRADIENTS, is_reference, read_tables

import astro_morphnet as morphnet
from astro_morphnet.features.catalogue import BALL
from astro_morphnet.schemes import t_to_shimasaku

EIGHT = list(BALL.features)
THIRTEEN = [
    *EIGHT[3:],
    *GRADIENTS,
    *("cat_petro_minus_model", "cat_axis_ratio", "cat_absolute_r", "cat_redshift"),
]
#: The papers used none of our safeguards.
PLAIN: dict[str, Any] = {"ensemble": 1, "validation": 0, "weight_decay": 0, "hide": 0}
BALL_NETWORK = PLAIN | {"activation": "logsig", "optimizer": "rprop", "output": "value"}
BALL_NETWORK |= {"init": "nguyen_widrow", "epochs": 1000}
RUNS = 3

#: Ball's rms for each set of inputs, numbered as in his table 4.6.
TABLE_4_7 = {
    "3": 1.51, "7": 1.49, "2": 1.45, "4": 1.44, "2 3": 1.38, "6": 1.33, "5": 1.19, "1": 1.11,
    "1 2 3": 1.06, "1 5": 1.02, "1 5 6": 1.01, "1 2 3 5": 0.99, "1 2 3 5 6": 0.98,
    "1 2 3 4 5 6": 0.98, "1 2 3 4 5 6 7": 0.97, "1 2 3 4 5 6 7 8": 0.95,
}  # fmt: skip
#: Ball's training rms for each architecture.
TABLE_4_9 = {
    "1": 1.11, "8:1 tansig": 0.869, "8:1 tansig lm": 0.843, "8:1": 0.847, "16:1": 0.808,
    "8:8:1": 0.795, "32:1": 0.771, "8:8:8:1": 0.764, "64:1": 0.703, "16:16:1": 0.698,
    "16:16:16:1": 0.622, "32:32:1": 0.558, "64:64:1": 0.516, "32:32:32:1": 0.444,
    "128:128:128:128:1": 0.106,
}  # fmt: skip
TABLE_4_10 = (1.2, 13, 33, 38, 14, 0.22, 0.20)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def having(table: Table, features: Sequence[str]) -> Table:
    table = morphnet.extract(table, features)
    return table[~np.any([table[name].mask for name in features], axis=0)]


def architecture(name: str) -> dict[str, Any]:
    layers, *changes = name.split()
    options = BALL_NETWORK | {"hidden": tuple(map(int, layers.split(":")[:-1]))}
    options |= {"activation": "tansig"} if "tansig" in changes else {}
    return options | ({"optimizer": "lm"} if "lm" in changes else {})


def both_scores(sample: Table, **options: Any) -> tuple[float, float, float]:
    """The rms on the training rows, as Ball gave it; then out of fold, and the % untyped."""
    model = morphnet.train(sample, "shimasaku", scheme="t", **options)
    with warnings.catch_warnings(action="ignore", category=morphnet.MorphnetWarning):
        trained = morphnet.evaluate(model, sample, "shimasaku", scheme="t").metrics
    held_out = morphnet.cross_validate(sample, "shimasaku", scheme="t", folds="fold", **options)
    return trained["rms"], held_out.metrics["rms"], 100 * held_out.metrics["untyped"]


def ball(experts: Table, survey: Table) -> None:
    sample = having(experts, EIGHT)
    # Given as if they were T, Ball's 0-6 types are fitted and scored in his own units.
    sample["shimasaku"] = t_to_shimasaku(sample["T"])
    scores = ("Ball, training", "training", "out of fold", "untyped, %")

    def linear(numbers: str) -> tuple[float, ...]:
        features = [EIGHT[int(number) - 1] for number in numbers.split()]
        return both_scores(sample, features=features, backend="linear")

    rows = ((inputs, rms, *linear(inputs)) for inputs, rms in TABLE_4_7.items())
    show(f"Table 4.7, {len(sample)} rows", ("inputs", *scores), rows)

    def network(options: dict[str, Any]) -> np.ndarray:
        runs = [both_scores(sample, features=EIGHT, seed=seed, **options) for seed in range(RUNS)]
        return np.mean(runs, axis=0)

    choices = {name: (rms, architecture(name)) for name, rms in TABLE_4_9.items()}
    choices["our defaults"] = ("-", {})
    rows = ((name, rms, *network(options)) for name, (rms, options) in choices.items())
    show(f"Table 4.9, mean of {RUNS} runs", ("network", *scores), rows)

    survey, shares = having(survey, EIGHT[:1]), {}
    for name in "1", "8:1", "8:8:1", "64:1":
        model = morphnet.train(
            sample, "shimasaku", scheme="t", features=EIGHT[:1], **architecture(name)
        )
        types = morphnet.classify(survey, model)["t_type"].compressed()
        shares[name] = np.bincount(types.round().clip(0, 6).astype(int), minlength=7)
    rows = [("Ball, mean of four", *map(float, TABLE_4_10), "-")]
    rows += [(name, *(100 * n / n.sum()), len(survey) - n.sum()) for name, n in shares.items()]
    header = ("network", "E", "S0", "Sa", "Sb", "Sc", "Sdm", "Im", "untyped rows")
    show(f"Table 4.10, % of {len(survey)} rows", header, rows)
    fractions = morphnet.type_fractions(morphnet.classify(survey))
    show("The shipped model on those rows", fractions.colnames, fractions.iterrows())


def lahav(experts: Table) -> None:
    sample = having(experts[is_reference(experts)], THIRTEEN)
    small = {"activation": "logsig", "optimizer": "bfgs", "hide": 0, "ensemble": 10}
    models = {
        "13:3:1": ("rms 2", small | {"hidden": (3,), "output": "value", "weight_decay": 0.1}),
        "13:13:5": ("64%", small | {"hidden": (13,), "scheme": "classes", "weight_decay": 1}),
        "naive Bayes": ("56%", {"backend": "naive_bayes", "scheme": "classes"}),
        "our defaults": ("-", {}),
    }
    rows = []
    for name, (theirs, options) in models.items():
        got = morphnet.cross_validate(
            sample, "T", features=THIRTEEN, folds="fold", **options
        ).metrics
        shares = (100 * got[key] for key in ("accuracy", "within_one", "untyped"))
        rows.append((name, theirs, "-" if np.isnan(got["rms"]) else got["rms"], *shares))
    header = ("model", "Lahav", "rms, T", "exact, %", "within one, %", "untyped, %")
    show(f"Lahav, {len(sample)} rows, out of fold", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalogues/")
    tables = read_tables(parser.parse_args().data)
    lahav(tables["sdss"])
    ball(tables["sdss"], tables["unlabelled"])


if __name__ == "__main__":
    main()
