"""Bringing features to a common scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array
from ..plugin import Features

#: Scaled values stop here, so that one wild value cannot dominate a fit.
LIMIT = 8


@dataclass(frozen=True)
class Scaler:
    names: Sequence[str]
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, features: Features) -> Self:
        """Take the features that vary; the others teach nothing."""
        names, centres, spreads = [], [], []
        for name, column in features.values.items():
            values = column[~np.isnan(column)].astype(float)
            if len(values) and np.ptp(values) > 0:
                trimmed = np.clip(values, *np.percentile(values, [1, 99]))
                names.append(name)
                centres.append(trimmed.mean())
                spreads.append(trimmed.std() if np.ptp(trimmed) > 0 else values.std())
        return cls(tuple(names), np.array(centres), np.array(spreads))

    def apply(self, features: Features) -> Array:
        """Give the matrix (rows, features) that a back end sees."""
        matrix = np.empty((len(self.names), len(features)), np.float32)
        scales = zip(self.names, self.centre.tolist(), self.spread.tolist(), strict=True)
        with np.errstate(over="ignore"):
            for row, (name, centre, spread) in zip(matrix, scales, strict=True):
                # In the feature's own precision: a luminosity in erg/s overflows float32.
                row[:] = (features.values.get(name, np.nan) - centre) / spread
        return np.clip(matrix, -LIMIT, LIMIT, out=matrix).T
