"""The result columns of a typed table, and the record of how they were made."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..errors import ColumnError, OptionError
from ..evaluation import Prediction
from ..plugin import Features
from ..schemes import CLASS_OF_STAGE, CLASSES, STAGE_NAMES, STAGES
from ..tables import unmask
from ..version import __version__
from .core import Model

#: JSON, by prefix: the model, its prior, and which columns fed it.
RECORD_KEY = "MNRECORD"


def probability_names(classes: Iterable[str]) -> list[str]:
    classes = tuple(classes)
    return [f"p_{name.replace('+', '') if classes == CLASSES else name}" for name in classes]


def result_columns(prediction: Prediction) -> dict[str, Column]:
    scheme, untyped, best = prediction.scheme, ~prediction.typed, prediction.best_class

    def numbers(values: Any, description: str) -> MaskedColumn:
        return MaskedColumn(
            values, mask=untyped.copy(), fill_value=np.nan, description=description, copy=False
        )

    def words(choices: tuple[str, ...], index: Any, description: str) -> MaskedColumn:
        values = np.array([*choices, ""])[np.where(untyped, len(choices), index)]
        return MaskedColumn(
            values, mask=untyped.copy(), fill_value="", description=description, copy=False
        )

    columns = {}
    if scheme.has_t:
        columns["t_type"] = numbers(prediction.t, "Mean de Vaucouleurs T")
        columns["t_type_err"] = numbers(prediction.error, "Calibrated 1-sigma error of t_type")
    for name, label, values in zip(
        probability_names(scheme.classes), scheme.classes, prediction.probabilities, strict=True
    ):
        columns[name] = numbers(values, f"Probability of class {label}")
    columns["morph_class"] = words(scheme.classes, best, "Most probable class")
    if scheme.has_t:
        first = np.searchsorted(CLASS_OF_STAGE, np.arange(len(CLASSES) + 1))
        nearest = np.floor(np.nan_to_num(prediction.t) - STAGES[0] + 0.5).astype(int)
        stage = np.clip(nearest, first[best], first[best + 1] - 1)
        columns["hubble_type"] = words(STAGE_NAMES, stage, "Stage in morph_class nearest t_type")
    columns["morph_flags"] = flag_column(prediction.flags)
    return columns


def flag_column(flags: Any) -> Column:
    return Column(flags, dtype=np.int32, description="Bits of astro_morphnet.Flag; 0 is clean")


def with_columns(table: Table, columns: dict[str, Column], prefix: str, overwrite: bool) -> Table:
    """Copy a table and add columns, refusing to replace any without leave."""
    if not isinstance(prefix, str):
        raise OptionError(f"prefix must be text, not {prefix!r}.")
    new = {(prefix + name).lower() for name in columns}
    clashes = [name for name in table.colnames if name.lower() in new]
    if clashes and not overwrite:
        raise ColumnError(
            f"The table already has {', '.join(clashes)}. Choose a prefix for the results "
            "(prefix='nn_', --prefix nn_), or replace them (overwrite=True, --overwrite)."
        )
    result = table.copy()
    result.remove_columns(clashes)
    result.add_columns(list(columns.values()), names=[prefix + n for n in columns], copy=False)
    return result


def add_record(typed: Table, prefix: str, model: Model, features: Features) -> None:
    used = [name for name in model.features if name in features.values]
    record = {
        "model": model.name,
        "prior": dict(zip(model.scheme.classes, model.prior.round(5).tolist(), strict=True)),
        "inputs": {name: features.sources.get(name, ()) for name in used},
        "absent": [name for name in model.features if name not in used],
        "notes": features.notes,
    }
    typed.meta["MNMODEL"], typed.meta["MNVERS"] = model.name, __version__
    typed.meta[RECORD_KEY] = json.dumps(_records(typed) | {prefix: record}, separators=(",", ":"))


class TypedTable:
    """Reads the results back from a table that `classify` made."""

    def __init__(self, table: Table, prefix: str | None = None) -> None:
        found = [n.removesuffix("morph_class") for n in table.colnames if n.endswith("morph_class")]
        if prefix is None and found:
            prefix = "" if "" in found else found[-1]
        if prefix is None or prefix not in found:
            raise ColumnError(
                f"The table has no column {(prefix or '') + 'morph_class'!r}. Classify it first."
            )
        self.table, self.prefix = table, prefix
        #: Empty where the meta was lost, as in a CSV file.
        self.record: dict[str, Any] = _records(table).get(prefix, {})
        self.classes = tuple(self.record.get("prior", ())) or self._classes_by_name()

    def _classes_by_name(self) -> tuple[str, ...]:
        if all(self.has(name) for name in probability_names(CLASSES)):
            return CLASSES
        # The p_ columns stand just before morph_class; the user's own may come earlier.
        names = self.table.colnames[: self.table.colnames.index(self.prefix + "morph_class")]
        classes: list[str] = []
        while names and names[-1].startswith(self.prefix + "p_"):
            classes.insert(0, names.pop().removeprefix(self.prefix + "p_"))
            if np.nanmedian(sum(self.numbers(f"p_{name}") for name in classes)) > 0.9999:
                return tuple(classes)
        raise ColumnError("The table lacks the p_ columns that `classify` gave it.")

    def has(self, name: str) -> bool:
        return self.prefix + name in self.table.columns

    def column(self, name: str) -> Any:
        if not self.has(name):
            raise ColumnError(f"The table lacks the column {self.prefix + name!r} from `classify`.")
        return self.table[self.prefix + name]

    def numbers(self, name: str) -> Any:
        values, mask = unmask(self.column(name))
        return np.where(mask, np.nan, values).astype(float)

    def probabilities(self) -> Any:
        """Give the array (classes, rows), with NaN for untyped rows."""
        return np.stack([self.numbers(name) for name in probability_names(self.classes)])


def _records(table: Table) -> dict[str, Any]:
    return dict(json.loads(table.meta.get(RECORD_KEY, "{}")))
