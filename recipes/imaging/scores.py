"""The image model's scores on held-out galaxies, measured through the path that users take."""

from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table, hstack
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import astro_morphnet as morphnet
from astro_morphnet.flags import MASKING, Flag
from astro_morphnet.schemes import CLASSES
from astro_morphnet.schemes.stages import class_index

from .trials import REFRAMINGS, Trial, truths

Scores = dict[str, float]
#: These describe the galaxy; any other flag casts doubt on its type.
_DESCRIPTIVE = Flag.EDGE_ON | Flag.DISTURBED | Flag.DWARF_ELLIPTICAL
_ATTRIBUTE_SETS = ("efigi_jpeg", "zoo_kaggle", "zoo_jpeg", "decals_jpeg", "decals_rings")
_BINS = (0, 0.1, 0.3, 0.6, 1)
_FEWEST = 8
#: So many galaxies of each set suffice to measure a shift.
_SHIFT_ROWS = 150


def classified(model: morphnet.Model, images: Table, **options: object) -> pd.DataFrame:
    typed = model.predict(images, **options)
    typed = hstack([typed, images[["T"]]] if "T" in images.colnames else [typed]).to_pandas()
    return typed.assign(morph_ring=typed[["morph_inner_ring", "morph_outer_ring"]].max(axis=1))


def all_scores(model: morphnet.Model, trials: dict[str, Trial], field: Path) -> dict[str, Scores]:
    """``field`` is the folder of the deep field and its list of stars."""
    results = {name: classified(model, trial.images) for name, trial in trials.items()}
    is_galaxy = (trials["amateur_jpeg"].galaxies.kind == "galaxy").to_numpy()
    others = results["amateur_jpeg"][~is_galaxy]
    results["amateur_jpeg"] = results["amateur_jpeg"][is_galaxy]

    scores = {name: _flag_shares(typed) | _accuracy(typed) for name, typed in results.items()}
    for name in "zoo_kaggle", "zoo_detailed", "zoo_jpeg":
        scores[name] |= _sides(results[name], trials[name].galaxies)
    for name in _ATTRIBUTE_SETS:
        for attribute, truth in truths(trials[name].galaxies).items():
            said = results[name].get(f"morph_{attribute}")
            if said is not None and truth.sum() >= _FEWEST:
                scores[f"{name}, {attribute}"] = _attribute(said.to_numpy(), truth.to_numpy())
    scores["efigi_jpeg"] |= _descriptions(results["efigi_jpeg"], trials["efigi_jpeg"].galaxies)
    for name in "efigi_jpeg", "sdss_jpeg", "zoo_kaggle":
        for how, change in REFRAMINGS.items():
            changed = Trial.of(trials[name].galaxies[:_SHIFT_ROWS], change)
            shift = classified(model, changed.images).t_type - results[name].t_type
            scores[name][how] = _rms(shift)

    stars = morphnet.read(field / "deep_field_stars.csv")
    stars["image"] = [str(field / "deep_field_r.fits")] * len(stars)
    place = {"columns": {"x": "x", "y": "y"}}
    scores["clusters and nebulae"] = _refusals(others)
    scores["stars in a deep field"] = _refusals(classified(model, stars, **place))
    stars["psf"] = [str(field / "deep_field_psf.fits")] * len(stars)
    scores["the same, given the PSF"] = _refusals(classified(model, stars, **place))
    return {
        name: {
            key: value if isinstance(value, int) else float(value) for key, value in each.items()
        }
        for name, each in scores.items()
    }


def _rms(values: pd.Series) -> float:
    return (values**2).mean() ** 0.5


def _has(typed: pd.DataFrame, flags: int) -> pd.Series:
    return typed.morph_flags & int(flags) != 0


def _flag_shares(typed: pd.DataFrame) -> Scores:
    flags = (Flag.NOT_A_GALAXY, Flag.UNFAMILIAR, Flag.OFF_CENTRE, Flag.TRUNCATED)
    shares = {flag.name: _has(typed, flag).mean() for flag in flags}
    return {"galaxies": len(typed), "untyped": _has(typed, MASKING).mean(), **shares}


