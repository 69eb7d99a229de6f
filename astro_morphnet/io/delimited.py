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
from .header import Header, find_header
from .rows import NULLS, Cells, Rows, parse_rows

__all__ = [
    "first_row_at",
    "read_delimited",
    "split_rows",
    "write_delimited",
    "write_names",
    "write_rows",
]

_SPACED_CELL = re.compile(rf"{QUOTED}|\S+".encode())


def read_delimited(content: bytes, *, spaces_delimit: bool) -> Table:
    """Read a text table, finding its header and delimiter."""
    header = find_header(as_text(content), spaces_delimit=spaces_delimit)
    return parse_rows(split_rows(header, content, first_row_at(header, content)))


def first_row_at(header: Header, content: bytes) -> int:
    return header.size + len(BOM_UTF8) * content.startswith(BOM_UTF8)


def split_rows(header: Header, content: bytes, start: int = 0) -> Rows:
    """Give the rows from ``start`` on, as Arrow can take them."""
    delimiter = header.delimiter
    body: bytes | memoryview = memoryview(content)[start:]  # the file may be large: no copy
    if delimiter == " ":
        lines = content[start:].splitlines()
        body, delimiter = b"\n".join(b"\t".join(_SPACED_CELL.findall(line)) for line in lines), "\t"
    elif b' "' in content:
        # Arrow sees a quote only straight after the delimiter.
        body = re.sub(rf"(?m)(^|[{delimiter}]) *({QUOTED})".encode(), rb"\1\2", bytes(body))
    names = unprotect(np.array(header.names)).tolist()
    return Rows(body, names, delimiter, units=header.units)


def write_delimited(table: Table, file: IO[bytes], delimiter: str) -> None:
    """Write a header and rows, with one column for each element of a vector."""
    columns = {c.name: (np.asarray(c), mask_of(c)) for c in flatten_mixins(table).itercols()}
    write_names(list(_elements(columns)), file, delimiter)
    write_rows(columns, file, delimiter)


def write_names(names: list[str], file: IO[bytes], delimiter: str) -> None:
    line = delimiter.join(map(_quote_name, protect(np.array(names)).tolist()))
    file.write(f"{line}\n".encode())


def write_rows(whole_columns: Cells, file: IO[bytes], delimiter: str) -> list[str]:
    """Write columns of values and masks, and give the names that the header needs."""
    columns = {
        name: (_spell(values), mask | (values == "") if values.dtype.kind == "U" else mask)
        for name, (values, mask) in _elements(whole_columns).items()
    }
    names = list(columns)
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
    return names


def _elements(columns: Cells) -> Cells:
    elements = {}
    for column, (values, mask) in columns.items():
        if values.dtype.kind not in "biufU":
            raise ValueError(f"column {column!r} holds neither numbers nor text. Use ECSV")
        for index in np.ndindex(values.shape[1:]):
            name = "_".join([column, *map(str, index)])
            if name in elements:
                raise ValueError(
                    f"a vector column needs the name {name!r}, which is taken. Rename that column"
                )
            element: Any = (slice(None), *index)
            elements[name] = values[element], mask[element]
    return elements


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
