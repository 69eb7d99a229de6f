"""SIMBAD: positions, redshifts and literature types. It resolves the other fetchers' names."""

import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
from astropy.table import Table
from astroquery.simbad import SimbadClass

from ..arrays import Progress
from ..errors import LabelError
from ..io.columns import make_column, mask_of
from ..io.votable import write_votable
from ..schemes.spelling import parse_type
from ..sky.joining import add_distance, align, beside, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, Targets
from .replies import Field, check_among, conform, read_vo_table
from .service import Connection, Service

BATCH = 2000
#: Far above what a batch can give; reaching it is reported as truncation.
MAX_ROWS = 1_000_000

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
    targets: Any,
    *,
    radius: Any = 5,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress,
    **options: Any,
) -> Table:
    """Look targets up by name or, if they have none, within ``radius`` of their positions."""
    connection, degrees = Connection.from_options(options), search_radius(radius, 600) / 3600
    chosen = Targets(targets, ("name", "position"), columns, by)
    query = _BY_NAME if chosen.kind == "name" else _BY_POSITION.format(degrees)
    found = _look_up(chosen.wanted, query, connection, progress)
    if chosen.kind == "position":
        add_distance(found, chosen.wanted)
    stages = np.array([_stage(text) for text in np.asarray(found["simbad_type"]).tolist()], float)
    found["T_simbad"] = make_column(stages, np.isnan(stages), description="simbad_type as T")
    # A galaxy's own supernovae and X-ray sources may lie nearer than its centre.
    aligned = align(found, len(chosen), preferred=~mask_of(found["simbad_type"]))
    return recorded(beside(chosen.table, aligned, "simbad"), "SIMBAD", "current", query)


def positions(targets: Targets, connection: Connection, progress: Progress) -> Table:
    """Give `ROW`, ``ra`` and ``dec`` for the targets that have them or a name that SIMBAD knows."""
    if targets.kind == "position":
        return targets.wanted
    aligned = align(_look_up(targets.wanted, _BY_NAME, connection, progress), len(targets))
    aligned[ROW] = np.arange(len(targets))
    return aligned[ROW, "ra", "dec", "simbad_diameter"][~mask_of(aligned["ra"])]


def _look_up(wanted: Table, query: str, connection: Connection, progress: Progress) -> Table:
    service = Service("SIMBAD", SimbadClass(), connection, interval=0.25)
    fields = {ROW: Field(ROW, np.int64)} | FIELDS

    def send(batch: Table) -> Any:
        upload = BytesIO()
        write_votable(batch, upload)
        upload.seek(0)
        tap = service.client.tap
        return tap.create_query(query, maxrec=MAX_ROWS, uploads={"targets": upload}).submit()

    def parse(batch: Table, content: bytes) -> Table:
        found = conform(read_vo_table(content), fields)
        check_among(found[ROW], batch[ROW])
        return found

    empty = conform(Table(), fields)
    return service.gather(
        wanted, send, parse, size=BATCH, query=query, empty=empty, progress=progress
    )


def _stage(text: str) -> float:
    # A bare number is on whatever scale its paper used.
    if not re.search("[A-Za-z]", text):
        return np.nan
    try:
        return parse_type(text)
    except LabelError:
        return np.nan
