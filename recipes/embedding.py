"""Rebuild the projection that turns the image network's channels into the embedding, and score it.

    python recipes/embedding.py ../shared/data

Run it whenever the image model is rebuilt. It takes two minutes, and learns from no label and from
none of the fold that the network never saw. It prints the first tables of docs/similar.md.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from imaging.samples import unpack
from PIL import Image, ImageEnhance
from scipy.linalg import eigh

import astro_morphnet as morphnet
from astro_morphnet import embedding

LENGTH = 32
#: From each set, so many galaxies are paired with an altered copy.
ALTERED = {"decals_jpeg": 700, "zoo_kaggle": 700, "efigi_jpeg": 700}
#: Added to the scatter between a galaxy's pictures, in units of its mean variance.
RIDGE = 0.3


def turned(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    flipped = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return flipped.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, fillcolor=(8, 8, 8))


def shrunk(picture: Image.Image, factor: float = 0.5) -> Image.Image:
    return picture.resize([max(round(picture.width * factor), 64)] * 2)


def altered(picture: Image.Image, rng: np.random.Generator) -> np.ndarray:
    """Turn and shrink a picture, and change its colours, stretch and noise."""
    picture = shrunk(turned(picture, rng), rng.uniform(0.45, 1))
    picture = ImageEnhance.Color(picture).enhance(rng.uniform(0.5, 1.4) * (rng.random() < 0.8))
    light = 255 * rng.uniform(0.7, 1.2) * (np.asarray(picture) / 255) ** rng.uniform(0.75, 1.3)
    return rng.normal(light, rng.uniform(0, 4)).clip(0, 255).astype(np.uint8)


def opened(paths: pd.Series) -> list[Image.Image]:
    return [Image.open(path).convert("RGB") for path in paths]


def table_of(pictures: list[Image.Image] | list[np.ndarray]) -> Table:
    return Table({"image": np.fromiter(map(np.asarray, pictures), object)})


def in_two_surveys(sets: dict[str, pd.DataFrame], other: str) -> pd.DataFrame:
    """Give EFIGI's galaxies that another set has too, with its picture in ``image_other``."""
    theirs = sets[other][["PGC_name", "image"]].drop_duplicates("PGC_name")
    return sets["efigi_jpeg"].merge(theirs, on="PGC_name", suffixes=("", "_other"))


def fit(sets: dict[str, pd.DataFrame]) -> dict[str, np.ndarray]:
    """Fisher's discriminant, in which each galaxy is a class with two pictures."""
    model, rng = morphnet.load_model("image"), np.random.default_rng(0)
    both = in_two_surveys(sets, "sdss_jpeg").query("taught")
    singles = opened(pd.concat(sets[k].query("taught").image[:n] for k, n in ALTERED.items()))
    pictures = (
        opened(both.image) + singles,
        opened(both.image_other) + [altered(picture, rng) for picture in singles],
    )
    pairs = np.stack([embedding.channels(model, model.measure(table_of(p))) for p in pictures])
    first, second = pairs[:, np.isfinite(pairs).all(axis=(0, 2))].astype(float)
    within = (first - second).T @ (first - second) / len(first)
    within += RIDGE * np.diag(within).mean() * np.eye(len(within))
    axes = eigh(np.cov(np.vstack([first, second]).T), within)[1][:, ::-1][:, :LENGTH]
    arrays = {"centre": (first + second).mean(axis=0) / 2, "axes": axes}
    network = {"network": np.array(embedding.checksum(model), "<u4")}
    return {name: array.astype("<f4", order="C") for name, array in arrays.items()} | network


def vectors(pictures: list[Image.Image]) -> np.ndarray:
    """A picture with no embedding is like no other."""
    return morphnet.extract(table_of(pictures), "embedding")["embedding"].filled(0)


def score(sets: dict[str, pd.DataFrame]) -> None:
    legacy, rng = sets["decals_jpeg"].query("held_out"), np.random.default_rng(1)
    pictures, classes = opened(legacy.image), legacy["class"].to_numpy()
    table = morphnet.extract(table_of(pictures), "embedding")[["embedding"]]
    usable = np.flatnonzero(~table["embedding"].mask[:, 0])
    shared = np.zeros(len(table))
    for row in usable:
        shared[row] = np.mean(classes[morphnet.similar(table, row, 5)["morph_row"]] == classes[row])
    print(f"{len(table)} held-out Legacy pictures, of which {len(usable)} have an embedding.")
    error = shared.std() / np.sqrt(len(shared))
    print(f"Of the five nearest, {shared.mean():.1%} ± {error:.1%} share the class.\n")

    both = in_two_surveys(sets, "sdss_jpeg").query("held_out")
    trials = {
        "turned and mirrored": (pictures, [turned(picture, rng) for picture in pictures]),
        "half the size": (pictures, [shrunk(picture) for picture in pictures]),
        "greyscale": (pictures, [picture.convert("L") for picture in pictures]),
        "SkyServer's, against EFIGI's": (opened(both.image), opened(both.image_other)),
    }
    efigi, virgo = sets["efigi_jpeg"], sets["legacy_virgo"]
    apart = np.hypot(*(virgo[c].to_numpy()[:, None] - efigi[c].to_numpy() for c in ("ra", "dec")))
    near, own = np.nonzero(apart < 30 / 3600)
    trials["Legacy's, against EFIGI's"] = (
        opened(efigi.image.iloc[own]),
        opened(virgo.image.iloc[near]),
    )
    print("| second picture | galaxies | median similarity | nearest | among the five nearest |")
    for name, pair in trials.items():
        cosines = vectors(pair[1]) @ vectors(pair[0]).T
        ranks = np.sum(cosines >= np.diag(cosines)[:, None], axis=1)
        figures = f"{np.median(np.diag(cosines)):.2f} | {np.mean(ranks == 1):.0%}"
        print(f"| {name} | {len(ranks)} | {figures} | {np.mean(ranks <= 5):.0%} |")
    print(f"Two different galaxies: {np.median(vectors(pictures) @ vectors(pictures).T):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds images/")
    parser.add_argument("--work", type=Path, default=Path("build/image"), help="for the pictures")
    arguments = parser.parse_args()
    sets = unpack(arguments.data, arguments.work)
    np.savez(embedding.PROJECTION, **fit(sets))
    score(sets)


if __name__ == "__main__":
    main()
