"""Matching two tables by position."""

import numpy as np
from astropy.table import Table

from ..errors import ColumnError
from ..table_view import Columns
from .joining import DISTANCE, align, beside
from .positions import Positions
from .targets import ROW


def with_nearest(table: Table, catalogue: Table, arcseconds: float) -> Table:
    """Give each row the columns of the catalogue's nearest row, masked if none is that near."""
    from astropy import units
    from astropy.coordinates import SkyCoord, search_around_sky

    rows, places = [], []
    for each, name in (table, "frame has no WCS"), (catalogue, "catalogue has no ra and dec"):
        if not (positions := Positions(Columns(each))).found:
            raise ColumnError(f"The {name}, so nothing can be matched. Leave out the catalogue.")
        ra, dec = positions.degrees()
        rows.append(np.flatnonzero(np.isfinite(ra + dec)))
        places.append(SkyCoord(ra[rows[-1]], dec[rows[-1]], unit="deg"))
    ours, theirs, distance, _ = search_around_sky(*places, arcseconds * units.arcsec)
    # A SkyCoord cannot be masked, and the rows have positions of their own.
    plain = [name for name in catalogue.colnames if isinstance(catalogue[name], np.ndarray)]
    found = Table(catalogue[plain][rows[1][theirs]]) if plain else Table()
    found[ROW], found[DISTANCE] = rows[0][ours], distance.to("arcsec")
    return beside(table, align(found, len(table)), "catalogue")
