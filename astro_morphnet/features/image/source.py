"""A table's images, one stamp at a time."""

import functools
import os
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

import numpy as np
from astropy import units

from ...arrays import Array
from ...errors import OptionError
from ...io.images import BadImage, Request, Stamp, StampLoader
from ...io.images.bands import parse_bands
from ...io.images.files import IMAGE_NAME
from ...io.images.stamp import MAX_SIDE
from ...plugin import Columns, Positions
from ...tables import BLANKS
from .columns import image_columns, pixel_column

__all__ = ["OPTIONS", "ImageSource"]

OPTIONS = ("bands", "hdu", "pixel_scale", "size")
_MOST_NOTES = 3

Result = TypeVar("Result")


class ImageSource:
    """The images that a table holds or names.

    Parameters
    ----------
    bands
        Which planes to use, or what they are: names such as ``"grz"``, or positions from 0.
    hdu
        The position or name of the FITS HDU to read.
    pixel_scale
        Arcseconds per pixel, in place of any column or header.
    size
        The side in pixels of the stamp to cut. By default it suits each galaxy.

    Attributes
    ----------
    sources
        The columns that hold the images, and their masks, weights and PSFs.
    """

    def __init__(
        self,
        columns: Columns,
        *,
        bands: Any = None,
        hdu: int | str | None = None,
        pixel_scale: Any = None,
        size: Any = None,
    ) -> None:
        self._columns = columns
        self._images = image_columns(columns)
        found = {key: pixel_column(columns, key) for key in ("mask", "weight", "psf")}
        self._companions = {key: name for key, name in found.items() if name}
        self.sources = (*self._images.values(), *self._companions.values())
        self._positions, self._pixels = Positions(columns), _pixels(columns)
        self._scales = _scales(columns, pixel_scale)
        if size is not None and not (str(size).isdecimal() and 8 <= int(size) <= MAX_SIDE):
            raise OptionError(f"size must be 8 to {MAX_SIDE} whole pixels, not {size!r}.")
        self._loader = StampLoader(parse_bands(bands), hdu, size and int(size))

    def measure(
        self, function: Callable[[Stamp], Result]
    ) -> tuple[list[Result | None], Array, list[str]]:
        """Call ``function`` on each row's stamp.

        Returns
        -------
        results
            What it gave, or None where it or the loading raised `BadImage`.
        flags
            The flag of each such row.
        notes
            The first few reasons.
        """
        rows = range(len(self._columns))
        results: list[Result | None] = [None for _ in rows]
        flags, notes = np.zeros(len(rows), np.int32), list[str]()
        paths = [self._path(row) for row in rows]
        with closing(self._loader):
            for row in sorted(rows, key=paths.__getitem__):  # so that a frame is opened once
                try:
                    results[row] = function(self._loader.load(self._request(row)))
                except BadImage as bad:
                    flags[row] = bad.flag
                    note = f"Cannot use {paths[row] or 'an image'}: {bad.reason}."
                    if len(notes) < _MOST_NOTES and note not in notes:
                        notes.append(note)
        return results, flags, notes

    def _request(self, row: int) -> Request:
        images = {band: self._cell(name, row) for band, name in self._images.items()}
        companions = {key: self._cell(name, row) for key, name in self._companions.items()}
        scale = float(self._scales[row])
        return Request(
            {band: cell for band, cell in images.items() if cell is not None},
            sky=functools.partial(self._positions.at, row) if self._positions.found else None,
            pixel=None if self._pixels is None else tuple(self._pixels[row].tolist()),
            scale=scale if scale > 0 else None,
            # A catalogue may have a column "mask" of other words.
            **{
                k: c
                for k, c in companions.items()
                if not isinstance(c, str) or IMAGE_NAME.search(c)
            },
        )

    def _path(self, row: int) -> str:
        cells = (self._cell(name, row) for name in self._images.values())
        return ", ".join(cell for cell in cells if isinstance(cell, str))

    def _cell(self, name: str, row: int) -> Any:
        """Give a path as text, an array, or None if the cell is blank."""
        cell = self._columns.table[name][row]
        if isinstance(cell, str | bytes | os.PathLike):
            text = os.fsdecode(cell).strip()
            return None if text.lower() in BLANKS else text
        return None if cell is np.ma.masked or np.isscalar(cell) else cell


def _pixels(columns: Columns) -> Array | None:
    """Give each row's (x, y). Columns that merely have those names may count in another image."""
    mapped = [columns.mapped[axis] for axis in "xy" if columns.is_mapped(axis)]
    if len(mapped) == 1:
        raise OptionError("columns must name both x and y, or neither.")
    return np.transpose([columns.numbers(name, dtype=float) for name in mapped]) if mapped else None


def _scales(columns: Columns, option: Any) -> Array:
    """Give each row's arcseconds per pixel, or NaN."""
    name = columns.find("pixel_scale") or columns.find("arcsec_per_px")
    if option is None and name is None:
        return np.full(len(columns), np.nan)
    try:
        if option is None and name:
            return columns.numbers(name, dtype=float) * _arcsec(columns.unit(name))
        given = units.Quantity(option)
        if 0 < (scale := float(given.value) * _arcsec(given.unit)) < np.inf:
            return np.full(len(columns), scale)
    except (TypeError, ValueError):
        pass
    what = f"the column {name!r}" if option is None else repr(option)
    raise OptionError(f"pixel_scale must be a positive angle per pixel, which {what} is not.")


def _arcsec(unit: Any) -> float:
    if unit is None or unit == units.one:
        return 1.0
    return float(unit.to("arcsec" if unit.is_equivalent("arcsec") else "arcsec/pix"))
