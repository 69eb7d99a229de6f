"""Which rows a model can learn from, and recognising them later."""

import zlib

import numpy as np

from ..arrays import Array
from ..errors import TrainingError
from ..flags import Flag
from ..plugin import Features
from ..schemes import Scheme

MIN_ROWS = 20


def applicable_flags(flags: Array, scheme: Scheme) -> Array:
    """A user's own labels may include stars, so then a star is no cause to mask."""
    return flags if scheme.galaxies_only else flags & ~np.int32(Flag.NOT_A_GALAXY)


def check_labels(labels: Array, doing: str) -> None:
    if len(labels) < MIN_ROWS:
        raise TrainingError(
            f"Too few rows: {doing.lower()} needs {MIN_ROWS} with a label and usable features, "
            f"and there are {len(labels)}."
        )
    if np.ptp(labels) == 0:
        raise TrainingError(f"{doing} needs more than one class, and every row has the same label.")


def fingerprints(features: Features, labels: Array, names: tuple[str, ...]) -> Array:
    """Hash each row's features and label, so that training rows can be recognised later."""
    hashes = np.zeros(len(labels), np.uint64)
    columns = {"": labels} | {
        name: features.values[name] for name in names if name in features.values
    }
    for name, values in columns.items():
        # Dropping the last bits forgives rounding; a missing value counts as an absent column.
        bits = values.astype(np.float64).view(np.uint64) >> np.uint64(35)
        mixed = (bits + np.uint64(zlib.crc32(name.encode()) << 32)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
        hashes += np.where(np.isnan(values), np.uint64(0), mixed * np.uint64(0xBF58476D1CE4E5B9))
    return hashes
