"""Map real galaxies without their labels, and see what that is worth.

    python recipes/unsupervised.py ../shared/data --figures docs/figures

Prints the tables of docs/unsupervised.md, and draws its figures.
"""

import argparse
import itertools
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table, vstack
from papers import show
from scipy.stats import spearmanr
from shipped.samples import COLOURS, GRADIENTS

import astro_morphnet as morphnet
from astro_morphnet.evaluation.metrics import interval
from astro_morphnet.features.image.extractor import RINGS
from astro_morphnet.reports.figures import draw
from astro_morphnet.reports.panel import Subject
from astro_morphnet.reports.plots import plots_of

MATCH_ARCSEC = 3
EXTRACTORS = {"catalogue": "catalogue", "image": "rings", "spectrum": "spectrum"}
#: As columns, so that each picture is measured once.
RING_COLUMNS = list(RINGS.features)
PHOTOMETRY = [*COLOURS, *GRADIENTS, "cat_absolute_r", "cat_axis_ratio", "cat_petro_minus_model"]


def with_interval(value: float, ends: Any, sign: str = "") -> str:
    return f"{value:{sign}.2f} ({ends[0]:{sign}.2f} to {ends[1]:{sign}.2f})"


def the_map(efigi: Table, figures: Path | None) -> None:
    model = morphnet.train(efigi, None, features=RING_COLUMNS, backend="som", grid="hexagonal")
    placed = morphnet.classify(efigi, model)
    staged = placed[(placed["T"] <= 10) & ~placed["som_x"].mask]
    ranks = [
        (name, spearmanr(staged[name], staged["T"])[0]) for name in ("som_x", "som_y", "cluster")
    ]
    show(
        f"A map of {len(efigi)} pictures: {model.card['fit']}",
        ("column", "rank correlation"),
        ranks,
    )
    clusters = morphnet.cluster_types(placed, "T")
    show("Clusters", clusters.colnames, clusters.iterrows())
    if figures:
        drawn = plots_of(Subject(placed, model=model, label="T"))[0]
        draw([drawn["u_matrix"], drawn["types"]], figures / "efigi_map.png", "png")


def calibrated(efigi: Table) -> None:
    ways: dict[str, dict[str, Any]] = {
        "map": {"backend": "som"},
        "hexagonal map": {"backend": "som", "grid": "hexagonal"},
        "chain of 40 cells": {"backend": "som", "shape": (1, 40)},
        "autoencoder, 2 components": {"backend": "autoencoder"},
        "MLP, supervised": {},
    }
    rows = []
    for name, options in ways.items():
        got = morphnet.cross_validate(efigi, "T", features=RING_COLUMNS, folds="fold", **options)
        rms = with_interval(got.metrics["rms"], got.intervals["rms"])
        shares = (f"{got.metrics[key]:.1%}" for key in ("coverage", "untyped"))
        rows.append((name, got.metrics["n"], rms, *shares))
    show("Out of fold", ("model", "n", "rms, T", "within the error", "untyped"), rows)


def held_out_losses(table: Table, features: list[str], components: int) -> tuple[str, str]:
    """Give the share of held-out variance that PCA loses, and that the autoencoder does."""
    lost = np.zeros(3)
    for fold in range(4):
        learnt, unseen = table[table["fold"] != fold], table[table["fold"] == fold]
        model = morphnet.train(
            learnt, None, features=features, backend="autoencoder", components=components
        )
        known, x = model.scaled_inputs(learnt), model.scaled_inputs(unseen)
        centre = known.mean(axis=0)
        axes = np.linalg.svd(known - centre, full_matrices=False)[2][:components]
        guesses = centre, centre + (x - centre) @ axes.T @ axes, model.backend.run(x).reconstruction
        lost += [np.sum((x - guess) ** 2) for guess in guesses]
    return f"{lost[1] / lost[0]:.1%}", f"{lost[2] / lost[0]:.1%}"


def planted_found(table: Table, features: list[str]) -> Iterator[str]:
    """Spoil one row in 200, train on them all, and count those in the top 1% of scores."""
    rng, clean = np.random.default_rng(0), np.array([table[name] for name in features]).T
    count, spread = len(clean) // 200, clean.std(axis=0)
    rows = rng.choice(len(clean), count, replace=False)
    one = np.eye(len(features))[rng.integers(len(features), size=count)]
    for spoilt in (
        clean[rows] + 3 * spread * rng.normal(size=one.shape),
        rng.uniform(clean.min(axis=0), clean.max(axis=0), one.shape),
        clean[rows] + 8 * spread * one,
        rng.permuted(clean, axis=0)[rows],
    ):
        values = clean.copy()
        values[rows] = spoilt
        mixed = Table(values)
        model = morphnet.train(mixed, None, features=mixed.colnames, backend="autoencoder")
        scores = np.asarray(morphnet.classify(mixed, model)["outlier_score"])
        yield f"{np.sum(scores[rows] >= np.percentile(scores, 99))} of {count}"


