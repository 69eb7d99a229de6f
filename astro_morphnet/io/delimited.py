"""CSV, TSV and space-separated text."""

import re
from codecs import BOM_UTF8
from typing import IO, Any

import numpy as np
import pyarrow as pa
from astropy.table import Table
from pyarrow import csv

from ..arrays import Array
from . import arrow
from .columns import flatten_mixins, mask_of
from .content import QUOTED, as_text
from .formulas import protect, unprotect
from .header import find_header
from .rows import NULLS, Rows, parse_rows

__all__ = ["read_delimited", "write_delimited"]

_SPACED_CELL = re.compile(rf"{QUOTED}|\S+".encode())


def read_delimited(content: bytes, *, spaces_delimit: bool) -> Table:
    """Read a text table, finding its header and delimiter."""
    header = find_header(as_text(content), spaces_delimit=spaces_delimit)
    start = header.size + len(BOM_UTF8) * content.startswith(BOM_UTF8)
    delimiter = header.delimiter
    body: bytes | memoryview = memoryview(content)[start:]  # the file may be large: no copy
    if delimiter == " ":
        lines = content[start:].splitlines()
        body, delimiter = b"\n".join(b"\t".join(_SPACED_CELL.findall(line)) for line in lines), "\t"
    elif b' "' in content:
        # Arrow sees a quote only straight after the delimiter.
        body = re.sub(rf"(?m)(^|[{delimiter}]) *({QUOTED})".encode(), rb"\1\2", bytes(body))
    names = unprotect(np.array(header.names)).tolist()
    return parse_rows(Rows(body, names, delimiter))


def write_delimited(table: Table, file: IO[bytes], delimiter: str) -> None:
    """Write a header and rows, with one column for each element of a vector."""
    columns = _scalar_columns(flatten_mixins(table))
    names = protect(np.array(list(columns))).tolist()
    file.write((delimiter.join(map(_quote_name, names)) + "\n").encode())

    arrays = [arrow.from_numpy(values, mask) for values, mask in columns.values()]
    # Arrow quotes all text or none.
    quote = any(_needs_quotes(values) for values, _ in columns.values())
    options = csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="needed" if quote else "none"
    )
    rows = pa.Table.from_arrays(arrays, names=names)
    # A row of only missing values says so, or it would be read as a blank line.
    null_row = (delimiter.join([NULLS[0]] * len(names)) + "\n").encode()
    start = 0
    for stop in np.flatnonzero(np.all([mask for _, mask in columns.values()], axis=0)).tolist():
        csv.write_csv(rows[start:stop], file, options)
        file.write(null_row)
        start = stop + 1
    csv.write_csv(rows[start:], file, options)


def _scalar_columns(table: Table) -> dict[str, tuple[Array, Array]]:
    columns = {}
    for column in table.itercols():
        values, mask = np.asarray(column), mask_of(column)
        if values.dtype.kind not in "biufU":
            raise ValueError(f"column {column.name!r} holds neither numbers nor text. Use ECSV")
        if values.dtype.kind == "U":
            mask |= values == ""
        for index in np.ndindex(values.shape[1:]):
            name = "_".join([column.name, *map(str, index)])
            if name in columns:
                raise ValueError(
                    f"a vector column needs the name {name!r}, which is taken. Rename that column"
                )
            element: Any = (slice(None), *index)
            columns[name] = _spell(values[element]), mask[element]
    return columns


def _spell(values: Array) -> Array:
    """Turn into text what Arrow would not write as it should be read."""
    if values.dtype.kind == "U":
        return protect(values)
    # Arrow writes 3.0 as 3, so a column of whole floats would come back as integers.
    is_whole = values.dtype.kind == "f" and not (values > np.floor(values)).any()
    if values.dtype.kind == "b" or is_whole:
        distinct, inverse = np.unique(values, return_inverse=True)
        return np.array(distinct.astype(str).tolist(), dtype=str)[inverse]
    return values


def _needs_quotes(values: Array) -> bool:
    if values.dtype.kind != "U":
        return False
    characters = np.ascontiguousarray(values).view("U1").view(np.uint32)
    special = np.isin(characters, [ord(character) for character in '",;|#\t\r\n'])
    return bool(special.any() or np.isin(values, NULLS).any())


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if _needs_quotes(np.array([name])) else name
