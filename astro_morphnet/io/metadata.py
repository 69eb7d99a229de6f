"""Meta and column attributes that a format has no place for, kept in it as one JSON text."""

import json
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from astropy.table import Table

from .columns import mask_of, parse_unit, with_values

NOTES_KEY = "MNNOTES"


class Notes:
    """Collects the meta and column attributes that `restore` puts back."""

    def __init__(self) -> None:
        self.meta: dict[Any, Any] = {}
        self.columns: dict[str, dict[str, Any]] = {}

    def add(self, column: str, **attributes: str) -> None:
        """Note the true ``name``, ``unit``, ``description`` or ``dtype`` of a stored column."""
        self.columns.setdefault(column, {}).update(attributes)

    def move_unit(self, column: Any, dialect: str) -> None:
        """Take the unit off a column if the format cannot spell it."""
        if column.unit is None:
            return
        try:
            spelling = column.unit.to_string(dialect)
            if spelling.isascii() and parse_unit(spelling, dialect) == column.unit:
                return
        except (ValueError, TypeError):
            pass
        self.add(column.name, unit=column.unit.to_string())
        column.unit = None

    def move_shape(self, column: Any) -> Any:
        """Give a column of matrices as one of vectors; astropy's own would change shape."""
        if column.ndim <= 2:
            return column
        self.columns.setdefault(column.name, {})["shape"] = column.shape[1:]
        return _reshape(column, [prod(column.shape[1:])])

    def dump(self) -> str:
        """Give ASCII JSON, or "" if there is nothing to keep."""
        if not self.meta and not self.columns:
            return ""
        return json.dumps({"meta": jsonable(self.meta), "columns": self.columns})


def restore(table: Table, text: str) -> Table:
    """Apply any dumped notes in place, passing over columns that have since been removed."""
    notes = json.loads(text) if text else {"meta": {}, "columns": {}}
    table.meta.update(notes["meta"])
    for name, attributes in notes["columns"].items():
        if name not in table.colnames:
            continue
        if "dtype" in attributes:
            values = np.array(table[name])
            values[mask_of(table[name])] = 0
            table[name] = with_values(table[name], values.astype(attributes["dtype"]))
        if "shape" in attributes:
            table[name] = _reshape(table[name], attributes["shape"])
        if "unit" in attributes:
            table[name].unit = parse_unit(attributes["unit"])
        if "description" in attributes:
            table[name].description = attributes["description"]
        if "name" in attributes:
            table.rename_column(name, attributes["name"])
    return table


def _reshape(column: Any, cell_shape: Sequence[int]) -> Any:
    shape = (len(column), *cell_shape)
    return with_values(column, np.asarray(column).reshape(shape), mask_of(column).reshape(shape))


def jsonable(value: Any) -> Any:
    """Give `value` as dicts, lists and scalars; any other object becomes its text."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return value if value is None or type(value) in (str, int, float, bool) else str(value)


def yaml_safe(meta: Mapping[Any, Any]) -> dict[Any, Any]:
    """Simplify the values that astropy's YAML cannot hold."""
    from astropy.io.misc import yaml  # slow: it imports astropy.coordinates

    safe = dict(meta)
    for key, value in meta.items():
        try:
            yaml.dump(value)
        except Exception:  # PyYAML's errors, or those of the value's own representer
            safe[key] = jsonable(value)
    return safe
