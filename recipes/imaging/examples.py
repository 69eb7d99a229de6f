"""The stream of training examples: each source, shown afresh each time."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.io import fits
from PIL import Image

from astro_morphnet.features.cutout.view import LARGEST_RADIUS, View, bounded, render
from astro_morphnet.features.image.outline import find_outline
from astro_morphnet.features.image.sampling import Outline, Pyramid
from astro_morphnet.io.images import BadImage, Stamp

from . import stars, telescopes
from .samples import ATTRIBUTES, TRAINING_SETS, side_labels
from .telescopes import Random, as_stamp

#: Each set's share of the examples, and how often it is shown as published.
MIX = {
    "efigi_jpeg": (0.38, 0.48),
    "sdss_jpeg": (0.25, 0.42),
    "zoo_kaggle": (0.13, 0.8),
    "zoo_detailed": (0.03, 0.8),
    "decals_jpeg": (0.06, 0.85),
    "decals_rings": (0.02, 0.85),
    "amateur_jpeg": (0.035, 0.6),
    "field_star": (0.03, 0.7),
    "star": (0.03, 0),
    "smooth_galaxy": (0.025, 0),
    "cluster": (0.01, 0),
}
SIMULATED = {"star": stars.star, "smooth_galaxy": stars.smooth_galaxy, "cluster": stars.cluster}
#: How often each is chosen, for a nearby galaxy in SDSS.
TELESCOPES = {
    telescopes.distant: 0.14,
    telescopes.deep_survey: 0.17,
    telescopes.any_display: 0.14,
    telescopes.thumbnail: 0.1,
    telescopes.ccd: 0.17,
    telescopes.plate: 0.12,
    telescopes.infrared: 0.16,
}
#: The other sets are already small, or in other colours.
GENTLE_TELESCOPES = (telescopes.any_display, telescopes.thumbnail, telescopes.ccd)
_LEAST_RADIUS = 3.5


@dataclass(frozen=True)
class Source:
    """A stamp in half precision, and its outline."""

    stamp: Stamp
    outline: Outline
    infrared: bool = False

    @classmethod
    def of(cls, stamp: Stamp, *, infrared: bool = False) -> "Source | None":
        """Outline a stamp, and keep only the pixels that a view of it can use."""
        try:
            outline = bounded(find_outline(stamp), stamp)
        except BadImage:
            return None
        if outline.mean_radius < _LEAST_RADIUS:
            return None
        planes, binning = Pyramid(stamp.pixels).level(outline.radius, LARGEST_RADIUS)
        x, y = ((at + 0.5) / binning - 0.5 for at in (outline.x, outline.y))
        reach = max(2.5 * outline.radius / binning, 20)
        left, low = (max(round(at - reach), 0) for at in (x, y))
        planes = planes[:, low : round(y + reach) + 1, left : round(x + reach) + 1]
        if min(planes.shape[1:]) < 8:
            return None
        planes = planes * (1e3 / np.abs(planes).max() if stamp.linear else 1)
        outline = replace(outline, x=x - left, y=y - low, radius=outline.radius / binning)
        return cls(replace(stamp, pixels=planes.astype(np.float16)), outline, infrared)

    @property
    def pixels(self) -> np.ndarray:
        return self.stamp.pixels.astype(np.float32)

    def view(self, turn: float = 0, pixels: np.ndarray | None = None, warp: object = 1) -> View:
        """Render it, turned from its major axis, with each axis multiplied by ``warp``."""
        axes = Outline(0, 0, self.outline.radius, 1, self.outline.angle + turn).axes * warp
        stamp = replace(self.stamp, pixels=self.pixels if pixels is None else pixels)
        return render(stamp, self.outline, axes, infrared=self.infrared)


def read_picture(path: str) -> np.ndarray:
    with Image.open(path) as picture:
        return telescopes.as_bands(picture.convert("RGB"))


def gather(sets: dict[str, pd.DataFrame], data: Path) -> tuple[pd.DataFrame, list[Source | None]]:
    """Give the training rows, with their side labels as ``y_*``, and each row's source."""
    tables, sources, cuts = [], [], []
    for name in TRAINING_SETS:
        table = sets[name][sets[name].taught]
        tables.append(table.join(side_labels(table).add_prefix("y_")))
        for index, path in enumerate(table.image):
            stamp = as_stamp(read_picture(path))
            sources.append(source := Source.of(stamp))
            # The fields of clusters are left alone, and half of the larger sets is enough.
            if source and name != "amateur_jpeg" and (len(table) < 1000 or index % 2 == 0):
                galaxy = Outline(*stamp.centre, find_outline(stamp).radius)
                cuts += map(as_stamp, stars.field_stars(stamp, galaxy, most=2))
    frame = fits.getdata(data / "images" / "frame-u-003900-6-0269.fits.bz2")
    fields = [frame, *map(fits.getdata, sets["sdss_fits"].query("T != T").image)]
    for field in fields:
        stamp = as_stamp(field[None], linear=True)
        found = stars.field_stars(stamp, Outline(*stamp.centre, 20), most=100)
        cuts += [as_stamp(pixels, linear=True) for pixels in found]
    sources += [s if s and s.outline.axis_ratio > 0.82 else None for s in map(Source.of, cuts)]
    tables.append(pd.DataFrame({"sample": ["field_star"] * len(cuts), "y_star": 1, "y_nebula": 0}))
    rows = pd.concat(tables, ignore_index=True)[[source is not None for source in sources]]
    simulated = {"sample": list(SIMULATED), "y_star": [1, 0, 0], "y_nebula": [0, 0, 1]}
    rows = pd.concat([rows, pd.DataFrame(simulated)], ignore_index=True)
    return rows, [*filter(None, sources), *[None] * len(SIMULATED)]


