"""What a report counts in a classified table. The counts of two tables add up to those of both."""

import numpy as np

from ..arrays import Array
from ..evaluation.prediction import most_probable
from ..flags import MEANINGS
from ..model.running import UNUSABLE
from ..schemes import STAGE_NAMES
from ..schemes.stages import stage_index

Counts = dict[str, Array]


def count_flags(flags: Array) -> Counts:
    """Count all ``rows``, those ``measured``, and those with each of the ``flags``."""
    raised = flags[flags != 0]
    return {
        "rows": np.array(len(flags)),
        "measured": np.array(len(flags) - np.count_nonzero(raised & UNUSABLE)),
        "flags": np.array([np.count_nonzero(raised & flag.value) for flag in MEANINGS]),
    }


def count_types(chances: Array, t: Array | None) -> Counts:
    """Count typed rows by their ``best`` class and by their nearest ``stages``."""
    counts = {"best": np.bincount(most_probable(chances), minlength=len(chances))}
    if t is not None:
        counts["stages"] = np.bincount(stage_index(t), minlength=len(STAGE_NAMES))
    return counts
