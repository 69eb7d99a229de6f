"""SDSS photometry, with every column that the catalogue model can use."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from ..arrays import Progress
from ..config import conf
from ..errors import ColumnError, OptionError
from ..io.columns import mask_of, with_values
from ..sky.joining import DISTANCE, add_distance, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, Targets
from ..tables import fold_name
from . import simbad
from .replies import Field
from .service import Connection
from .skyserver import IDENTITY, WITH_SPECTRUM, SkyServer, beside_targets, read_reply

_BANDED = [f"{name}_{band}" for name in ("modelMag", "petroMag", "extinction") for band in "ugriz"]
_UNITS = {
    **dict.fromkeys([*_BANDED, "psfMag_r"], "mag"),
    **dict.fromkeys(("petroRad_r", "petroR50_r", "petroR90_r", "deVRad_r", "expRad_r"), "arcsec"),
    **dict.fromkeys(("expAB_r", "fracDeV_r", "lnLDeV_r", "lnLExp_r", "lnLStar_r")),
}
#: SDSS's own z, type and class are renamed, since users' tables give those names other meanings.
FIELDS = {
    **IDENTITY,
    "s.z": Field("redshift", description="spectroscopic; masked if zWarning casts doubt"),
    "s.class": Field("sdss_class", str, description="of the spectrum"),
    "p.type": Field("objc_type", np.int16, description="3 is a galaxy and 6 a star"),
    **{f"p.{name}": Field(name, unit=unit) for name, unit in _UNITS.items()},
}
#: MANY_OUTLIERS, which comes of a high signal and does not put the redshift in doubt.
_HARMLESS_WARNING = 16
#: `classify` prefers these names, and would divide one survey's radius by another's.
_RIVAL_RADII = ("r50", "r90", "dev_radius", "exp_radius")

#: Ball (2001), section 4.4.2: targeted as a galaxy alone, and with both radii.
_BALL = (
    "FROM SpecObjAll AS s JOIN PhotoObjAll AS p ON p.objID = s.bestObjID "
    "WHERE s.primTarget = 64 AND s.sciencePrimary = 1 AND p.petroR50_r > 0 AND p.petroR90_r > 0 "
    "AND s.plate BETWEEN {} AND {} ORDER BY s.specObjID"
)
_PLATE_BATCH = 50


def fetch(
    targets: Any,
    *,
    cone: Any = None,
    sql: str | None = None,
    sample: str | None = None,
    plates: tuple[int, int] = (266, 416),
    radius: Any = None,
    release: int | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress,
    **options: Any,
) -> Table:
    """Get the rows for ``targets``, in a ``cone``, from your ``sql``, or of ``sample="ball"``."""
    if sum(way is not None for way in (targets, cone, sql, sample)) != 1:
        raise OptionError("Give exactly one of targets, cone=, sql= and sample='ball'.")
    connection = Connection.from_options(options, slow=targets is None)
    release = conf.sdss_release if release is None else release
    server = SkyServer(FIELDS, release, connection, progress)
    if sql is not None:
        table, query = _from_sql(server, sql)
    elif targets is not None:
        chosen = Targets(targets, ("position", "objid", "name"), columns, by)
        table, query = _matched(server, chosen, 3 if radius is None else radius)
    else:
        table, query = (
            _cone(server, cone, radius) if sample is None else _ball(server, sample, plates)
        )
        _mask_doubtful(table)
    return recorded(table, "SDSS", f"DR{release}", query)


def _matched(server: SkyServer, targets: Targets, radius: Any) -> tuple[Table, str]:
    if rivals := [name for name in targets.table.colnames if fold_name(name) in _RIVAL_RADII]:
        raise ColumnError(
            f"classify would mix your {', '.join(rivals)} with SDSS's radii. Rename that column."
        )
    aligned, query = server.match(targets, radius)
    _mask_doubtful(aligned)
    return beside_targets(targets, aligned), query


def _mask_doubtful(table: Table) -> None:
    doubtful = np.asarray(table["zWarning"]) & ~_HARMLESS_WARNING != 0
    for column in table["redshift"], table["sdss_class"]:
        table[column.name] = with_values(column, np.asarray(column), mask_of(column) | doubtful)


def _from_sql(server: SkyServer, sql: str) -> tuple[Table, str]:
    if not (isinstance(sql, str) and sql.strip()):
        raise OptionError(f"sql must be the text of a query, not {sql!r}.")
    parts = re.findall(r"--[^\n]*|'[^']*'", sql)
    if any(part.startswith("'") and "--" in part for part in parts):
        raise OptionError(
            "sql has -- inside quotes, which would be dropped as a comment. Write '-' + '-'."
        )
    table, _ = server.service.ask(lambda: server.send_sql(sql), read_reply)
    return table, server.service.client.query_sql_async(sql, get_query_payload=True)["cmd"]


def _cone(server: SkyServer, centre: Any, radius: Any) -> tuple[Table, str]:
    if radius is None:
        raise OptionError("A cone needs a radius, such as radius='5 arcmin'.")
    arcminutes = search_radius(radius, 3 * 3600) / 60
    if isinstance(centre, tuple | list) and len(centre) == 2:
        centre = Table(rows=[centre], names=("ra", "dec"))
    chosen = Targets(centre, ("position", "name"))
    if len(chosen) != 1:
        raise OptionError("cone must be one position or name.")
    place = simbad.positions(chosen, server.service.connection, server.progress)
    if not len(place):
        raise OptionError(f"No position is known for the cone's centre, {centre!r}.")
    query = (
        f"{server.select} FROM dbo.fGetNearbyObjEq({place['ra'][0]:.8f}, {place['dec'][0]:.8f}, "
        f"{arcminutes:.6f}) AS n JOIN PhotoObjAll AS p ON p.objID = n.objID {WITH_SPECTRUM}"
    )
    table, _ = server.service.ask(lambda: server.send_sql(query), server.read)
    table[ROW] = np.zeros(len(table), int)
    add_distance(table, place)
    table.remove_column(ROW)
    table.sort(DISTANCE)
    return table, query


def _ball(server: SkyServer, sample: str, plates: tuple[int, int]) -> tuple[Table, str]:
    if sample != "ball":
        raise OptionError(f"sample must be 'ball', not {sample!r}.")
    is_pair = isinstance(plates, tuple | list) and list(map(type, plates)) == [int, int]
    if not (is_pair and 0 <= plates[0] <= plates[1] < 20000):
        raise OptionError(f"plates must be the first and last, as in (266, 416), not {plates!r}.")
    query = f"{server.select} {_BALL}"
    table = server.gather(
        Table({"plate": np.arange(plates[0], plates[1] + 1)}),
        lambda batch: server.send_sql(query.format(batch["plate"][0], batch["plate"][-1])),
        lambda batch, content: server.read(content),
        size=_PLATE_BATCH,
        query=query,
    )
    return table, query.format(*plates)
