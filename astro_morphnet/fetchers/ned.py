"""NED: positions and redshifts from names."""

from collections.abc import Mapping

import numpy as np
from astropy.table import Table
from astroquery.ipac.ned import NedClass
from requests import Request, Session

from ..arrays import Progress
from ..sky.joining import align, beside, recorded
from ..sky.targets import ROW, Targets, TargetsLike
from .replies import Field, conform, read_vo_table
from .service import Service

FIELDS = {
    "Object Name": Field("ned_name", str),
    "RA": Field("ra", unit="deg"),
    "Dec": Field("dec", unit="deg"),
    "Redshift (z)": Field("redshift", description="heliocentric"),
    "z flag": Field("ned_redshift_flag", str, description="starts with P if photometric"),
    "Phys Type": Field("ned_object_type", str),
}
#: NED reports an unknown name as an error.
_UNKNOWN = b"Failed to resolve input object name"


def fetch(
    targets: TargetsLike,
    *,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Look targets up by name in NED, one request for each.

    Parameters
    ----------
    targets
        Names, or a table or path that holds them.
    columns
        Your name for that column, as in ``{"name": "my_name"}``.
    timeout, retries, session, progress
        As for `~astro_morphnet.plugin.Service`.

    Returns
    -------
    Table
        The targets, with NED's name, position, redshift and kind of object.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("ned", []).colnames[:5]
    ['name', 'ned_name', 'ra', 'dec', 'redshift']
    """
    service, client = Service("NED", timeout, retries, session, progress), NedClass()
    chosen = Targets(targets, ("name",), columns)

    def request(batch: Table) -> Request:
        form = client.query_object_async(str(batch["name"][0]), get_query_payload=True)
        return Request("GET", client.DBR_BASE_URL + client.CONESEARCH_TARGET, params=form)

    def parse(batch: Table, content: bytes) -> Table:
        found = conform(Table() if _UNKNOWN in content else read_vo_table(content), FIELDS)
        found[ROW] = np.full(len(found), batch[ROW][0])
        return found

    empty = conform(Table(), FIELDS | {ROW: Field(ROW, np.int64)})
    found = service.gather(chosen.wanted, request, parse, size=1, empty=empty)
    table = beside(chosen.table, align(found, len(chosen)), "ned")
    return recorded(table, "NED", "current", "ConeSearchByTarget, RADIUS=0")
