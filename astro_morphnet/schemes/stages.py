"""The de Vaucouleurs T scale and its coarser relatives."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..tables import unmask

STAGES = np.arange(-6.0, 11.0)
STAGE_NAMES = (
    *("cE", "E", "E+", "S0-", "S0", "S0+", "S0/a"),
    *("Sa", "Sab", "Sb", "Sbc", "Sc", "Scd", "Sd", "Sdm", "Sm", "Im"),
)
CLASSES = ("E", "S0", "Sa+Sb", "Sc+Sd", "Irr")
CLASS_EDGES = (-3.5, 0.5, 4.5, 8.5)

# Ball (2001), table 4.5: E, S0, Sa, Sb, Sc, Sdm, Im.
_SHIMASAKU_T = (-5, -2, 1, 3, 5, 8, 10)


def class_index(t: ArrayLike) -> Array:
    """Give each T its position in `CLASSES`; an edge joins the later class."""
    return np.asarray(np.searchsorted(CLASS_EDGES, np.asarray(t), side="right"))


CLASS_OF_STAGE = class_index(STAGES)


def stage_index(t: Array) -> Array:
    """Give each T the position of the nearest of `STAGES`; NaN gets an arbitrary one."""
    return np.floor(np.nan_to_num(t) - STAGES[0] + 0.5).astype(int)


def only_stages(t: ArrayLike) -> Array:
    """Turn masked values and codes such as 11, 90 and 99 into NaN."""
    values = _floats(t)
    return np.where((values >= STAGES[0]) & (values <= STAGES[-1]), values, np.nan)


def t_to_class(t: ArrayLike) -> Array:
    """Name the broad class of each T, or give ``""`` where it is not a stage."""
    t = only_stages(t)
    return np.where(np.isnan(t), "", np.take(CLASSES, class_index(t)))


def t_to_hubble(t: ArrayLike) -> Array:
    """Name the stage nearest to each T, or give ``""`` where it is not a stage."""
    t = only_stages(t)
    return np.where(np.isnan(t), "", np.take(STAGE_NAMES, stage_index(t)))


def t_to_shimasaku(t: ArrayLike) -> Array:
    """Convert T to the 0-6 scale of Shimasaku et al. (2001), interpolating between types."""
    return np.asarray(np.interp(only_stages(t), _SHIMASAKU_T, range(7)))


def shimasaku_to_t(types: ArrayLike) -> Array:
    """Convert Shimasaku types to T; values outside 0-6 give NaN."""
    return np.asarray(np.interp(_floats(types), range(7), _SHIMASAKU_T, np.nan, np.nan))


def _floats(numbers: ArrayLike) -> Array:
    values, mask = unmask(numbers)
    return np.where(mask, np.nan, values.astype(float))
