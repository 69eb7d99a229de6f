"""SIMBAD: positions, redshifts and literature types. It resolves the other fetchers' names."""

import re
from collections.abc import Mapping

import numpy as np
from astropy.table import Table
from astroquery.simbad import conf
from requests import Session

from ..arrays import Progress
from ..errors import LabelError
from ..io.columns import make_column, mask_of
from ..schemes.spelling import parse_type
from ..sky.joining import add_distance, align, beside, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, AngleLike, Targets, TargetsLike, warn_unused
from .replies import Field, tap_join
from .service import Service

INTERVAL = 0.25
FIELDS = {
    "main_id": Field("simbad_name", str),
    "ra": Field("ra", unit="deg"),
    "dec": Field("dec", unit="deg"),
    "rvz_redshift": Field("redshift"),
    "otype": Field("simbad_object_type", str),
    "galdim_majaxis": Field("simbad_diameter", unit="arcmin", description="major axis"),
    "morph_type": Field("simbad_type", str, description="type from the literature"),
    "morph_qual": Field("simbad_type_quality", str, description="A (best) to E"),
    "morph_bibcode": Field("simbad_type_bibcode", str),
}
_SELECT = f"SELECT t.{ROW}, {', '.join(f'basic.{n}' for n in FIELDS)} FROM TAP_UPLOAD.targets AS t"
# Names travel in an uploaded table, so no name can alter the query.
_BY_NAME = f"{_SELECT} JOIN ident ON t.name = ident.id JOIN basic ON basic.oid = ident.oidref"
_BY_POSITION = (
    f"{_SELECT} JOIN basic ON CONTAINS(POINT('ICRS', basic.ra, basic.dec), "
    "CIRCLE('ICRS', t.ra, t.dec, {:.9f})) = 1"
)


def fetch(
    targets: TargetsLike,
    *,
    radius: AngleLike | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Get positions, redshifts and literature types from SIMBAD.

    Parameters
    ----------
    targets
        Names or positions, or a table or path that holds them.
    radius
        How far from a position to look: 5 arcsec by default, and at most 10 arcmin.
    by
        What to look targets up by: ``"name"`` or ``"position"``.
        By default, the first of these that they have.
    columns
        Your names for those columns, as in ``{"ra": "alpha"}``.
    timeout, retries, session, progress
        As for `~astro_morphnet.plugin.Service`.

    Returns
    -------
    Table
        The targets, with SIMBAD's columns. ``T_simbad`` is its type as a label.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("simbad", []).colnames[-2:]
    ['T_simbad', 'match_count']
    """
    service = Service("SIMBAD", timeout, retries, session, progress, interval=INTERVAL)
    degrees = search_radius(5 if radius is None else radius, 600) / 3600
    chosen = Targets(targets, ("name", "position"), columns, by)
    if chosen.kind == "name":
        warn_unused("by='name'", radius=radius)
    query = _BY_NAME if chosen.kind == "name" else _BY_POSITION.format(degrees)
    found = _look_up(chosen.wanted, query, service)
    if chosen.kind == "position":
        add_distance(found, chosen.wanted)
    stages = np.array([_stage(text) for text in np.asarray(found["simbad_type"]).tolist()], float)
    found["T_simbad"] = make_column(stages, np.isnan(stages), description="simbad_type as T")
    # A galaxy's own supernovae and X-ray sources may lie nearer than its centre.
    aligned = align(found, len(chosen), preferred=~mask_of(found["simbad_type"]))
    return recorded(beside(chosen.table, aligned, "simbad"), "SIMBAD", "current", query)


def positions(targets: Targets, like: Service) -> Table:
    """Give `ROW`, ``ra`` and ``dec`` for the targets that have them or a name that SIMBAD knows."""
    if targets.kind == "position":
        return targets.wanted
    found = _look_up(targets.wanted, _BY_NAME, like.sibling("SIMBAD", INTERVAL))
    aligned = align(found, len(targets))
    aligned[ROW] = np.arange(len(targets))
    return aligned[ROW, "ra", "dec", "simbad_diameter"][~mask_of(aligned["ra"])]


def _look_up(wanted: Table, query: str, service: Service) -> Table:
    return tap_join(service, f"https://{conf.server}/simbad/sim-tap", query, wanted, FIELDS)


def _stage(text: str) -> float:
    # A bare number is on whatever scale its paper used.
    if not re.search("[A-Za-z]", text):
        return np.nan
    try:
        return parse_type(text)
    except LabelError:
        return np.nan
