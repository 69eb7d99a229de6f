"""The pieces that a report is made of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array
from ..backends.som import Grid
from ..text import printable

#: Larger confusion matrices do not fit a terminal or a page.
MAX_TABULATED_CLASSES = 12


@dataclass
class Layer:
    """One number for each cell of a map, or NaN. With ``classes`` it is an index into them."""

    name: str
    title: str
    grid: Grid
    values: Array
    classes: tuple[str, ...] = ()


@dataclass
class Section:
    """A small table. ``bar`` names a column that may also be drawn as bars."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    bar: str | None = None


@dataclass
class Summary:
    title: str
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    caution: str = ""
    layers: list[Layer] = field(default_factory=list)

    def add(self, title: str, header: Any, rows: Any, bar: str | None = None) -> None:
        if rows := [tuple(row) for row in rows]:
            self.sections.append(Section(title, tuple(header), rows, bar))


def show(value: Any) -> str:
    """Write one cell, without the control characters that could drive a terminal."""
    if value is None or value is np.ma.masked:
        return "-"
    if isinstance(value, float | np.floating):
        return "-" if np.isnan(value) else f"{value:.3f}"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return printable(str(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)


def literal(label: str) -> str:
    """Keep dollar signs in a user's label from starting mathtext in a figure."""
    return show(label).replace("$", r"\$")
