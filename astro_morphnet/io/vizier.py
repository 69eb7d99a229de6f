"""VizieR's text export: for each table, comments, names, units, dashes and rows."""

import re

from astropy.table import Table

from .choice import Choice, choose_table
from .columns import parse_unit

__all__ = ["is_vizier", "read_vizier"]

_BANNER = re.compile(rb"(?<![^\r\n])#\s+VizieR Astronomical Server")
_HEAD = re.compile(
    r"^(?P<names>[^#\n].*)\n(?P<units>.*)\n-+(?:(?P<delimiter>[|;\t])[-|;\t]+)?$", re.MULTILINE
)
_COLUMN = re.compile(r"^#Column\t(.*?)\t\((.*?)\)\t([^\t\n]*)", re.MULTILINE)


def is_vizier(start: bytes) -> bool:
    """Tell an export by the banner in its first lines."""
    return bool(_BANNER.search(start[:256]))


def read_vizier(text: str, choice: Choice) -> Table:
    """Read one table with its units and descriptions."""
    from .rows import Rows, parse_rows  # Table.read's identifier must not load Arrow

    blocks = re.split(r"^#Table\b", re.sub("\r\n?", "\n", text), flags=re.MULTILINE)
    heads = [head for block in blocks if (head := _HEAD.search(block))]
    if not heads:
        raise ValueError("it lacks VizieR's lines of names, units and dashes. Export it again")
    head = heads[choose_table([_table_name(head.string) for head in heads], choice)]
    delimiter = head["delimiter"] or "\t"
    names = [name.strip() for name in head["names"].split(delimiter)]
    declared = _COLUMN.findall(head.string)
    body = head.string[head.end() :].partition("\n#")[0]

    text_columns = {name for name, form, _ in declared if form.lower().startswith("a")}
    table = parse_rows(Rows(body.encode(), names, delimiter, quoted=False), text_columns)
    descriptions = {name: description for name, _, description in declared}
    for column, unit in zip(table.itercols(), head["units"].split(delimiter), strict=False):
        column.description = descriptions.get(column.name)
        # Quoted "units" such as "h:m:s" describe a notation.
        if unit.strip() and '"' not in unit:
            column.unit = parse_unit(unit.strip(), "cds")
    return table


def _table_name(block: str) -> str:
    name = re.search(r"^#Name: *(\S+)", block, re.MULTILINE)
    return name[1] if name else ""
