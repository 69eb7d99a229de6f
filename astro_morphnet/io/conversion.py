"""Turn whatever a verb is given as ``data`` into a Table."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from ..errors import OptionError
from .columns import make_column, plain_table, unique_names
from .files import PathLike
from .paths import anchor_paths, mapped_paths
from .reading import read

if TYPE_CHECKING:
    from astropy.nddata import NDData
    from pandas import DataFrame


class ArrowTable(Protocol):
    """A Polars DataFrame, a pyarrow Table, or any other table that exports Arrow's stream."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


#: What every verb takes as its table. A specutils Spectrum and a CCDData are kinds of NDData.
Data: TypeAlias = Union[
    Table,
    "DataFrame",
    ArrowTable,
    NDArray[np.void],
    PathLike,
    "NDData",
    Sequence["PathLike | NDData"],
]


def as_table(data: Any, columns: Mapping[str, str] | None = None) -> Table:
    """Give the Table that `data` is, holds or names.

    Parameters
    ----------
    data : astropy.table.Table, pandas.DataFrame, path, specutils Spectrum, or list of those two
        A Table or QTable is returned itself. A DataFrame is copied, with its missing values
        masked and its named index levels as the first columns. Paths go to `read`. Spectra
        become the column ``spectrum``, with a row for each.

    Returns
    -------
    astropy.table.Table

    Raises
    ------
    OptionError
        If `data` is of any other type.
    """
    if isinstance(data, Table):
        return data
    items = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | os.PathLike) for item in items):
        folder = Path(items[0]).absolute().parent if items else Path()
        return anchor_paths(read(data), folder, mapped_paths(columns))
    if all(hasattr(item, "spectral_axis") for item in items):
        return _from_spectra(items)
    pandas = sys.modules.get("pandas")  # a DataFrame cannot exist before pandas is imported
    if pandas is not None and isinstance(data, pandas.DataFrame):
        return _from_frame(data)
    raise OptionError(
        "data must be an astropy Table, a pandas DataFrame, a path or a specutils Spectrum, "
        f"not {type(data).__name__}."
    )


def _from_spectra(given: Iterable[Any]) -> Table:
    """A Spectrum whose flux has two axes, or a SpectrumCollection, holds several objects."""
    spectra = [
        spectrum
        for item in given
        for spectrum in (
            [item[i] for i in range(len(item.flux))] if item.flux.ndim == 2 else [item]
        )
    ]
    return Table({"spectrum": np.fromiter(spectra, object)}, copy=False)


def _from_frame(frame: Any) -> Table:
    levels = [
        frame.index.get_level_values(level)
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    series = [*levels, *(values for _, values in frame.items())]
    names = unique_names(str(values.name) for values in series)
    columns = [_from_series(values) for values in series]
    return plain_table(Table(columns, names=names or None, copy=False))


def _from_series(series: Any) -> Column:
    # Converted with its gaps, a nullable or categorical integer would pass through float.
    mask = np.array(series.isna())
    present = series[~mask].to_numpy()
    values = np.zeros(len(series), present.dtype)
    values[~mask] = present
    return make_column(values, mask)
