"""Putting results on a table, with the record of how they were made."""

import copy
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from astropy.table import Column, Table

from ..errors import ColumnError, OptionError
from ..plugin import Features
from ..tables import column_name
from ..version import __version__
from .core import Model

#: JSON, by prefix: the model, its prior, and which columns fed it.
RECORD_KEY = "MNRECORD"
#: Columns of more bytes than this, and at least this many values a row, are not copied.
SHARED_BYTES, SHARED_WIDTH = 2**25, 100


def clashes(table: Table, names: Iterable[str], prefix: str, overwrite: bool) -> list[str]:
    """Name the columns that results would replace, refusing to without leave."""
    if not isinstance(prefix, str):
        raise OptionError(f"prefix must be text, not {prefix!r}.")
    new = {(prefix + name).lower() for name in names}
    found = [name for name in table.colnames if name.lower() in new]
    if found and not overwrite:
        raise ColumnError(
            f"The table already has {', '.join(found)}. Choose a prefix for the results "
            "(prefix='nn_', --prefix nn_), or replace them (overwrite=True, --overwrite)."
        )
    return found


def add_results(table: Table, columns: dict[str, Column], prefix: str, overwrite: bool) -> Table:
    """Add columns to a table that is not the user's own."""
    table.remove_columns(clashes(table, columns, prefix, overwrite))
    table.add_columns(list(columns.values()), names=[prefix + n for n in columns], copy=False)
    return table


def share_table(table: Table) -> Table:
    """Give a new table, with its own meta, that shares the columns' values."""
    result = table.copy(copy_data=False)
    result.meta = copy.deepcopy(table.meta)
    return result


def copy_table(table: Table) -> Table:
    """Copy a table, but share its large columns of spectra or images as read-only views."""
    shared = [
        name
        for name, column in table.columns.items()
        if isinstance(column, np.ndarray)
        and column.nbytes > SHARED_BYTES
        and column.size >= SHARED_WIDTH * len(column)
    ]
    if not shared:
        return table.copy()
    rest = table.copy(copy_data=False)
    rest.remove_columns(shared)
    result = rest.copy()
    for name in shared:
        result.add_column(table[name][:], table.colnames.index(name), name, copy=False)
        for array in result[name], np.ma.getmask(result[name]):
            if array is not np.ma.nomask:
                array.flags.writeable = False
    return result


def add_record(
    typed: Table,
    prefix: str,
    model: Model,
    features: Features,
    columns: Mapping[str, str] | None,
    options: Mapping[str, Any],
) -> None:
    used = [name for name in model.features if name in features.values]
    record = {
        "model": model.name,
        "version": __version__,
        "prior": dict(zip(model.scheme.classes, model.prior.round(5).tolist(), strict=True)),
        "prior_trend": model.prior_trend,
        "columns": {key: column_name(typed, name, key) for key, name in (columns or {}).items()},
        "options": {name: value for name, value in options.items() if value is not None},
        "inputs": {name: features.sources.get(name, ()) for name in used},
        "absent": [name for name in model.features if name not in used],
        "notes": features.notes,
        "fit": model.card.get("fit", {}),
    }
    if not prefix or "" not in records(typed):  # these two describe the default columns
        typed.meta["MNMODEL"], typed.meta["MNVERS"] = model.name, __version__
    typed.meta[RECORD_KEY] = json.dumps(
        records(typed) | {prefix: record}, separators=(",", ":"), default=str
    )


def records(table: Table) -> dict[str, Any]:
    return dict(json.loads(table.meta.get(RECORD_KEY, "{}")))


def recorded_reading(table: Table, known: Collection[str]) -> tuple[dict[str, str], dict[str, Any]]:
    """Give the ``columns`` with which a table was classified, and those options that are known."""
    made = records(table).values()
    columns = {k: v for record in made for k, v in record["columns"].items() if v in table.columns}
    return columns, {k: v for record in made for k, v in record["options"].items() if k in known}
