"""The clusters that a back end gave a table's rows, set against their types."""

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..schemes import Scheme
from .columns import probability_names
from .table import ResultColumns


def has_clusters(results: ResultColumns | None) -> bool:
    """Tell a result named ``cluster`` from the user's own column of galaxy clusters."""
    if not (results and results.has("cluster") and any(map(results.has, ("som_x", "latent")))):
        return False
    return bool(results.column("cluster").dtype.kind in "iuf")


def cluster_table(clusters: Array, known: tuple[Scheme, Array] | None) -> Table:
    """Give each cluster's size and, with a scheme and the rows' types, their mean and counts."""
    placed = np.isfinite(clusters)
    numbers, member, sizes = np.unique(clusters[placed], return_inverse=True, return_counts=True)
    table = Table({"cluster": numbers.astype(int), "n": sizes})
    if known is None:
        return table
    scheme, types = known
    is_typed = np.isfinite(types[placed])
    member, types = member[is_typed], types[placed][is_typed]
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
