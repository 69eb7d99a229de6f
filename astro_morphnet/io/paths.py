"""The columns in which a table names images and spectra."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
from astropy.table import Table

from ..tables import fold_name
from .columns import is_text, real_columns, text_array, with_values
from .files import URL
from .images import COMPANION_COLUMN, IMAGE_COLUMN, IMAGE_NAME


def mapped_paths(columns: Mapping[str, str] | None) -> list[str]:
    """Name the user's columns that a ``columns`` argument says hold paths."""
    pairs = columns.items() if isinstance(columns, Mapping) else ()
    return [str(name) for key, name in pairs if _is_main(str(key)) or _is_companion(str(key))]


def anchor_paths(table: Table, folder: Path, others: Collection[str] = ()) -> Table:
    """Make relative paths absolute, in place. ``others`` names further columns of paths."""
    for name, is_sure in list(_path_columns(table, others)):
        paths = [
            os.path.join(folder, path)  # noqa: PTH118
            if path
            and path[0] != "~"
            and not URL.match(path)
            and (is_sure or IMAGE_NAME.search(path))
            else path
            for path in np.asarray(table[name]).astype(object).tolist()
        ]
        table[name] = with_values(table[name], text_array(paths))
    return table


def named_files(table: Table, others: Collection[str] = ()) -> list[str]:
    """List the files that a table names, each once."""
    cells = (np.asarray(table[name]).tolist() for name, _ in _path_columns(table, others))
    return list(dict.fromkeys(os.path.expanduser(path) for each in cells for path in each if path))  # noqa: PTH111


def _path_columns(table: Table, others: Collection[str]) -> Iterator[tuple[str, bool]]:
    """Give each name, and whether it is sure: a catalogue may have a "mask" of other words."""
    mapped = set(map(fold_name, others))
    for column in real_columns(table):
        is_sure = _is_main(column.name) or fold_name(column.name) in mapped
        # Without rows, no cell shows that a column is text.
        holds_text = is_text(column) or (is_sure and not len(column))
        if (is_sure or _is_companion(column.name)) and holds_text and column.ndim == 1:
            yield column.name, is_sure


def _is_main(name: str) -> bool:
    return name.lower() == "spectrum" or bool(IMAGE_COLUMN.fullmatch(name.lower()))


def _is_companion(name: str) -> bool:
    return bool(COMPANION_COLUMN.fullmatch(name.lower()))
