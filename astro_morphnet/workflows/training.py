"""Training a model, and scoring one."""

import numbers
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Progress
from ..errors import MorphnetWarning, OptionError
from ..evaluation import Evaluation, Prediction
from ..evaluation.grouping import group_folds, stratified_folds
from ..io import as_table
from ..model import Model
from ..model.loading import as_model
from ..model.rows import check_labels
from ..reports.progress import progress_callback
from ..tables import column_name
from .fitting import Study


def train(
    data: Any,
    label: str | None,
    *,
    features: str | Iterable[str] = "auto",
    backend: str = "mlp",
    scheme: str | Sequence[Any] = "t",
    seed: int = 0,
    progress: Progress | bool | None = None,
    **options: Any,
) -> Model:
    """Train a calibrated model on a labelled table.

    Parameters
    ----------
    data
        A Table, QTable, pandas DataFrame or path.
    label
        The column of types. Rows with none, or with a special code, are left out and counted.
        An unsupervised back end learns from those rows too, and its label may be None.
    features
        Extractors, single features of theirs, and plain columns. ``"auto"`` takes the
        quantities that the extractors recognise, and no other column.
    backend
        ``"mlp"``, or any other that `plugins` lists.
    scheme
        ``"t"``, ``"hubble"``, ``"shimasaku"`` or ``"classes"`` (the five). For labels of your
        own: ``"unordered"``, ``"ordered"`` if they are numbers, or a list of them in order.
    seed
        The same seed gives the same model on one machine.
    progress
        A function of steps done and steps in all, or whether to show a bar. By default a bar
        appears on a terminal.
    **options
        ``columns``, ``photometry`` and ``dereddened`` as for `classify`; ``output``
        (``"value"`` or ``"classes"``); ``class_weights``; and the back end's own.
    """
    study = Study.prepare(
        data, label, features=features, backend=backend, scheme=scheme, seed=seed, **options
    )
    with progress_callback(progress, "Training") as callback:
        return study.fit(slice(None), callback)


def evaluate(
    model: Model | str | os.PathLike[str] | None,
    data: Any,
    label: str,
    *,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> Evaluation:
    """Score a model on labelled rows, with a warning if it was trained on any of them.

    The other arguments are as for `classify`.
    """
    table = as_table(data)
    model = as_model(model, table, columns)
    label, labels = model.read_labels(table, label)
    prediction, training_rows = Prediction.empty(model.scheme, len(table)), 0
    for rows, features in model.chunks(table, columns, options, (label,)):
        prediction[rows] = model.predict(features)
        training_rows += int(model.has_seen(features, labels[rows]).sum())
    result = Evaluation(
        table,
        prediction,
        labels,
        title=model.name,
        training_rows=training_rows,
        histories=model.card.get("history", ()),
    )
    if result.training_rows:
        warnings.warn(result.caution, MorphnetWarning, stacklevel=2)
    return result


def cross_validate(
    data: Any,
    label: str,
    *,
    folds: int | str = 5,
    progress: Progress | bool | None = None,
    **train_options: Any,
) -> Evaluation:
    """Score each row with a model that was trained, scaled and calibrated without it.

    Parameters
    ----------
    folds
        A number of folds, stratified by label; or a column whose values are never split
        between folds. More than ten values are shared among ten folds.
    progress, **train_options
        As for `train`.
    """
    study = labelled_study(data, label, train_options)
    with progress_callback(progress, "Cross-validating") as callback:
        return out_of_fold(study, assign_folds(study, folds), callback)


def labelled_study(data: Any, label: str | None, options: Mapping[str, Any]) -> Study:
    if label is None:
        raise OptionError("Models are scored against labels. Name the label column.")
    return Study.prepare(data, label, **options)


def assign_folds(study: Study, folds: int | str) -> Array:
    """Give each row its fold, or -1 if it has no label and belongs with none that has."""
    labelled = np.isfinite(study.labels)
    check_labels(study.labels[labelled], "Cross-validation")
    assigned = np.full(len(labelled), -1)
    if isinstance(folds, str):
        assigned = group_folds(study.table[column_name(study.table, folds, "folds")], labelled)
    elif isinstance(folds, numbers.Integral) and 2 <= folds <= labelled.sum():
        assigned[labelled] = stratified_folds(study.labels[labelled], folds, study.learner.seed)
    else:
        raise OptionError(
            f"folds must be a column, or a count from 2 to {labelled.sum()}, not {folds!r}."
        )
    return assigned


def fold_models(study: Study, folds: Array, progress: Progress) -> Iterator[tuple[Model, Array]]:
    """Give each fold's model, and the labelled rows that it has not seen."""
    count = int(folds.max()) + 1
    for fold in range(count):
        model = study.fit(folds != fold, part_of(progress, fold, count))
        yield model, (folds == fold) & np.isfinite(study.labels)


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """Report one of several equal tasks as part of the whole."""
    return lambda done, total: progress(index * total + done, count * total)


def out_of_fold(study: Study, folds: Array, progress: Progress) -> Evaluation:
    prediction, histories = Prediction.empty(study.scheme, len(folds)), []
    for model, rows in fold_models(study, folds, progress):
        prediction[rows] = model.predict(study.features[rows])
        histories += model.card["history"]
    title = f"{study.learner.backend} on {study.label}, out of fold ({folds.max() + 1} folds)"
    return Evaluation(study.table, prediction, study.labels, title=title, histories=histories)
