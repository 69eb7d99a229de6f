"""One table from many files."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from astropy.table import Column, Table, vstack

from ..errors import ReadError
from .images.files import IMAGE_NAME
from .images.recognition import is_image_file
from .spectra import spectrum_rows

__all__ = ["object_rows", "read_files", "read_folder", "stack_tables"]

_TEXT_NAME = re.compile(r"\.(ecsv|csv|txt|dat)(\.gz)?$", re.IGNORECASE)


def object_rows(path: Path) -> Table | None:
    """Give the rows for a file of spectra or an image, or None for any other file."""
    if not path.is_file():
        return None
    rows = spectrum_rows(path)  # first, since some spectra are small images
    return _named("image", path) if rows is None and is_image_file(path) else rows


def read_folder(folder: Path, read_table: Callable[[Path], Table]) -> Table:
    """Read a folder's images or spectra in order of name, passing over tables and other files."""
    found: list[Table | Path] = []
    for path in sorted(folder.iterdir()):
        may_be_image = IMAGE_NAME.search(path.name)
        if path.name.startswith(".") or not (may_be_image or _TEXT_NAME.search(path.name)):
            continue
        if (rows := object_rows(path)) is not None:
            found.append(rows)
        elif may_be_image and isinstance(_attempt(read_table, path), ReadError):
            found.append(path)
    if not any(isinstance(item, Table) for item in found):
        raise ValueError("it is a directory with no images or spectra. Name a file")
    return _stack_objects(found)


def read_files(paths: Sequence[Path], read_table: Callable[[Path], Table], any_kind: bool) -> Table:
    """Stack tables, or give the rows of images or spectra, among which a damaged file has one."""
    if not paths:
        raise ValueError("the list is empty. Check the names or the pattern")
    objects = [object_rows(path) if any_kind else None for path in paths]
    if all(rows is None for rows in objects):
        return stack_tables([read_table(path) for path in paths])
    for path, rows in zip(paths, objects, strict=True):
        # Text that is no image may still pass for a table with no rows.
        table = _attempt(read_table, path) if rows is None else None
        if isinstance(table, Table) and len(table):
            raise ValueError(f"{path} is a table among images or spectra. Leave it out")
    return _stack_objects(
        [p if rows is None else rows for p, rows in zip(paths, objects, strict=True)]
    )


def _attempt(read_table: Callable[[Path], Table], path: Path) -> Table | ReadError:
    try:
        return read_table(path)
    except ReadError as error:
        return error


def _named(column: str, *paths: Path) -> Table:
    return Table({column: np.array([str(path) for path in paths])}, copy=False)


def _stack_objects(found: list[Table | Path]) -> Table:
    """Each path is a file that could not be read, taken to be of the same kind as the rest."""
    kinds = {item.colnames[0] for item in found if isinstance(item, Table)}
    if len(kinds) > 1:
        raise ValueError("it mixes images with spectra. Give one kind at a time")
    if kinds == {"image"}:
        return _named(
            "image", *(item if isinstance(item, Path) else item["image"][0] for item in found)
        )
    return stack_tables(
        [_named("spectrum", item) if isinstance(item, Path) else item for item in found]
    )


def stack_tables(tables: list[Table]) -> Table:
    stacked = vstack(tables, metadata_conflicts="silent")
    for table in tables:
        for name, column in table.columns.items():
            if getattr(column, "unit", None) not in (None, getattr(stacked[name], "unit", None)):
                raise ValueError(f"the column {name!r} has different units in them. Convert it")
            becomes_float = (
                isinstance(column, Column)
                and column.dtype.kind in "iu"
                and stacked[name].dtype.kind == "f"
            )
            if becomes_float and (np.abs(np.ma.filled(column, 0)) > 2**53).any():
                raise ValueError(
                    f"the column {name!r} has different types in them, and would lose digits. "
                    "Give it one type"
                )
    return stacked
