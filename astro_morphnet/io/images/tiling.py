"""A frame in overlapping tiles, so that one of any size is read in little memory."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...flags import Flag
from .loading import Request, StampLoader
from .plane import Plane, Window
from .stamp import BadImage, Stamp

__all__ = ["Tile", "tiles"]

#: The longest side of a tile's own part, and how far a tile reaches beyond that.
CORE, MARGIN = 2600, 256


class Tile(NamedTuple):
    """``core`` is the part of the chip's ``plane`` that belongs to no other tile."""

    hdu: int
    plane: Plane
    core: Window
    stamp: Stamp

    def owns(self, x: Array, y: Array) -> Array:
        rows, columns = self.core
        x, y = x + 0.5, y + 0.5
        return (rows.start <= y) & (y < rows.stop) & (columns.start <= x) & (x < columns.stop)


def tiles(loader: StampLoader, request: Request) -> Iterator[Tile]:
    """Go through the chip that a row names, or else all of them, leaving out blank tiles."""
    request = replace(request, sky=None, pixel=(0, 0), pixel_is_mapped=True)
    for hdu, plane in loader.chips(request).items():
        for core in itertools.product(*map(_parts, plane.shape)):
            rows, columns = (
                slice(max(side.start - MARGIN, 0), side.stop + MARGIN) for side in core
            )
            try:
                stamp = loader.load(replace(request, chip=hdu), (rows, columns))
            except BadImage as bad:
                if bad.flag != Flag.BLANK:
                    raise
            else:
                yield Tile(hdu, plane, (core[0], core[1]), stamp)


def _parts(length: int) -> list[slice]:
    edges = np.linspace(0, length, math.ceil(length / CORE) + 1).astype(int).tolist()
    return list(itertools.starmap(slice, itertools.pairwise(edges)))
