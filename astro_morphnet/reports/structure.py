"""What a report says about the structure that a back end found: clusters, trends and outliers."""

import re
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..results.columns import probability_names
from .classified import Classified
from .content import Summary
from .listings import cluster_columns
from .maps import layers, on_a_map, planes

LISTED_OUTLIERS = 10
_NAMING = re.compile(r"(id|name|file|^image|^spectrum)$", re.IGNORECASE)


def add_structure(summary: Summary, subject: Any) -> None:
    summary.layers = layers(subject)
    summary.add(
        "Component planes (range, and correlation with the map's axes)",
        ("feature", "from", "to", "with x", "with y"),
        (
            (p.title, p.values.min(), p.values.max(), *_trends(p.values, p.grid.positions))
            for p in planes(subject)
        ),
    )
    if not isinstance(subject, Classified):
        return
    if on_a_map(subject) and subject.gave("som_distance"):
        distances = subject.numbers("som_distance")
        if np.isfinite(distances).any():
            summary.notes.append(f"Quantisation error of these rows: {np.nanmean(distances):.3f}")
    if subject.gave("cluster"):
        against = f" (against {subject.types[0]})" if subject.types else ""
        add_clusters(summary, f"Clusters{against}", cluster_table(subject))
    if score := outlier_column(subject):
        rows, table = strongest(subject, LISTED_OUTLIERS), subject.table
        names = [n for n in table.colnames if _NAMING.search(n) and len(table[n].shape) == 1]
        names = [name for name in names if _is_name(table[name][:1])][:1]
        lines = (
            (int(row), *(str(table[name][row]) for name in names), value)
            for row, value in zip(rows, subject.numbers(score)[rows], strict=True)
        )
        summary.add("Strongest outliers (rows count from 0)", ("row", *names, score), lines)


def add_clusters(summary: Summary, title: str, table: Table) -> None:
    names = cluster_columns(table)
    summary.add(title, names, table.iterrows(*names))


def outlier_column(subject: Classified) -> str | None:
    return next(filter(subject.gave, ("outlier_score", "som_distance")), None)


def strongest(subject: Classified, count: int) -> Array:
    """Give the rows that are least like the training rows, the strangest first."""
    scores = subject.numbers(outlier_column(subject) or "outlier_score")
    rows = np.argsort(-scores, kind="stable")[:count]
    return rows[~np.isnan(scores[rows])]


def cluster_table(subject: Classified) -> Table:
    """Give each cluster's size and, where types are known, their mean and counts."""
    clusters = subject.numbers("cluster")
    placed = np.isfinite(clusters)
    numbers, member, sizes = np.unique(clusters[placed], return_inverse=True, return_counts=True)
    table = Table({"cluster": numbers.astype(int), "n": sizes})
    if subject.types is None:
        return table
    _, scheme, types = subject.types
    known = np.isfinite(types[placed])
    member, types = member[known], types[placed][known]
    counts = np.zeros((len(numbers), len(scheme.classes)), int)
    np.add.at(counts, (member, scheme.class_index(types)), 1)
    labelled = counts.sum(axis=1)
    if scheme.has_t:
        mean = np.bincount(member, types, len(numbers)) / np.where(labelled, labelled, np.nan)
        squares = np.bincount(member, (types - mean[member]) ** 2, len(numbers))
        table["mean_t"] = mean
        table["sd_t"] = np.sqrt(squares / np.where(labelled > 1, labelled - 1, np.nan))
    elif scheme.classes:
        table["commonest"] = np.where(labelled, np.take(scheme.classes, counts.argmax(axis=1)), "")
    for name, column in zip(probability_names(scheme.classes), counts.T, strict=True):
        table["n" + name.removeprefix("p")] = column
    return table


def _is_name(cells: Any) -> bool:
    """Paths and numbers name a row; an array held as an object does not."""
    return all(np.ndim(cell) == 0 for cell in cells)


def _trends(values: Array, positions: Array) -> Array:
    values, positions = values - values.mean(), positions - positions.mean(axis=0)
    scale = np.linalg.norm(values) * np.linalg.norm(positions, axis=0)
    return values @ positions / np.where(scale > 0, scale, np.nan)
