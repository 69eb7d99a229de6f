"""Reading every quantity that a table has."""

import contextlib

import numpy as np

from ...errors import ColumnError
from ...flags import Flag
from ...plugin import Columns
from . import names
from .photometry import read_photometry
from .reader import Quantities, Reader, Source
from .redshift import is_coordinate, is_z_a_band

#: A second redshift above this is more likely a magnitude or a code, and fills no gap.
_HIGHEST_SPARE = 7


def read_quantities(
    columns: Columns, *, photometry: str | None = None, dereddened: bool | None = None
) -> Quantities:
    reader = Reader(columns)
    redshift = reader.locate(names.REDSHIFT, "r")
    velocity = None if is_coordinate(columns, "cz") else reader.locate(names.VELOCITY, "r")
    photometric = reader.locate(names.PHOTOMETRIC_REDSHIFT, "r")
    z_is_band = is_z_a_band(columns, redshift_known=bool(redshift or velocity))
    found = read_photometry(
        reader, z_is_band=z_is_band, photometry=photometry, dereddened=dereddened
    )

    plain = None if z_is_band else reader.locate(("z",), "r")
    options = [source for source in (redshift, plain, velocity, photometric) if source]
    if options:
        source = min(options, key=lambda option: option.column not in columns.mapped.values())
        _add_redshift(found, reader, source, z_is_band=z_is_band)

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


def _add_redshift(found: Quantities, reader: Reader, first: Source, *, z_is_band: bool) -> None:
    """Read the first redshift, and fill its gaps from any other spectroscopic ones.

    A column that the user has named is used alone.
    """
    columns, sources = reader.columns, [first]
    velocity = reader.locate(names.VELOCITY, "r")
    values = Reader(columns).redshift(first, velocity=first == velocity)
    aliases = (*names.REDSHIFT, *(() if z_is_band else ("z",)), *names.VELOCITY)
    for alias in () if first.column in columns.mapped.values() else aliases:
        # A column that only stands in must not stop the table.
        with contextlib.suppress(ColumnError):
            source = None if is_coordinate(columns, alias) else reader.locate((alias,), "r")
            if source and source not in sources and source.element is None:
                spare = Reader(columns).redshift(source, velocity=source == velocity)
                values = np.where(np.isnan(values) & (spare < _HIGHEST_SPARE), spare, values)
                sources.append(source)
    reader.missing |= np.isnan(values)
    found.add("redshift", values, *sources)
