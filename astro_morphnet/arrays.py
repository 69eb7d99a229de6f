"""Type aliases shared by every layer."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

__all__ = ["Array", "Progress", "State"]

Array: TypeAlias = NDArray[Any]

#: Called with the steps done and the most there can be.
Progress: TypeAlias = Callable[[int, int], None]

#: What a model file can hold: nested dicts and lists of arrays and JSON values.
State: TypeAlias = dict[str, Any]
