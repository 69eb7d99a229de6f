"""Which columns hold images. It needs no code for pixels, so a catalogue loads none."""

from ...errors import ColumnError, NoInputsError
from ...plugin import Columns
from ...tables import listing


def image_columns(columns: Columns) -> dict[str, str]:
    """Name the column of each band, or under "" the one that holds them all."""
    found = {band: pixel_column(columns, f"image_{band}") for band in "gri"}
    by_band = {band: name for band, name in found.items() if name}
    mapped_bands = any(columns.is_mapped(f"image_{band}") for band in by_band)
    if (name := pixel_column(columns, "image")) and not mapped_bands:
        return {"": name}
    if not by_band:
        raise NoInputsError(
            "The table has no images. Looked for paths or arrays in image, or in image_g, "
            f"image_r and image_i. {listing(columns.table)} If yours has another name, map it, "
            "as in columns={'image': 'file'}."
        )
    return by_band


def pixel_column(columns: Columns, key: str) -> str | None:
    """Name the column that goes by ``key``, if it can hold paths or images."""
    if (name := columns.find(key)) is None:
        return None
    column = columns.table[name]
    kind = getattr(getattr(column, "dtype", None), "kind", "")
    if kind and (len(column.shape) > 2 or (len(column.shape) == 1 and kind in "OSUT")):
        return name
    if columns.is_mapped(key):
        raise ColumnError(f"The column {name!r} must hold paths or 2-D arrays to serve as {key}.")
    return None
