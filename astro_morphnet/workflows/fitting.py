"""From a table to a Model: the steps that `train` and cross-validation share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table

from ..arrays import Array, Progress, finite_rows
from ..errors import OptionError, TrainingError
from ..flags import MASKING
from ..io import as_table
from ..model import Model
from ..model.batch import Batch
from ..model.calibration import Calibration
from ..model.choosing import choose_inputs, extractor_options
from ..model.domain import Domain
from ..model.inputs import Inputs
from ..model.rows import NO_LABELS, absent, applicable_flags, check_labels, check_rows, fingerprints
from ..model.scaling import Scaler
from ..plugin import Backend, Features
from ..schemes import Scheme, choose_scheme
from ..tables import column_name
from ..version import __version__
from .learning import Learner
from .probing import Probe, held_out_scores


@dataclass(frozen=True)
class Study:
    """A table with its features measured, and how to learn from it.

    Features depend on their own row alone, so measuring them before any split leaks nothing.
    """

    table: Table
    label: str | None
    labels: Array
    inputs: Inputs
    features: Features
    learner: Learner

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
        table = as_table(data)
        chosen, labels = NO_LABELS, np.full(len(table), np.nan)
        if label is not None:
            label = column_name(table, label, "the label")
            chosen = choose_scheme(scheme, table[label])
            labels = chosen.read(table[label])
            if not chosen.outcomes:
                check_labels(labels[:0], "Training")
        reading = {name: options.pop(name) for name in extractor_options() & options.keys()}
        own = {
            name: options.pop(name)
            for name in ("backend", "seed", "output", "class_weights")
            if name in options
        }
        learner = Learner(chosen, **own, options=options)
        default = getattr(learner.backend_class, "default_features", ())
        inputs = choose_inputs(table, features, columns, label, default)
        measured = inputs.measure(table, columns, reading, () if label is None else (label,))
        if any(label in sources for sources in measured.sources.values()):
            raise OptionError(f"The label {label!r} is among the features. Take it out of columns.")
        measured = measured.using([name for name in inputs.only if name in measured.values])
        inputs = inputs.remembering(measured, columns, reading)
        return cls(table, label, labels, inputs, measured, learner)

    @property
    def scheme(self) -> Scheme:
        return self.learner.scheme

    def varying_features(self) -> Sequence[str]:
        return Scaler.fit(self.features[np.isfinite(self.labels)]).names

    def using(self, names: Sequence[str]) -> Self:
        """The same study on some of the features."""
        return replace(self, features=self.features.using(names))

    def fit(self, rows: Any, progress: Progress) -> Model:
        """Fit scaling, back end and calibration on these rows and no others."""
        rows, counts = self._usable(np.arange(len(self.labels))[rows])
        labels = self.labels[rows]
        batch, scaler, domain, seen = self._scaled(rows)
        if self.label is None:
            backend = self.learner.fit_unlabelled(batch, scaler.shapes, progress)
            name = f"{self.learner.backend} without labels"
            scores: dict[str, Any] = {}
            calibrated: dict[str, Any] = {
                "calibration": Calibration(np.zeros(0, np.float32)),
                "prior": np.zeros(0),
                "missing_variance": np.zeros(len(scaler.names), np.float32),
            }
        else:
            backend, held_out = self.learner.fit(batch, labels, scaler.shapes, progress)
            name = f"{self.learner.backend} on {self.label}"
            calibrated, scores = self._calibrated(backend, held_out, labels, batch, scaler)
        training = {
            "label": self.label,
            **counts,
            "seed": int(self.learner.seed),
            "features_left_out": [f for f in self.features.values if f not in scaler.slices],
            "options": self.learner.settings,
        }
        card = {"version": __version__, "training": training, "scores": scores}
        card["history"] = getattr(backend, "history", [])
        if summary := getattr(backend, "summary", None):
            card["fit"] = summary
        return Model(
            name=name,
            scheme=self.scheme,
            inputs=self.inputs,
            scaler=scaler,
            domain=domain,
            backend=backend,
            backend_name=self.learner.backend,
            seen=seen,
            card=card,
            **calibrated,
        )

    def _usable(self, rows: Array) -> tuple[Any, dict[str, int]]:
        """Pick the rows that can be learnt from, and count the others."""
        sound = applicable_flags(self.features.flags, self.scheme) & MASKING == 0
        sound &= ~np.all([absent(values) for values in self.features.values.values()], axis=0)
        labelled = np.isfinite(self.labels)
        wanted = (labelled | self.learner.takes_unlabelled)[rows]
        usable = rows[wanted & sound[rows]]
        counts = {"rows": len(usable)}
        if self.label is None:
            check_rows(len(usable), "training", "usable features")
        else:
            check_labels(self.labels[usable][labelled[usable]], "Training")
            if self.learner.takes_unlabelled:
                counts["labelled_rows"] = int(labelled[usable].sum())
        counts["left_out_unlabelled"] = int(np.sum(~wanted))
        counts["left_out_unusable"] = int(wanted.sum()) - len(usable)
        # A slice copies nothing.
        return slice(None) if np.array_equal(usable, np.arange(len(sound))) else usable, counts

    def _scaled(self, rows: Any) -> tuple[Batch, Scaler, Domain, Array]:
        """Do all that needs the rows' raw features, whose copy is then free before training."""
        features, labels = self.features[rows], self.labels[rows]
        scaler = Scaler.fit(features)
        if not scaler.names:
            raise TrainingError("No feature varies among the training rows. Choose others.")
        labelled = np.isfinite(labels)
        scalars = [name for name in scaler.names if name not in scaler.arrays]
        # Types can be trusted only over the range of the rows that had one.
        domain = Domain.fit(features.using(scalars)[labelled | (self.label is None)], scalars)
        seen = np.unique(fingerprints(features, labels, tuple(scaler.names))[labelled])
        return Batch.scale(features, scaler, self.learner.backend_class), scaler, domain, seen

    def _calibrated(
        self, backend: Backend, held_out: Array, labels: Array, batch: Batch, scaler: Scaler
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Give the Model's attributes that make its errors honest, and its scores."""
        weights = self.learner.outcome_weights(labels[np.isfinite(labels)])
        known = finite_rows(held_out)
        output, types = held_out[known], labels[known]
        calibration = Calibration.fit(output, types, self.scheme, weights)
        probe = Probe(backend, calibration, self.scheme, scaler, batch)
        attributes = {
            "calibration": calibration,
            "prior": calibration.prior(output, self.scheme),
            "missing_variance": probe.missing_variance(),
            "missing_parts": probe.missing_parts(self.inputs.parts(scaler.names).values()),
        }
        scores = held_out_scores(calibration, self.scheme, output, types)
        return attributes, {"validation rows": scores}
