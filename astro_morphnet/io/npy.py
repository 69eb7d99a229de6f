"""NumPy's structured arrays."""

from io import BytesIO

import numpy as np
from astropy.table import Table

__all__ = ["read_npy"]


def read_npy(content: bytes) -> Table:
    """Read an array with named fields, never unpickling."""
    array = np.load(BytesIO(content), allow_pickle=False)
    if array.dtype.names is None or array.ndim != 1:
        raise ValueError("its array has no column names. Save a one-dimensional structured array")
    return Table(array, copy=False)
