"""What every layer shares about arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["Array", "Progress", "State", "finite_rows"]

Array: TypeAlias = NDArray[Any]

#: Called with the steps done and the most there can be.
Progress: TypeAlias = Callable[[int, int], None]

#: What a model file can hold: nested dicts and lists of arrays and JSON values.
State: TypeAlias = dict[str, Any]


def finite_rows(values: Array) -> Array:
    """Mark the rows, of one value or many, in which nothing is missing."""
    return np.asarray(np.isfinite(values).reshape(len(values), -1).all(axis=1))
