"""VizieR's text export: for each table, comments, names, units, dashes and rows."""

import re

from astropy.table import Table

from .columns import parse_unit
from .delimited import read_rows
from .files import Choice, choose_table, file_text
from .text_header import Header, quoted

_HEAD = re.compile(
    r"^(?P<names>[^#\n].*)\n(?P<units>.*)\n-+(?:(?P<delimiter>[|;\t])[-|;\t]+)?$", re.MULTILINE
)
_COLUMN = re.compile(r"^#Column\t(.*?)\t\((.*?)\)\t([^\t\n]*)", re.MULTILINE)


def read_vizier(content: bytes, choice: Choice) -> Table:
    """Read one table with its units and descriptions."""
    blocks = re.split(r"^#Table\b", re.sub("\r\n?", "\n", file_text(content)), flags=re.MULTILINE)
    heads = [head for block in blocks if (head := _HEAD.search(block))]
    if not heads:
        raise ValueError("it lacks VizieR's lines of names, units and dashes. Export it again")
    titles = ["".join(re.findall(r"(?m)^#Name: *(\S+)", head.string)[:1]) for head in heads]
    head = heads[choose_table(titles, choice)]
    delimiter = head["delimiter"] or "\t"
    names = [name.strip() for name in head["names"].split(delimiter)]
    declared = _COLUMN.findall(head.string)
    body = head.string[head.end() :].partition("\n#")[0]
    # VizieR quotes no cells, so a quote in one is only a mark.
    if '"' in body:
        body = re.sub(rf'[^{delimiter}\n]*"[^{delimiter}\n]*', lambda cell: quoted(cell[0]), body)

    text_columns = {name for name, form, _ in declared if form.lower().startswith("a")}
    table = read_rows(body.encode(), Header(names, delimiter), text_columns)
    descriptions = {name: description for name, _, description in declared}
    for column, unit in zip(table.itercols(), head["units"].split(delimiter), strict=False):
        column.description = descriptions.get(column.name)
        # Quoted "units" such as "h:m:s" describe a notation.
        if unit.strip() and '"' not in unit:
            column.unit = parse_unit(unit.strip(), "cds")
    return table
