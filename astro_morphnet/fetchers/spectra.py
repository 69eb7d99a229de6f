"""SDSS spectra, as the survey's own spec-PLATE-MJD-FIBRE.fits files."""

import functools
import os
from collections.abc import Mapping

import numpy as np
from astropy.table import Table
from astroquery.sdss import SDSSClass, conf
from requests import Request, Session

from ..arrays import Progress
from ..sky.joining import recorded
from ..sky.targets import AngleLike, Targets, TargetsLike
from .downloads import Download, download
from .replies import Field, read_fits_reply
from .service import Service
from .skyserver import IDENTITY, SkyServer, beside_targets

FIELDS = {
    **IDENTITY,
    **{f"s.{name}": Field(name, np.int32) for name in ("plate", "mjd", "fiberID")},
    "s.run2d": Field("run2d", str, description="version of the reduction"),
}


def fetch(
    targets: TargetsLike,
    *,
    folder: str | os.PathLike[str] | None = None,
    radius: AngleLike | None = None,
    release: int | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Download each target's best SDSS spectrum.

    Parameters
    ----------
    targets
        Positions, object IDs or names, or a table or path that holds them.
    folder
        Where to keep the files. By default it is named after the release: ``sdss-dr17-spectra``.
    radius
        How far from a target to look: 3 arcsec by default, and at most 3 arcmin.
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
        The targets, with each file's path in ``spectrum``.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("sdss-spectra", []).colnames[-1]
    'spectrum'
    """
    server = SkyServer(FIELDS, release, Service("SDSS", timeout, retries, session, progress))
    chosen = Targets(targets, ("position", "objid", "name"), columns, by)
    aligned, query = server.match(chosen, radius)
    archive, files = server.service.sibling("SDSS's file archive", 0.1), []
    for row, spectrum in enumerate(aligned.iterrows("run2d", "plate", "mjd", "fiberID")):
        if spectrum[-1] is not np.ma.masked:
            url = _address(server.release, *spectrum)
            get = functools.partial(archive.ask, Request("GET", url), _check)
            files.append(Download(row, url.rpartition("/")[2], get))
    folder = f"sdss-dr{server.release}-spectra" if folder is None else folder
    aligned["spectrum"] = download(files, folder, len(chosen), progress)
    return recorded(beside_targets(chosen, aligned), "SDSS", f"DR{server.release}", query)


def _address(release: int, run2d: str, plate: int, mjd: int, fibre: int) -> str:
    """Give the address that astroquery's get_spectra would use, which it keeps private."""
    is_full = release > 15 and run2d not in ("26", "103", "104")
    parts = {"base": conf.sas_baseurl, "dr": release, "run2d": run2d}
    parts["redux_path"] = "spectro/sdss/redux" if release > 17 else "sdss/spectro/redux"
    parts["spectra_path"] = "spectra/full" if is_full else "spectra"
    return str(SDSSClass.SPECTRA_URL_SUFFIX.format(plate=plate, mjd=mjd, fiber=fibre, **parts))


def _check(content: bytes) -> bytes:
    # The redshift is in the third HDU.
    if len(read_fits_reply(content)) < 3:
        raise ValueError("the FITS file is not a whole spectrum")
    return content
