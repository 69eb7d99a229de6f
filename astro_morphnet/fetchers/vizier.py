"""VizieR: any catalogue, whole or matched to targets."""

import re
from collections.abc import Mapping
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astroquery.vizier import VizierClass, conf

from ..arrays import Progress
from ..errors import OptionError
from ..sky.joining import DISTANCE, align, beside, distance_column, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, Targets
from . import simbad
from .replies import Field, check_among, conform, read_vo_reply
from .service import Connection, Service

BATCH = 500
#: Every column, and positions in degrees whatever the catalogue's own are.
_COLUMNS = ("**", "_RAJ2000", "_DEJ2000")


def fetch(
    targets: Any,
    *,
    catalog: str,
    radius: Any = 5,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress,
    **options: Any,
) -> Table:
    """Get all of the table ``catalog``, or its nearest row within ``radius`` of each target."""
    # The request is a script of lines, so a name must not be able to add one.
    if not (isinstance(catalog, str) and re.fullmatch(r"\w+(/[\w+.-]+)+", catalog, re.ASCII)):
        raise OptionError(f"catalog must be a VizieR ID such as 'VII/155/rc3', not {catalog!r}.")
    connection = Connection.from_options(options, slow=True)
    asked = [*_COLUMNS, *([] if targets is None else ["_r"])]
    client = VizierClass(columns=asked, row_limit=-1, vizier_server=conf.server)
    service = Service("VizieR", client, connection, interval=0.5)
    if targets is None:
        table, _ = service.ask(
            lambda: client.get_catalogs_async(catalog), lambda content: _whole(content, catalog)
        )
        return recorded(table, "VizieR", catalog, "all rows and columns")

    arcseconds = search_radius(radius, 600)
    chosen = Targets(targets, ("position", "name"), columns, by)
    query = f"{catalog} within {arcseconds:g} arcsec"

    def send(batch: Table) -> Any:
        places = SkyCoord(np.asarray(batch["ra"]), np.asarray(batch["dec"]), unit="deg")
        return client.query_region_async(
            places, radius=arcseconds * u.arcsec, catalog=catalog, frame="icrs", cache=False
        )

    found = service.gather(
        simbad.positions(chosen, connection, progress),
        send,
        lambda batch, content: _matches(_read(content, catalog), batch),
        size=BATCH,
        query=query,
        empty=_matches(Table(), Table()),
        progress=progress,
    )
    aligned = align(found, len(chosen))
    return recorded(beside(chosen.table, aligned, "vizier"), "VizieR", catalog, query)


def _read(content: bytes, catalog: str) -> Table:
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
    """Turn VizieR's target number, which starts at 1, and its distance into ours."""
    if len(batch) == 1 and "_q" not in reply.colnames:
        reply["_q"] = np.ones(len(reply), int)
    fields = {"_q": Field("number", np.int64), "_r": Field("distance")}
    ours = conform(reply if len(reply) else Table(), fields)
    check_among(ours["number"], np.arange(len(batch)) + 1)
    found = Table({name: reply[name] for name in reply.colnames if name not in ("_q", "_r")})
    found[ROW] = np.asarray(batch[ROW])[ours["number"] - 1] if len(reply) else np.zeros(0, int)
    factor = u.Unit(reply["_r"].unit or "").to(u.arcsec) if len(reply) else 1
    found[DISTANCE] = distance_column(np.asarray(ours["distance"]) * factor)
    return found
