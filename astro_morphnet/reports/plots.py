"""The panels of the figures, each drawn on one Axes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ..arrays import Array
from ..evaluation import Evaluation
from ..flags import MEANINGS
from ..model import Model
from ..results.table import prefixes
from ..schemes import STAGE_NAMES, STAGES
from .classified import Classified, as_subject
from .content import MAX_TABULATED_CLASSES, literal
from .listings import listing_plots, plot_bars, plot_fractions, plot_reliability
from .map_plots import map_panels
from .mosaics import mosaic_panels
from .shading import PALETTE
from .spectra import spectrum_panels
from .summary import histories
from .tally import Tally

Panel = Callable[[Axes], None]

#: Panels of many small pictures, which are drawn finely and shown large.
LARGE = frozenset({"mosaic", "outliers", "mosaic_spectra", "outliers_spectra"})

BLUE, ORANGE = PALETTE[3], PALETTE[0]
_EDGES = np.arange(STAGES[0] - 0.5, STAGES[-1] + 1)


def panels(result: Any) -> dict[str, Panel]:
    """Give the panels that suit a result, by name."""
    subject = as_subject(result)
    found: dict[str, Panel] = {}
    if isinstance(subject, Evaluation):
        scored = subject.scored
        if subject.scheme.has_t and scored.any():
            t, labels = subject.prediction.t[scored], subject.labels[scored]
            found["predicted"] = functools.partial(_predicted, subject, t, labels)
            found["histogram"] = functools.partial(_histogram, t, labels)
        found["confusion"] = functools.partial(_confusion, subject)
        found["reliability"] = functools.partial(plot_reliability, subject.calibration)
    elif isinstance(subject, Model) and subject.supervised:
        found["prior"] = functools.partial(
            _shares, subject.scheme.classes, subject.prior, "Training share"
        )
    elif isinstance(subject, Classified) and (typed := subject.typed):
        if typed.has("t_type"):
            t = typed.numbers("t_type")
            found["histogram"] = functools.partial(_histogram, t[np.isfinite(t)], None)
        if (tally := Tally.of(typed.table, typed.prefix)).sums["best"].any():
            found["classes"] = functools.partial(plot_fractions, tally.fractions(typed.classes))
    elif isinstance(subject, Table) and (own := prefixes(subject, "feature_flags")):
        sums = Tally.of(subject, own[-1], "feature_flags").sums
        names = ["none", *(flag.name for flag in MEANINGS)]
        flags = Table({"flag": names, "rows": [sums["clean"], *sums["flags"]]})
        found["flags"] = functools.partial(plot_bars, flags[flags["rows"] > 0], "rows", "Rows")
    elif isinstance(subject, Table):
        found = listing_plots(subject)
    if isinstance(subject, Evaluation | Model) and (courses := histories(subject)):
        found["training"] = functools.partial(_training, courses)
    for more in map_panels, spectrum_panels, mosaic_panels:
        found |= more(subject)
    return found


def _predicted(result: Evaluation, t: Array, labels: Array, axes: Axes) -> None:
    bins = (_EDGES, np.linspace(_EDGES[0], _EDGES[-1], 2 * len(STAGES) + 1))
    counts = np.histogram2d(labels, t, bins)[0].T
    scale = LogNorm(0.5, max(counts.max(), 10))
    mesh = axes.pcolormesh(*bins, counts, cmap="Blues", norm=scale, rasterized=True)
    axes.figure.colorbar(mesh, ax=axes, label="Galaxies")
    axes.axline((0, 0), slope=1, color="0.3", linewidth=0.8)
    scores = "rms {rms:.2f}, bias {bias:+.2f}, n = {n:,}, untyped {untyped:.1%}"
    axes.set_title(scores.format(**result.metrics), size="small")
    ticks = np.arange(-5, 11, 5)
    axes.set(xlabel="Label T", ylabel="Predicted T", xticks=ticks, yticks=ticks)


def _histogram(t: Array, labels: Array | None, axes: Axes) -> None:
    axes.stairs(
        np.histogram(t, _EDGES)[0], _EDGES, fill=True, color=BLUE, alpha=0.6, label="Predicted"
    )
    if labels is not None:
        axes.stairs(np.histogram(labels, _EDGES)[0], _EDGES, color=ORANGE, lw=1.5, label="Labels")
        axes.margins(y=0.2)
        axes.legend(frameon=False, ncols=2, loc="upper center")
    ticks = [f"{t:.0f}\n{name}" for t, name in zip(STAGES, STAGE_NAMES, strict=True)]
    axes.set_xticks(STAGES[1::2], ticks[1::2])
    axes.set(xlabel="T", ylabel="Galaxies")


def _confusion(result: Evaluation, axes: Axes) -> None:
    counts, classes = result.confusion, result.scheme.classes
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.figure.colorbar(image, ax=axes, label="Share of the label's rows")
    if len(classes) <= MAX_TABULATED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size="small")
        _class_ticks(axes, classes)
        axes.set_yticks(range(len(classes)), map(literal, classes))
    axes.set(xlabel="Predicted class", ylabel="Label")


def _training(courses: Sequence[dict[str, Any]], axes: Axes) -> None:
    for name, colour in ("training", BLUE), ("validation", ORANGE):
        curves = [member[f"{name}_loss"] for member in courses if member.get(f"{name}_loss")]
        for index, losses in enumerate(curves):
            label = None if index else name.title()
            axes.plot(
                range(1, len(losses) + 1), losses, color=colour, lw=0.8, alpha=0.6, label=label
            )
    if axes.lines:
        axes.legend(frameon=False)
    axes.set(xlabel="Epoch", ylabel="Loss", xscale="log")


def _shares(classes: Sequence[str], values: Array, quantity: str, axes: Axes) -> None:
    axes.bar(range(len(classes)), values, color=BLUE)
    _class_ticks(axes, classes)
    axes.set(xlabel="Class", ylabel=quantity)


def _class_ticks(axes: Axes, classes: Sequence[str]) -> None:
    crowded = len(classes) * max(map(len, classes)) > 30
    axes.set_xticks(range(len(classes)), map(literal, classes), rotation=90 if crowded else 0)
