"""Small pictures of a table's galaxies, and a gallery of them sorted by type."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table

from ..arrays import Array
from ..errors import NoInputsError
from ..plugin import Columns
from ..reports.panel import Panel, Subject
from ..results.record import recorded_reading
from ..results.table import TypedTable

if TYPE_CHECKING:
    from ..io.images import Stamp

SIZE = 96
# From the centre of a picture to its edge, in outlines.
_REACH = 1.3
#: A larger table is sampled evenly along the sequence.
MOST_PICTURES = 120


def thumbnails(
    table: Table, rows: Sequence[int] | Array, *, marked: bool = False
) -> list[Array | None]:
    """Give each row's galaxy, framed, as RGB bytes with the top row first; None if unusable.

    ``marked`` draws a dashed circle of ``morph_radius`` about ``morph_x`` and ``morph_y``.
    """
    from ..features.image.source import OPTIONS, ImageSource

    columns, options = recorded_reading(table, OPTIONS)
    source = ImageSource(Columns(table[np.asarray(rows, int)], columns), **options)
    return source.measure(partial(_thumbnail, marked=marked))[0]


def _thumbnail(stamp: Stamp, marked: bool) -> Array:
    from PIL import Image

    from ..features.cutout.view import bounded
    from ..features.image.extractor import outlined

    stamp, outline = outlined(stamp)
    half = _REACH * bounded(outline, stamp).radius
    box = np.round([outline.x - half, outline.y - half, outline.x + half, outline.y + half])
    skies = [np.nanquantile(band[::3, ::3], 0.3) * stamp.linear for band in stamp.pixels]
    planes = [
        Image.fromarray(np.nan_to_num(band - np.float32(sky))).crop(tuple(box.tolist()))
        for band, sky in zip(stamp.pixels, skies, strict=True)
    ]
    pixels = np.dstack([np.array(plane.resize((SIZE, SIZE))) for plane in planes[::-1]])[::-1]
    if stamp.linear:
        pixels = np.arcsinh(30 * pixels / (np.quantile(pixels, 0.999, axis=(0, 1)) + 1e-30)) * 60
    tile = np.broadcast_to(pixels.clip(0, 255).astype(np.uint8), (SIZE, SIZE, 3)).copy()
    if marked:
        angles = np.radians([angle for angle in range(360) if angle % 15 < 6])
        y, x = SIZE / 2 * (1 + np.array([np.sin(angles), np.cos(angles)]) / _REACH)
        tile[y.astype(int), x.astype(int)] = (60, 200, 120)
    return tile


class GalleryPanel(Panel):
    """A typed table's images, in order of type."""

    def pictures(self, subject: Subject) -> dict[str, list[tuple[Array, list[str]]]]:
        if not (typed := subject.typed):
            return {}
        position = np.arange(len(typed.classes)) @ typed.probabilities()
        if typed.has("t_type"):
            position = typed.numbers("t_type")
        order = np.argsort(position)[: np.isfinite(position).sum()]
        rows = order[np.linspace(0, len(order) - 1, min(len(order), MOST_PICTURES)).astype(int)]
        try:
            pictures = thumbnails(subject.table, rows, marked=typed.has("morph_radius"))
        except NoInputsError:
            return {}
        found = zip(rows, pictures, strict=True)
        shown = [(picture, _caption(typed, row)) for row, picture in found if picture is not None]
        title = f"Gallery ({len(shown)} of {len(order):,} typed galaxies, by type)"
        return {title: shown} if shown else {}


GALLERY = GalleryPanel()


def _caption(typed: TypedTable, row: int) -> list[str]:
    if not typed.has("t_type"):
        return [str(typed.column("morph_class")[row]), f"row {row}"]
    code = "morph_code" if typed.has("morph_code") else "hubble_type"
    stage, t, error = (typed.column(name)[row] for name in (code, "t_type", "t_type_err"))
    return [f"{stage} {t:.1f} ± {error:.1f}", f"row {row}"]
