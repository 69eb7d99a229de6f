"""Putting results on a table with the record of how they were made, and reading them back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Column, Table

from ..arrays import Array
from ..errors import ColumnError, OptionError
from ..evaluation.columns import probability_names
from ..plugin import Features
from ..schemes import CLASSES
from ..tables import column_name, unmask
from ..version import __version__
from .core import Model
from .inputs import choose_inputs

#: JSON, by prefix: the model, its prior, and which columns fed it.
RECORD_KEY = "MNRECORD"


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


def add_record(
    typed: Table, prefix: str, model: Model, features: Features, columns: Mapping[str, str] | None
) -> None:
    used = [name for name in model.features if name in features.values]
    record = {
        "model": model.name,
        "version": __version__,
        "prior": dict(zip(model.scheme.classes, model.prior.round(5).tolist(), strict=True)),
        "prior_trend": model.prior_trend,
        "columns": {key: column_name(typed, name, key) for key, name in (columns or {}).items()},
        "inputs": {name: features.sources.get(name, ()) for name in used},
        "absent": [name for name in model.features if name not in used],
        "notes": features.notes,
    }
    if not prefix or "" not in _records(typed):  # these two describe the default columns
        typed.meta["MNMODEL"], typed.meta["MNVERS"] = model.name, __version__
    typed.meta[RECORD_KEY] = json.dumps(_records(typed) | {prefix: record}, separators=(",", ":"))


class TypedTable:
    """Reads the results back from a table that `classify` made."""

    def __init__(self, table: Table, prefix: str | None = None) -> None:
        found = [n.removesuffix("morph_class") for n in table.colnames if n.endswith("morph_class")]
        if prefix is None and found:
            ours = [name for name in found if name in _records(table)] or [
                name for name in found if f"{name}morph_flags" in table.columns
            ]
            prefix = "" if "" in ours or not ours else ours[-1]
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

    def priors(self) -> Array | None:
        """Give the mix of classes that each row's probabilities assume, if it is known."""
        if not self.record:
            return None
        overall = np.array(list(self.record["prior"].values()))[:, None]
        trend, inputs = self.record["prior_trend"], self.record["inputs"]
        # Only what the model read, so that columns added since cannot confuse the search.
        sources = list({name for names in inputs.values() for name in names})
        if trend.get("feature") not in inputs or not set(sources) <= set(self.table.colnames):
            return overall
        table = Table([self.table[name] for name in sources], names=sources, copy=False)
        columns = {key: name for key, name in self.record["columns"].items() if name in sources}
        features = choose_inputs(table, trend["feature"], columns).measure(table, columns)
        values = features.values[trend["feature"]]
        local = [np.interp(values, trend["values"], shares) for shares in trend["shares"]]
        return np.where(np.isnan(values), overall, local)

    def has(self, name: str) -> bool:
        return self.prefix + name in self.table.columns

    def column(self, name: str) -> Any:
        if not self.has(name):
            raise ColumnError(f"The table lacks the column {self.prefix + name!r} from `classify`.")
        return self.table[self.prefix + name]

    def numbers(self, name: str) -> Array:
        values, mask = unmask(self.column(name))
        return np.where(mask, np.nan, values).astype(float)

    def probabilities(self) -> Array:
        """Give the array (classes, rows), with NaN for untyped rows."""
        return np.stack([self.numbers(name) for name in probability_names(self.classes)])


def _records(table: Table) -> dict[str, Any]:
    return dict(json.loads(table.meta.get(RECORD_KEY, "{}")))
