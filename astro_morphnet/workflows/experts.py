"""How well experts agree with one another, and with a model."""

import itertools
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from ..arrays import Array
from ..errors import MorphnetWarning, OptionError
from ..evaluation.metrics import interval, resamples
from ..io import Data, as_table
from ..model import Model, as_model
from ..model.inputs import Request
from ..schemes import SchemeLike, read_labels
from ..tables import as_names, column_name
from .evaluate import predict_and_recognise


def compare_experts(
    data: Data,
    labels: Sequence[str],
    *,
    model: Model | str | os.PathLike[str] | None = None,
    scheme: SchemeLike = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> Table:
    """Give the rms difference in T between each pair of experts (Lahav 1996, equation 1).

    Parameters
    ----------
    data : Table, DataFrame or path
        The galaxies.
    labels : list of str
        The columns of types, one for each expert. A typed table's ``t_type`` can be one.
    model : Model, str or path, optional
        A model to join as one more expert, named ``model``.
    scheme : str or dict, optional
        What the labels mean, as for `~astro_morphnet.schemes.read_labels`. It must give T.
    columns : dict, optional
        With a model, as for `classify`.
    **options
        With a model, its extractors' options, as for `classify`.

    Returns
    -------
    Table
        For each pair ``a`` and ``b``: the number ``n`` of galaxies that both typed, ``rms``,
        ``bias`` (the mean of a - b), and their 95% intervals.

    Examples
    --------
    >>> table = Table({"first": ["E", "Sa", "Sc", "Im"], "second": ["E", "Sb", "Sc", "Im"]})
    >>> pairs = morphnet.compare_experts(table, ["first", "second"])
    >>> pairs["n", "rms", "bias"].as_array().tolist()
    [(4, 1.0, -0.5)]
    """
    table = as_table(data)
    types = _read_types(table, labels, scheme)
    if model is not None:
        model = as_model(model)
        if not model.scheme.has_t:
            raise OptionError(f"The model {model.name!r} gives no T to compare.")
        request = Request(columns, options, hidden=tuple(types))
        prediction, seen = predict_and_recognise(model, table, request, *types.values())
        if seen:
            warnings.warn(
                f"The model was trained on {seen} of these rows, so its agreement flatters "
                "it. For a fair figure, compare the t_type of cross_validate(...).predictions.",
                MorphnetWarning,
                stacklevel=2,
            )
        types["model" if "model" not in types else model.name] = prediction.t
    if len(types) < 2:
        raise OptionError("Comparing needs two columns of labels, or one and a model.")
    lines = [(a, b, *_agreement(types[a] - types[b])) for a, b in itertools.combinations(types, 2)]
    names = ("a", "b", "n", "rms", "bias", "rms_low", "bias_low", "rms_high", "bias_high")
    return Table(rows=lines, names=names)


def consensus(
    data: Data, labels: Sequence[str], *, clip: float = 3.0, scheme: SchemeLike = None
) -> MaskedColumn:
    """Give each row's mean T over the experts, less those more than ``clip`` from the median.

    Parameters
    ----------
    data : Table, DataFrame or path
        The galaxies.
    labels : list of str
        The columns of types, one for each expert.
    clip : float, default 3
        The furthest, in T, that an expert may lie from the row's median and still count.
    scheme : str or dict, optional
        What the labels mean, as for `~astro_morphnet.schemes.read_labels`. It must give T.

    Returns
    -------
    MaskedColumn
        ``T_consensus``. A row is masked if nobody typed it, or if every expert is too far out, as
        two are when they differ by more than twice ``clip``.

    Examples
    --------
    >>> table = Table({"a": ["Sa", "E"], "b": ["Sb", "Sc"], "c": ["Im", ""]})
    >>> morphnet.consensus(table, ["a", "b", "c"]).tolist()
    [2.0, None]
    """
    types = np.ma.masked_invalid(list(_read_types(as_table(data), labels, scheme).values()))
    outliers = np.ma.filled(np.abs(types - np.ma.median(types, axis=0)) > clip, True)
    mean = np.ma.masked_where(outliers, types).mean(axis=0).filled(np.nan)
    return MaskedColumn(
        mean, "T_consensus", np.isnan(mean), fill_value=np.nan, description="Experts' mean T"
    )


def _read_types(table: Table, labels: Sequence[str], scheme: SchemeLike) -> dict[str, Array]:
    types = {}
    for label in as_names(labels, "labels"):
        name = column_name(table, label, "an expert's types")
        scale, types[name] = read_labels(table[name], scheme)
        if not scale.has_t:
            raise OptionError(
                "Experts are compared in T, so scheme must be 't', 'hyperleda', 'shimasaku', or "
                "give each code its T, as in scheme={0: -5, 1: -2, 2: 2, 3: 6}."
            )
    return types


def _agreement(differences: Array) -> tuple[Any, ...]:
    differences = differences[np.isfinite(differences)].astype(float)
    if not (n := len(differences)):
        return 0, *[np.nan] * 6

    def scores(counts: Array) -> tuple[float, float]:
        return np.sqrt(counts @ differences**2 / n), counts @ differences / n

    ends = interval(np.array([scores(counts) for counts in resamples(n)]))
    return n, *scores(np.ones(n)), *ends.ravel()