def _accuracy(typed: pd.DataFrame) -> Scores:
    typed = typed.dropna(subset=["T", "t_type"])
    if len(typed) < _FEWEST:
        return {}
    miss, classes = typed.t_type - typed["T"], np.array(CLASSES)[class_index(typed["T"])]
    covered, clean = miss.abs() <= typed.t_type_err, ~_has(typed, ~_DESCRIPTIVE)
    return {
        "n": len(typed),
        "rms": _rms(miss),
        "bias": miss.mean(),
        "accuracy": (typed.morph_class == classes).mean(),
        "median error": typed.t_type_err.median(),
        "coverage": covered.mean(),
        **({"coverage when clean": covered[clean].mean()} if clean.sum() >= _FEWEST else {}),
    }


def _refusals(typed: pd.DataFrame) -> Scores:
    shares = {"typed": ~_has(typed, MASKING), "clean": ~_has(typed, ~_DESCRIPTIVE)}
    return {"sources": len(typed), **{name: rows.mean() for name, rows in shares.items()}}


def _sides(typed: pd.DataFrame, votes: pd.DataFrame) -> Scores:
    """An untyped galaxy counts as wrong."""
    votes = votes.rename(columns={"p_smooth": "smooth", "p_features": "featured"})
    smooth, featured = (typed.t_type[votes[k].to_numpy() > 0.8] for k in ("smooth", "featured"))
    return {
        "smooth": len(smooth),
        "smooth typed early": (smooth < 0.5).mean(),
        "featured": len(featured),
        "featured typed late": (featured >= 0.5).mean(),
    }


def _attribute(said: np.ndarray, truth: np.ndarray) -> Scores:
    """Give the area under the ROC curve, and the points of the reliability curve."""
    known = np.isfinite(said + truth)
    said, truth = said[known], truth[known]
    scores = {"rows": len(truth), "with it": int(truth.sum()), "AUC": roc_auc_score(truth, said)}
    for index in range(1, len(_BINS)):
        if (rows := np.digitize(said, _BINS) == index).sum() >= _FEWEST:
            scores |= {f"said {index}": said[rows].mean(), f"found {index}": truth[rows].mean()}
    return scores


def _descriptions(typed: pd.DataFrame, galaxies: pd.DataFrame) -> Scores:
    galaxies = galaxies.reset_index(drop=True)
    bulge = galaxies.Bulge_to_Total.where(galaxies.Bulge_to_Total >= 0)
    scores = {"morph_bulge rms": _rms(typed.morph_bulge - bulge)}
    for flag, deserved in deserved_flags(galaxies).items():
        scores[f"{flag.name} recall"] = _has(typed, flag)[deserved].mean()
        scores[f"{flag.name} precision"] = deserved[_has(typed, flag)].mean()
    for index, name in enumerate(CLASSES):
        rows = typed["T"].notna() & (class_index(typed["T"]) == index)
        scores[name] = (typed.morph_class[rows] == name).mean()
    return scores


def deserved_flags(efigi: pd.DataFrame) -> dict[Flag, pd.Series]:
    return {
        Flag.EDGE_ON: efigi.Inclination == 1,
        Flag.DISTURBED: efigi.Perturbation >= 0.75,
        Flag.DWARF_ELLIPTICAL: efigi["T"] == 11,
    }


def draw_reliability(scores: dict[str, Scores], path: Path) -> None:
    names = (
        "bar",
        "inner_ring",
        "outer_ring",
        "ring",
        "edge_on",
        "disturbed",
        "merger",
        "featured",
    )
    figure = Figure((9, 5), layout="constrained")
    lines = {}
    for axes, name in zip(figure.subplots(2, 4, sharex=True, sharey=True).flat, names, strict=True):
        axes.plot((0, 1), (0, 1), color="0.8")
        axes.set_title(name.replace("_", " "))
        for colour, sample in enumerate(_ATTRIBUTE_SETS):
            points = scores.get(f"{sample}, {name}", {})
            curve = ([v for k, v in points.items() if k.startswith(w)] for w in ("said", "found"))
            (lines[sample],) = axes.plot(*curve, "o-", color=f"C{colour}", markersize=4)
    figure.supxlabel("mean probability given")
    figure.supylabel("share that have it")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.savefig(path, dpi=90)