def label_names(rows: pd.DataFrame) -> list[str]:
    """Name the side outputs, with those that ship first."""
    names = [name[2:] for name in rows if name.startswith("y_")]
    return [*ATTRIBUTES, *(name for name in names if name not in ATTRIBUTES)]


class Examples:
    """Draws rows, and shows each as published or through a simulated telescope."""

    def __init__(self, rows: pd.DataFrame, sources: list[Source | None]) -> None:
        self.sources, self.samples = sources, rows["sample"].to_numpy()
        self.is_galaxy = (rows.y_star + rows.y_nebula == 0).to_numpy()
        # SkyServer's pictures are worth more where EFIGI's experts typed the galaxy.
        worth = 1 + 1.5 * ((rows["sample"] == "sdss_jpeg") & rows["T"].notna())
        shares = rows["sample"].map({name: share for name, (share, _) in MIX.items()})
        chances = shares * worth / worth.groupby(rows["sample"]).transform("sum")
        self.chances = (chances / chances.sum()).to_numpy()
        self.variety = 3
        self._spare: dict[int, Source] = {}

    def with_chances(self, chances: pd.Series) -> "Examples":
        """Give a copy that draws the rows in other proportions."""
        other = copy.copy(self)
        other.chances, other._spare = (chances / chances.sum()).to_numpy(), {}
        return other

    def forget(self) -> None:
        """Drop the spare simulations, so that what follows depends on the seed alone."""
        self._spare.clear()

    def batch(self, size: int, rng: Random) -> tuple[np.ndarray, ...]:
        """Give the rows, their pixels and rendering, and which are shown as published."""
        rows, views, published = rng.choice(len(self.chances), size, p=self.chances), [], []
        for row in rows:
            while True:
                as_published = rng.random() < MIX[self.samples[row]][1]
                source = self.sources[row] if as_published else self._simulated(row, rng)
                try:
                    if source:
                        views.append(_jittered(source, rng))
                        break
                except BadImage:
                    continue
            published.append(as_published)
        return rows, *map(np.stack, zip(*views, strict=True)), np.array(published)

    def _simulated(self, row: int, rng: Random) -> Source | None:
        """Simulating is slow, so most simulations serve twice."""
        if row in self._spare:
            return self._spare.pop(row)
        sample, source = self.samples[row], self.sources[row]
        if source is None:
            return Source.of(SIMULATED[sample](rng))
        if source.stamp.linear:
            return source
        if sample in ("efigi_jpeg", "sdss_jpeg"):
            telescope = rng.choice(list(TELESCOPES), p=list(TELESCOPES.values()))
        else:
            telescope = rng.choice(GENTLE_TELESCOPES)
        stamp = shown_through(telescope, source, rng, sample == "efigi_jpeg", self.variety)
        if shown := Source.of(
            stamp, infrared=telescope is telescopes.infrared and rng.random() < 0.85
        ):
            self._spare[row] = shown
        return shown


def shown_through(
    telescope: Callable, source: Source, rng: Random, efigi: bool, variety: int = 3
) -> Stamp:
    """Show a source through a telescope. Most start from SkyServer's style, not EFIGI's.

    From a ``variety`` of 1 it may come out deeper than SDSS or tightly framed; from 2, sharper;
    and from 3, barely detected.
    """
    pixels = source.pixels
    keeps_style = telescope in (telescopes.thumbnail, telescopes.any_display) and rng.random() < 0.6
    if efigi and not keeps_style:
        pixels = telescopes.like_skyserver(pixels)
    if not variety or telescope in (telescopes.thumbnail, telescopes.distant):
        return telescope(pixels, source.outline.radius, rng)
    if telescope is telescopes.deep_survey:  # which matches the mean tint of decals_jpeg
        pixels = pixels * telescopes.per_band(0.93, 1, 0.93)
    if rng.random() < 0.7:
        pixels = telescopes.deepened(pixels, rng)
    if variety > 2 and telescope is not telescopes.infrared and rng.random() < 0.3:
        return telescopes.faint(telescopes.ccd(pixels, source.outline.radius, rng), rng)
    if variety > 1 and telescope is not telescopes.any_display and rng.random() < 0.55:
        telescope = partial(telescope, quality=telescopes.SHARP)
    stamp = telescope(pixels, source.outline.radius, rng)
    return telescopes.cropped(stamp, rng) if rng.random() < 0.3 else stamp


def _jittered(source: Source, rng: Random) -> View:
    """Turn, flip, shift and zoom; and sometimes change or hide how a picture is displayed."""
    outline, pixels = source.outline, source.pixels
    x, y = rng.normal(0, 0.025 * outline.radius, 2)
    source = replace(source, outline=replace(outline, x=outline.x + x, y=outline.y + y))
    if not source.stamp.linear and len(pixels) == 3:
        if rng.random() < 0.12:
            pixels = np.tensordot(np.float32([0.114, 0.587, 0.299]), pixels, 1)[None]
        if rng.random() < 0.2:
            gains = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.03, len(pixels)))
            pixels = (pixels * telescopes.per_band(*gains) + rng.uniform(-5, 30)).clip(0, 255)
    # Galaxies are typed with their major axis level, but other angles keep the network general.
    turn = rng.normal(0, 0.15) if rng.random() < 0.4 else rng.uniform(0, np.pi)
    warp = rng.choice((-1, 1), 2) * np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.04, 2))
    view = source.view(turn, pixels, warp)
    if rng.random() < 0.1:
        view.rendering[4:6] = np.nan
    return view
