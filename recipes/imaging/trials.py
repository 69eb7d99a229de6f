"""The held-out galaxies, as published and shown in other ways."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from astropy.table import Table
from scipy.ndimage import gaussian_filter, rotate

from . import telescopes
from .examples import TELESCOPES, Source, read_picture, shown_through
from .samples import is_among
from .telescopes import Random

Change = Callable[[np.ndarray, Random], np.ndarray]
_PIXEL_ARCSEC, _SEEING_ARCSEC = 0.396, 1.4


@dataclass(frozen=True)
class Trial:
    """Some galaxies' labels, and the table of their images that `classify` takes."""

    galaxies: pd.DataFrame
    images: Table

    @classmethod
    def of(cls, galaxies: pd.DataFrame, change: Change | None = None) -> "Trial":
        images, rng = np.array(galaxies.image, object), np.random.default_rng(1)
        for row, path in enumerate(images if change else ()):
            images[row] = telescopes.as_bytes(change(read_picture(path), rng))
        table = Table({"image": images, "T": galaxies["T"].where(galaxies["T"] <= 10).to_numpy()})
        if galaxies.image.str.contains(".fits").all():
            table["ra"], table["dec"] = galaxies.ra.to_numpy(), galaxies.dec.to_numpy()
        return cls(galaxies, table)

    @classmethod
    def simulated(cls, galaxies: pd.DataFrame) -> "Trial":
        """Show each galaxy through one of the optical telescopes of the training."""
        rng, rows, images = np.random.default_rng(2), [], []
        optical = [each for each in TELESCOPES if each is not telescopes.infrared]
        for row, (path, sample) in enumerate(zip(galaxies.image, galaxies["sample"], strict=True)):
            if source := Source.of(telescopes.as_stamp(read_picture(path))):
                stamp = shown_through(rng.choice(optical), source, rng, sample == "efigi_jpeg", 2)
                images.append(stamp.pixels if stamp.linear else telescopes.as_bytes(stamp.pixels))
                rows.append(row)
        trial = cls.of(galaxies.iloc[rows])
        for row, image in enumerate(images):
            trial.images["image"][row] = image
        return trial


def at_half_light_radius(low: float, high: float) -> Change:
    """Shrink to a half-light radius in this range of arcsec, with SDSS's seeing and sky noise."""

    def change(pixels: np.ndarray, rng: Random) -> np.ndarray:
        light, size = telescopes.unstretched(pixels, telescopes.STRETCH), len(pixels[0])
        radii = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)).astype(int)
        growth = np.bincount(radii.ravel(), light.mean(axis=0).ravel())[: size // 2].cumsum()
        half_light = np.argmax(growth >= growth.max() / 2) + 1
        factor = min(rng.uniform(low, high) / _PIXEL_ARCSEC / half_light, 1)
        margin = (max(round(size * factor / 2), 12),) * 2
        light = np.pad(telescopes.resized(light, factor), ((0, 0), margin, margin))
        seeing = _SEEING_ARCSEC / _PIXEL_ARCSEC / 2.355
        light = gaussian_filter(light, (0, seeing, seeing)) + rng.normal(0, 5, light.shape)
        return telescopes.stretched(light, telescopes.STRETCH)

    return change


def _middle_half(pixels: np.ndarray, rng: Random) -> np.ndarray:
    cut = len(pixels[0]) // 4
    return pixels[:, cut:-cut, cut:-cut]


#: These lose something, so they are scored against the experts.
DEGRADATIONS: dict[str, Change] = {
    "greyscale": lambda p, rng: np.tensordot((0.114, 0.587, 0.299), p, 1)[None],
    "as at z = 0.1": at_half_light_radius(2, 3),
    "as small as the seeing": at_half_light_radius(1, 1.4),
    "cropped to half its width": _middle_half,
}
#: These should change nothing, so they are scored against the picture as published.
REFRAMINGS: dict[str, Change] = {
    "turned at random": lambda p, rng: rotate(p, rng.uniform(0, 360), (1, 2), False, order=3),
    "flipped": lambda p, rng: p[:, :, ::-1],
    "padded to three times the field": lambda p, rng: telescopes.padded(p, 3, rng),
    "at half the resolution": lambda p, rng: telescopes.resized(p, 0.5),
}


def make_trials(sets: dict[str, pd.DataFrame]) -> dict[str, Trial]:
    held = {name: table[table.held_out] for name, table in sets.items()}
    trials = {name: Trial.of(table) for name, table in held.items() if name != "other_bands"}
    for band, table in held["other_bands"].groupby("band"):
        trials[f"other_bands, {band}"] = Trial.of(table)
    for name in "efigi_jpeg", "sdss_jpeg":
        typed = held[name].dropna(subset="T")
        trials[f"{name}, simulated telescopes"] = Trial.simulated(typed)
        for how, change in DEGRADATIONS.items():
            trials[f"{name}, {how}"] = Trial.of(typed, change)
    for name in "legacy_virgo", "other_bands":
        same = sets["efigi_jpeg"][is_among(sets["efigi_jpeg"], sets[name])]
        trials[f"{name}, in EFIGI's pictures"] = Trial.of(same)
    nine = trials["efigi_fits"]
    stems = nine.galaxies.image.str.removesuffix(".png")
    bands = {f"image_{band}": list(stems + f"_{band}.fits") for band in "gri"}
    trials["efigi_fits"] = Trial(nine.galaxies, Table({**bands, "T": nine.images["T"]}))
    return trials


def truths(galaxies: pd.DataFrame) -> pd.DataFrame:
    """Say whether each galaxy has each attribute, by its experts or most of its volunteers."""

    def at_least(name: str, value: float) -> pd.Series:
        return (galaxies[name] >= value).where(galaxies[name] >= 0)

    def among(yes: str, no: str = "") -> pd.Series:
        classes = galaxies["class"]
        return classes.str.contains(yes).where(classes.str.contains(f"{yes}|{no}"))

    if "Bar_Length" in galaxies:
        found = {
            "bar": at_least("Bar_Length", 0.5),
            "inner_ring": at_least("Inner_Ring", 0.25),
            "outer_ring": at_least("Outer_Ring", 0.25),
            "edge_on": at_least("Inclination", 1),
            "disturbed": at_least("Perturbation", 0.5),
            "dwarf_elliptical": at_least("T", 11).fillna(False).where(galaxies["T"].notna()),
        }
    elif "featured" in galaxies:
        odd = galaxies.disturbed + galaxies.irregular + galaxies.merger
        found = {
            "featured": at_least("featured", 0.5),
            "edge_on": (galaxies.edge_on >= galaxies.featured / 2).where(galaxies.featured >= 0.5),
            "disturbed": odd >= 1 / 3,
            "merger": at_least("merger", 0.35),
            "ring": at_least("ring", 0.25),
            **({"bar": at_least("bar", 0.5)} if "bar" in galaxies else {}),
        }
    elif "gz2_class" in galaxies:
        spiral = galaxies.gz2_class.str.match("SB?[a-d]")
        found = {
            "bar": galaxies.gz2_class.str.startswith("SB").where(spiral),
            "ring": galaxies.gz2_class.str.contains("(r)", regex=False).where(spiral),
        }
    elif "class" in galaxies:
        found = {
            "bar": among("^barred", "unbarred"),
            "edge_on": among("edge_on", "spiral|round"),
            "disturbed": among("disturbed|merging"),
            "merger": among("merging"),
            "featured": among("spiral|edge_on", "smooth"),
        }
    else:
        found = {"ring": galaxies.ring} if "ring" in galaxies else {}
    return pd.DataFrame(found, galaxies.index).astype(float)
