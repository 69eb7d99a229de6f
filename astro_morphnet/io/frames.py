"""A pandas DataFrame as a Table that remembers the frame's index."""

from typing import Any

import numpy as np
from astropy.table import Column, Table

from .columns import make_column, plain_table, table_of, unique_names


class FrameTable(Table):
    """A Table whose ``to_pandas`` gives each row the label that it had in a DataFrame.

    The labels follow the rows through copying, slicing, sorting and removal. They are no column,
    since a result has the columns of its input.
    """

    _labels: Any = None
    #: The columns that were made of the index's named levels.
    _levels: tuple[str, ...] = ()

    def __init__(self, data: Any = None, *arguments: Any, **keywords: Any) -> None:
        super().__init__(data, *arguments, **keywords)
        if isinstance(data, FrameTable):
            self._follow(data, slice(None))

    def _follow(self, table: "FrameTable", rows: Any) -> None:
        if table._labels is not None:
            self._labels, self._levels = table._labels[rows], table._levels

    def __getitem__(self, item: Any) -> Any:
        found = super().__getitem__(item)
        if isinstance(found, FrameTable):
            item = item[0] if isinstance(item, tuple) and isinstance(item[0], np.ndarray) else item
            by_name = not isinstance(item, slice) and len(item) and isinstance(item[0], str)
            rows = item if isinstance(item, slice) else np.array(item, None if len(item) else int)
            found._follow(self, slice(None) if by_name else rows)
        return found

    def sort(self, keys: Any = None, *, kind: str | None = None, reverse: bool = False) -> None:
        order = self.argsort(keys or self.primary_key, kind=kind, reverse=reverse)
        super().sort(keys, kind=kind, reverse=reverse)
        self._follow(self, order)

    def reverse(self) -> None:
        super().reverse()
        self._follow(self, slice(None, None, -1))

    def remove_rows(self, row_specifier: Any) -> None:
        kept = np.ones(len(self), bool)
        kept[row_specifier] = False
        super().remove_rows(row_specifier)
        self._follow(self, kept)

    def insert_row(self, *arguments: Any, **keywords: Any) -> None:
        super().insert_row(*arguments, **keywords)
        self._labels = None

    def filled(self, fill_value: Any = None) -> Table:
        table = super().filled(fill_value)
        table._follow(self, slice(None))
        return table

    def __getstate__(self) -> Any:
        return super().__getstate__(), self._labels, self._levels

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[0])
        self._labels, self._levels = state[1:]

    def to_pandas(self, index: Any = None, **keywords: Any) -> Any:
        frame = super().to_pandas(index, **keywords)
        if index is not None or self._labels is None:
            return frame
        return frame.drop(columns=list(self._levels), errors="ignore").set_axis(self._labels)


def with_index_of(table: Table, source: Table) -> Table:
    """Give a table the index of another with the same rows, if that came from a DataFrame."""
    if not isinstance(source, FrameTable):
        return table
    indexed = FrameTable(table, copy=False)
    indexed._follow(source, slice(None))
    return indexed


def from_frame(frame: Any) -> Table:
    """Copy a DataFrame, with missing values masked and named index levels as the first columns."""
    levels = [
        frame.index.get_level_values(level)
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    series = [*levels, *(values for _, values in frame.items())]
    names = unique_names(str(values.name) for values in series)
    columns = dict(zip(names, map(_from_series, series), strict=True))
    table = FrameTable(plain_table(table_of(columns)), copy=False)
    table._labels, table._levels = frame.index, tuple(names[: len(levels)])
    return table


def _from_series(series: Any) -> Column:
    if hasattr(getattr(series.dtype, "pyarrow_dtype", None), "get_field_index"):  # a struct
        import pyarrow as pa

        from .arrow import from_arrow

        return from_arrow(pa.table({"nested": series.array.__arrow_array__()}))["nested"]
    # Converted with its gaps, a nullable or categorical integer would pass through float.
    mask = np.array(series.isna())
    present = series[~mask].to_numpy()
    values = np.zeros(len(series), present.dtype)
    values[~mask] = present
    return make_column(values, mask)
