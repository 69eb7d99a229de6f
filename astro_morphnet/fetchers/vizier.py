"""VizieR: any catalogue, whole or matched to targets."""

import re
from collections.abc import Mapping

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astroquery.vizier import VizierClass, conf
from requests import Request, Session

from ..arrays import Progress
from ..errors import OptionError
from ..sky.joining import DISTANCE, add_distance, align, beside, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, AngleLike, Targets, TargetsLike, warn_unused
from . import simbad
from .replies import Field, check_among, conform, read_vo_reply
from .service import BusyError, Service

BATCH = 500
INTERVAL = 0.5
#: VizieR works these out, in degrees, whatever the catalogue's own positions are.
_POSITION = ("_RAJ2000", "_DEJ2000")
#: It reports an outage with status 200.
_OUTAGE = rb'name="Error" value="[^"]*(not currently reachable|No server is available)'


def fetch(
    targets: TargetsLike | None,
    *,
    catalog: str,
    radius: AngleLike | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Get a whole VizieR table, or its nearest row to each target.

    Parameters
    ----------
    targets
        Positions or names, or a table or path that holds them; None for the whole table.
    catalog
        The table's ID, such as ``"VII/155/rc3"``.
    radius
        How far from a target to look: 5 arcsec by default, and at most 10 arcmin.
    by
        What to look targets up by: ``"position"`` or ``"name"``.
        By default, the first of these that they have.
    columns
        Your names for those columns, as in ``{"ra": "alpha"}``.
    timeout, retries, session, progress
        As for `~astro_morphnet.plugin.Service`.

    Returns
    -------
    Table
        Every column of the table, beside the targets' own.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("vizier", [], catalog="VII/155/rc3").colnames
    ['name', 'match_distance', 'match_count']
    """
    # The request is a script of lines, so a name must not be able to add one.
    if not (isinstance(catalog, str) and re.fullmatch(r"\w+(/[\w+.-]+)+", catalog, re.ASCII)):
        raise OptionError(f"catalog must be a VizieR ID such as 'VII/155/rc3', not {catalog!r}.")
    service = Service("VizieR", timeout, retries, session, progress, interval=INTERVAL, slow=True)
    if targets is None:
        warn_unused("a whole catalogue", radius=radius, by=by, columns=columns)
        table = service.ask(_request(catalog), lambda content: _whole(content, catalog))
        return recorded(table, "VizieR", catalog, "all rows and columns")
    arcseconds = search_radius(5 if radius is None else radius, 600)
    chosen = Targets(targets, ("position", "name"), columns, by)
    found = match(service, catalog, simbad.positions(chosen, service), arcseconds)
    table = beside(chosen.table, align(found, len(chosen)), "vizier")
    return recorded(table, "VizieR", catalog, f"{catalog} within {arcseconds:g} arcsec")


def match(service: Service, catalog: str, places: Table, arcseconds: float) -> Table:
    """Give the catalogue's rows near each place, with its `ROW` and their distance from it."""

    def request(batch: Table) -> Request:
        centres = SkyCoord(np.asarray(batch["ra"]), np.asarray(batch["dec"]), unit="deg")
        return _request(catalog, coordinates=centres, radius=arcseconds * u.arcsec, frame="icrs")

    def parse(batch: Table, content: bytes) -> Table:
        return _matches(_read(content, catalog), batch)

    return service.gather(places, request, parse, size=BATCH, empty=_matches(Table(), places))


def _request(catalog: str, **region: object) -> Request:
    client = VizierClass(columns=["**", *_POSITION], row_limit=-1)
    make = client.query_region_async if region else client.get_catalogs_async
    script = make(catalog=catalog, get_query_payload=True, **region)
    return Request("POST", f"https://{conf.server}/viz-bin/votable", data=script)


def _read(content: bytes, catalog: str) -> Table:
    if re.search(_OUTAGE, content[:20000]):
        raise BusyError("VizieR's database is not currently reachable. Try again later.")
    names, table = read_vo_reply(content)
    # VizieR may answer an unknown ID with a catalogue whose description resembles it.
    if strays := [n for n in names if not f"{n}/".lower().startswith(f"{catalog}/".lower())]:
        raise ValueError(f"it is from {strays[0]}, not {catalog}. Check the catalogue's ID")
    if len(names) > 1:
        raise OptionError(
            f"VizieR's {catalog} has several tables. Choose one: {', '.join(names[:20])}."
        )
    return table


def _whole(content: bytes, catalog: str) -> Table:
    table = _read(content, catalog)
    if not table.colnames:
        raise ValueError(f"it holds no table. Check the ID {catalog}")
    return table


def _matches(reply: Table, batch: Table) -> Table:
    """Tie each row to its target by VizieR's number for that, which starts at 1."""
    if len(batch) == 1 and "_q" not in reply.colnames:
        reply["_q"] = np.ones(len(reply), int)
    fields = {
        "_q": Field("number", np.int64),
        _POSITION[0]: Field("ra"),
        _POSITION[1]: Field("dec"),
    }
    ours = conform(reply if len(reply) else Table(), fields)
    check_among(ours["number"], np.arange(len(batch)) + 1)
    ours[ROW] = np.asarray(batch[ROW])[ours["number"] - 1]
    add_distance(ours, batch)  # VizieR's own distance, _r, comes without a unit
    found = Table({name: reply[name] for name in reply.colnames if name not in ("_q", "_r")})
    found.update(ours[ROW, DISTANCE])
    if {"mode", "objID"} <= set(found.colnames):
        # SDSS's repeat detections of an object lack its spectrum.
        primary = np.asarray(found["mode"]).astype(str) == "1"
        found = found[primary | ~np.isin(found[ROW], found[ROW][primary])]
    return found
