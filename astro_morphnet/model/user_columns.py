"""The extractors that take a table's columns as they stand."""

from collections.abc import Collection, Mapping
from typing import Any

import astropy.units as u
import numpy as np

from ..arrays import Array, absent
from ..errors import ColumnError, NoInputsError
from ..flags import Flag
from ..plugin import Columns, Extractor, Features
from ..tables import fold_name, listing


class UserColumns(Extractor):
    """Reads a user's own columns as features.

    Parameters
    ----------
    units
        The unit that each column had in training, by name; "" for none.
    whole
        The columns that are one array feature each. Any other gives a feature per element.
    """

    thread_safe = True

    def __init__(self, units: Mapping[str, str], whole: Collection[str]) -> None:
        self.units, self._whole = units, whole

    def required_columns(self, columns: Columns, **options: Any) -> list[str]:
        found = {name: find_column(columns, name) for name in self.units}
        for name, column in found.items():
            if column is None:
                raise (ColumnError if any(found.values()) else NoInputsError)(
                    f"The model needs a column {name!r}. {listing(columns.table)} If yours has "
                    f"another name, pass columns={{{name!r}: 'that_name'}}."
                )
        return [column for column in found.values() if column]

    def extract(self, columns: Columns) -> Features:
        values: dict[str, Array] = {}
        sources: dict[str, tuple[str, ...]] = {}
        for name, column in zip(self.units, self.required_columns(columns), strict=True):
            numbers = _numbers(columns, column)
            numbers *= _conversion(columns, column, self.units[name])
            elements: dict[str, Any] = (
                {name: ()} if name in self._whole else _elements(name, numbers.shape)
            )
            for feature, index in elements.items():
                values[feature], sources[feature] = numbers[:, *index], (column,)
        missing = np.array([absent(numbers) for numbers in values.values()])
        flags = missing.any(axis=0) * Flag.MISSING_INPUT | missing.all(axis=0) * Flag.TOO_FEW_INPUTS
        return Features(values, np.asarray(flags, np.int32), sources)


class Extracted(Extractor):
    """Stands in for an extractor, on a table whose columns are that extractor's features."""

    def __init__(self, extractor: Extractor) -> None:
        self.features = extractor.features

    def extract(self, columns: Columns) -> Features:
        table, flags = columns.table, np.zeros(len(columns), np.int32)
        values = {name: _numbers(columns, name) for name in self.features if name in table.columns}
        if not values:
            raise NoInputsError(f"The table has no extracted features. {listing(table)}")
        variances = {
            name: _numbers(columns, f"{name}_variance")
            for name in values
            if f"{name}_variance" in table.columns
        }
        if "feature_flags" in table.columns:
            flags[:] = table["feature_flags"]
        return Features(values, flags, {name: (name,) for name in values}, [], variances)


def find_column(columns: Columns, name: str) -> str | None:
    """Name the column that is mapped to a name, has it exactly, or has it loosely."""
    if columns.is_mapped(name):
        return columns.mapped[fold_name(name)]
    return name if name in columns.table.columns else columns.find(name)


def feature_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Name a column's features: one per element of a vector, but one for a whole picture."""
    return [name] if len(shape) > 2 else list(_elements(name, shape))


def _numbers(columns: Columns, name: str) -> Array:
    stored = columns.table[name]
    is_compact = len(stored.shape) > 2 and np.can_cast(stored.dtype, np.float32)
    return columns.numbers(name, dtype=np.float32 if is_compact else float)


def _elements(name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    return {name + "".join(f"[{i}]" for i in at): at for at in np.ndindex(shape[1:])}


def _conversion(columns: Columns, name: str, trained_unit: str) -> float:
    unit = columns.unit(name)
    if unit is None or not trained_unit or str(unit) == trained_unit:
        return 1.0
    try:
        return float(u.Unit(unit).to(trained_unit))
    except (u.UnitsError, ValueError):
        raise ColumnError(
            f"The column {name!r} is in '{unit}', but the model was trained on "
            f"'{trained_unit}'. Convert it."
        ) from None
