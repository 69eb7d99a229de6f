"""Finding the galaxies that look like one."""

import copy
import json
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Column, Row, Table

from ..arrays import Array, Progress
from ..checks import is_count, require
from ..errors import ColumnError, OptionError
from ..flags import MEANINGS, Flag
from ..io import Data, as_table
from ..panels.gallery import QUERY_KEY, query_record
from ..plugin import registry
from ..results.record import attach, clashes
from ..tables import unmask
from .extract import extract

_COLUMN = "embedding"


def similar(
    data: Data,
    row: int | Row | Array | Data,
    n: int = 10,
    *,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Table:
    """Find the rows that look most like one row, or like a picture.

    Parameters
    ----------
    data
        A table with images. If it has the column ``embedding``, from `extract`, that is searched
        and the images are not measured again.
    row
        A row's number, from 0; or a picture, as a file, an array, or a row of another table.
    n
        How many rows to give.
    columns, prefix, overwrite, progress, **options
        As for `classify`.

    Returns
    -------
    Table
        The `n` other rows, nearest first, with ``morph_row``, their numbers in `data`, and
        ``morph_similarity``, the cosine between the embeddings. Its HTML report is a gallery.

    Examples
    --------
    >>> from astropy.table import Table
    >>> table = Table({"name": list("abc"), "embedding": [[1.0, 0], [0, 1], [0.8, 0.6]]})
    >>> morphnet.similar(table, 0, n=2)["name"].tolist()
    ['c', 'b']
    """
    require("n", n, is_count(n), "a whole number from 1")
    table = as_table(data, columns)
    clashes(table, ["morph_row", "morph_similarity"], prefix, overwrite)

    reading = {"columns": columns, **options}

    def embed(rows: Table, reading: dict[str, Any]) -> Table:
        return extract(rows, _COLUMN, overwrite=True, progress=progress, **reading)

    if isinstance(row, Row) and row.table is table:
        row = row.index
    if isinstance(row, numbers.Integral):
        require("row", row, 0 <= int(row) < len(table), f"from 0 to {len(table) - 1}, or a picture")
        itself, name = int(row), f"row {row}"
        asked, its_reading = table[itself : itself + 1], reading
        asked = asked if _COLUMN in table.columns else embed(asked, reading)
    else:
        itself, name = None, Path(row).name if isinstance(row, str | os.PathLike) else "the picture"
        its_reading = reading if isinstance(row, Row | Table) else {}
        asked = embed(_as_row(row), its_reading)
        if _COLUMN in table.columns:
            registry.find("extractor", _COLUMN).load().require_own(table[_COLUMN])
    query = _direction(asked)

    vectors = _vectors(table if _COLUMN in table.columns else embed(table, reading))
    with np.errstate(invalid="ignore"):
        cosines = np.einsum("ij,j", vectors, query) / np.einsum("ij,ij->i", vectors, vectors) ** 0.5
    if itself is not None:
        cosines[itself] = np.nan
    rows = _largest(cosines, n)
    added = [
        Column(rows, "morph_row", description="Row of the table searched, from 0"),
        Column(
            cosines[rows].clip(-1, 1), "morph_similarity", description="Cosine of the embeddings"
        ),
    ]
    found = attach(table[rows], Table(added), prefix, overwrite)
    record = query_record(asked, name, **its_reading) | {"reading": reading}
    found.meta = copy.deepcopy(table.meta) | {QUERY_KEY: json.dumps(record, default=str)}
    return found


def _direction(asked: Table) -> Array:
    """Give a row's embedding as a unit vector."""
    (vector,) = _vectors(asked)
    if not (length := np.linalg.norm(vector)) > 0:
        flags = Flag(int(asked["feature_flags"][0]) if "feature_flags" in asked.columns else 0)
        reasons = [MEANINGS[flag].removeprefix("untyped: ") for flag in flags] or ["it is blank"]
        raise OptionError(f"That galaxy has no embedding: {reasons[0]}. Choose another.")
    return vector / length


def _as_row(picture: Any) -> Table:
    if isinstance(picture, Row):
        table = picture.table[picture.index : picture.index + 1]
    elif hasattr(picture, "__array_interface__"):  # NumPy's, or Pillow's
        table = Table({"image": np.asarray(picture)[None]})
    else:
        table = Table() if isinstance(picture, numbers.Number | None) else as_table(picture)
    if len(table) != 1:
        raise OptionError("row must be a row's number, or the picture of one galaxy.")
    return table


def _vectors(table: Table) -> Array:
    """Give the embeddings, with NaN for blanks; without a copy, where none is needed."""
    values, blank = unmask(table[_COLUMN])
    if values.dtype.kind == "O" and len({np.shape(cell) for cell in values}) == 1:  # as in pandas
        values, blank = unmask(np.stack(list(values)))
    if values.ndim != 2 or values.dtype.kind != "f":
        raise ColumnError(f"{_COLUMN!r} must hold a vector in each row. Rename it, or remove it.")
    return np.where(blank, np.float32(np.nan), values) if blank.any() else values


def _largest(values: Array, count: int) -> Array:
    """Give the places of the largest values that are not NaN; of equal ones, the first."""
    known = values[~np.isnan(values)]
    least = np.partition(known, -count)[-count] if count < len(known) else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:count]]
