"""The map as a back end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Array, Progress, finite_rows
from ...flags import Flag
from ...plugin import Output
from .. import clustering
from ..state import PlainState
from .grid import Grid
from .labelling import VOTERS, blend, label_cells
from .matching import assign
from .options import Options
from .training import organise, start


class SOM(PlainState):
    """A self-organising map. Labels never shape it: they only name its cells afterwards.

    This is ``backend="som"``. Give its options to `~astro_morphnet.train`.

    Parameters
    ----------
    shape : (int, int), optional
        The map's rows and columns, each up to 1,000. The default is a square of about
        5 sqrt(rows) cells, up to 40 x 40.
    grid : {"rectangular", "hexagonal"}, default "rectangular"
        On a hexagonal grid, odd rows lie half a cell to the right.
    epochs : int, default 20
        The number of passes over the rows.
    radius : float, default 0.3
        The sigma of the last epoch's neighbourhood, in cells. A larger one gives a smoother map.
    clusters : int, default 5
        The number of clusters into which k-means groups the cells, up to 200.
    engine : {"numpy", "keras"}, default "numpy"
        What finds the nearest cells in training. On a CPU, NumPy is the faster.

    Attributes
    ----------
    codebook
        Each cell's vector of scaled features.
    hits, support
        The number of training rows in each cell, and of labelled ones.
    clusters, probabilities
        Each cell's cluster and, with labels, its class probabilities.

    References
    ----------
    Kohonen, T. 2013, Neural Networks, 37, 52

    Examples
    --------
    >>> table = morphnet.read("examples/simulated_galaxies.csv")
    >>> model = morphnet.train(table, None, backend="som", shape=(4, 6))
    >>> int(morphnet.classify(table, model)["som_x"].max())
    5
    """

    unsupervised = True
    saved = ("codebook", "hits", "clusters", "probabilities", "support")
    nested: Mapping[str, Any] = {"grid": lambda state: Grid(**state)}
    descriptions: Mapping[str, str] = {
        "som_x": "Column of the nearest cell of the map, from 0",
        "som_y": "Row of the nearest cell of the map, from 0",
        "som_distance": "Distance to that cell, in scaled features",
        "cluster": clustering.DESCRIPTION,
    }

    grid: Grid
    codebook: Array
    hits: Array
    clusters: Array
    probabilities: Array | None = None
    support: Array | None = None
    held_out: Array
    summary: dict[str, Any]

    def fit(
        self,
        x: Array,
        y: Array | None,
        *,
        weights: Array,
        seed: int,
        progress: Progress,
        **options: Any,
    ) -> None:
        chosen, rng = Options.given(options), np.random.default_rng(seed)
        self.grid = grid = chosen.grid_for(*x.shape)
        x = clustering.bounded(x)
        learnt = x[clustering.inliers(x)]
        codebook, trend = start(learnt, grid, rng)
        self.codebook = organise(learnt, codebook, grid, chosen, progress)
        cells, gaps = assign(x, self.codebook, 2 if y is None else VOTERS)
        self.hits = np.bincount(cells[0], minlength=grid.cells)
        centres = clustering.ordered_centres(self.codebook, self.hits, chosen.clusters, trend, rng)
        self.clusters = clustering.nearest_centre(self.codebook, centres).astype(np.int32)
        self.summary = {
            "shape": list(grid.shape),
            "grid": chosen.grid,
            "quantisation_error": float(np.nanmean(gaps[0], dtype=float)),
            "topographic_error": float(np.mean(~grid.touching(cells[0], cells[1]))),
            "empty_cells": int(np.sum(self.hits == 0)),
            "clusters": len(centres),
        }
        if y is not None:
            self._label(cells, gaps, y, weights, rng)

    def _label(
        self, cells: Array, gaps: Array, y: Array, weights: Array, rng: np.random.Generator
    ) -> None:
        known = finite_rows(y)
        self.held_out = np.full(y.shape, np.nan, np.float32)
        self.probabilities, self.held_out[known], radius = label_cells(
            self.grid, cells[:, known], gaps[:, known], y[known], weights[known], rng
        )
        self.support = np.bincount(cells[0, known], minlength=self.grid.cells)
        self.summary |= {
            "unsupported_cells": int(np.sum(self.support == 0)),
            "label_radius": radius,
        }

    def run(self, x: Array) -> Output:
        ranks = 1 if self.probabilities is None else VOTERS
        cells, gaps = assign(clustering.bounded(x), self.codebook, ranks)
        best, distances = cells[0], gaps[0]
        row, column = np.divmod(best, self.grid.columns)
        columns = {"som_x": column, "som_y": row, "som_distance": distances}
        columns["cluster"] = self.clusters[best]
        if self.probabilities is None or self.support is None:
            return Output(None, columns)
        unsupported = (self.support[best] == 0) & np.isfinite(distances)
        flags = unsupported * np.int32(Flag.UNSUPPORTED_CELL)
        return Output(blend(self.probabilities, cells, gaps), columns, flags)

    def predict(self, x: Array) -> Any:
        return self.run(x).prediction

    def to_keras(self) -> Any:
        """Give a Keras model of ``som_x``, ``som_y``, ``som_distance`` and ``probabilities``."""
        from .keras_model import Kohonen

        weights = [array for array in (self.codebook, self.probabilities) if array is not None]
        return Kohonen.model(self.codebook.shape[1], weights, columns=self.grid.columns)
