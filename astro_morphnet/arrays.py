"""What every layer shares about arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["SCALED_LIMIT", "Array", "Progress", "State", "absent", "finite_rows", "wild_rows"]

Array: TypeAlias = NDArray[Any]

#: Called with the steps done and the most there can be.
Progress: TypeAlias = Callable[[int, int], None]

#: What a model file can hold: nested dicts and lists of arrays and JSON values.
State: TypeAlias = dict[str, Any]

#: Scaled scalars stop here, so that one wild value cannot dominate a fit.
SCALED_LIMIT = 8


def finite_rows(values: Array) -> Array:
    """Mark the rows, of one value or many, in which nothing is missing."""
    return np.asarray(np.isfinite(values).reshape(len(values), -1).all(axis=1))


def absent(values: Array) -> Array:
    """Mark the rows, of one value or many, in which everything is missing."""
    return np.logical_and.reduce(np.isnan(values), axis=tuple(range(1, values.ndim)))


def wild_rows(squares: Array, factor: float) -> Array:
    """Mark the rows whose mean square is far above that of nearly all the others."""
    return squares > factor * np.nanpercentile(squares, 95)
