"""The Model."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array, State
from ..errors import ColumnError, OptionError
from ..evaluation import Prediction
from ..flags import Flag
from ..io import as_table
from ..plugin import Backend, Features, registry
from ..schemes import Scheme
from ..tables import column_name, listing
from .calibration import Calibration
from .domain import Domain
from .inputs import Inputs
from .rows import applicable_flags, check_labels, fingerprints
from .scaling import Scaler
from .storage import save_state

_BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained classifier. Get one from `train` or `load_model`.

    Attributes
    ----------
    name
        What a typed table's ``MNMODEL`` records.
    prior
        The mix of classes that the probabilities assume: their mean over the training galaxies.
    prior_trend
        Where they were chosen by brightness: the ``shares`` (classes, values) at some ``values``
        of one ``feature``.
    card
        The description, training data, scores and credits.
    missing_variance
        What the lack of each feature adds to the squared error, beyond what the back end
        itself allows for.
    seen
        Fingerprints of the training rows.
    """

    name: str
    scheme: Scheme
    inputs: Inputs
    scaler: Scaler
    domain: Domain
    backend: Backend
    backend_name: str
    calibration: Calibration
    prior: Array
    missing_variance: Array
    seen: Array
    prior_trend: dict[str, Any] = field(default_factory=dict)
    card: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.backend_name}, {len(self.features)} features>"

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the inputs, in the order of `scaled_inputs`."""
        return tuple(self.scaler.names)

    def measure(
        self,
        table: Table,
        columns: Mapping[str, str] | None = None,
        options: Mapping[str, Any] | None = None,
        hidden: tuple[str, ...] = (),
    ) -> Features:
        features = self.inputs.measure(table, columns, options, hidden)
        if features.values.keys().isdisjoint(self.features):
            raise ColumnError(
                f"The table gives none of the model's features: {', '.join(self.features)}. "
                f"{listing(table)}"
            )
        return features

    def measure_labelled(
        self,
        table: Table,
        label: str,
        columns: Mapping[str, str] | None,
        options: Mapping[str, Any],
    ) -> tuple[Features, Array]:
        label = column_name(table, label, "the label")
        return self.measure(table, columns, options, (label,)), self.scheme.read(table[label])

    def predict(self, features: Features) -> Prediction:
        result = Prediction.empty(self.scheme, len(features))
        membership = self.scheme.membership
        for start in range(0, len(features), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = features[rows]
            x, excess = self.scaler.apply(block), self.domain.excess(block)
            missing = np.isnan(x)
            flags = block.flags | np.select(
                [excess >= 1, excess > 0], [Flag.FAR_OUT_OF_RANGE, Flag.OUT_OF_RANGE]
            )
            flags |= missing.all(axis=1) * Flag.TOO_FEW_INPUTS
            widening = np.where(excess > 0, 1.1 + 0.4 * np.minimum(excess, 1), np.float32(1))
            distribution = self.calibration.distribution(self.backend.predict(x), widening)
            result.flags[rows] = applicable_flags(flags, self.scheme)
            result.probabilities[:, rows] = membership @ distribution
            if self.scheme.has_t:
                mean, error = self.calibration.moments(distribution, self.scheme)
                if self.missing_variance.any():
                    error = np.sqrt(error**2 + missing @ self.missing_variance)
                result.t[rows], result.error[rows] = mean, error * widening
        result.blank_untyped()
        return result

    def has_seen(self, features: Features, labels: Array) -> Array:
        """Mark the rows whose features and label are those of a training row."""
        return np.isin(fingerprints(features, labels, self.features), self.seen)

    def scaled_inputs(
        self, data: Any, *, columns: Mapping[str, str] | None = None, **options: Any
    ) -> Array:
        """Give the matrix (rows, features) that `to_keras` takes; NaN means missing."""
        return self.scaler.apply(self.measure(as_table(data), columns, options))

    def to_keras(self) -> Any:
        """Give the networks as a Keras model, from `scaled_inputs` to uncalibrated output."""
        if not hasattr(self.backend, "to_keras"):
            raise OptionError(f"The back end {self.backend_name!r} is not a Keras network.")
        return self.backend.to_keras()

    def recalibrate(
        self, data: Any, label: str, *, columns: Mapping[str, str] | None = None, **options: Any
    ) -> "Model":
        """Give a new Model, adjusted to the type scale, mix and scatter of labelled rows.

        The networks stay as they are, so a hundred rows can be enough.
        """
        features, labels = self.measure_labelled(as_table(data), label, columns, options)
        usable = np.isfinite(labels) & self.predict(features).typed
        features, labels = features[usable], labels[usable]
        check_labels(labels, "Recalibrating")
        output = self.backend.predict(self.scaler.apply(features))
        calibration = self.calibration.refit(output, labels, self.scheme)
        return replace(
            self,
            name=f"{self.name}, recalibrated",
            calibration=calibration,
            prior=calibration.prior(output, self.scheme),
            prior_trend={},
            seen=np.union1d(self.seen, fingerprints(features, labels, self.features)),
            # The old scores describe the old calibration.
            card=self.card | {"recalibrated": {"label": label, "rows": len(labels)}, "scores": {}},
        )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as plain arrays and JSON."""
        save_state(self.get_state(), path, overwrite=overwrite)

    def get_state(self) -> State:
        return vars(self) | {
            **{name: asdict(getattr(self, name)) for name in _PARTS},
            "backend": self.backend.get_state(),
            "backend_package": registry.find("backend", self.backend_name).package,
        }

    @classmethod
    def from_state(cls, state: State) -> "Model":
        state = state | {name: part(**state[name]) for name, part in _PARTS.items()}
        backend = registry.find("backend", state["backend_name"], state.pop("backend_package"))
        return cls(**state | {"backend": backend.load().from_state(state["backend"])})

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.get_state(),)


_PARTS: dict[str, Any] = {
    "scheme": lambda name, outcomes: Scheme(name, tuple(outcomes)),
    "inputs": Inputs,
    "scaler": Scaler,
    "domain": Domain,
    "calibration": Calibration,
}
