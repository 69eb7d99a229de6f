"""Writing CSV and TSV with Arrow, so that `read` and spreadsheets take each cell for what it is."""

import functools
from typing import IO, Any

import numpy as np
import pyarrow as pa
from astropy.table import Table
from pyarrow import compute, csv

from .arrow import nulled, to_arrow
from .cells import is_blank, protect, with_apostrophe
from .columns import flatten_mixins, is_text

_NEEDS_QUOTES = '[",;|#\t\r\n]|^(null|NULL)$'


def write_delimited(chunk: Table, file: IO[bytes], delimiter: str) -> None:
    """Add rows to a file, below a header if it is empty. Each element of a vector is a column."""
    columns = {}
    for stem, column in flatten_mixins(chunk).columns.items():
        if column.dtype.kind not in "biuf" and not is_text(column):
            raise ValueError(f"column {stem!r} holds neither numbers nor text. Use Parquet or ECSV")
        for index in np.ndindex(column.shape[1:]):
            if (name := "_".join([stem, *map(str, index)])) in columns:
                raise ValueError(
                    f"a vector column needs the name {name!r}, which is taken. Rename that column"
                )
            columns[name] = column[:, *index] if index else column
    if not file.tell():
        file.write(_as_lines([np.array([name]) for name in columns], delimiter))
    file.write(_as_lines(list(columns.values()), delimiter))


def _as_lines(columns: list[Any], delimiter: str) -> Any:
    arrays = list(map(_cells, columns))
    texts = [array for array, column in zip(arrays, columns, strict=True) if is_text(column)]
    # Arrow quotes all text or none.
    has_quotes = any(compute.match_substring_regex(t, _NEEDS_QUOTES).true_count for t in texts)
    if has_quotes and is_text(columns[0]):
        # A row that starts with # and is all in quotes would be read as a comment.
        unquoted = (array.is_null() for array in arrays if array.type != pa.string())
        is_comment = functools.reduce(compute.and_, unquoted, compute.starts_with(arrays[0], "#"))
        arrays[0] = with_apostrophe(arrays[0], is_comment)
    style = "needed" if has_quotes else "none"
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=style)
    rows, lines, start = pa.table(arrays, [""] * len(arrays)), pa.BufferOutputStream(), 0
    # A row of only missing values says so, or it would be read as a blank line.
    if all(array.null_count for array in arrays):
        is_empty = functools.reduce(compute.and_, (array.is_null() for array in arrays))
        for stop in compute.indices_nonzero(is_empty).to_pylist():
            csv.write_csv(rows[start:stop], lines, options)
            lines.write((delimiter.join(["null"] * len(arrays)) + "\n").encode())
            start = stop + 1
    csv.write_csv(rows[start:], lines, options)
    return lines.getvalue()


def _cells(column: Any) -> Any:
    """Give a column to Arrow, as text where Arrow's own spelling would be misread."""
    array = to_arrow(column)
    if is_text(column):
        return protect(nulled(array, is_blank(array)))
    if column.dtype.kind == "b":
        return compute.ascii_capitalize(array.cast(pa.string()))
    # Arrow writes 3.0 as 3, so a column of whole floats would come back as integers.
    if column.dtype.kind == "f" and not compute.less(compute.floor(array), array).true_count:
        return compute.replace_substring_regex(array.cast(pa.string()), r"^(-?\d+)$", r"\1.0")
    return array
