"""Putting what an archive gave beside the user's targets."""

import warnings
from collections.abc import Collection
from datetime import UTC, datetime

import astropy.units as u
import numpy as np
from astropy.table import Column, Table

from ..arrays import Array
from ..errors import MorphnetWarning
from ..io.columns import mask_of, with_values
from ..tables import fold_name
from .targets import ROW

DISTANCE = "match_distance"
COUNT = "match_count"

#: These only say which object was found, so it is no surprise that the user has them too.
_IDENTIFYING = {
    *("ra", "dec", "_raj2000", "_dej2000", "raj2000", "dej2000", "name", "objid", "specobjid"),
    *("plate", "mjd", "fiberid", "zwarning", DISTANCE, COUNT),
}


def distance_column(arcseconds: Array) -> Column:
    return Column(arcseconds, unit="arcsec", description="from the target to its match")


def add_distance(found: Table, wanted: Table) -> None:
    """Measure from each row found to the position of its target."""
    from astropy.coordinates import angular_separation

    targets = wanted[np.searchsorted(wanted[ROW], found[ROW])]
    angles = (np.radians(np.asarray(t[key])) for t in (found, targets) for key in ("ra", "dec"))
    found[DISTANCE] = distance_column(u.rad.to(u.arcsec, angular_separation(*angles)))


def align(found: Table, length: int, *, preferred: Array | None = None) -> Table:
    """Give one row for each target, masked where there is no match.

    Of several matches the nearest is taken, among the ``preferred`` if there are any. Without
    distances, several matches leave the target ambiguous, and so masked.
    """
    rows = np.asarray(found[ROW], int)
    counts = np.bincount(rows, minlength=length)
    keys = [np.asarray(found[DISTANCE])] if DISTANCE in found.colnames else []
    matched = counts >= 1 if keys else counts == 1
    order = np.lexsort([*keys, *([] if preferred is None else [~preferred]), rows])
    chosen = order[(np.cumsum(counts) - counts)[matched]]
    aligned = Table()
    for column in found.itercols():
        values = np.zeros((length, *column.shape[1:]), column.dtype)
        mask = np.ones(values.shape, bool)
        values[matched], mask[matched] = np.asarray(column)[chosen], mask_of(column)[chosen]
        aligned[column.name] = with_values(column, values, mask)
    aligned[COUNT] = Column(counts, description="how many objects matched the target")
    aligned.remove_column(ROW)
    return aligned


def beside(targets: Table, aligned: Table, source: str, avoid: Collection[str] = ()) -> Table:
    """Add the fetched columns to a copy of the user's; a name that is taken gets a prefix."""
    table, renamed = targets.copy(), {}
    taken = {*map(fold_name, [*targets.colnames, *avoid])}
    for name in aligned.colnames:
        free = name
        while fold_name(free) in taken or free in table.colnames:
            free = f"{source}_{free}"
        if free != name and fold_name(name) not in _IDENTIFYING:
            renamed[name] = free
        table.add_column(aligned[name], name=free, copy=False)
    if renamed:
        warnings.warn(
            f"The targets already have {', '.join(renamed)}. Yours are kept, and classify will "
            f"use them; the fetched ones are {', '.join(renamed.values())}.",
            MorphnetWarning,
            stacklevel=2,
        )
    return table


def recorded(table: Table, service: str, release: str, query: str) -> Table:
    """Note the fetch in ``meta``, after any earlier ones, in keys that FITS can hold."""
    date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    record = {"MNSERV": service, "MNREL": release, "MNQUERY": query, "MNDATE": date}
    for key, text in record.items():
        text = " ".join(text.split()).encode("ascii", "backslashreplace").decode()
        table.meta[key] = f"{table.meta[key]} | {text}" if key in table.meta else text
    return table
