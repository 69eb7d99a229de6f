"""Classifying Dask DataFrames and LSDB catalogues, a partition at a time."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeGuard

import numpy as np
from astropy.table import Column, Table

from ..io import as_table
from ..model import Model, ModelLike, as_model
from ..results.record import clashes
from ..tables import unmask


class LazyTable(Protocol):
    """A Dask DataFrame or an LSDB catalogue."""

    def map_partitions(self, function: Callable[..., Any], /, **options: Any) -> "LazyTable": ...


def is_lazy(data: object) -> TypeGuard[LazyTable]:
    return hasattr(type(data), "map_partitions") and hasattr(data, "columns")


def classify_lazily(
    data: Any,
    model: ModelLike | None,
    columns: Mapping[str, str] | None,
    prefix: str,
    overwrite: bool,
    options: Mapping[str, Any],
) -> LazyTable:
    """Check the columns and options now, and leave the rows for whoever computes the result."""
    empty = data.meta if hasattr(type(data), "meta") else data._meta  # LSDB's name, and Dask's
    header, arguments = _as_table(empty), {"columns": columns, **options}
    model = as_model(model, header, columns, options)
    replaced = clashes(header, model.predict(header, **arguments).colnames, prefix, overwrite)
    needed = model.required_columns(header, **arguments)
    kept = [label for label in empty.columns if str(label) in needed]
    typed = functools.partial(_classify_partition, model, arguments, prefix, kept, replaced)
    return data.map_partitions(typed, meta=typed(empty))


def _classify_partition(
    model: Model,
    arguments: Mapping[str, Any],
    prefix: str,
    needed: list[Any],
    replaced: list[str],
    frame: Any,
) -> Any:
    results = model.predict(_as_table(frame[needed]), scheduler="synchronous", **arguments)
    added = {prefix + name: _as_array(column) for name, column in results.columns.items()}
    return frame.drop(columns=replaced).assign(**added)


def _as_table(frame: Any) -> Table:
    """Where a partition has no cell to go by, a column of arrays must not pass for text."""
    table = as_table(frame)
    for label, dtype in frame.dtypes.items():
        if dtype.type in (np.object_, list) and unmask(table[str(label)])[1].all():
            table[str(label)] = Column(np.full(len(table), None))
    return table


def _as_array(column: Column) -> Any:
    """Give what pandas holds and Parquet stores, in a dtype that no row's values can change."""
    import pandas as pd
    import pyarrow as pa

    values, mask = unmask(column)
    if values.ndim == 1 and (values.dtype.kind == "f" or not hasattr(column, "mask")):
        return values
    array = pa.array(values.ravel(), mask=mask.ravel())
    if values.dtype.kind == "U" and values.ndim == 1:
        return pd.array(array, dtype=pd.StringDtype("pyarrow"))
    if values.ndim > 1:
        array = pa.FixedSizeListArray.from_arrays(array, math.prod(values.shape[1:]))
    return pd.arrays.ArrowExtensionArray(array)
