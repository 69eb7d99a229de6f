"""VOTables."""

from io import BytesIO
from typing import IO, Any
from xml.parsers import expat

import numpy as np
from astropy.io import votable
from astropy.table import Table

from .choice import Choice, choose_table
from .columns import (
    flatten_mixins,
    mask_blank_text,
    mask_of,
    plain_table,
    unique_names,
    with_values,
)
from .notes import NOTES_KEY, Notes, restore

__all__ = ["read_votable", "write_votable"]

#: Stand-ins for the types that VOTable lacks.
_WIDER = {"int8": "int16", "uint16": "int32", "uint32": "int64"}


def read_votable(content: bytes, choice: Choice) -> Table:
    """Read one TABLE element."""
    _check_xml(content)
    document = votable.parse(BytesIO(content), verify="ignore")
    elements = list(document.iter_tables())
    element = elements[choose_table([each.name or each.ID or "" for each in elements], choice)]
    table = plain_table(element.to_table())
    names = unique_names(field.name for field in element.fields)
    table = Table(list(table.itercols()), names=names, meta=table.meta, copy=False)
    mask_blank_text(table)
    for info in element.infos:
        if info.name == NOTES_KEY:
            restore(table, info.value)
    return table


def _check_xml(content: bytes) -> None:
    """Refuse what astropy would download, or read in part."""

    def check(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("STREAM") and any(key.endswith("href") for key in attributes):
            raise ValueError("its rows are kept elsewhere. Save a VOTable that includes them")

    parser = expat.ParserCreate()
    parser.StartElementHandler = check
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise ValueError(f"its XML is damaged or cut short ({error}). Fetch it again") from error


def write_votable(table: Table, file: IO[bytes]) -> None:
    """Write one TABLE element, with notes in an INFO element."""
    table = flatten_mixins(table)
    notes = Notes()
    notes.meta, table.meta = table.meta, {}
    for name in table.colnames:
        table[name] = _storable(notes.move_shape(table[name]), notes)
        notes.move_unit(table[name], "vounit")
        if table[name].description:  # the XML writer rewraps it
            notes.add(name, description=table[name].description)
    document = votable.from_table(table)
    element = document.get_first_table()
    for field, column in zip(element.fields, table.itercols(), strict=True):
        if column.dtype.kind == "b":  # astropy's choice, "bit", has no null
            field.datatype = "boolean"
            field.converter = votable.converters.get_converter(field)
        elif column.dtype.kind in "iu" and column.ndim > 1 and mask_of(column).any():
            field.values.null = _unused_value(column)  # an element cannot be left blank
            field.converter = votable.converters.get_converter(field)
    if text := notes.dump():
        element.infos.append(votable.tree.Info(name=NOTES_KEY, value=text))
    # Not to_xml: its C writer overruns a buffer by a byte and corrupts the heap (astropy 8.0).
    votable.writeto(document, file)


def _storable(column: Any, notes: Notes) -> Any:
    values = np.asarray(column)
    if values.dtype.kind == "U" and values.ndim > 1:
        raise ValueError(f"column {column.name!r} holds arrays of text. Use FITS or ECSV")
    if values.dtype == np.uint64:
        stored = "int64" if values.max(initial=0) < 2**63 else "U20"
    else:
        stored = _WIDER.get(values.dtype.name, "")
    if stored:
        notes.add(column.name, dtype=values.dtype.name)
    column = with_values(column, values.astype(stored) if stored else values)
    column.format = None  # astropy would round the values to it
    # The datatype that a column was once read with may no longer fit it.
    column.meta = {key: column.meta[key] for key in ("ucd", "utype") if key in column.meta}
    return column


def _unused_value(column: Any) -> int:
    used = set(column.compressed().tolist())
    limits = np.iinfo(column.dtype)
    for value in range(limits.min, limits.max + 1):
        if value not in used:
            return value
    raise ValueError(f"column {column.name!r} leaves no value to mark blanks. Use FITS or ECSV")
