"""The map's options, their defaults and their checks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ...checks import is_count, is_number, refuse_unknown, require, require_count
from ...errors import OptionError
from ..clustering import MAX_CLUSTERS
from .grid import Grid

GRIDS, ENGINES = ("rectangular", "hexagonal"), ("numpy", "keras")
MAX_SIDE, MAX_EPOCHS = 1000, 100_000
MAX_WEIGHTS = 50_000_000
_LARGEST_DEFAULT_SIDE = 40


@dataclass(frozen=True)
class Options:
    """The options that the docstring of `SOM` describes."""

    shape: tuple[int, int] | None = None
    grid: str = "rectangular"
    epochs: int = 20
    radius: float = 0.3
    clusters: int = 5
    # On a CPU NumPy is the faster, even without Keras's import: see benchmarks/maps.py.
    engine: str = "numpy"

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> Self:
        refuse_unknown(options, [field.name for field in fields(cls)], "map")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        sides = list(self.shape) if np.iterable(self.shape) else []
        fits = len(sides) == 2 and all(is_count(side) and side <= MAX_SIDE for side in sides)
        wanted = f"(rows, columns), each up to {MAX_SIDE:,}, with two cells or more"
        require("shape", self.shape, self.shape is None or (fits and max(sides) > 1), wanted)
        require("grid", self.grid, self.grid in GRIDS, f"one of {GRIDS}")
        require("engine", self.engine, self.engine in ENGINES, f"one of {ENGINES}")
        sensible = is_number(self.radius) and 0.01 <= self.radius <= MAX_SIDE
        require("radius", self.radius, sensible, f"a number of cells from 0.01 to {MAX_SIDE:,}")
        require_count("epochs", self.epochs, MAX_EPOCHS)
        require_count("clusters", self.clusters, MAX_CLUSTERS)

    def grid_for(self, rows: int, features: int) -> Grid:
        side = min(round(math.sqrt(5 * math.sqrt(rows))), _LARGEST_DEFAULT_SIDE)
        down, across = (side, side) if self.shape is None else self.shape
        grid = Grid(int(down), int(across), self.grid == "hexagonal")
        if grid.cells * features > MAX_WEIGHTS:
            raise OptionError(
                f"The map would have {grid.cells * features:,} weights and the limit is "
                f"{MAX_WEIGHTS:,}. Use a smaller `shape`, or fewer features."
            )
        return grid
