"""Reading every quantity that a table has."""

from ...errors import ColumnError
from ...flags import Flag
from ...plugin import Columns
from . import names
from .photometry import read_photometry
from .reader import Quantities, Reader, Source


def read_quantities(
    columns: Columns, *, photometry: str | None = None, dereddened: bool | None = None
) -> Quantities:
    reader = Reader(columns)
    redshift = reader.locate(names.REDSHIFT, "r")
    velocity = reader.locate(names.VELOCITY, "r")
    photometric = reader.locate(names.PHOTOMETRIC_REDSHIFT, "r")
    z_is_band = _z_is_band(columns, redshift_known=bool(redshift or velocity))
    found = read_photometry(
        reader, z_is_band=z_is_band, photometry=photometry, dereddened=dereddened
    )

    plain = None if z_is_band else reader.locate(("z",), "r")
    options = [source for source in (redshift, plain, velocity, photometric) if source]
    if options:
        source = min(options, key=lambda option: option.column not in columns.mapped.values())
        found.add("redshift", reader.redshift(source, velocity=source is velocity), source)

    def locate(patterns: tuple[str, ...]) -> Source | None:
        return reader.locate(patterns, names.STRUCTURE_BANDS, bare=True)

    for name, patterns in names.RADII.items():
        if located := locate(patterns):
            found.add(name, reader.arcseconds(located), located)
    for name, patterns in (names.RATIOS | names.PROFILE_FITS).items():
        if located := locate(patterns):
            found.add(name, reader.numbers(located, positive=name in names.RATIOS), located)
    found.flag(Flag.MISSING_INPUT, reader.missing)
    return found


def _z_is_band(columns: Columns, *, redshift_known: bool) -> bool:
    """Decide by the other columns' names whether ``z`` is a magnitude or the redshift."""
    if columns.is_mapped("z") or (name := columns.find("z")) is None:
        return True
    unit = columns.unit(name)
    if unit is not None:
        return not unit.is_equivalent("km/s")
    plain = [band for band in "ugri" if columns.has(band) or band in columns.mapped]
    band_named = any(
        pattern.format("z") in columns.mapped
        for family in names.TOTAL_FAMILIES
        for pattern in family.patterns
    )
    if not plain or band_named or columns.has("mag_z", "zmag", "z_mag"):
        return False
    if redshift_known:
        return True
    # SkyServer calls a redshift's error zErr, and a second z column comes back as z1 or z_1.
    if {"g", "r", "i"} <= set(plain) and not columns.has("zerr", "zwarning", "z1", "z_1"):
        return True
    raise ColumnError(
        f"The column {name!r} could be the redshift or the z magnitude. Say which with "
        f"columns={{'redshift': {name!r}}} or columns={{'mag_z': {name!r}}} "
        f"(--column redshift={name} in the command)."
    )
