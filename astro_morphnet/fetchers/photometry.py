"""2MASS, WISE and GALEX photometry of galaxies: whole-galaxy magnitudes, not point-source fits."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from astropy.table import Table
from astroquery.ipac.irsa import conf as irsa
from requests import Session

from ..arrays import Progress
from ..errors import FetchError, OptionError
from ..io.columns import mask_of
from ..sky.joining import COUNT, DISTANCE, add_distance, align, beside, recorded
from ..sky.positions import search_radius
from ..sky.targets import ROW, AngleLike, Targets, TargetsLike
from . import simbad, vizier
from .replies import Field, conform, mask_rows, tap_join
from .service import Service

CATALOGUES = {"2mass": "VII/233/xsc", "wise": "allwise_p3as_psd", "galex": "II/335/galex_ais"}

# The columns get the names that the surveys' own archives, IRSA and MAST, give them.
_XSC = {
    **{
        theirs.format(band): Field(ours.format(band.lower()), unit="mag")
        for theirs, ours in (
            *(("{}.ext", "{}_m_ext"), ("e_{}.ext", "{}_msig_ext")),
            ("{}.K20e", "{}_m_k20fe"),
        )
        for band in "JHK"
    },
    "r.ext": Field("r_ext", unit="arcsec"),
    "r.K20e": Field("r_k20fe", unit="arcsec"),
    "Sb/a": Field("sup_ba"),
    "cc": Field("cc", str),
}
_ALLWISE = [f"w{band}{kind}" for kind in ("gmag", "gerr", "mpro", "sigmpro") for band in "1234"]
# FUV.a and NUV.a are these same Kron-like magnitudes, but without their zero points.
_GALEX = {
    **{band: Field(f"{band.lower()}_mag", unit="mag") for band in ("FUV", "NUV")},
    **{f"e_{band}": Field(f"{band.lower()}_magerr", unit="mag") for band in ("FUV", "NUV")},
    "E(B-V)": Field("e_bv", unit="mag"),
    "Size": Field("size"),
}


def fetch(
    targets: TargetsLike,
    *,
    surveys: str | Sequence[str] = ("2mass", "wise", "galex"),
    radius: AngleLike = 5,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Add infrared and ultraviolet magnitudes of each target's whole galaxy.

    Parameters
    ----------
    targets
        Positions or names, or a table or path that holds them.
    surveys
        One or more of ``"2mass"``, ``"wise"`` and ``"galex"``.
    radius
        How far from a target to look: 5 arcsec by default, and at most 1 arcmin.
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
        The targets, with magnitudes as observed: Vega for 2MASS and WISE, and AB for GALEX.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("photometry", [], surveys="galex").colnames[:3]
    ['name', 'fuv_mag', 'nuv_mag']
    """
    asked = set(re.findall(r"\w+", str(surveys).lower()))  # "2mass,wise" serves as well as a list
    if not asked or asked - CATALOGUES.keys():
        raise OptionError(f"surveys must be among {', '.join(CATALOGUES)}, not {surveys!r}.")
    service = Service(
        "VizieR", timeout, retries, session, progress, interval=vizier.INTERVAL, slow=True
    )
    arcseconds = search_radius(radius, 60)
    chosen = Targets(targets, ("position", "name"), columns, by)
    places, table = simbad.positions(chosen, service), chosen.table
    for survey, match in {"2mass": _two_mass, "wise": _wise, "galex": _galex}.items():
        if survey in asked:
            aligned = align(match(service, places, arcseconds), len(chosen))
            aligned.remove_column(COUNT)
            aligned.rename_column(DISTANCE, f"{DISTANCE}_{survey}")
            archive, query = (
                "IRSA" if survey == "wise" else "VizieR",
                f"within {arcseconds:g} arcsec",
            )
            table = recorded(beside(table, aligned, survey), archive, CATALOGUES[survey], query)
    return table


def _two_mass(service: Service, places: Table, arcseconds: float) -> Table:
    found = _picked(vizier.match(service, CATALOGUES["2mass"], places, arcseconds), _XSC)
    for name in (name for name in found.colnames if "_m_" in name):
        mask_rows(
            found, [name], np.asarray(found[name]) > 50
        )  # a negative flux is written as 75 to 99
    # These flags mark artefacts, and fragments of large galaxies.
    return found[~np.isin(np.asarray(found.columns.pop("cc")), ("a", "A", "z"))]


def _wise(service: Service, places: Table, arcseconds: float) -> Table:
    """Ask IRSA, because VizieR's copy of AllWISE has only the point-source fits."""
    fields = {name: Field(name, unit="mag") for name in _ALLWISE}
    fields |= {name: Field(name) for name in ("ra", "dec", "ext_flg")}
    query = (
        f"SELECT TAP_UPLOAD.targets.{ROW}, {', '.join(fields)} FROM {CATALOGUES['wise']} "
        "WHERE CONTAINS(POINT('J2000', ra, dec), CIRCLE('J2000', TAP_UPLOAD.targets.ra0, "
        f"TAP_UPLOAD.targets.dec0, {arcseconds / 3600:.9f})) = 1"
    )
    upload = Table(places[ROW, "ra", "dec"], names=(ROW, "ra0", "dec0"))
    found = tap_join(service.sibling("IRSA", 1), irsa.tap_url, query, upload, fields)
    add_distance(found, places)
    extended = (np.asarray(found["ext_flg"]) != 0) | ~mask_of(found["w1gmag"])
    for band in ("w1", "w2", "w3", "w4"):
        # A magnitude without an error is an upper limit.
        mask_rows(found, [f"{band}gmag"], mask_of(found[f"{band}gerr"]))
        mask_rows(
            found, [f"{band}mpro", f"{band}sigmpro"], extended | mask_of(found[f"{band}sigmpro"])
        )
    return found[ROW, *_ALLWISE, DISTANCE]


def _galex(service: Service, places: Table, arcseconds: float) -> Table:
    found = vizier.match(service, CATALOGUES["galex"], places, arcseconds)
    # VizieR is known to label these both NUV and NUVmag.
    found.rename_columns(found.colnames, [n.replace("UVmag", "UV") for n in found.colnames])
    found = _picked(found, _GALEX)
    # The pipeline breaks a galaxy above 1 arcmin into pieces; the catalogue then gives its size.
    in_pieces = np.asarray(found.columns.pop("size")) > 0
    for band in ("fuv", "nuv"):
        undetected = ~(np.abs(np.asarray(found[f"{band}_mag"])) < 50)
        mask_rows(found, [f"{band}_mag", f"{band}_magerr"], in_pieces | undetected)
    return found


def _picked(found: Table, fields: Mapping[str, Field]) -> Table:
    ours = {ROW: Field(ROW, np.int64), DISTANCE: Field(DISTANCE, unit="arcsec")}
    try:
        return conform(found if len(found) else Table(), {**fields, **ours})
    except ValueError as error:
        raise FetchError(f"VizieR gave an unusable reply: {error}.") from error
