"""Out-of-fold scores, measured through the same path that `classify` takes."""

from typing import Any

import numpy as np
from astropy.table import Table, vstack

import astro_morphnet as morphnet
from astro_morphnet.evaluation import Evaluation
from astro_morphnet.results.prediction import Prediction

from .samples import colours_alone, is_reference, magnitudes_alone
from .teacher import SCHEME

Scores = dict[str, float]
_WHOLE_SAMPLES = {"reference sample", "NSA table", "Virgo table", "large galaxies"}
_NOT_INPUTS = ("ra", "dec", "fold", "objID", "photometry_source")


class OutOfFold:
    def __init__(self, models: dict[int, morphnet.Model]) -> None:
        self.models = models

    def predict(self, table: Table, **options: Any) -> Prediction:
        result = Prediction.empty(SCHEME, len(table))
        for fold, model in self.models.items():
            rows = np.asarray(table["fold"] == fold)
            result[rows] = model.predict_features(model.measure(table[rows], **options))
        return result

    def evaluate(self, table: Table, **options: Any) -> Evaluation:
        labels = np.ma.filled(table["T"], np.nan)
        labels = np.where(np.abs(labels - 2) <= 8, labels, np.nan)
        return Evaluation(table, self.predict(table, **options), labels, title="")

    def can_type(self, table: Table) -> bool:
        try:
            self.predict(table[:0])
        except morphnet.NoInputsError:
            return False
        return True


def all_scores(models: OutOfFold, tables: dict[str, Table]) -> dict[str, Scores]:
    reference = tables["sdss"][is_reference(tables["sdss"])]
    colours = colours_alone(reference)
    samples = {
        "reference sample": reference,
        "reference sample, model magnitudes alone": magnitudes_alone(reference),
        "reference sample, colours alone": colours,
        "NSA table": tables["nsa"],
        "Virgo table": tables["virgo"],
        "large galaxies": tables["large"],
        "whole SDSS table": tables["sdss"],
    }
    samples = {name: table for name, table in samples.items() if models.can_type(table)}
    results = {name: models.evaluate(table) for name, table in samples.items()}
    scores = {name: result.metrics for name, result in results.items()}
    late = [results[name] for name in ("NSA table", "Virgo table") if name in results]
    scores["recall, reference sample"] = _recall([results["reference sample"]])
    scores["recall, NSA and Virgo"] = _recall(late)
    scores["late types, NSA and Virgo"] = _late_types(late)
    scores["against colour, reference sample"] = _against_colour(
        results["reference sample"], colours
    )
    scores["early fraction by type_fractions"] = _fractions(models, reference)
    scores["Galaxy Zoo"] = _volunteers(models, tables["zoo"])
    scores["early fraction at fixed luminosity"] = _drift(models, tables["zoo"])
    shifts = scores["largest shift in mean T on removing a column"] = {}
    for name in sorted(samples.keys() & _WHOLE_SAMPLES):
        column, shift = _largest_shift(models, samples[name])
        shifts[f"{name}, {column}"] = shift
    return scores


def early_chance(prediction: Prediction) -> np.ndarray:
    return prediction.probabilities[:2].sum(axis=0)


def _recall(results: list[Evaluation]) -> Scores:
    """Untyped rows count as missed."""
    found = sum(np.diagonal(result.confusion) for result in results)
    labels = np.concatenate([result.labels[np.isfinite(result.labels)] for result in results])
    return dict(zip(SCHEME.classes, found / np.bincount(SCHEME.class_index(labels)), strict=True))


def _late_types(results: list[Evaluation]) -> Scores:
    errors = np.concatenate([(r.prediction.t - r.labels)[r.labels >= 6.5] for r in results])
    return {
        "Sd-Im mean error": np.nanmean(errors),
        "Sd-Im mean absolute error": np.nanmean(np.abs(errors)),
        "Sd-Im untyped": np.isnan(errors).mean(),
    }


