"""The mix of types in a typed table."""

from collections.abc import Iterable, Mapping

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import OptionError
from ..evaluation.fractions import PRIORS, PriorShift, summed_fractions
from ..evaluation.grouping import Groups, group_rows
from ..io import Data, as_table
from ..results.table import TypedTable
from ..schemes import CLASSES
from ..tables import as_names, column_name, fold_name, unmask

Classes = str | Mapping[str, Iterable[str]]


def type_fractions(
    typed: Data,
    *,
    by: str | None = None,
    bins: int | ArrayLike | None = None,
    weights: str | ArrayLike | None = None,
    classes: Classes | None = None,
    prior: str | None = "model",
    prefix: str | None = None,
) -> Table:
    """Estimate the fraction of each class, by summing the class probabilities.

    Parameters
    ----------
    typed : Table, DataFrame or path
        What `classify` gave.
    by : str, optional
        A column to divide the rows by. ``"redshift"`` is the one that the model read, whatever
        its column's name.
    bins : int or array, optional
        The number of bins of ``by``, or their edges. Without it each value is a group, unless
        they are floats with more than 20 values, which get ten bins.
    weights : str or array, optional
        A column's name or a number for each row, such as 1 / Vmax.
    classes : dict or str, optional
        Classes to estimate together, by your names for them, as in ``{"disc": ["S0", "Sa+Sb"]}``.
        ``"early-late"`` gives E with S0, and the rest.
    prior : {"model", "group", "sample"}
        ``"model"`` sums the probabilities as they are, which is right for rows chosen by their
        photometry, redshift or environment. The others are for rows chosen by their true types:
        they first fit the mix of types in each group, or in the whole sample.
    prefix : str, optional
        Which results to use, if the table has several sets.

    Returns
    -------
    Table
        A row per group and class: ``fraction``, its 95% interval ``low`` to ``high``, the
        group's numbers of typed (``n``) and ``untyped`` rows, and the ``prior`` that was used.
        The interval covers sampling, the types' uncertainty and the model's systematic error.

    References
    ----------
    Saerens, Latinne & Decaestecker 2002, Neural Computation 14, 21, for the fit of the mix.

    Examples
    --------
    >>> typed = morphnet.classify("examples/simulated_galaxies.csv")
    >>> found = morphnet.type_fractions(
    ...     typed, by="redshift", bins=[0, 0.04, 0.125], classes="early-late"
    ... )
    >>> print(found["redshift_max", "class", "n", "prior"])
    redshift_max class  n  prior
    ------------ ----- --- -----
            0.04 early 296 model
            0.04  late 296 model
           0.125 early 204 model
           0.125  late 204 model
    >>> near, far = found[found["class"] == "early"]
    >>> bool(near["high"] < far["low"])
    True
    """
    results, prior = TypedTable(as_table(typed), prefix), prior or "model"
    if by is None and bins is not None:
        raise OptionError("bins needs by, the column to bin.")
    probabilities, weights = results.probabilities(), _weights(results.table, weights)
    is_typed = np.isfinite(probabilities.sum(axis=0))
    usable = is_typed & (weights > 0)
    groups = Groups([np.arange(len(usable))], {})
    if by is not None:
        by, values = _grouping_column(results, by)
        groups = group_rows(values, by, bins, is_typed)
    named = _members(results.classes, classes)
    members = np.array([*named.values()])
    correction = _correction(prior, results, probabilities, weights)
    shift = correction.fit(usable) if correction and prior == "sample" and usable.any() else None
    lines = []
    for group in groups.rows:
        rows = group[usable[group]]
        if not len(rows):
            estimates = np.full((3, len(named)), np.nan)
        elif correction:
            estimates = correction.fractions(rows, shift or correction.fit(rows), members)
        else:
            estimates = summed_fractions(members @ probabilities[:, rows], weights[rows])
        counts = is_typed[group].sum(), np.sum(~is_typed[group])
        lines += [(*line, *counts, prior) for line in zip(named, *estimates, strict=True)]
    result = Table(
        rows=lines or None,
        names=("class", "fraction", "low", "high", "n", "untyped", "prior"),
        dtype=(str, float, float, float, int, int, str),
        meta={"MNPRIOR": prior},
    )
    return groups.describe(result, repeats=len(named))


def _correction(
    prior: str, results: TypedTable, probabilities: Array, weights: Array
) -> PriorShift | None:
    if prior not in tuple(PRIORS):
        raise OptionError(f"prior must be one of {tuple(PRIORS)}, not {prior!r}.")
    if prior == "model":
        return None
    if (assumed := results.priors()) is None:
        raise OptionError(
            "The table has lost the record of its model's prior, as it does in a CSV file, so "
            "fractions cannot be corrected for it. Save typed tables as FITS, ECSV or Parquet, "
            "or pass prior='model'."
        )
    return PriorShift(results.classes, probabilities, weights, assumed)


def _grouping_column(results: TypedTable, by: str) -> tuple[str, ArrayLike]:
    """Give the name and values to divide the rows by."""
    table = results.table
    if fold_name(str(by)) == "redshift" and "redshift" not in map(fold_name, table.colnames):
        measured = results.has("spec_redshift")
        values = results.numbers("spec_redshift") if measured else results.feature("cat_redshift")
        if values is not None:
            # Rounded, so that a single-precision 0.02 falls in the bin that starts at 0.02.
            return by, values.astype(float).round(7)
    by = column_name(table, by, "by")
    return by, table[by]


def _members(known: tuple[str, ...], classes: Classes | None) -> dict[str, Array]:
    """Mark the classes that each row of the result sums."""
    if classes is None:
        classes = {name: [name] for name in known}
    elif isinstance(classes, str) and classes == "early-late":
        classes = {"early": CLASSES[:2], "late": CLASSES[2:]}
    given = classes.items() if isinstance(classes, Mapping) else ()
    members = {str(name): as_names(own, "Each of classes") for name, own in given}
    if not members or not all(set(own) <= set(known) for own in members.values()):
        raise OptionError(
            f"classes must be a dict of lists drawn from {list(known)}, or for Hubble types "
            "'early-late'."
        )
    return {name: np.isin(known, own) for name, own in members.items()}


def _weights(table: Table, weights: str | ArrayLike | None) -> Array:
    if weights is None:
        return np.ones(len(table))
    values, mask = unmask(
        table[column_name(table, weights, "weights")] if isinstance(weights, str) else weights
    )
    if values.shape != (len(table),) or values.dtype.kind not in "fiub":
        raise OptionError("weights must be one number for each row.")
    if (bad := mask | ~np.isfinite(values) | (values < 0)).any():
        raise OptionError(f"{bad.sum()} weights are blank or negative. Set them, to 0 if need be.")
    return values.astype(float)
