"""ECSV files."""

from io import StringIO
from typing import IO, Any

from astropy.io.misc import yaml
from astropy.table import Table

from .notes import jsonable

__all__ = ["read_ecsv", "write_ecsv", "yaml_safe"]


def read_ecsv(text: str) -> Table:
    """Read ECSV text."""
    return Table.read(text.replace("\r\n", "\n").split("\n"), format="ascii.ecsv", guess=False)


def write_ecsv(table: Table, file: IO[bytes]) -> None:
    """Write ECSV as UTF-8, whatever the locale."""
    text = StringIO()
    yaml_safe(table).write(text, format="ascii.ecsv")
    file.write(text.getvalue().encode())


def yaml_safe(table: Table) -> Table:
    """Simplify, in place, the meta values that astropy's YAML cannot hold."""
    table.meta = {key: _representable(value) for key, value in table.meta.items()}
    return table


def _representable(value: Any) -> Any:
    from yaml import YAMLError  # type: ignore[import-untyped,unused-ignore]

    try:
        yaml.dump(value)
    except YAMLError:
        return jsonable(value)
    return value
