"""Parse delimited rows into columns with Arrow's CSV reader."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table
from pyarrow import csv

from ..arrays import Array
from . import arrow
from .cells import MISSING, as_comma_decimals, as_text, as_typed, examples_of, may_be_thousands
from .columns import make_column, mask_of, parse_unit, unique_names

__all__ = [
    "LONGEST_ROW",
    "NULLS",
    "Cells",
    "Examples",
    "Rows",
    "find_examples",
    "parse_rows",
    "type_examples",
]

#: SkyServer's missing value: masked even among text, unless it is quoted.
NULLS = ("null", "NULL")

LONGEST_ROW = 1 << 22  # bytes, as Arrow reads blocks of this size

Cells = dict[str, tuple[Array, Array]]
#: For each column, cells that give it the type that it has in the whole of a file.
Examples = dict[str, set[bytes]]


@dataclass(frozen=True)
class Rows:
    """The rows below a header, and how to split them. ``before`` counts any earlier rows."""

    content: bytes | memoryview
    names: list[str]
    delimiter: str
    quoted: bool = True
    before: int = 0
    units: Sequence[str] = ()


def parse_rows(
    rows: Rows, text_columns: Collection[str] = (), examples: Examples | None = None
) -> Table:
    """Give the typed table, without blank rows. The `text_columns` stay text."""
    names, examples = unique_names(rows.names), examples or {}
    # Arrow converts fractions, the bulk of a catalogue. It would round large IDs, drop leading
    # zeros and reformat dates, so the other columns are typed from their text.
    not_floats = [name for name, cells in examples.items() if not _are_floats(frozenset(cells))]
    columns = _fraction_columns(rows, names, skip={*text_columns, *not_floats})
    cells = _text_cells(rows, names, [n for n in names if n not in columns or n == names[0]])
    first_cells, first_null = cells[names[0]]
    if examples:
        longer = {name: _followed_by(cells[name], examples[name]) for name in cells}
        typed = _typed(rows, columns, longer, text_columns)
        columns = {name: column[: len(first_cells)] for name, column in typed.items()}
    else:
        columns = _typed(rows, columns, cells, text_columns)

    table = _as_table(rows, columns)
    blank = (first_cells == b"") & ~first_null
    for column in columns.values():
        blank &= mask_of(column)
    return table[~blank] if blank.any() else table


def find_examples(rows: Rows) -> tuple[int, Examples]:
    """Count some of a file's rows, and give their share of its examples."""
    names = unique_names(rows.names)
    fractions = _fraction_columns(rows, names, skip=())
    cells = _text_cells(rows, names, [n for n in names if n not in fractions or n == names[0]])
    examples = {name: examples_of(*cells[name]) for name in cells.keys() - fractions.keys()}
    for name, column in fractions.items():
        examples[name] = {b".5", b""} if mask_of(column).any() else {b".5"}
    return len(cells[names[0]][0]), examples


def type_examples(rows: Rows, examples: Examples) -> Table:
    """Give a small table with the columns and types of the whole file, masked where it may be."""
    length = max(map(len, examples.values()))
    cells = {
        name: (np.resize(np.array(sorted(found), "S"), length), np.zeros(length, bool))
        for name, found in examples.items()
    }
    return _as_table(rows, _typed(rows, {}, cells, ()))


@functools.cache
def _are_floats(examples: frozenset[bytes]) -> bool:
    cells = np.array(sorted(examples), "S")
    return bool(as_typed(cells, np.zeros(len(cells), bool)).dtype.kind == "f")


def _followed_by(cells: tuple[Array, Array], examples: set[bytes]) -> tuple[Array, Array]:
    more = np.array(sorted(examples), "S")
    return np.append(cells[0], more), np.append(cells[1], np.zeros(len(more), bool))


def _typed(
    rows: Rows, fractions: dict[str, Column], cells: Cells, text_columns: Collection[str]
) -> dict[str, Column]:
    columns = dict(fractions)
    for name in cells:
        if name not in fractions:
            columns[name] = (as_text if name in text_columns else as_typed)(*cells[name])
    numbers = {name: cells[name] for name in cells if name not in text_columns}
    return columns | _comma_decimals(rows, columns, numbers)


def _as_table(rows: Rows, columns: dict[str, Column]) -> Table:
    for name, unit in zip(unique_names(rows.names), rows.units, strict=False):
        if unit and columns[name].dtype.kind in "iuf":
            columns[name].unit = parse_unit(unit)
    # Spreadsheets leave delimiters after the last column.
    names = [
        name
        for name, given in zip(unique_names(rows.names), rows.names, strict=True)
        if given or not mask_of(columns[name]).all()
    ]
    return Table([columns[name] for name in names], names=names, copy=False)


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
        if len(padded) and name == names[-1] and _is_unclosed(rows, padded[-1]):
            row = rows.before + len(padded)
            raise ValueError(f"a quote opens in data row {row} and never closes. Close it")
        stripped = np.strings.strip(padded)
        null |= (stripped != padded) & np.isin(stripped, np.array(NULLS, bytes))
        cells[name] = stripped, null
    return cells


def _is_unclosed(rows: Rows, last_cell: bytes) -> bool:
    if b"\n" not in last_cell:
        return False
    content = bytes(rows.content)
    return content.endswith(last_cell.replace(b'"', b'""')) and not content.rstrip().endswith(b'"')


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
            csv.ReadOptions(column_names=names, use_threads=False, block_size=LONGEST_ROW),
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
            f"data row {rows.before + row.number} has {row.actual_columns} values for "
            f"{len(names)} columns: {row.text[:80]!r}. Mend the row, or fetch the file again if "
            "it was cut short"
        ) from error
