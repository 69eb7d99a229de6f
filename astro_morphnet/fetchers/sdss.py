"""SDSS photometry, with every column that the catalogue model can use."""

import re
from collections.abc import Mapping

import numpy as np
from astropy.table import Table
from requests import Session

from ..arrays import Progress
from ..errors import ColumnError, OptionError
from ..io.columns import mask_of, with_values
from ..sky.joining import DISTANCE, add_distance, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, AngleLike, Targets, TargetsLike, warn_unused
from ..tables import fold_name
from . import simbad
from .replies import Field, mask_rows
from .service import Service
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
    # These serve only `_choose_redshift`.
    "s.z_noqso": Field("redshift_noqso"),
    "s.zWarning_noqso": Field("zWarning_noqso", np.int32),
    "s.class_noqso": Field("sdss_class_noqso", str),
    "s.sourceType": Field("sourceType", str),
}
#: MANY_OUTLIERS and NEGATIVE_EMISSION, which do not put a galaxy's redshift in doubt.
_HARMLESS_WARNINGS = 16 | 64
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
    targets: TargetsLike | None,
    *,
    cone: TargetsLike | tuple[float, float] | None = None,
    sql: str | None = None,
    sample: str | None = None,
    plates: tuple[int, int] | None = None,
    radius: AngleLike | None = None,
    release: int | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Get SDSS photometry and redshifts. Give one of the first four arguments.

    Parameters
    ----------
    targets
        Positions, object IDs or names, or a table or path that holds them.
    cone
        One position or name, around which to get every primary object.
    sql
        Your own query.
    sample
        ``"ball"``, for Ball's (2001) selection of galaxies with spectra.
    plates
        The sample's first and last plates, by default 266 and 416.
    radius
        How far from a target to look: 3 arcsec by default, and at most 3 arcmin. A cone needs
        one, of at most 3 degrees.
    release
        The data release, 12 or later. By default ``conf.sdss_release``, which is 17.
    by
        What to look targets up by: ``"position"``, ``"objid"`` or ``"name"``.
        By default, the first of these that they have.
    columns
        Your names for those columns, as in ``{"ra": "alpha"}``.
    timeout, retries, session, progress
        As for `~astro_morphnet.plugin.Service`.

    Returns
    -------
    Table
        A row for each target or object, with every column that the catalogue model can use.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("sdss", []).colnames[:4]
    ['name', 'objID', 'ra', 'dec']
    """
    if sum(way is not None for way in (targets, cone, sql, sample)) != 1:
        raise OptionError("Give exactly one of targets, cone=, sql= and sample='ball'.")
    service = Service("SDSS", timeout, retries, session, progress, slow=targets is None)
    server = SkyServer(FIELDS, release, service)
    if targets is not None:
        warn_unused("targets", plates=plates)
        chosen = Targets(targets, ("position", "objid", "name"), columns, by)
        table, query = _matched(server, chosen, radius)
    elif cone is not None:
        warn_unused("cone=", plates=plates, by=by, columns=columns)
        table, query = _cone(server, cone, radius)
    elif sample is not None:
        warn_unused("sample=", radius=radius, by=by, columns=columns)
        table, query = _ball(server, sample, (266, 416) if plates is None else plates)
    else:
        warn_unused("sql=", plates=plates, radius=radius, by=by, columns=columns)
        table, query = _from_sql(server, sql)
    return recorded(table, "SDSS", f"DR{server.release}", query)


def _matched(server: SkyServer, targets: Targets, radius: AngleLike | None) -> tuple[Table, str]:
    if rivals := [name for name in targets.table.colnames if fold_name(name) in _RIVAL_RADII]:
        raise ColumnError(
            f"classify would mix your {', '.join(rivals)} with SDSS's radii. Rename that column."
        )
    aligned, query = server.match(targets, radius)
    return beside_targets(targets, _choose_redshift(aligned)), query


def _choose_redshift(table: Table) -> Table:
    """Take the fit that SDSS recommends, and mask it if it is in doubt."""
    # BOSS fits its galaxy targets again without quasar templates. Older spectra have 0 there.
    targeted = np.asarray(table["sourceType"]).tolist()
    again = np.array([bool(re.search("LRG|GAL|ELG|BCG|^$", kind)) for kind in targeted], bool)
    again &= np.ma.filled(table["redshift_noqso"], 0) != 0
    for name in ("redshift", "sdss_class", "zWarning"):
        first, second = table[name], table.columns.pop(f"{name}_noqso")
        mask = np.where(again, mask_of(second), mask_of(first))
        table[name] = with_values(first, np.where(again, second, first), mask)
    table.remove_column("sourceType")
    doubtful = np.asarray(table["zWarning"]) & ~_HARMLESS_WARNINGS != 0
    mask_rows(table, ["redshift", "sdss_class"], doubtful)
    return table


def _from_sql(server: SkyServer, sql: str | None) -> tuple[Table, str]:
    if not (isinstance(sql, str) and sql.strip()):
        raise OptionError(f"sql must be the text of a query, not {sql!r}.")
    parts = re.findall(r"--[^\n]*|'[^']*'", sql)
    if any(part.startswith("'") and "--" in part for part in parts):
        raise OptionError(
            "sql has -- inside quotes, which would be dropped as a comment. Write '-' + '-'."
        )
    request = server.sql(sql)
    return server.service.ask(request, read_reply, retry_timeout=False), request.params["cmd"]


def _cone(server: SkyServer, centre: TargetsLike, radius: AngleLike | None) -> tuple[Table, str]:
    if radius is None:
        raise OptionError("A cone needs a radius, such as radius='5 arcmin'.")
    arcminutes = search_radius(radius, 3 * 3600) / 60
    if isinstance(centre, tuple | list) and len(centre) == 2:
        centre = Table(rows=[centre], names=("ra", "dec"))
    chosen = Targets(centre, ("position", "name"))
    if len(chosen) != 1:
        raise OptionError("cone must be one position or name.")
    place = simbad.positions(chosen, server.service)
    if not len(place):
        raise OptionError(f"No position is known for the cone's centre, {centre!r}.")
    query = (
        f"{server.select} FROM dbo.fGetNearbyObjEq({place['ra'][0]:.8f}, {place['dec'][0]:.8f}, "
        f"{arcminutes:.6f}) AS n JOIN PhotoObjAll AS p ON p.objID = n.objID {WITH_SPECTRUM}"
    )
    table = _choose_redshift(server.service.ask(server.sql(query), server.read))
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
    table = server.service.gather(
        Table({"plate": np.arange(plates[0], plates[1] + 1)}),
        lambda batch: server.sql(query.format(batch["plate"][0], batch["plate"][-1])),
        lambda batch, content: server.read(content),
        size=_PLATE_BATCH,
        empty=server.empty,
    )
    return _choose_redshift(table), query.format(*plates)
