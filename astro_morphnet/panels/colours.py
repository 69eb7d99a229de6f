"""Colouring a figure by type, class or cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..reports.content import MAX_TABULATED_CLASSES, PALETTE, literal
from ..reports.panel import Subject
from ..results.clusters import has_clusters
from ..schemes import STAGES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More points than this only hide one another.
_MOST_POINTS = 20_000


def colour_scale(classes: Sequence[str]) -> dict[str, Any]:
    """Give matplotlib's keywords for an index into the classes or, if there are none, for T."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, Normalize

    if not (count := len(classes)):
        return {"cmap": "Spectral", "norm": Normalize(STAGES[0], STAGES[-1])}
    few = count <= len(PALETTE)
    colours = ListedColormap(PALETTE[:count]) if few else colormaps["turbo"].resampled(count)
    return {"cmap": colours, "norm": Normalize(-0.5, count - 0.5)}


def add_colour_bar(axes: Axes, drawn: Any, classes: Sequence[str], label: str = "") -> None:
    bar = axes.figure.colorbar(drawn, ax=axes, label=literal(label), shrink=0.85)
    if 0 < len(classes) <= MAX_TABULATED_CLASSES:
        bar.set_ticks(range(len(classes)), labels=[literal(name) for name in classes])


def cluster_names(clusters: Array) -> tuple[str, ...]:
    return tuple(map(str, range(int(np.nanmax(clusters, initial=0)) + 1)))


def scatter_by_type(subject: Subject, x: Array, y: Array, axes: Axes) -> None:
    """Plot the rows, coloured by their types or else by their clusters."""
    rows = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    dots: dict[str, Any] = {"s": 4 if len(rows) > 2000 else 8, "linewidths": 0, "rasterized": True}
    axes.scatter(x[rows], y[rows], color="0.75", **dots)
    if subject.types:
        name, scheme, values = subject.types
        classes = () if scheme.has_t else scheme.classes
    elif has_clusters(subject.results):
        name, values = "cluster", subject.numbers("cluster")
        classes = cluster_names(values)
    else:
        return
    drawn = axes.scatter(x[rows], y[rows], c=values[rows], **dots, **colour_scale(classes))
    add_colour_bar(axes, drawn, classes, name)
