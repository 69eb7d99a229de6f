"""The images or spectra of chosen rows, side by side: each cell's most typical, and outliers."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..arrays import Array
from ..errors import ColumnError
from ..features.spectrum import SPECTRUM
from ..plugin import Columns
from ..results.record import recorded_reading
from .classified import Classified
from .gallery import thumbnails
from .maps import on_a_map, placed
from .structure import outlier_column, strongest

#: On a larger map, a tile stands for a square of cells.
MOST_TILES_ACROSS = 20
_OUTLIERS_ACROSS = 4

Tiles = Callable[[Axes, Array, Array, float], None]


def mosaic_panels(subject: Any) -> dict[str, Callable[[Axes], None]]:
    found: dict[str, Callable[[Axes], None]] = {}
    if not isinstance(subject, Classified) or not (score := outlier_column(subject)):
        return found
    for suffix, tiles in _kinds(subject).items():
        if on_a_map(subject) and subject.gave("som_distance"):
            found[f"mosaic{suffix}"] = functools.partial(_mosaic, subject, tiles)
        found[f"outliers{suffix}"] = functools.partial(_outliers, subject, score, tiles)
    return found


def most_typical(subject: Classified) -> tuple[Array, Array, int]:
    """Give the row nearest to its cell in each tile, the tiles' x and y, and their side."""
    grid, rows, cells = placed(subject)
    step = math.ceil(max(grid.shape) / MOST_TILES_ACROSS)
    order = np.argsort(subject.numbers("som_distance")[rows], kind="stable")
    y, x = np.array(np.divmod(cells[order], grid.columns)) // step
    first = np.unique(y * grid.columns + x, return_index=True)[1]
    x, y = x[first], y[first]
    shift = y % 2 / 2 if grid.hexagonal and step == 1 else 0
    return rows[order[first]], np.column_stack([x + shift, y]) * step + (step - 1) / 2, step


def _kinds(subject: Classified) -> dict[str, Tiles]:
    """Give a way to draw each kind of data that the table has, by the suffix of its panels."""
    found: list[Tiles] = []
    with contextlib.suppress(ColumnError):
        thumbnails(subject.table, [])
        found.append(functools.partial(_images, subject))
    with contextlib.suppress(ColumnError):
        measured_fluxes(subject, np.arange(0))
        found.append(functools.partial(_spectra, subject))
    return dict(zip(("", "_spectra"), found, strict=False))


def _mosaic(subject: Classified, tiles: Tiles, axes: Axes) -> None:
    rows, centres, side = most_typical(subject)
    tiles(axes, rows, centres, side)
    axes.locator_params(integer=True)
    axes.set(title="Each cell's most typical row", xlabel="som_x", ylabel="som_y")


def _outliers(subject: Classified, score: str, tiles: Tiles, axes: Axes) -> None:
    rows = strongest(subject, _OUTLIERS_ACROSS**2)
    down, across = np.divmod(np.arange(len(rows)), _OUTLIERS_ACROSS)
    centres = np.column_stack([across * 1.05, down * -1.2])
    tiles(axes, rows, centres, 1)
    for row, value, (x, y) in zip(rows, subject.numbers(score)[rows], centres, strict=True):
        axes.text(x, y + 0.51, f"row {row}: {value:.3g}", ha="center", va="bottom", size=4)
    axes.set_title(f"Highest {score}", pad=10)
    axes.set_axis_off()


def _images(subject: Classified, axes: Axes, rows: Array, centres: Array, side: float) -> None:
    for picture, (x, y) in zip(thumbnails(subject.table, rows), centres, strict=True):
        if picture is not None:
            axes.imshow(picture, extent=(x - side / 2, x + side / 2, y - side / 2, y + side / 2))
    _frame(axes, centres, side)


def _spectra(subject: Classified, axes: Axes, rows: Array, centres: Array, side: float) -> None:
    lines = []
    for flux, centre in zip(measured_fluxes(subject, rows), centres, strict=True):
        if np.isfinite(flux).any():
            # Strong lines run off the top, so that the continuum keeps its shape.
            height = np.clip(flux / (2.5 * np.nanmedian(np.abs(flux)) or 1), 0, 1)
            curve = np.column_stack([np.linspace(0, 1, len(flux)), height])
            lines.append(centre + 0.92 * side * (curve - 0.5))
    axes.add_collection(LineCollection(lines, linewidths=0.2, colors="black"))
    _frame(axes, centres, side)


def measured_fluxes(subject: Classified, rows: Array) -> Array:
    """Measure some rows' spectra again, as `classify` read them."""
    columns, options = recorded_reading(subject.table, SPECTRUM.options)
    return SPECTRUM.extract(Columns(subject.table[rows], columns), **options).values["spec_flux"]


def _frame(axes: Axes, centres: Array, side: float) -> None:
    low, high = centres.min(axis=0, initial=0), centres.max(axis=0, initial=0)
    limits = np.column_stack([low - side / 2, high + side / 2])
    axes.set(xlim=limits[0], ylim=limits[1], aspect="equal")
