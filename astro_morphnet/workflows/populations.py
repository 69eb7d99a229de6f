"""The mix of types in a typed table."""

import warnings
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..errors import MorphnetWarning, OptionError
from ..evaluation.fractions import Fractions
from ..evaluation.grouping import Groups, group_rows
from ..io import as_table
from ..model.typed import TypedTable
from ..tables import column_name, unmask

PRIORS = ("group", "sample", "model")


def type_fractions(
    typed: Any,
    *,
    by: str | None = None,
    bins: Any = None,
    weights: Any = None,
    prior: str | None = None,
    prefix: str | None = None,
) -> Table:
    """Estimate the fraction of each class, from the probabilities and not from the best class.

    Parameters
    ----------
    typed
        What `classify` gave.
    by, bins
        A column to divide the rows by: by its values, or into a number of bins or bins with
        these edges.
    weights
        A column name or an array, such as 1 / Vmax.
    prior
        Whose mix of types replaces the training sample's: each ``"group"``'s own, the whole
        ``"sample"``'s, or none (``"model"``). The default is ``"sample"`` if ``by`` fed the
        model, which then has allowed for it already, and otherwise ``"group"``.
    prefix
        Which results to use, if the table has several sets.

    Returns
    -------
    Table
        A row per group and class: ``fraction``, its 95% interval ``low`` to ``high``, and the
        group's numbers of typed (``n``) and ``untyped`` rows.
    """
    results = TypedTable(as_table(typed), prefix)
    table = results.table
    if by is None and bins is not None:
        raise OptionError("bins needs by, the column to bin.")
    by = None if by is None else column_name(table, by, "by")
    groups = group_rows(table[by], by, bins) if by else Groups([np.arange(len(table))], {})
    prior = _choose_prior(prior, results, by)
    probabilities, weights = results.probabilities(), _weights(table, weights)
    is_typed = np.isfinite(probabilities.sum(axis=0))
    usable = is_typed & (weights > 0)
    assumed = None if prior == "model" else results.priors()
    fractions = Fractions(results.classes, probabilities, weights, assumed)
    mix = fractions.mix(usable) if prior == "sample" and usable.any() else None
    lines = []
    for members in groups.rows:
        rows, estimates = members[usable[members]], np.full((3, len(results.classes)), np.nan)
        if len(rows):
            estimates = fractions.estimate(rows, mix)
        counts = is_typed[members].sum(), np.sum(~is_typed[members])
        lines += [(*line, *counts) for line in zip(results.classes, *estimates, strict=True)]
    result = Table(
        rows=lines or None,
        names=("class", "fraction", "low", "high", "n", "untyped"),
        dtype=(str, float, float, float, int, int),
        meta={"MNPRIOR": prior},
    )
    return groups.describe(result, repeats=len(results.classes))


def _choose_prior(prior: str | None, results: TypedTable, by: str | None) -> str:
    if prior not in (None, *PRIORS):
        raise OptionError(f"prior must be one of {PRIORS}, not {prior!r}.")
    if prior != "model" and not results.record:
        message = (
            "The table has lost the record of its model's prior, as it does in a CSV file, so "
            "fractions cannot be corrected for it. Save typed tables as FITS, ECSV or Parquet, "
            "or pass prior='model'."
        )
        if prior is not None:
            raise OptionError(message)
        warnings.warn(message, MorphnetWarning, stacklevel=3)
        return "model"
    fed_the_model = any(by in columns for columns in results.record.get("inputs", {}).values())
    return prior or ("sample" if fed_the_model else "group")


def _weights(table: Table, weights: Any) -> Array:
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
