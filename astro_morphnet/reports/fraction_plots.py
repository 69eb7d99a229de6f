"""The panel for a table from `type_fractions`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes

from ..evaluation.fractions import COLUMNS
from .content import literal
from .shading import PALETTE


def fraction_panels(subject: Any) -> dict[str, Callable[[Axes], None]]:
    if isinstance(subject, Table) and len(subject) and subject.colnames[-6:] == COLUMNS:
        return {"fractions": functools.partial(_fractions, subject)}
    return {}


def _fractions(table: Table, axes: Axes) -> None:
    """Draw each class with its interval, against the groups if there are any."""
    by, classes = table.colnames[0], list(dict.fromkeys(table["class"].tolist()))
    x = np.asarray(table[by])
    is_numeric = x.dtype.kind in "fiu"
    if not is_numeric:
        groups = list(dict.fromkeys(x.tolist()))
        x = np.array([groups.index(value) for value in x.tolist()])
        axes.set_xticks(range(len(groups)), map(literal, groups), rotation=90 * (len(groups) > 6))
        axes.margins(x=0.15)
    lines, colours = [], PALETTE[::3] if len(classes) == 2 else PALETTE  # early red, late blue
    style: dict[str, Any] = {"fmt": "o-" if is_numeric else "o", "ms": 3, "lw": 1, "capsize": 2}
    for index, name in enumerate(classes):
        rows, colour = table["class"] == name, colours[index % len(colours)]
        fraction, low, high = (np.asarray(table[column][rows]) for column in COLUMNS[1:4])
        errors = np.array([fraction - low, high - fraction])
        lines.append(axes.errorbar(x[rows], fraction, errors, color=colour, **style))
    if by != "class" and len(classes) <= len(PALETTE):
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
        axes.legend(lines, [*map(literal, classes)], frameon=False, **place)
    axes.set(xlabel=literal(by), ylabel="Fraction (95% interval)", ylim=(0, 1))
