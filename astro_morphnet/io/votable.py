"""VOTables."""

import base64
import math
import re
from collections import Counter
from io import BytesIO
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
from astropy.io import votable
from astropy.table import Table

from .columns import (
    flatten_mixins,
    is_text,
    mask_of,
    plain_table,
    table_of,
    unique_names,
    with_values,
)
from .files import Choice, choose_table, quietly
from .limits import check_columns, check_repeats, check_unpacked
from .metadata import NOTES_KEY, Notes, restore

#: Stand-ins for the types that VOTable lacks.
_WIDER = {"int8": "int16", "uint16": "int32", "uint32": "int64"}
#: Bits in a binary stream, if not 8.
_BITS = {"bit": 1, "unicodeChar": 16, "short": 16, "int": 32, "float": 32, "long": 64}
_BITS |= {"double": 64, "floatComplex": 64, "doubleComplex": 128}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_votable(content: bytes, choice: Choice) -> Table:
    """Read one TABLE element."""
    elements = list(parse_votable(content).iter_tables())
    names = [each.name or each.ID or "" for each in elements]
    return votable_table(elements[choose_table(names, choice)])


def parse_votable(content: bytes) -> Any:
    """Give astropy's tree, refusing what astropy would download, misread or read in part."""
    # astropy pads every cell to the declared width.
    star = rb"\*" if re.search(rb"<(\w+:)?BINARY", content) else rb"\*?"
    wide = rb"""arraysize=["']\d{3,}%s["']""" % star
    text_field = rb"""<(\w+:)?FIELD\b[^>]*datatype=["'](char|unicodeChar)[^>]*"""
    content = re.sub(text_field, lambda field: re.sub(wide, b'arraysize="*"', field[0]), content)
    try:
        _check_xml(content)
    except ElementTree.ParseError as error:
        raise ValueError(f"its XML is damaged or cut short ({error}). Fetch it again") from error
    with quietly():
        return votable.parse(BytesIO(content), verify="ignore")


def votable_table(element: Any) -> Table:
    """Convert one of the tree's tables."""
    with quietly():
        table = plain_table(element.to_table())
    columns = {}
    names = unique_names(field.name for field in element.fields)
    for name, column in zip(names, table.itercols(), strict=True):
        values = np.asarray(column)
        blank = mask_of(column) | (values == "" if is_text(values) else False)
        columns[name] = with_values(column, values, blank)
    notes = next((info.value for info in element.infos if info.name == NOTES_KEY), "")
    return restore(table_of(columns, table.meta), notes)


def _check_xml(content: bytes) -> None:
    """See that each table's rows are in the file, and fit its FIELDs."""
    fields, lengths = [], Counter[int]()
    for _, element in ElementTree.iterparse(BytesIO(content)):
        tag = element.tag.rpartition("}")[2]
        if tag == "FIELD":
            fields.append(element)
            check_columns(len(fields))
        elif tag == "TR":
            lengths[len(element)] += 1
            element.clear()
        elif tag == "STREAM" and any(key.endswith("href") for key in element.attrib):
            raise ValueError("its rows are kept elsewhere. Save a VOTable that includes them")
        elif tag in ("BINARY", "BINARY2") and fields:
            _check_stream(base64.b64decode("".join(element.itertext())), fields, tag == "BINARY2")
        elif tag == "TABLE":
            if fields and (wrong := lengths.keys() - {len(fields)}):
                raise ValueError(
                    f"a row has {min(wrong)} values for {len(fields)} columns. Mend it"
                )
            check_repeats(field.get("ID") or field.get("name", "") for field in fields)
            rows = max(lengths.total(), int(element.get("nrows") or 1))
            check_unpacked(rows * sum(_size(field)[0] for field in fields) / 8, len(content))
            fields, lengths = [], Counter()


def _size(field: ElementTree.Element) -> tuple[int, bool]:
    """Give a field's bits, and whether a count in each row multiplies them."""
    *fixed, last = field.get("arraysize", "1").split("x")
    count = math.prod(map(int, fixed)) * (1 if "*" in last else int(last or 1))
    return _BITS.get(field.get("datatype", ""), 8) * count, "*" in last


def _check_stream(stream: bytes, fields: list[ElementTree.Element], has_flags: bool) -> None:
    """astropy would read shifted values, and drop the bytes that are left over."""
    sizes, at, before = [(len(fields) * has_flags, False), *map(_size, fields)], 0, -1
    while before < at < len(stream):
        before = at
        for bits, is_counted in sizes:
            count = int.from_bytes(stream[at : at + 4]) if is_counted else 1
            at += 4 * is_counted + math.ceil(count * bits / 8)
    if at != len(stream):
        raise ValueError("its binary rows do not fit its FIELDs. Fetch it again, as TABLEDATA")


def write_votable(table: Table, file: IO[bytes]) -> None:
    """Write one TABLE element, with notes in an INFO element."""
    notes, columns = Notes(), {}
    notes.meta = dict(table.meta)
    for name, column in flatten_mixins(table).columns.items():
        columns[name] = _storable(notes.move_shape(column), notes)
        notes.move_unit(columns[name], "vounit")
        if column.description:  # the XML writer rewraps it
            notes.add(name, description=column.description)
            columns[name].description = _NOT_XML.sub(" ", column.description)
    table = table_of(columns)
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
    if is_text(values) and values.ndim > 1:
        raise ValueError(f"column {column.name!r} holds arrays of text. Use FITS or ECSV")
    if _NOT_XML.search("".join([column.name, *(values.tolist() if is_text(values) else ())])):
        raise ValueError(
            f"column {column.name!r} has a control character, which XML cannot hold. "
            "Use FITS, ECSV or Parquet"
        )
    if values.dtype.kind == "O" and any(isinstance(cell, dict | list) for cell in values):
        raise ValueError(f"column {column.name!r} holds nested values. Use Parquet or ECSV")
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
