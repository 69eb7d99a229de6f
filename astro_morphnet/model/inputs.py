"""Which features a model takes, and getting them from a table."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from astropy.table import Table

from ..blocks import block_rows, row_blocks
from ..checks import refuse_unknown
from ..errors import NoInputsError, OptionError
from ..flags import Flag
from ..plugin import Columns, Features, registry
from .merging import PLAIN, combine, concatenate
from .plain import array_width, plain_column, plain_features


class _Watched(Columns):
    def has(self, *aliases: str) -> bool:
        self._asked.update(aliases)
        return super().has(*aliases)

    def looked_for(self) -> set[str]:
        return {name for alias in self._asked for name in self._named(alias)}


@dataclass(frozen=True)
class Inputs:
    """Where a model's features come from. Each extractor is a part, and the plain columns one.

    Attributes
    ----------
    extractors
        The package that provides each extractor, by name.
    plain
        The unit of each column that is used as it stands, by name.
    only
        The features wanted, if not all that the extractors give.
    training
        How the training table was read: its ``sources``, those of each of the ``parts``, and
        the ``columns`` and ``options``.
    """

    extractors: dict[str, str]
    plain: dict[str, str] = field(default_factory=dict)
    only: Sequence[str] = ()
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def loaded(self) -> dict[str, Any]:
        return {
            name: registry.find("extractor", name, package).load()
            for name, package in self.extractors.items()
        }

    @property
    def reported(self) -> list[str]:
        """The values that `classify` adds as columns."""
        return [name for each in self.loaded.values() for name in getattr(each, "reported", ())]

    def describe(self, feature: str) -> dict[str, Any]:
        """Give the ``description`` and ``unit`` for a column of a feature."""
        for extractor in self.loaded.values():
            if feature in (descriptions := getattr(extractor, "reported", {}) | extractor.features):
                unit = getattr(extractor, "units", {}).get(feature)
                return {"description": descriptions[feature], "unit": unit}
        return {"description": feature, "unit": self.plain.get(feature.partition("[")[0]) or None}

    def parts(self, features: Collection[str]) -> dict[str, list[str]]:
        """Sort features by the parts that offer them."""
        parts = {
            name: [feature for feature in features if feature in extractor.features]
            for name, extractor in self.loaded.items()
        }
        offered = {feature for names in parts.values() for feature in names}
        return parts | ({PLAIN: [f for f in features if f not in offered]} if self.plain else {})

    def chunk_rows(self, table: Table, columns: Mapping[str, str] | None) -> int:
        """The most rows to measure at once."""
        limits = [getattr(extractor, "chunk_rows", None) for extractor in self.loaded.values()]
        if self.plain:  # they are read in double precision, so not all at once
            width = array_width(Columns(table, columns), self.plain)
            limits.append(block_rows(width) if width else block_rows(len(self.plain), len(table)))
        return min(filter(None, limits), default=max(len(table), 1))

    def measure(
        self,
        table: Table,
        columns: Mapping[str, str] | None = None,
        options: Mapping[str, Any] | None = None,
        hidden: tuple[str, ...] = (),
    ) -> Features:
        return concatenate(self.chunks(table, columns, options, hidden), len(table))

    def chunks(
        self,
        table: Table,
        columns: Mapping[str, str] | None = None,
        options: Mapping[str, Any] | None = None,
        hidden: tuple[str, ...] = (),
        *,
        needs_every_part: bool = True,
        join: Callable[[Mapping[str, Features]], Features] = combine,
    ) -> Iterator[tuple[slice, Features]]:
        """Give some rows and their features, until the table is done."""
        given = {name: value for name, value in (options or {}).items() if value is not None}
        known = {name for extractor in self.loaded.values() for name in extractor.options}
        refuse_unknown(given, sorted(known), "set of features")
        trained_columns, trained_options = self._as_in_training(table)
        mapping = trained_columns if columns is None else columns
        wanted = [*self.only, *self.reported]
        for rows in (blocks := row_blocks(len(table), self.chunk_rows(table, mapping))):
            view = Columns(table if len(blocks) == 1 else table[rows], mapping, hidden)
            features = join(self._extract(view, trained_options | given, needs_every_part))
            if columns is not None and (unused := view.unused_keys()):
                raise OptionError(
                    f"columns names {unused[0]!r}, which is not a quantity that these features "
                    "use. Its keys are our names, such as mag_r, g_r, redshift, r50, image or "
                    "spectrum, and its values are your columns."
                )
            if self.only:
                features = features.using([name for name in wanted if name in features.values])
            yield rows, features

    def columns_read(
        self, table: Table, columns: Mapping[str, str] | None, options: Mapping[str, Any]
    ) -> list[str]:
        """Name the columns that bear on the features; ``table`` need have no rows."""
        if set(self.extractors.values()) - {registry.OWN_PACKAGE}:
            return table.colnames  # a plugin may look anywhere
        trained_columns, trained_options = self._as_in_training(table)
        given = {name: value for name, value in options.items() if value is not None}
        view = _Watched(table, trained_columns if columns is None else columns)
        self._extract(view, trained_options | given, needs_every_part=False)
        named = view.looked_for() | {
            *view.mapped.values(),
            *self.plain,
            *self.training.get("sources", ()),
        }
        return [
            name
            for name, column in table.columns.items()
            # A SkyCoord is found by its type.
            if name in named or not isinstance(column, np.ndarray)
        ]

    def remembering(
        self, features: Features, columns: Mapping[str, str] | None, options: Mapping[str, Any]
    ) -> "Inputs":
        """Note how the training table was read."""

        def sources(names: Collection[str]) -> list[str]:
            return sorted({column for name in names for column in features.sources[name]})

        training = {
            "sources": sources(features.sources),
            "parts": {part: sources(names) for part, names in self.parts(features.sources).items()},
            "columns": dict(columns or {}),
            "options": dict(options),
        }
        return replace(self, training=training)

    def _as_in_training(self, table: Table) -> tuple[dict[str, str], dict[str, Any]]:
        """A table with a part's training columns means by them what the training table meant."""
        if not self.training:
            return {}, {}
        sources = self.training["parts"]
        present = [part for part, names in sources.items() if set(names) <= set(table.colnames)]
        if not present:
            return {}, {}
        doubtful = set(self.training["sources"]).difference(*(sources[part] for part in present))
        columns = {
            key: name
            for key, name in self.training["columns"].items()
            if name in table.columns and name not in doubtful
        }
        known = {
            key for name, each in self.loaded.items() if name in present for key in each.options
        }
        return columns, {k: v for k, v in self.training["options"].items() if k in known}

    def _extract(
        self, view: Columns, options: Mapping[str, Any], needs_every_part: bool
    ) -> dict[str, Features]:
        extractors, parts, failures = self.loaded, {}, {}
        for name, extractor in extractors.items():
            own = {key: value for key, value in options.items() if key in extractor.options}
            try:
                parts[name] = extractor.extract(view, **own)
            except NoInputsError as error:
                if needs_every_part:
                    raise
                failures[name] = str(error)
        lacking = {name: f"the extractor {name!r}" for name in failures}
        # Plain columns count as a kind of data of their own only beside images or spectra.
        optional = not needs_every_part and any(hasattr(extractors[n], "chunk_rows") for n in parts)
        if self.plain:
            found = any(plain_column(view, name) for name in self.plain)
            if found or not (optional or (failures and not parts)):
                parts[PLAIN] = plain_features(view, self.plain, self.only)
            else:
                lacking[PLAIN] = ", ".join(self.plain)
        if not parts:
            raise NoInputsError(" ".join(failures.values()))
        for name, what in lacking.items():
            flags = np.full(len(view), Flag.TOO_FEW_INPUTS, np.int32)
            parts[name] = Features({}, flags, notes=[f"The table has no columns for {what}."])
        return parts
