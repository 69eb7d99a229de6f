"""From a table to a new Model: the steps that `train` and cross-validation share."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from ..arrays import Array, Progress
from ..errors import OptionError
from ..io import Data, as_table
from ..plugin import Backend
from ..schemes import SchemeLike
from ..tables import as_names, column_name
from .fitting import LabelledRows, Settings, Targets
from .inputs import Inputs, Request
from .model import Model
from .registry import ModelLike, as_model


class TrainingSet(LabelledRows):
    """Labelled rows, with the features that the user chose."""

    @classmethod
    def prepare(
        cls,
        data: Data,
        label: str | None,
        *,
        features: str | Iterable[str] = "auto",
        scheme: SchemeLike = None,
        columns: Mapping[str, str] | None = None,
        weights: str | None = None,
        extra_labels: Iterable[str] = (),
        start: ModelLike | Backend | None = None,
        extracted: bool = False,
        **options: Any,
    ) -> Self:
        """Read the labels and measure the features. The arguments are those of `train`."""
        table = as_table(data, columns)
        label = None if label is None else column_name(table, label, "the label")
        weights = None if weights is None else column_name(table, weights, "weights")
        extra = as_names(extra_labels, "extra_labels") if extra_labels else []
        extra = [column_name(table, name, "extra_labels") for name in extra]
        targets = Targets.read(table, label, scheme, weights, extra)
        own = options.keys() & vars(Settings()).keys() - {"options"}
        settings = Settings(**{name: options.pop(name) for name in own})
        settings = replace(settings, start=_start_backend(start, settings))

        hidden, learnt = (*extra, *([label] if label else [])), frozenset(table.colnames)
        request = Request(columns, options, hidden, strict=True, extracted=extracted, learnt=learnt)
        names = as_names(features, "features")
        if "auto" in names and (default := settings.backend_class.default_features):
            names = [*default, *(name for name in names if name != "auto")]
        inputs = Inputs.choose(table, names, request)
        return cls.measure(table, label, targets, inputs, request, settings, scheme)

    def fit(self, rows: slice | Array, progress: Progress) -> Model:
        """Fit scaling, range, back end and calibration on these rows and no others."""
        return Model(**self.learn(rows, progress).fields)


def _start_backend(start: ModelLike | Backend | None, settings: Settings) -> Backend | None:
    """Give the fitted back end whose weights to start from."""
    backend = settings.backend_class
    if start and backend.needs_scaling and "start" in backend.keywords:
        raise OptionError(
            f"The weights of {settings.backend!r} hold only for their own model's features and "
            "scaling. Leave out start, or use that model's fine_tune."
        )
    start = start or backend.default_start
    return start if isinstance(start, Backend | None) else as_model(start).backend
