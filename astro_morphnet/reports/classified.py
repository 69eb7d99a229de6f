"""A table from `classify`, with what else a report may be told about it."""

import functools
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..checks import refuse_unknown
from ..errors import OptionError
from ..model import as_model
from ..results.record import records
from ..results.table import ResultColumns, TypedTable, prefixes
from ..schemes import Scheme, choose_scheme
from ..tables import column_name, unmask


def is_typed(table: Table) -> bool:
    return bool(prefixes(table, "morph_class"))


def as_subject(result: Any, **options: Any) -> Any:
    """Wrap a classified table with a report's options; other results take none."""
    refuse_unknown(options, ("model", "label", "scheme", "prefix"), "report")
    if isinstance(result, Table) and (is_typed(result) or prefixes(result, "morph_flags")):
        return Classified(result, **options)
    if options:
        raise OptionError(f"{min(options)} applies only to a table from `classify`. Leave it out.")
    return result


class Classified(ResultColumns):
    """One model's results, whether or not it gave types.

    Parameters
    ----------
    model
        The model that gave them, for the views that need its map.
    label, scheme
        A column of known types, and how to read it.
    prefix
        Which results, if the table has several sets.
    """

    def __init__(
        self,
        table: Table,
        model: Any = None,
        label: str | None = None,
        scheme: Any = "t",
        prefix: str | None = None,
    ) -> None:
        self.model = None if model is None else as_model(model)
        super().__init__(table, self._choose_prefix(table) if prefix is None else str(prefix))
        self.typed = TypedTable(table, self.prefix) if self.has("morph_class") else None
        self.flags = np.asarray(self.column("morph_flags"), int)
        #: Empty where the meta was lost, as in a CSV file.
        self.record: dict[str, Any] = records(table).get(self.prefix, {})
        if self.model and self.record.get("model", self.model.name) != self.model.name:
            raise OptionError(
                f"The table was classified by {self.record['model']!r}, not by "
                f"{self.model.name!r}. Give that model, or classify it again."
            )
        #: The back end's own figures from training.
        self.fit = self.model.card.get("fit", {}) if self.model else self.record.get("fit", {})
        self.label = None if label is None else column_name(table, label, "the label")
        self._known = None
        if self.label is not None:
            chosen = choose_scheme(scheme, table[self.label])
            self._known = chosen, chosen.read(table[self.label])

    def _choose_prefix(self, table: Table) -> str:
        found, recorded = prefixes(table, "morph_flags"), records(table)
        ours = [name for name in recorded if name in found]
        if self.model:
            ours = [name for name in ours if recorded[name]["model"] == self.model.name] or ours
        ours = ours or found or [""]
        return "" if "" in ours else ours[-1]

    @functools.cached_property
    def types(self) -> tuple[str, Scheme, Array] | None:
        """What to colour by: the label, or else the model's types. Gives name, scale and values."""
        if self.label is not None and self._known:
            return self.label, *self._known
        if self.typed is None:
            return None
        if self.has("t_type"):
            return "t_type", choose_scheme("t", None), self.numbers("t_type")
        chances = self.typed.probabilities()
        best = np.where(np.isnan(chances[0]), np.nan, chances.argmax(axis=0))
        return "morph_class", Scheme("unordered", self.typed.classes), best

    def gave(self, name: str, dimensions: int = 1) -> bool:
        """Whether there is such a result, and not just a namesake of the user's own."""
        if not self.has(name):
            return False
        # To most astronomers a cluster is something else.
        if name == "cluster" and not (self.gave("som_x") or self.gave("latent", 2)):
            return False
        values = unmask(self.column(name))[0]
        return values.dtype.kind in "iuf" and values.ndim == dimensions
