"""Tables to and from Arrow, with nulls as masks.

``pyarrow.array`` and ``to_numpy`` import pandas, which takes as long as a whole small run. So
numbers and text go without them, and only nested and unusual types use them.
"""

import base64
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table
from pyarrow import compute

from ..arrays import Array
from ..tables import unmask
from .columns import NESTED_KEY, is_text, make_column, table_of, text_array, unique_names

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def from_arrow(stored: Any, types: list[Any] | None = None) -> Table:
    """Convert an Arrow table, whose columns have these `vector_type`s if they are known."""
    columns = {}
    for index, name in enumerate(unique_names(stored.column_names)):
        array = stored.column(index)
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        kind = types[index] if types else vector_type(array)
        columns[name] = column_from(array if kind in (None, array.type) else array.cast(kind))
    return table_of(columns)


def vector_type(array: Any) -> Any:
    """Give lists of one length a type of that size. Lists with nothing to go by give None."""
    if not isinstance(array.type, _LISTS):
        return array.type
    lengths = array.value_lengths().drop_null().unique().to_pylist()
    if not lengths:
        return None
    inner = vector_type(array.flatten())
    is_vector = len(lengths) == 1 and lengths[0] and inner is not None and not _is_nested(inner)
    return pa.list_(inner, lengths[0]) if is_vector else array.type


def _is_nested(kind: Any) -> bool:
    while pa.types.is_fixed_size_list(kind):
        kind = kind.value_type
    return bool(pa.types.is_nested(kind))


def column_from(array: Any) -> Column:
    if not _is_nested(array.type):
        return make_column(*_values_and_mask(array))
    inner = array.type.value_type if isinstance(array.type, _LISTS) else pa.null()
    if pa.types.is_floating(inner) or (pa.types.is_integer(inner) and not array.values.null_count):
        cells = array.to_numpy(zero_copy_only=False)  # ragged arrays, such as spectra
    else:
        cells = np.fromiter(array.to_pylist(), object, len(array))
    schema = base64.b64encode(pa.schema({"": array.type}).serialize()).decode()
    return make_column(cells, nulls_of(array), meta={NESTED_KEY: schema})


def _values_and_mask(array: Any) -> tuple[Array, Array]:
    kind, mask = array.type, nulls_of(array)
    if pa.types.is_dictionary(kind):
        words, unknown = _values_and_mask(array.dictionary)
        if not len(words):
            return np.zeros(len(array), words.dtype), mask
        if is_text(words):  # a long one would be repeated in every row
            words = text_array(words.tolist(), len(array))
        places = _values_and_mask(array.indices)[0]
        values = words[places]
        values[mask] = "" if is_text(words) else 0
        return values, mask | unknown[places]
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return text_array([word or "" for word in array.to_pylist()]), mask
    if pa.types.is_fixed_size_list(kind):
        present, absent = _values_and_mask(array.flatten())
        shape = (-1, kind.list_size, *present.shape[1:])
        present, absent = present.reshape(shape), absent.reshape(shape)
        return _spread(present, mask, "" if is_text(present) else 0), _spread(absent, mask, True)
    if pa.types.is_boolean(kind):
        return _values_and_mask(array.cast(pa.uint8()))[0].view(bool), mask
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _spread(np.from_dlpack(array.drop_null()), mask, 0), mask
    return array.to_numpy(zero_copy_only=False, writable=True), mask


def nulls_of(array: Any) -> Array:
    if not array.null_count:
        return np.zeros(len(array), bool)
    return np.from_dlpack(array.is_null().cast(pa.uint8())).astype(bool)


def _spread(present: Array, mask: Array, blank: Any) -> Array:
    if len(present) == len(mask):
        return present.copy()
    values = np.full((len(mask), *present.shape[1:]), blank, present.dtype)
    values[~mask] = present
    return values


def to_arrow(column: Any) -> Any:
    """Convert a plain column, whose further axes become a list."""
    values, mask = unmask(column)
    if is_text(values):
        array = strings(values.ravel().tolist())
    elif values.dtype.kind in "biuf":
        array = _numbers(values.ravel())
    else:
        schema = base64.b64decode(column.meta.get(NESTED_KEY, ""))
        kind = pa.ipc.read_schema(pa.py_buffer(schema)).types[0] if schema else None
        return pa.array(values, kind, mask=mask.copy())
    if isinstance(column, np.ma.MaskedArray) and mask.any():
        array = nulled(array, _numbers(mask.ravel()))
    if values.ndim == 1:
        return array
    return pa.FixedSizeListArray.from_arrays(array, prod(values.shape[1:]))


def nulled(array: Any, where: Any) -> Any:
    return compute.if_else(where, pa.nulls(len(array), array.type), array)


def strings(words: list[str]) -> Any:
    joined = "\0".join(words).encode() + b"\0"
    if joined.count(0) > max(len(words), 1):  # the separator is in some word
        return pa.array(words, pa.string())
    whole = _wrap(pa.binary(len(joined)), 1, joined).cast(pa.string())
    return compute.split_pattern(whole, "\0").flatten()[: len(words)]


def _numbers(values: Array) -> Any:
    if values.dtype.kind == "b":
        return _numbers(values.view(np.uint8)).cast(pa.bool_())
    return _wrap(pa.from_numpy_dtype(values.dtype), len(values), np.ascontiguousarray(values))


def _wrap(kind: Any, length: int, content: Any) -> Any:
    return pa.Array.from_buffers(kind, length, [None, pa.py_buffer(content)])
