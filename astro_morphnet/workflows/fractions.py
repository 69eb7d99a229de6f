"""The mix of types in a typed table."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..errors import MorphnetWarning, OptionError
from ..evaluation.fractions import COLUMNS, Fractions
from ..evaluation.grouping import Groups, group_rows
from ..io import as_table
from ..model.typed import TypedTable
from ..schemes import CLASSES
from ..tables import as_names, column_name, fold_name, unmask

PRIORS = ("group", "sample", "model")


def type_fractions(
    typed: Any,
    *,
    by: str | None = None,
    bins: Any = None,
    weights: Any = None,
    classes: str | Mapping[str, Iterable[str]] | None = None,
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
        these edges. ``"redshift"`` is the one that the model read, whatever its column's name.
    weights
        A column name or an array, such as 1 / Vmax.
    classes
        Classes to estimate together, by your names for them, as in ``{"disc": ["S0", "Sa+Sb"]}``.
        ``"early-late"`` gives E with S0, and the rest.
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
    probabilities, weights = results.probabilities(), _weights(table, weights)
    is_typed = np.isfinite(probabilities.sum(axis=0))
    groups, fed_the_model = Groups([np.arange(len(table))], {}), False
    if by is not None:
        by, values, fed_the_model = _divider(results, by)
        groups = group_rows(values, by, bins, is_typed)
    prior, sums = _choose_prior(prior, results, fed_the_model), _sums(results.classes, classes)
    usable = is_typed & (weights > 0)
    assumed = None if prior == "model" else results.priors()
    fractions = Fractions(results.classes, probabilities, weights, assumed)
    mix = fractions.mix(usable) if prior == "sample" and usable.any() else None
    lines = []
    for members in groups.rows:
        rows, estimates = members[usable[members]], np.full((3, len(sums)), np.nan)
        if len(rows):
            estimates = fractions.estimate(rows, mix, np.array([*sums.values()]))
        counts = is_typed[members].sum(), np.sum(~is_typed[members])
        lines += [(*line, *counts) for line in zip(sums, *estimates, strict=True)]
    result = Table(
        rows=lines or None,
        names=COLUMNS,
        dtype=(str, float, float, float, int, int),
        meta={"MNPRIOR": prior},
    )
    return groups.describe(result, repeats=len(sums))


def _divider(results: TypedTable, by: str) -> tuple[str, Any, bool]:
    """Give the name and values to divide the rows by, and whether they fed the model."""
    table = results.table
    if fold_name(str(by)) == "redshift" and "redshift" not in map(fold_name, table.colnames):
        measured = results.has("spec_redshift")
        values = results.numbers("spec_redshift") if measured else results.feature("cat_redshift")
        if values is not None:
            # Rounded, so that a single-precision 0.02 falls in the bin that starts at 0.02.
            return by, values.astype(float).round(7), not measured
    by = column_name(table, by, "by")
    return by, table[by], any(by in own for own in results.record.get("inputs", {}).values())


def _sums(known: tuple[str, ...], classes: Any) -> dict[str, Array]:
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


def _choose_prior(prior: str | None, results: TypedTable, fed_the_model: bool) -> str:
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
