"""The images or spectra of chosen rows, side by side: each cell's most typical, and outliers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from ..errors import ColumnError
from ..reports.panel import Panel, Plot, Subject
from .clusters import outlier_column, strongest
from .gallery import thumbnails
from .maps import on_a_map, placed
from .spectra import measured_fluxes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: On a larger map, a tile stands for a square of cells.
MOST_TILES_ACROSS = 20
_OUTLIERS_ACROSS = 4

Tiles = Callable[["Axes", Array, Array, float], None]


class MosaicPanel(Panel):
    large = True

    def applies(self, subject: Subject) -> bool:
        return bool(outlier_column(subject))

    def figures(self, subject: Subject) -> dict[str, Plot]:
        found: dict[str, Plot] = {}
        for suffix, tiles in _kinds(subject).items():
            if on_a_map(subject) and subject.gave("som_distance"):
                found[f"mosaic{suffix}"] = partial(_mosaic, subject, tiles)
            found[f"outliers{suffix}"] = partial(_outliers, subject, outlier_column(subject), tiles)
        return found


MOSAICS = MosaicPanel()


def most_typical(subject: Subject) -> tuple[Array, Array, int]:
    """Give the row nearest to its cell in each tile, the tiles' x and y, and their side."""
    grid, rows, cells = placed(subject)
    step = math.ceil(max(grid.shape) / MOST_TILES_ACROSS)
    order = np.argsort(subject.numbers("som_distance")[rows], kind="stable")
    y, x = np.array(np.divmod(cells[order], grid.columns)) // step
    first = np.unique(y * grid.columns + x, return_index=True)[1]
    x, y = x[first], y[first]
    shift = y % 2 / 2 if grid.hexagonal and step == 1 else 0
    return rows[order[first]], np.column_stack([x + shift, y]) * step + (step - 1) / 2, step


def _kinds(subject: Subject) -> dict[str, Tiles]:
    """Give a way to draw each kind of data that the table has, by the suffix of its figures."""
    found: list[Tiles] = []
    with contextlib.suppress(ColumnError):
        thumbnails(subject.table, [])
        found.append(partial(_images, subject))
    with contextlib.suppress(ColumnError):
        measured_fluxes(subject, np.arange(0))
        found.append(partial(_spectra, subject))
    return dict(zip(("", "_spectra"), found, strict=False))


def _mosaic(subject: Subject, tiles: Tiles, axes: Axes) -> None:
    rows, centres, side = most_typical(subject)
    tiles(axes, rows, centres, side)
    axes.locator_params(integer=True)
    axes.set(title="Each cell's most typical row", xlabel="som_x", ylabel="som_y")


def _outliers(subject: Subject, score: str, tiles: Tiles, axes: Axes) -> None:
    rows = strongest(subject, _OUTLIERS_ACROSS**2)
    down, across = np.divmod(np.arange(len(rows)), _OUTLIERS_ACROSS)
    centres = np.column_stack([across * 1.05, down * -1.2])
    tiles(axes, rows, centres, 1)
    for row, value, (x, y) in zip(rows, subject.numbers(score)[rows], centres, strict=True):
        axes.text(x, y + 0.51, f"row {row}: {value:.3g}", ha="center", va="bottom", size=4)
    axes.set_title(f"Highest {score}", pad=10)
    axes.set_axis_off()


def _images(subject: Subject, axes: Axes, rows: Array, centres: Array, side: float) -> None:
    for picture, (x, y) in zip(thumbnails(subject.table, rows), centres, strict=True):
        if picture is not None:
            axes.imshow(picture, extent=(x - side / 2, x + side / 2, y - side / 2, y + side / 2))
    _frame(axes, centres, side)


def _spectra(subject: Subject, axes: Axes, rows: Array, centres: Array, side: float) -> None:
    from matplotlib.collections import LineCollection

    lines = []
    for flux, centre in zip(measured_fluxes(subject, rows), centres, strict=True):
        if np.isfinite(flux).any():
            # Strong lines run off the top, so that the continuum keeps its shape.
            height = np.clip(flux / (2.5 * np.nanmedian(np.abs(flux)) or 1), 0, 1)
            curve = np.column_stack([np.linspace(0, 1, len(flux)), height])
            lines.append(centre + 0.92 * side * (curve - 0.5))
    axes.add_collection(LineCollection(lines, linewidths=0.2, colors="black"))
    _frame(axes, centres, side)


def _frame(axes: Axes, centres: Array, side: float) -> None:
    low, high = centres.min(axis=0, initial=0), centres.max(axis=0, initial=0)
    limits = np.column_stack([low - side / 2, high + side / 2])
    axes.set(xlim=limits[0], ylim=limits[1], aspect="equal")