def _against_colour(result: Evaluation, colours: Table) -> Scores:
    """Red is u - r above 2.22, the divider of Strateva et al. (2001)."""
    u_r = np.ma.filled(colours["u_g"] + colours["g_r"], np.nan)
    early, typed = early_chance(result.prediction) >= 0.5, result.prediction.typed
    red_spirals = typed & (u_r > 2.22) & (result.labels > 0.5)
    blue_early = typed & (u_r <= 2.22) & (result.labels < 0.5)
    return {
        "red spirals": int(red_spirals.sum()),
        "red spirals typed early": early[red_spirals].mean(),
        "blue early types": int(blue_early.sum()),
        "blue early types typed late": 1 - early[blue_early].mean(),
    }


def _fractions(models: OutOfFold, reference: Table) -> Scores:
    """On the sample as it is, and with four fifths of its early or late types taken out."""
    parts = [
        morphnet.classify(reference[reference["fold"] == fold], model)
        for fold, model in models.models.items()
    ]
    typed = vstack(parts, metadata_conflicts="silent")
    early, fifth = np.asarray(typed["T"] < 0.5), np.arange(len(typed)) % 5 == 0
    samples = {"whole": np.ones_like(early), "few early": ~early | fifth, "few late": early | fifth}
    scores = {}
    for name, rows in samples.items():
        scores[f"{name}: experts"] = early[rows].mean()
        for method, prior in ("plain sum", None), ("prior='group'", "group"):
            fractions = morphnet.type_fractions(typed[rows], prior=prior)["fraction"]
            scores[f"{name}: {method}"] = fractions[:2].sum()
    return scores


def _volunteers(models: OutOfFold, zoo: Table) -> Scores:
    """The share of confident galaxies on the right side; NaN, for untyped, is on neither."""
    spiral, elliptical = np.asarray(zoo["spiral"] == 1), np.asarray(zoo["elliptical"] == 1)
    far = np.ma.filled(zoo["redshift"] > 0.1, False)
    early = early_chance(models.predict(zoo))
    blind = early_chance(models.predict(_without(zoo, "redshift")))
    return {
        "spirals": np.mean(early[spiral] < 0.5),
        "ellipticals": np.mean(early[elliptical] >= 0.5),
        "spirals, z > 0.1": np.mean(early[spiral & far] < 0.5),
        "ellipticals, z > 0.1": np.mean(early[elliptical & far] >= 0.5),
        "spirals, z > 0.1, redshift not given": np.mean(blind[spiral & far] < 0.5),
        "ellipticals, z > 0.1, redshift not given": np.mean(blind[elliptical & far] >= 0.5),
        "face-on spirals": np.mean(early[spiral & np.asarray(zoo["expAB_r"] > 0.6)] < 0.5),
        "untyped, all rows": np.isnan(early).mean(),
    }


def _drift(models: OutOfFold, zoo: Table) -> Scores:
    """Average over 0.25 mag bins from M_r = -22.75 to -21.5, which every redshift reaches."""
    early = early_chance(models.predict(zoo))
    absolute = np.ma.filled(morphnet.extract(zoo, "cat_absolute_r")["cat_absolute_r"], np.nan)
    bins = np.floor((absolute + 22.75) / 0.25)
    scores = {}
    for redshift in 0.05, 0.1, 0.15:
        near = np.ma.filled(np.abs(zoo["redshift"] - redshift) < 0.025, False)
        scores[f"z = {redshift}"] = np.mean(
            [np.nanmean(early[near & (bins == i)]) for i in range(5)]
        )
    return scores | {"drift": np.ptp(list(scores.values()))}


def _without(table: Table, name: str) -> Table:
    return table[[other for other in table.colnames if other != name]]


def _largest_shift(models: OutOfFold, table: Table) -> tuple[str, float]:
    whole, shifts = models.predict(table).t, {}
    for name in table.colnames:
        fewer = _without(table, name)
        if name.startswith("T") or name in _NOT_INPUTS or not models.can_type(fewer):
            continue
        shifts[name] = np.nanmean(models.predict(fewer).t - whole)
    largest = max(shifts, key=lambda name: abs(shifts[name]))
    return largest, shifts[largest]