def autoencoder(samples: dict[str, tuple[Table, list[str]]]) -> None:
    losses, outliers = [], []
    for name, (table, features) in samples.items():
        # Complete rows only, so that plain PCA can take the same ones.
        whole = table[~np.any([table[feature].mask for feature in features], axis=0)]
        title = f"{name}, {len(whole):,} rows"
        losses += [(title, count, *held_out_losses(whole, features, count)) for count in (1, 2, 4)]
        outliers.append((title, *planted_found(whole, features)))
    show("Held-out variance lost", ("sample", "components", "PCA", "autoencoder"), losses)
    kinds = ("noise of 3 sigma", "uniform over the ranges", "one value 8 sigma off", "shuffled")
    show("Planted outliers in the top 1%", ("sample", *kinds), outliers)


def read_pictures(data: Path, name: str, label: str, folder: Path) -> Table:
    with tarfile.open(data / "images" / f"{name}.tar.gz") as archive:
        archive.extractall(folder / name, filter="data")
    listed = morphnet.read(data / "images" / f"{name}.csv")
    table = listed["ra", "dec", "fold"]
    table["image"] = [str(folder / name / file) for file in listed["file"]]
    table["T"] = listed[label]
    return table


def read_spectra(data: Path) -> Table:
    table = morphnet.read(data / "spectra" / "sdss_spectra.csv")[
        "ra", "dec", "redshift", "T", "fold"
    ]
    with np.load(data / "spectra" / "sdss_spectra.npz") as arrays:
        table["spectrum"], table["ivar"] = (arrays[n].astype(np.float32) for n in ("flux", "ivar"))
        table["loglam"] = np.broadcast_to(arrays["loglam"], table["ivar"].shape)
    return table


def matched(first: Table, second: Table) -> Table:
    """Give the labelled rows of ``first`` that ``second`` also has, with its other columns."""
    first = first[np.ma.filled(first["T"], 99) <= 10]
    here, there = (SkyCoord(t["ra"], t["dec"], unit="deg") for t in (first, second))
    nearest, apart, _ = here.match_to_catalog_sky(there)
    close = apart.arcsec < MATCH_ARCSEC
    both = first[close]
    for name in second.colnames:
        if name not in both.columns:
            both[name] = second[name][nearest[close]]
    return both


def combining(tables: dict[str, Table]) -> None:
    rows = []
    for kinds, backend in itertools.product(itertools.combinations(tables, 2), ("mlp", "som")):
        both, names = matched(*(tables[kind] for kind in kinds)), [EXTRACTORS[k] for k in kinds]
        *alone, joint = (
            morphnet.cross_validate(both, "T", features=features, backend=backend, folds="fold")
            for features in (*names, names)
        )
        scores = (f"{got.loss:.2f}" for got in (*alone, joint))
        changes = (
            with_interval(
                joint.loss - got.loss,
                interval(joint.bootstrap["loss"] - got.bootstrap["loss"]),
                "+",
            )
            for got in alone
        )
        untyped = ", ".join(f"{got.metrics['untyped']:.1%}" for got in (*alone, joint))
        rows.append((", ".join(kinds), len(both), backend, *scores, *changes, untyped))
    header = ("A, B", "n", "back end", "A", "B", "both", "both - A", "both - B", "untyped")
    show("Combining: rms in T, out of fold", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds catalogues/")
    parser.add_argument("--figures", type=Path, help="a folder to draw the figures in")
    chosen = parser.parse_args()
    catalogue = morphnet.read(chosen.data / "catalogues" / "sdss_expert.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        efigi = read_pictures(chosen.data, "efigi_jpeg", "T", Path(folder))
        sdss = read_pictures(chosen.data, "sdss_jpeg", "T_efigi", Path(folder))
        rings = morphnet.extract(efigi, "rings")
        the_map(rings, chosen.figures)
        calibrated(rings)
        photometry = morphnet.extract(catalogue, PHOTOMETRY)
        autoencoder(
            {"EFIGI rings": (rings, RING_COLUMNS), "SDSS photometry": (photometry, PHOTOMETRY)}
        )
        # The first table of a pair gives the label, and the spectra's redshift must be their own.
        images = vstack([efigi, sdss])
        combining({"spectrum": read_spectra(chosen.data), "catalogue": catalogue, "image": images})


if __name__ == "__main__":
    main()
