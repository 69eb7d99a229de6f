"""Teach astropy's ``Table.read`` the text exports of SkyServer and VizieR."""

import os
import re
from pathlib import Path
from typing import Any

from astropy.io import registry
from astropy.table import QTable, Table

from ..errors import ReadError
from .files import Choice, load, reported_as
from .formats import format_in
from .reading import read_content

_SKYSERVER = re.compile(rb"(\xef\xbb\xbf)?#Table1\r?\n")
#: With these, the caller has already dealt with the first line in astropy's own terms.
_LAYOUT_KEYWORDS = {"comment", "header_start", "data_start", "data_end"}
_PRIORITY = 10  # above astropy's readers, which claim a file by its name


def register_readers() -> None:
    """Let plain ``Table.read`` read SkyServer's CSV and VizieR's text export.

    The formats are named ``skyserver`` and ``vizier``. Calling this again changes nothing.
    """
    for name, identifier, reader in (
        ("skyserver", _identify_skyserver, _read_skyserver),
        ("vizier", _identify_vizier, _read_export),
    ):
        registry.register_identifier(name, Table, identifier, force=True)
        for kind in (Table, QTable):  # a subclass inherits a reader but not its priority
            registry.register_reader(name, kind, reader, force=True, priority=_PRIORITY)


def _identify_skyserver(origin: str, path: Any, file: Any, /, *_: Any, **keywords: Any) -> bool:
    return not keywords.keys() & _LAYOUT_KEYWORDS and bool(_SKYSERVER.match(_peek(origin, file)))


def _identify_vizier(origin: str, path: Any, file: Any, /, *_: Any, **keywords: Any) -> bool:
    return keywords.keys() <= {"table"} and format_in(_peek(origin, file)) == "vizier"


def _peek(origin: str, file: Any) -> bytes:
    """Give the start of a binary file that is about to be read, leaving its position alone."""
    if origin != "read":
        return b""
    try:
        position = file.tell()
        start = file.read(256)
        file.seek(position)
    except (AttributeError, OSError, ValueError):  # no file, or one that cannot be rewound
        return b""
    return start if isinstance(start, bytes) else b""


def _read_skyserver(source: Any, **keywords: Any) -> Table:
    """Read a SkyServer CSV export. Keywords are those of ``ascii.csv``."""
    if not keywords:
        return _read_export(source)
    defaults = {"comment": "#", "fill_values": [("", "0"), ("null", "0")]}
    return Table.read(source, format="ascii.csv", **defaults | keywords)


def _read_export(source: Any, table: Choice = None) -> Table:
    """Read a text export. ``table`` picks one of several by position or name."""
    is_path = isinstance(source, str | os.PathLike)
    with reported_as(ReadError, f"read {source if is_path else getattr(source, 'name', 'it')}"):
        return read_content(load(Path(source)) if is_path else source.read(), "export.csv", table)
