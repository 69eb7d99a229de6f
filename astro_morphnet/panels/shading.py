"""A layer of a map, drawn in characters."""

import math
import string

import numpy as np

from ..arrays import Array
from ..backends.som import Grid
from ..reports.content import PALETTE
from ..reports.panel import Line

RAMP = ".:-=+*#%@"
_SYMBOLS = string.digits + string.ascii_letters
# Viridis, as in the figures.
_RAMP_COLOURS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962",
                 "#addc30", "#fde725")  # fmt: skip


def shade(
    grid: Grid, values: Array, classes: tuple[str, ...], width: int
) -> tuple[list[Line], str]:
    """Give lines of (characters, style), with the map's first row at the bottom, and a key."""
    step = math.ceil(max(grid.shape) / max(width // 2 - 1, 1))
    values = _shrunk(values.reshape(grid.shape), step, bool(classes))
    if classes:
        count = len(classes)
        marks = [
            (2 * (_SYMBOLS[index : index + 1] or "?"), f"white on {PALETTE[index % len(PALETTE)]}")
            for index in range(count)
        ]
        pairs = [(mark, name) for mark, name in zip(_SYMBOLS, classes, strict=False)]
        key = ", ".join(f"{mark} {name}" for mark, name in pairs if mark != name)
    else:
        low, high = np.nanmin(values), np.nanmax(values)
        values = np.round((values - low) / (high - low or 1) * (len(RAMP) - 1))
        marks = [
            (2 * mark, f"on {colour}") for mark, colour in zip(RAMP, _RAMP_COLOURS, strict=True)
        ]
        key = f"{low:.3g} {RAMP} {high:.3g}"
    lines: list[Line] = [
        [(" " * (row % 2 if grid.hexagonal and step == 1 else 0), "")]
        + [("  ", "") if np.isnan(value) else marks[int(value)] for value in line]
        for row, line in enumerate(values)
    ]
    return lines[::-1], key + (f" (a mark is {step} x {step} cells)" if step > 1 else "")


def _shrunk(values: Array, step: int, are_classes: bool) -> Array:
    """Merge squares of cells into their mean, or into the first class that they hold."""
    padding = [(0, -side % step) for side in values.shape]
    values = np.pad(values, padding, constant_values=np.nan)
    down, across = (side // step for side in values.shape)
    squares = values.reshape(down, step, across, step).swapaxes(1, 2).reshape(down, across, -1)
    known = np.isfinite(squares)
    if are_classes:
        return np.take_along_axis(squares, known.argmax(axis=2)[..., None], axis=2)[..., 0]
    return np.nansum(squares, axis=2) / np.where(known.any(axis=2), known.sum(axis=2), np.nan)
