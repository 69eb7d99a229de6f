"""From a labelled table to a Model: the steps that `train` and cross-validation share."""

import inspect
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table

from ..arrays import Array, Progress
from ..errors import OptionError, TrainingError
from ..evaluation.grouping import stratified_folds
from ..flags import MASKING
from ..io import as_table
from ..model import Model
from ..model.calibration import Calibration
from ..model.domain import Domain
from ..model.inputs import Inputs, choose_inputs, extractor_options
from ..model.rows import applicable_flags, check_labels, fingerprints
from ..model.scaling import Scaler
from ..plugin import Backend, Features, registry
from ..schemes import Scheme, choose_scheme
from ..tables import column_name
from ..version import __version__
from .probing import PROBE_ROWS, held_out_scores, missing_variance

#: With fewer held-out rows than this, a back end is refitted in folds to get more.
CALIBRATION_ROWS, CALIBRATION_FOLDS = 100, 3


@dataclass(frozen=True)
class Job:
    """A labelled table with its features measured, and how to learn from it.

    Features depend on their own row alone, so measuring them before any split leaks nothing.
    """

    table: Table
    label: str
    scheme: Scheme
    labels: Array
    inputs: Inputs
    features: Features
    backend: str = "mlp"
    seed: int = 0
    output: str | None = None
    class_weights: str | Mapping[str, float] | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def prepare(
        cls,
        data: Any,
        label: str | None,
        *,
        features: str | Iterable[str] = "auto",
        scheme: str | Sequence[Any] = "t",
        columns: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Self:
        """Take the arguments of `train`."""
        if label is None:
            raise OptionError("The installed back ends learn from labels: name the label column.")
        table = as_table(data)
        label = column_name(table, label, "the label")
        chosen = choose_scheme(scheme, table[label])
        labels = chosen.read(table[label])
        reading = {name: options.pop(name) for name in extractor_options() & options.keys()}
        inputs = choose_inputs(table, features, columns, label)
        measured = inputs.measure(table, columns, reading, hidden=(label,))
        if any(label in sources for sources in measured.sources.values()):
            raise OptionError(f"The label {label!r} is among the features. Take it out of columns.")
        inputs = inputs.remembering(measured, columns, reading)
        own = {
            name: options.pop(name)
            for name in ("backend", "seed", "output", "class_weights")
            if name in options
        }
        return cls(table, label, chosen, labels, inputs, measured, **own, options=options)

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, numbers.Integral) and self.seed >= 0):
            raise OptionError(f"seed must be a whole number from 0, not {self.seed!r}.")

    def varying_features(self) -> Sequence[str]:
        return Scaler.fit(self.features[np.isfinite(self.labels)]).names

    def using(self, names: Sequence[str]) -> Self:
        """The same job on some of the features."""
        values = {name: self.features.values[name] for name in names}
        return replace(self, features=replace(self.features, values=values))

    def fit(self, rows: Any, progress: Progress) -> Model:
        """Fit scaling, back end and calibration on these rows and no others."""
        features, labels = self.features[rows], self.labels[rows]
        labelled = np.isfinite(labels)
        usable = labelled & (applicable_flags(features.flags, self.scheme) & MASKING == 0)
        usable &= ~np.isnan(list(features.values.values())).all(axis=0)
        features, labels = features[usable], labels[usable]
        check_labels(labels, "Training")
        scaler = Scaler.fit(features)
        if not scaler.names:
            raise TrainingError("No feature varies among the labelled rows. Choose others.")
        x = scaler.apply(features)
        outcome_weights = self._outcome_weights(labels)
        backend, held_out = self._fit_backend(x, labels, outcome_weights, progress)
        known = np.isfinite(held_out).reshape(len(x), -1).all(axis=1)
        calibration = Calibration.fit(held_out[known], labels[known], self.scheme, outcome_weights)
        names = tuple(scaler.names)
        options = self.options | {"output": self.output, "class_weights": self.class_weights}
        return Model(
            name=f"{self.backend} on {self.label}",
            scheme=self.scheme,
            inputs=self.inputs,
            scaler=scaler,
            domain=Domain.fit(features, names),
            backend=backend,
            backend_name=self.backend,
            calibration=calibration,
            prior=calibration.prior(held_out[known], self.scheme),
            missing_variance=missing_variance(backend, calibration, self.scheme, x),
            seen=np.unique(fingerprints(features, labels, names)),
            card={
                "version": __version__,
                "training": {
                    "label": self.label,
                    "rows": len(labels),
                    "left_out_unlabelled": int(np.sum(~labelled)),
                    "left_out_unusable": int(np.sum(labelled & ~usable)),
                    "seed": int(self.seed),
                    "features_left_out": [name for name in features.values if name not in names],
                    "options": {k: repr(v) for k, v in options.items() if v is not None},
                },
                "scores": {
                    "validation rows": held_out_scores(
                        calibration, self.scheme, held_out[known], labels[known]
                    )
                },
                "history": getattr(backend, "history", []),
            },
        )

    def _fit_backend(
        self, x: Array, labels: Array, outcome_weights: Array | None, progress: Progress
    ) -> tuple[Backend, Array]:
        """Give the fitted back end, and output for rows that it had not learnt from."""
        backend_class = registry.find("backend", self.backend).load()
        try:
            inspect.signature(backend_class().fit).bind_partial(None, None, **self.options)
        except TypeError as error:
            raise OptionError(f"The back end {self.backend!r} {error}. Leave it out.") from None
        options = self.options
        if self.scheme.ordered:
            options = getattr(backend_class, "ordered_defaults", {}) | options
        shares = self.scheme.shares(labels)
        y = labels if self._output(backend_class) == "value" else shares
        weights = np.ones(len(y)) if outcome_weights is None else shares @ outcome_weights

        def fitted(rows: Any, progress: Progress) -> Backend:
            backend = backend_class()
            scaled = weights[rows] / weights[rows].mean()
            backend.fit(
                x[rows], y[rows], weights=scaled, seed=self.seed, progress=progress, **options
            )
            return backend

        backend = fitted(slice(None), progress)
        held_out = getattr(backend, "held_out", None)
        if held_out is None or np.isfinite(held_out).mean() < min(CALIBRATION_ROWS / len(x), 1):
            held_out = np.empty(y.shape)
            folds = stratified_folds(labels, CALIBRATION_FOLDS, self.seed)
            for fold in range(CALIBRATION_FOLDS):
                held_out[folds == fold] = fitted(folds != fold, progress).predict(x[folds == fold])
        if not np.isfinite(backend.predict(x[:PROBE_ROWS])).all():
            raise TrainingError(f"Training diverged: the back end {self.backend!r} predicts NaN.")
        return backend, held_out

    def _output(self, backend_class: Any) -> str:
        offered = ("value", "classes")
        if hasattr(backend_class, "outputs"):
            offered = backend_class.outputs(self.options)
        possible = [output for output in offered if self.scheme.ordered or output == "classes"]
        if not possible or self.output not in (None, *possible):
            raise OptionError(
                f"With these labels and options, output must be one of {possible}, "
                f"not {self.output!r}."
            )
        return self.output or possible[0]

    def _outcome_weights(self, labels: Array) -> Array | None:
        given, classes = self.class_weights, self.scheme.classes
        if given is None:
            return None
        if isinstance(given, str) and given == "balanced":
            counts = self.scheme.membership @ self.scheme.shares(labels).sum(axis=0, dtype=float)
            weights = counts.max() / np.maximum(counts, 1)
        elif (
            isinstance(given, Mapping)
            and set(map(str, given)) <= set(classes)
            and all(isinstance(w, numbers.Real) and 0 < w < np.inf for w in given.values())
        ):
            by_name = {str(name): weight for name, weight in given.items()}
            weights = np.array([by_name.get(name, 1) for name in classes], float)
        else:
            raise OptionError(
                f"class_weights must be 'balanced', or a dict of weights above 0 for {classes}."
            )
        return weights @ self.scheme.membership
