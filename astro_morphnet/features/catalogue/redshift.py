"""Which column is the redshift, and its values whether or not they are velocities."""

import astropy.units as u

from ...arrays import Array
from ...errors import ColumnError
from ...plugin import Columns
from . import names
from .sdss import SDSS

KM_PER_S_OF_LIGHT = 299792.458
_Z_BAND = {
    pattern.format("z")
    for patterns in (names.PLAIN, *(magnitudes.names for magnitudes in SDSS.magnitudes))
    for pattern in patterns
}


def as_redshift(columns: Columns, name: str, values: Array, *, velocity: bool) -> Array:
    """Convert a column's values by its unit or, if it has none, from km/s if it is a velocity."""
    unit = columns.unit(name)
    if unit is None or str(unit) == "redshift":  # astropy.cosmology's unit
        return values / KM_PER_S_OF_LIGHT if velocity else values
    if not unit.is_equivalent(u.km / u.s):
        raise ColumnError(
            f"The column {name!r} should be a redshift, but its unit is '{unit}'. "
            "Convert it, or rename it if it means something else."
        )
    return values * (float(unit.to(u.km / u.s)) / KM_PER_S_OF_LIGHT)


def is_coordinate(columns: Columns, alias: str) -> bool:
    """Beside x and y, a z is a coordinate; SDSS's cx, cy and cz are a unit vector."""
    if alias not in ("z", "cz") or columns.is_mapped(alias):
        return False
    return columns.has(f"{alias[:-1]}x") & columns.has(f"{alias[:-1]}y")


def is_z_a_band(columns: Columns, *, redshift_known: bool) -> bool:
    """Decide by the other columns' names whether ``z`` is a magnitude or the redshift."""
    if columns.is_mapped("z") or (name := columns.find("z")) is None:
        return True
    unit = columns.unit(name)
    if unit is not None:
        return not unit.is_equivalent("km/s")
    plain = [band for band in "ugri" if columns.has(band) or band in columns.mapped]
    band_named = any(key in _Z_BAND or key.endswith(".z") for key in columns.mapped)
    johnson = columns.has("b") and columns.has("v") and "g" not in plain
    if not plain or band_named or johnson or columns.has("mag_z", "zmag", "z_mag"):
        return False
    if redshift_known:
        return True
    # SkyServer calls a redshift's error zErr, and a second z column comes back as z1 or z_1.
    if {"g", "r", "i"} <= set(plain) and not columns.has("zerr", "zwarning", "z1", "z_1"):
        return True
    raise ColumnError(
        f"The column {name!r} could be the redshift or the z magnitude. Say which with "
        f"columns={{'redshift': {name!r}}} or columns={{'mag_z': {name!r}}}."
    )
