"""ECSV files."""

import re
from io import StringIO
from typing import IO, Any

from astropy.table import Table

from .content import QUOTED
from .notes import jsonable

__all__ = ["read_ecsv", "write_ecsv", "yaml_safe"]


def read_ecsv(text: str) -> Table:
    """Read ECSV text."""
    # astropy would split at a line break inside quotes too.
    records = re.findall(rf'#.*|(?:(?<![^\s,]){QUOTED}|[^"\n]+|")+', text)
    return Table.read([line.rstrip("\r") for line in records], format="ascii.ecsv", guess=False)


def write_ecsv(table: Table, file: IO[bytes]) -> None:
    """Write ECSV as UTF-8, whatever the locale."""
    buffer = StringIO()
    yaml_safe(table).write(buffer, format="ascii.ecsv")
    # astropy leaves a first cell such as #1 unquoted, which makes its row a comment.
    head, last_key, rows = buffer.getvalue().partition("\n# schema: ")
    if "\n#" in rows:
        rows = re.sub(rf"({QUOTED})|(?<=\n)#\S*", lambda cell: cell[1] or f'"{cell[0]}"', rows)
    file.write((head + last_key + rows).encode())


def yaml_safe(table: Table) -> Table:
    """Simplify, in place, the meta values that astropy's YAML cannot hold."""
    table.meta = {key: _representable(value) for key, value in table.meta.items()}
    return table


def _representable(value: Any) -> Any:
    from astropy.io.misc import yaml  # slow: it imports astropy.coordinates

    try:
        yaml.dump(value)
    except Exception:  # PyYAML's errors, or those of the value's own representer
        return jsonable(value)
    return value
