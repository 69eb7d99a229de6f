"""Parse delimited rows into columns with Arrow's CSV reader."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table
from pyarrow import csv

from ..arrays import Array
from . import arrow
from .cells import MISSING, as_comma_decimals, as_text, as_typed, may_be_thousands
from .columns import make_column, mask_of, unique_names

__all__ = ["NULLS", "Rows", "parse_rows"]

#: SkyServer's missing value: masked even among text, unless it is quoted.
NULLS = ("null", "NULL")

_BLOCK_BYTES = 1 << 22  # also the longest row that Arrow takes

Cells = dict[str, tuple[Array, Array]]


@dataclass(frozen=True)
class Rows:
    """The rows below a header, and how to split them."""

    content: bytes | memoryview
    names: list[str]
    delimiter: str
    quoted: bool = True


def parse_rows(rows: Rows, text_columns: Collection[str] = ()) -> Table:
    """Give the typed table, without blank rows. The `text_columns` stay text."""
    names = unique_names(rows.names)
    # Arrow converts fractions, the bulk of a catalogue. It would round large IDs, drop leading
    # zeros and reformat dates, so the other columns are typed from their text.
    columns = _fraction_columns(rows, names, skip=text_columns)
    cells = _text_cells(rows, names, [n for n in names if n not in columns or n == names[0]])
    for name in cells.keys() - columns.keys():
        columns[name] = (as_text if name in text_columns else as_typed)(*cells[name])
    columns |= _comma_decimals(rows, columns, {n: cells[n] for n in cells if n not in text_columns})

    table = Table([columns[name] for name in names], names=names, copy=False)
    first_cells, first_null = cells[names[0]]
    blank = (first_cells == b"") & ~first_null
    for column in columns.values():
        blank &= mask_of(column)
    # Spreadsheets leave delimiters after the last column.
    for name, given in zip(names, rows.names, strict=True):
        if not given and mask_of(table[name]).all():
            table.remove_column(name)
    return table[~blank] if blank.any() else table


def _fraction_columns(rows: Rows, names: list[str], skip: Collection[str]) -> dict[str, Column]:
    inferred = _read(rows, names, null_values=MISSING)
    columns = {}
    for name in names:
        if inferred[name].type == pa.float64() and name not in skip:
            values, null = arrow.to_floats(inferred[name])
            if (~null & (values > np.floor(values))).any():
                columns[name] = make_column(values, null)
    return columns


def _text_cells(rows: Rows, names: list[str], wanted: list[str]) -> Cells:
    text = _read(
        rows,
        names,
        include_columns=wanted,
        column_types=dict.fromkeys(wanted, pa.large_string()),
        null_values=NULLS,
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    cells = {}
    for name in wanted:
        padded, null = arrow.to_bytes(text[name])
        # Arrow lets a quote that is never closed swallow the rest of the file.
        if len(padded) and b"\n" in padded[-1] and name == names[-1] and not _ends_in_quote(rows):
            raise ValueError(f"a quote opens in data row {len(padded)} and never closes. Close it")
        stripped = np.strings.strip(padded)
        null |= (stripped != padded) & np.isin(stripped, np.array(NULLS, bytes))
        cells[name] = stripped, null
    return cells


def _ends_in_quote(rows: Rows) -> bool:
    return bytes(rows.content).rstrip().endswith(b'"')


def _comma_decimals(rows: Rows, columns: dict[str, Column], cells: Cells) -> dict[str, Column]:
    """Convert numbers with decimal commas, unless the file shows that it uses points."""
    converted = {
        name: column
        for name in cells
        if columns[name].dtype.kind == "U"
        and (column := as_comma_decimals(*cells[name])) is not None
    }
    if not converted:
        return {}
    with_points = [
        name
        for name, column in columns.items()
        if column.dtype.kind == "f" and (name not in cells or b"." in cells[name][0].tobytes())
    ]
    if with_points and rows.delimiter == ";":
        raise ValueError(
            f"numbers have commas in column {next(iter(converted))!r} but points in "
            f"{with_points[0]!r}. Save it with one decimal mark and no thousands separators"
        )
    if with_points:
        return {}
    if rows.delimiter != ";" and all(may_be_thousands(cells[name][0]) for name in converted):
        raise ValueError(
            f"the commas in column {next(iter(converted))!r} could mark decimals or thousands. "
            "Save it with decimal points and no thousands separators"
        )
    return converted


def _read(rows: Rows, names: list[str], **conversion: Any) -> Any:
    ragged = []

    def judge(row: Any) -> str:
        if row.text.lstrip().startswith("#") or not row.text.strip(f' \t"{rows.delimiter}'):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        return csv.read_csv(
            pa.BufferReader(rows.content or b"\n"),  # Arrow refuses empty input
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            csv.ParseOptions(
                delimiter=rows.delimiter,
                quote_char='"' if rows.quoted else False,
                newlines_in_values=rows.quoted,
                invalid_row_handler=judge,
            ),
            csv.ConvertOptions(**conversion),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise ValueError(
            f"data row {row.number} has {row.actual_columns} values for {len(names)} columns: "
            f"{row.text[:80]!r}. Mend the row, or fetch the file again if it was cut short"
        ) from error
