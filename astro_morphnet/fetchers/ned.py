"""NED: positions and redshifts from names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table
from astroquery.ipac.ned import NedClass

from ..arrays import Progress
from ..sky.joining import align, beside, recorded
from ..sky.targets import ROW, Targets
from .replies import Field, conform, read_vo_table
from .service import Connection, Service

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
    targets: Any, *, columns: Mapping[str, str] | None = None, progress: Progress, **options: Any
) -> Table:
    """Look targets up by name, one request for each."""
    service = Service("NED", NedClass(), Connection.from_options(options), interval=1)
    chosen, query = Targets(targets, ("name",), columns), "ConeSearchByTarget, RADIUS=0"

    def send(batch: Table) -> Any:
        return service.client.query_object_async(str(batch["name"][0]))

    def parse(batch: Table, content: bytes) -> Table:
        found = conform(Table() if _UNKNOWN in content else read_vo_table(content), FIELDS)
        found[ROW] = np.full(len(found), batch[ROW][0])
        return found

    empty = conform(Table(), FIELDS | {ROW: Field(ROW, np.int64)})
    found = service.gather(
        chosen.wanted, send, parse, size=1, query=query, empty=empty, progress=progress
    )
    table = beside(chosen.table, align(found, len(chosen)), "ned")
    return recorded(table, "NED", "current", query)
