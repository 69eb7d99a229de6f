"""The four kinds of plugin."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

from astropy.table import Table

from ..arrays import Array, Progress, State
from ..table_view import Columns


@dataclass
class Features:
    """What an extractor measured.

    Attributes
    ----------
    values
        One float array per feature that the table can give; NaN means missing. An array
        feature, such as a spectrum or a stamp, is shaped (rows, ...).
    flags
        Each row's `~astro_morphnet.Flag` bits, as int32.
    sources
        The table's columns that fed each feature.
    notes
        Remarks for the report, such as the photometric system.
    variances
        The variance of any of the values, in the same shape.
    """

    values: dict[str, Array]
    flags: Array
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    variances: dict[str, Array] = field(default_factory=dict)

    def __getitem__(self, rows: Any) -> "Features":
        values = {name: column[rows] for name, column in self.values.items()}
        variances = {name: column[rows] for name, column in self.variances.items()}
        return Features(values, self.flags[rows], self.sources, self.notes, variances)

    def __len__(self) -> int:
        return len(self.flags)

    def using(self, names: Sequence[str]) -> "Features":
        """Give some of the features, without copying them."""
        variances = {name: self.variances[name] for name in names if name in self.variances}
        return replace(
            self, values={name: self.values[name] for name in names}, variances=variances
        )


@dataclass
class Output:
    """All that a back end's ``run`` says about some rows.

    Attributes
    ----------
    prediction
        As from ``predict``; None if it learnt no labels.
    columns
        Result columns by name, rows first.
    flags
        `~astro_morphnet.Flag` bits to add to each row's.
    reconstruction
        The back end's version of ``x``, in the same shape and scale.
    """

    prediction: Array | None
    columns: dict[str, Array] = field(default_factory=dict)
    flags: Array | None = None
    reconstruction: Array | None = None


class Fetcher(Protocol):
    def __call__(self, targets: Any, **options: Any) -> Table:
        """Get rows from an archive; ``targets`` is None if the caller gave none."""


class Extractor(Protocol):
    """Turns a table's columns into features.

    An extractor may also have:

    - ``chunk_rows``, the most rows to measure at once.
    - ``reported``, the description, by name, of each value that `classify` adds as a column.
    - ``units``, a dict of the features' units.
    - ``thread_safe = True``, if several threads may call `extract` at once.
    """

    #: The description of each feature, by name.
    features: dict[str, str]
    #: Whether ``features="auto"`` tries this extractor.
    automatic: bool
    #: The keywords that `extract` takes.
    options: tuple[str, ...]

    def extract(self, columns: Columns, **options: Any) -> Features:
        """Measure every row; if the table lacks the columns, raise `NoInputsError`."""


class Backend(Protocol):
    """Learns from scaled arrays in which NaN means missing. It is built without arguments.

    A back end may also have:

    - ``outputs(options)``, a static method giving ``"value"``, ``"classes"`` or both, best
      first. Without it, a back end learns a value wherever the labels are ordered.
    - ``ordered_defaults``, a dict of options to use where the classes have an order.
    - ``held_out``, set by `fit`: predictions for the training rows by parts of the model that
      did not learn from them, or NaN. Without it, calibration costs three more fits.
    - ``history``, set by `fit`: JSON data on how the training went.
    - ``summary``, set by `fit`: a dict of JSON figures for the model's card.
    - ``run(x)``, which gives an `Output` and is used in place of `predict` when classifying,
      with ``descriptions``, a dict that describes its columns.
    - ``unsupervised = True``: ``y`` may be None, and is NaN for rows without a label.
    - ``default_features``, the names that stand for ``features="auto"``.
    - ``thread_safe = True``, if several threads may predict at once.
    - ``to_keras()``.

    If `fit` names the keyword ``shapes``, it gets each feature's shape, in the order in which
    they are flattened into ``x``. If it names ``variance``, then it, `predict` and ``run`` get the
    variance of ``x``: 0 for a feature that has none, or None if no feature has any.
    """

    def fit(
        self, x: Array, y: Array, *, weights: Array, seed: int, progress: Progress, **options: Any
    ) -> None:
        """Learn ``y``: values (rows,), or class probabilities (rows, classes)."""

    def predict(self, x: Array) -> Array:
        """Give an array shaped like the ``y`` that was learnt."""

    def get_state(self) -> State:
        """Give all that `predict` needs, as arrays and JSON values."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the back end."""


class Report(Protocol):
    def __call__(self, result: Any, output: Path | None, *, overwrite: bool) -> None:
        """Write ``result`` to ``output``, or show it if that is None."""
