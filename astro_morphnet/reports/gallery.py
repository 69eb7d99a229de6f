"""Small pictures of a table's galaxies, and a gallery of them sorted by type."""

import base64
import html
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from PIL import Image

from ..arrays import Array
from ..errors import NoInputsError
from ..features.image.extractor import outlined
from ..features.image.source import OPTIONS, ImageSource
from ..io.images import Stamp
from ..plugin import Columns
from ..results.record import recorded_reading
from ..results.table import TypedTable
from .classified import is_typed
from .content import show

SIZE = 96
#: A larger table is sampled evenly along the sequence.
MOST_PICTURES = 120


def thumbnails(table: Table, rows: Sequence[int] | Array) -> list[Array | None]:
    """Give each row's galaxy, framed, as RGB bytes with the top row first; None if unusable."""
    columns, options = recorded_reading(table, OPTIONS)
    source = ImageSource(Columns(table[np.asarray(rows, int)], columns), **options)
    return source.measure(_thumbnail)[0]


def _thumbnail(stamp: Stamp) -> Array:
    stamp, outline = outlined(stamp)
    half = 1.3 * outline.radius
    box = np.round([outline.x - half, outline.y - half, outline.x + half, outline.y + half])
    skies = [np.nanquantile(band[::3, ::3], 0.3) * stamp.linear for band in stamp.pixels]
    planes = [
        Image.fromarray(np.nan_to_num(band - np.float32(sky))).crop(tuple(box.tolist()))
        for band, sky in zip(stamp.pixels, skies, strict=True)
    ]
    pixels = np.dstack([np.array(plane.resize((SIZE, SIZE))) for plane in planes[::-1]])[::-1]
    if stamp.linear:
        pixels = np.arcsinh(30 * pixels / (np.quantile(pixels, 0.999, axis=(0, 1)) + 1e-30)) * 60
    return np.broadcast_to(pixels.clip(0, 255).astype(np.uint8), (SIZE, SIZE, 3)).copy()


def gallery_html(result: Any) -> str:
    """Give a section of a page, or nothing if ``result`` is not a typed table with images."""
    if not (isinstance(result, Table) and is_typed(result)):
        return ""
    typed = TypedTable(result)
    position = np.arange(len(typed.classes)) @ typed.probabilities()
    if typed.has("t_type"):
        position = typed.numbers("t_type")
    order = np.argsort(position)[: np.isfinite(position).sum()]
    rows = order[np.linspace(0, len(order) - 1, min(len(order), MOST_PICTURES)).astype(int)]
    try:
        pictures = thumbnails(result, rows)
    except NoInputsError:
        return ""
    figures = [
        _figure(picture, _caption(typed, row))
        for row, picture in zip(rows, pictures, strict=True)
        if picture is not None
    ]
    title = f"<h2>Gallery ({len(figures)} of {len(order):,} typed galaxies, by type)</h2>"
    return "\n".join([title, *figures]) if figures else ""


def _caption(typed: TypedTable, row: int) -> list[str]:
    if not typed.has("t_type"):
        return [show(typed.column("morph_class")[row]), f"row {row}"]
    stage, t, error = (typed.column(name)[row] for name in ("hubble_type", "t_type", "t_type_err"))
    return [f"{show(stage)} {t:.1f} ± {error:.1f}", f"row {row}"]


def _figure(picture: Array, caption: list[str]) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "jpeg", quality=85)
    return (
        '<figure style="display: inline-block; margin: 2px; font-size: 11px; text-align: center">'
        f'<img alt="{html.escape(caption[0])}" style="width: {SIZE}px" '
        f'src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'
        f"<figcaption>{'<br>'.join(map(html.escape, caption))}</figcaption></figure>"
    )
