"""Adding types or features to a table."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from ..errors import OptionError
from ..evaluation.columns import flag_column, result_columns
from ..io import as_table
from ..model import Model
from ..model.inputs import choose_inputs
from ..model.loading import as_model
from ..model.results import add_record, with_columns
from ..plugin import registry


def classify(
    data: Any,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    **options: Any,
) -> Table:
    """Give every row a Hubble type with a calibrated error.

    Parameters
    ----------
    data
        A Table, QTable, pandas DataFrame or path.
    model
        A `Model`, the name of a shipped one, or a file. The default is ``"catalogue"``.
    columns
        Your column for any of our quantities, as in ``{"redshift": "z"}``.
    prefix
        Put before each result column's name.
    overwrite
        Replace columns that have those names.
    **options
        For the model's extractors: ``photometry`` and ``dereddened`` for catalogues.

    Returns
    -------
    Table
        A copy of the input with the result columns. A row that cannot be typed is masked, and
        its ``morph_flags`` say why.
    """
    table, model = as_table(data), as_model(model)
    features = model.measure(table, columns, options)
    typed = with_columns(table, result_columns(model.predict(features)), prefix, overwrite)
    add_record(typed, prefix, model, features, columns)
    return typed


def extract(
    data: Any,
    features: str | Iterable[str],
    *,
    columns: Mapping[str, str] | None = None,
    prefix: str = "",
    overwrite: bool = False,
    **options: Any,
) -> Table:
    """Add the named extractors' features to a copy of a table, with ``feature_flags``.

    Features that the table cannot give are left out. The other arguments are as for `classify`.
    """
    table = as_table(data)
    inputs = choose_inputs(table, features, columns)
    if inputs.plain:
        raise OptionError(
            f"{next(iter(inputs.plain))!r} is a column already. Name extractors: "
            f"{', '.join(registry.names('extractor'))}."
        )
    measured = inputs.measure(table, columns, options)
    descriptions: dict[str, str] = {}
    for name in inputs.extractors:
        descriptions |= registry.find("extractor", name).load().features
    added = {
        name: MaskedColumn(
            values, mask=np.isnan(values), fill_value=np.nan, description=descriptions[name]
        )
        for name, values in measured.values.items()
    }
    added["feature_flags"] = flag_column(measured.flags)
    return with_columns(table, added, prefix, overwrite)
