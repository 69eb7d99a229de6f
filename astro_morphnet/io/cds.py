"""CDS catalogues: fixed-width data files that a ReadMe describes."""

import re
import warnings
from fnmatch import fnmatch
from pathlib import Path

from astropy.io import ascii as astropy_ascii
from astropy.table import Table

from ..errors import MorphnetWarning
from .choice import Choice, choose_table
from .columns import mask_blank_text
from .content import as_text, load

__all__ = ["is_cds", "read_cds"]

_README = "ReadMe"
_DESCRIPTION = re.compile(r"^Byte-by-byte Description of file: (.+)$", re.MULTILINE | re.IGNORECASE)


def is_cds(path: Path) -> bool:
    """Tell whether `path` is a ReadMe, its folder or a ``.dat`` file that it describes."""
    if path.is_dir() or path.name == _README:
        return _readme_of(path).is_file()
    return ".dat" in path.suffixes and path in _data_files(_readme_of(path))


def read_cds(path: Path, choice: Choice) -> Table:
    """Read the named data file, or one of those present beside the ReadMe."""
    readme = _readme_of(path)
    files = _data_files(readme)
    if not files:
        raise ValueError("no data file that the ReadMe describes is beside it. Download one")
    if path in files:
        files = [path]
    data = files[choose_table([file.name for file in files], choice)]
    description = as_text(load(readme))
    reader = astropy_ascii.get_reader(astropy_ascii.Cds, readme=description.splitlines())
    reader.data.table_name = data.name.removesuffix(".gz")
    table = reader.read(as_text(load(data)).splitlines())
    mask_blank_text(table)

    summary = rf"^{re.escape(reader.data.table_name)} +\d+ +(\d+)"
    if (records := re.search(summary, description, re.MULTILINE)) and int(records[1]) != len(table):
        warnings.warn(
            f"{data} has {len(table)} rows, but its ReadMe lists {records[1]}. "
            "Fetch it again if it was cut short.",
            MorphnetWarning,
            stacklevel=2,
        )
    return table


def _readme_of(path: Path) -> Path:
    return (path if path.is_dir() else path.parent) / _README


def _data_files(readme: Path) -> list[Path]:
    if not readme.is_file():
        return []
    patterns = " ".join(_DESCRIPTION.findall(as_text(load(readme)))).replace(",", " ").split()
    return [
        file
        for file in sorted(readme.parent.iterdir())
        if any(fnmatch(file.name.removesuffix(".gz"), pattern) for pattern in patterns)
    ]
