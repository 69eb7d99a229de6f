"""The contract of an extractor."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..checks import is_count
from ..errors import NoInputsError
from ..flags import Flag
from ..io import Data, as_table
from ..plugin import Columns, Extractor, Features
from .rules import expect, expect_error, loaded, same, same_table, succeeding

_ROUNDING = 1e-4


def check_extractor(extractor: str | Extractor, data: Data, **options: Any) -> None:
    """Measure a table whole, in chunks, by its required columns alone, and with a blank row.

    Parameters
    ----------
    extractor : str or Extractor
        Its name, or the extractor.
    data : Table, DataFrame or path
        A few different rows that it can measure.
    **options
        For its ``extract``.

    Raises
    ------
    AssertionError
        With the first rule that it breaks.

    Examples
    --------
    >>> check_extractor("catalogue", morphnet.read("examples/simulated_galaxies.csv")[:5])
    """
    plugin, table = loaded("extractor", extractor), as_table(data)
    _check_members(plugin, options)

    def measure(rows: Table, rule: str, extractor: Extractor = plugin) -> Features:
        given = rows.copy()
        with succeeding(rule):
            features = extractor.extract(Columns(given), **options)
        expect(same_table(given, rows), "it leaves the table as it was")
        _check_form(extractor, features, rows)
        return features

    whole = measure(table, "it measures the table")
    expect(any(np.isfinite(v).any() for v in whole.values.values()), "it gives some values")
    for rows in np.s_[::-1], np.s_[:1], np.s_[-1:], np.s_[:0]:
        part = measure(table[rows], "it takes any number of rows, even none")
        expect(_agree(part, whole[rows]), "a row's features depend on that row alone")

    rechunked = copy.copy(plugin)
    object.__setattr__(rechunked, "chunk_rows", 2)  # even in a frozen dataclass
    for chunk in np.s_[:2], np.s_[2:4]:
        part = measure(table[chunk], "it takes any chunk of rows", rechunked)
        expect(_agree(part, whole[chunk]), "chunk_rows changes no result")

    with succeeding("required_columns takes a table with no rows"):
        required = list(plugin.required_columns(Columns(table[:0]), **options))
    expect(required and set(required) <= set(table.colnames), "required_columns names its columns")
    rule = "required_columns names every column that changes the features"
    expect(_agree(measure(table[list(dict.fromkeys(required))], rule), whole), rule)

    holed = measure(_with_first_row_blank(table), "one bad row never stops the rest")
    expect(_agree(holed[1:], whole[1:]), "one bad row never changes the rest")
    is_blank = all(np.isnan(values[0]).all() for values in holed.values.values())
    expect(is_blank or holed.flags[0], "a blank row gets NaN or a flag")

    rule = "a table without its columns raises NoInputsError"
    unrelated = Table({"unrelated": [1.0]})
    expect_error(NoInputsError, lambda: plugin.extract(Columns(unrelated), **options), rule)
    empty = Columns(unrelated[:0])
    expect_error(NoInputsError, lambda: plugin.required_columns(empty, **options), rule)


def _check_members(extractor: Extractor, options: dict[str, Any]) -> None:
    expect(isinstance(extractor.features, Mapping) and extractor.features, "features is a dict")
    is_listed = isinstance(extractor.options, Sequence) and not isinstance(extractor.options, str)
    expect(is_listed, "options is a tuple")
    expect(options.keys() <= set(extractor.options), "options lists the keywords that it takes")
    expect(isinstance(extractor.automatic, bool), "automatic is a bool")
    expect(is_count(extractor.version), "version is a whole number from 1")
    expect(extractor.chunk_rows is None or is_count(extractor.chunk_rows), "chunk_rows is a count")


def _check_form(extractor: Extractor, features: Features, table: Table) -> None:
    expect(isinstance(features, Features), "extract gives Features")
    flags = features.flags
    expect(flags.dtype == np.int32 and flags.shape == (len(table),), "flags has an int32 per row")
    expect(not (flags & ~np.int32(sum(Flag))).any(), "flags holds only the bits of Flag")
    declared = {*extractor.features, *extractor.reported}
    for name, values in features.values.items():
        expect(name in declared, f"features describes {name!r}")
        is_plain = values.dtype.kind == "f" and not np.ma.isMaskedArray(values)
        expect(is_plain and values.shape[:1] == flags.shape, f"{name!r} has floats for each row")
        expect(not np.isinf(values).any(), f"{name!r} is finite, or NaN")
    for name, variance in features.variances.items():
        is_shaped = name in features.values and variance.shape == features.values[name].shape
        expect(is_shaped, f"the variance of {name!r} is shaped like its values")
        expect(not (variance < 0).any(), f"the variance of {name!r} is not negative")
    extra = _type_variance(features)
    expect(extra.shape == flags.shape and (extra >= 0).all(), "type_variance is 0 or more per row")
    sources = {column for columns in features.sources.values() for column in columns}
    expect(sources <= set(table.colnames), "sources names the table's columns")


def _with_first_row_blank(table: Table) -> Table:
    holed = Table(table, masked=True)
    for column in holed.itercols():
        if np.ma.isMaskedArray(column):
            column[0] = np.ma.masked
    return holed


def _type_variance(features: Features) -> Array:
    return np.zeros(len(features)) if features.type_variance is None else features.type_variance


def _agree(first: Features, second: Features) -> bool:
    widened_alike = same(_type_variance(first), _type_variance(second), _ROUNDING)
    return (
        same(first.flags, second.flags)
        and widened_alike
        and all(
            ours.keys() == theirs.keys() and all(same(ours[n], theirs[n], _ROUNDING) for n in ours)
            for ours, theirs in ((first.values, second.values), (first.variances, second.variances))
        )
    )
