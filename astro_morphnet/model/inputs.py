"""Which features a model takes, and getting them from a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..errors import ColumnError, NoInputsError, OptionError
from ..flags import Flag
from ..plugin import Columns, Features, registry
from ..tables import as_names, fold_name, listing


@dataclass(frozen=True)
class Inputs:
    """Where a model's features come from.

    Attributes
    ----------
    extractors
        The package that provides each extractor, by name.
    plain
        The unit of each column that is used as it stands, by name.
    only
        The features wanted, if not all that the extractors give.
    training
        How the training table was read: its ``sources``, ``columns`` and ``options``.
    """

    extractors: dict[str, str]
    plain: dict[str, str] = field(default_factory=dict)
    only: Sequence[str] = ()
    training: dict[str, Any] = field(default_factory=dict)

    def measure(
        self,
        table: Table,
        columns: Mapping[str, str] | None = None,
        options: Mapping[str, Any] | None = None,
        hidden: tuple[str, ...] = (),
    ) -> Features:
        options = {name: value for name, value in (options or {}).items() if value is not None}
        # A table with the training table's columns means by them what that table meant.
        if self.training and set(self.training["sources"]) <= set(table.colnames):
            options = self.training["options"] | options
            if columns is None:
                mapped = self.training["columns"].items()
                columns = {key: name for key, name in mapped if name in table.columns}
        extractors = [registry.find("extractor", *pair).load() for pair in self.extractors.items()]
        known = {name for extractor in extractors for name in extractor.options}
        if unknown := sorted(options.keys() - known):
            raise OptionError(
                f"These features have no option {unknown[0]!r}. "
                f"They have: {', '.join(sorted(known)) or 'none'}."
            )
        view = Columns(table, columns, hidden)
        parts = [
            extractor.extract(view, **{k: v for k, v in options.items() if k in extractor.options})
            for extractor in extractors
        ]
        if self.plain:
            parts.append(self._plain_features(view))
        if unused := view.unused_keys():
            raise OptionError(
                f"columns names {unused[0]!r}, which is not a quantity that these features use. "
                "Its keys are our names, such as mag_r, g_r, redshift, r50, r90 or axis_ratio, "
                "and its values are your columns."
            )
        features = _merge(parts)
        if self.only:
            features.values = {k: features.values[k] for k in self.only if k in features.values}
        return features

    def remembering(
        self, features: Features, columns: Mapping[str, str] | None, options: Mapping[str, Any]
    ) -> "Inputs":
        """Note how the training table was read."""
        sources = sorted({name for names in features.sources.values() for name in names})
        training = {"sources": sources, "columns": dict(columns or {}), "options": dict(options)}
        return replace(self, training=training)

    def _plain_features(self, view: Columns) -> Features:
        values: dict[str, Array] = {}
        sources: dict[str, tuple[str, ...]] = {}
        for name, unit in self.plain.items():
            column = _plain_column(view, name)
            if column is None:
                raise ColumnError(
                    f"The model needs a column {name!r}. {listing(view.table)} If yours has "
                    f"another name, pass columns={{{name!r}: 'that_name'}}."
                )
            numbers = view.numbers(column, dtype=float) * _conversion(view, column, unit)
            for feature, index in _elements(name, numbers).items():
                values[feature], sources[feature] = numbers[:, *index], (column,)
        missing = np.isnan(list(values.values()))
        flags = missing.any(axis=0) * Flag.MISSING_INPUT | missing.all(axis=0) * Flag.TOO_FEW_INPUTS
        return Features(values, np.asarray(flags, np.int32), sources)


def choose_inputs(
    table: Table,
    features: str | Iterable[str],
    columns: Mapping[str, str] | None = None,
    label: str | None = None,
) -> Inputs:
    """Resolve a ``features`` argument: extractors, single features of theirs, and columns."""
    view = Columns(table, columns)
    extractors, plain, only = {}, {}, []
    names = as_names(features, "features")
    if "auto" in names:
        names = [*_automatic(table, columns, label), *(name for name in names if name != "auto")]
    for name in names:
        if name in registry.names("extractor"):
            entry = registry.find("extractor", name)
            extractors[name] = entry.package
            only += list(entry.load().features)
        elif column := _plain_column(view, name):
            if column == label:
                raise ColumnError(f"The label {label!r} is among the features. Take it out.")
            plain[name] = str(view.unit(column) or "")
            only += list(_elements(name, table[column]))
        elif entry_name := _extractor_of(name):
            extractors[entry_name] = registry.find("extractor", entry_name).package
            only.append(name)
        else:
            raise ColumnError(
                f"The feature {name!r} is neither a column nor an extractor "
                f"({', '.join(registry.names('extractor'))}). {listing(table)}"
            )
    return Inputs(extractors, plain, tuple(dict.fromkeys(only)))


def extractor_options() -> set[str]:
    """The keywords that belong to extractors, not to a back end."""
    return {
        option for _, extractor in registry.working("extractor") for option in extractor.options
    }


def _automatic(table: Table, columns: Mapping[str, str] | None, label: str | None) -> list[str]:
    found, failures = [], []
    for name, extractor in registry.working("extractor"):
        if extractor.automatic:
            try:
                extractor.extract(Columns(table[:0], columns, (label,) if label else ()))
                found.append(name)
            except NoInputsError as error:
                failures.append(str(error))
    if not found:
        raise NoInputsError(" ".join([*failures, "Or list columns of your own in `features`."]))
    return found


def _extractor_of(feature: str) -> str | None:
    owners = (name for name, found in registry.working("extractor") if feature in found.features)
    return next(owners, None)


def _plain_column(view: Columns, name: str) -> str | None:
    if view.is_mapped(name):
        return view.mapped[fold_name(name)]
    return name if name in view.table.columns else view.find(name)


def _elements(name: str, column: Any) -> dict[str, Any]:
    """Give the index of each feature in a plain column: one, or one per element of a vector."""
    return {name + "".join(f"[{i}]" for i in at): at for at in np.ndindex(column.shape[1:])}


def _conversion(view: Columns, column: str, trained_unit: str) -> float:
    unit = view.unit(column)
    if unit is None or not trained_unit or str(unit) == trained_unit:
        return 1.0
    try:
        return float(u.Unit(unit).to(trained_unit))
    except (u.UnitsError, ValueError):
        raise ColumnError(
            f"The column {column!r} is in '{unit}', but the model was trained on "
            f"'{trained_unit}'. Convert it."
        ) from None


def _merge(parts: list[Features]) -> Features:
    if len(parts) == 1:
        return parts[0]
    merged = Features({}, np.bitwise_or.reduce([part.flags for part in parts]))
    # A row has too few inputs only if every part says so.
    unanimous = np.bitwise_and.reduce([part.flags for part in parts])
    merged.flags &= unanimous | ~np.int32(Flag.TOO_FEW_INPUTS)
    for part in parts:
        merged.values |= part.values
        merged.sources |= part.sources
        merged.notes += [note for note in part.notes if note not in merged.notes]
    return merged
