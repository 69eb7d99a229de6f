"""A frame with its sources drawn on it, and the files that were read as one galaxy."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..flags import Flag
from ..io.images import COMPANION_COLUMN, DETECT_FLAGS, IMAGE_COLUMN, BadImage
from ..plugin import Columns
from ..reports.content import PALETTE, literal
from ..reports.panel import Panel, Plot, Subject
from ..results.record import recorded_reading

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FRAMES, _MOST_LABELS, _MOST_LISTED, _SIDE = 6, 30, 20, 1400
_DRAWN = (DETECT_FLAGS, "hdu", "x", "y", "radius", "axis_ratio", "angle", "psf_radius")
_COLOURS = {
    **{"typed": PALETTE[0], "extended": PALETTE[0], "untyped": PALETTE[2]},
    **{"star": PALETTE[3], "small or faint": PALETTE[1]},
}


class FramePanel(Panel):
    """What `detect` found, counted, and outlined on each of the first few chips."""

    large = True

    def applies(self, subject: Subject) -> bool:
        return {*_DRAWN} <= subject.table.columns.keys()

    def tables(self, subject: Subject) -> dict[str, Table]:
        kinds = _kinds(subject)
        rows = [(kind, count) for kind in _COLOURS if (count := np.sum(kinds == kind))]
        return {"Sources": Table(rows=rows or None, names=("kind", "sources"))}

    def notes(self, subject: Subject) -> list[str]:
        radii = Columns(subject.table).numbers("psf_radius")
        if not len(radii := radii[np.isfinite(radii)]):
            return []
        return [f"The stars' half-light radius is {np.median(radii):.2f} pixels."]

    def figures(self, subject: Subject) -> dict[str, Plot]:
        table, chips = subject.table, dict[tuple[object, ...], list[int]]()
        names = [name for name in table.colnames if IMAGE_COLUMN.fullmatch(name)]
        for row, cells in enumerate(table.iterrows("hdu", *names)):
            key = (cell if np.isscalar(cell) else id(cell) for cell in cells)
            chips.setdefault(tuple(key), []).append(row)
        return {
            f"frame_{at}" if at > 1 else "frame": partial(_overlay, subject, rows)
            for at, rows in enumerate(list(chips.values())[:_MOST_FRAMES], 1)
        }


class FilesPanel(Panel):
    """Each galaxy that has several files, and what each file was taken for."""

    def tables(self, subject: Subject) -> dict[str, Table]:
        table, lines = subject.table, dict[str, None]()
        names = [
            name
            for name, column in table.columns.items()
            if (IMAGE_COLUMN.fullmatch(name) or COMPANION_COLUMN.fullmatch(name))
            and getattr(column, "dtype", np.dtype(float)).kind in "SUT"
        ]
        if len(names) < 2 or not any(map(IMAGE_COLUMN.fullmatch, names)):
            return {}
        for row in table.iterrows(*names):
            roles = {str(cell): name for name, cell in zip(names, row, strict=True) if cell}
            if len(roles) > 1:
                said = (
                    f"{name.removeprefix('image_')}: {Path(p).name}" for p, name in roles.items()
                )
                lines[", ".join(said)] = None
        shown = list(lines)[:_MOST_LISTED]
        title = f"Files read together ({len(shown)} of {len(lines):,} groups)"
        return {title: Table({"files": shown})} if shown else {}


FRAME, FILES = FramePanel(), FilesPanel()


def _kinds(subject: Subject) -> Array:
    flags, extended = np.asarray(subject.table[DETECT_FLAGS]), np.array("extended")
    if subject.typed:
        extended = np.where(np.isnan(subject.typed.probabilities()[0]), "untyped", "typed")
    aside = [flags & int(Flag.NOT_A_GALAXY) != 0, flags != 0]
    return np.select(aside, ["star", "small or faint"], extended)


def _overlay(subject: Subject, rows: list[int], axes: Axes) -> None:
    from matplotlib.collections import EllipseCollection
    from matplotlib.patheffects import withStroke

    from ..features.detection.sources import BODY

    table, kinds = subject.table[rows], _kinds(subject)[rows]
    x, y, radius, ratio, angle = map(Columns(table).numbers, _DRAWN[2:7])
    _draw_frame(table[:1], axes)
    for kind, colour in _COLOURS.items():
        if (own := kinds == kind).any():
            across, root = 2 * BODY * radius[own], np.sqrt(ratio[own])
            width = 0.15 if kind == "small or faint" else 0.35
            outlines = EllipseCollection(
                *(across / root, across * root, angle[own]),
                units="xy",
                offsets=np.column_stack([x[own], y[own]]),
                offset_transform=axes.transData,
                facecolors="none",
                edgecolors=colour,
                linewidths=width,
            )
            axes.add_collection(outlines, autolim=False)
            axes.plot([], [], "o", color=colour, mfc="none", ms=3, label=f"{kind} ({own.sum():,})")
    if typed := subject.typed:
        names = typed.column("hubble_type" if typed.has("hubble_type") else "morph_class")[rows]
        largest = [at for at in np.argsort(-radius) if kinds[at] == "typed"][:_MOST_LABELS]
        rim = [withStroke(linewidth=0.8, foreground="white")]
        for at in largest:
            place = x[at], y[at] + BODY * radius[at]
            style: dict[str, Any] = {"size": 4, "ha": "center", "va": "bottom", "path_effects": rim}
            axes.annotate(literal(names[at]), place, **style)
    below: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, -0.06),
        "frameon": False,
    }
    axes.legend(ncols=4, fontsize=5, handletextpad=0, columnspacing=0.6, **below)
    axes.tick_params(labelsize=5, length=2)


def _draw_frame(row: Table, axes: Axes) -> None:
    """Show a row's chip in grey, binned tile by tile."""
    from ..features.image.source import OPTIONS, ImageSource
    from ..io.images.cutting import binned

    columns, options = recorded_reading(row, OPTIONS)
    source = ImageSource(Columns(row, columns), **options)
    title = f"{Path(source.path(0)).name} HDU {row['hdu'][0]}"
    try:
        for tile in source.tiles(0):
            (height, width), (left, bottom) = tile.plane.shape, tile.stamp.origin
            block = -(-max(height, width) // _SIDE)
            light = binned(tile.stamp.pixels[len(tile.stamp.pixels) // 2], block)
            low, sky = np.quantile(light[::3, ::3], [0.16, 0.5])
            light = np.arcsinh((light - sky) / (3 * (sky - low) or 1e-4 * np.ptp(light)))
            top, right = np.multiply(light.shape, block) + np.array([bottom, left]) - 0.5
            extent = left - 0.5, right, bottom - 0.5, top
            axes.imshow(light, "gray_r", vmin=-0.5, vmax=5, origin="lower", extent=extent)
            axes.set(xlim=(-0.5, width - 0.5), ylim=(-0.5, height - 0.5))
    except BadImage:
        title += " cannot be read"
        axes.update_datalim(np.column_stack([row["x"], row["y"]]) * [[0], [2]])
    axes.set_title(literal(title), size=6)
