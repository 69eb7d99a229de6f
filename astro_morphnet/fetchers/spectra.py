"""SDSS spectra, as the survey's own spec-PLATE-MJD-FIBRE.fits files."""

import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table
from astroquery.sdss import SDSSClass

from ..arrays import Progress
from ..config import conf
from ..sky.joining import recorded
from ..sky.targets import Targets
from .downloads import Download, download, make_folder
from .replies import Field, read_fits_reply
from .service import Connection, Service
from .skyserver import IDENTITY, SkyServer, beside_targets

FIELDS = {
    **IDENTITY,
    **{f"s.{name}": Field(name, np.int32) for name in ("plate", "mjd", "fiberID")},
    "s.run2d": Field("run2d", str, description="version of the reduction"),
}


def fetch(
    targets: Any,
    *,
    folder: str | os.PathLike[str] | None = None,
    radius: Any = 3,
    release: int | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress,
    **options: Any,
) -> Table:
    """Download each target's best spectrum into ``folder``, and name it in ``spectrum``."""
    connection = Connection.from_options(options)
    release = conf.sdss_release if release is None else release
    server = SkyServer(FIELDS, release, connection, progress)
    chosen = Targets(targets, ("position", "objid", "name"), columns, by)
    aligned, query = server.match(chosen, radius)
    archive = Service("SDSS's file archive", SDSSClass(), connection, interval=0.1)

    def get(row: int) -> bytes:
        # Only for its address: this would download through urllib, without any check.
        (file,) = archive.client.get_spectra_async(
            matches=aligned[row : row + 1], data_release=release
        )
        return archive.ask(lambda: archive.client._request("GET", file._target), _check)[1]

    files = [
        Download(row, f"spec-{plate:04d}-{mjd}-{fibre:04d}.fits", functools.partial(get, row))
        for row, (plate, mjd, fibre) in enumerate(aligned.iterrows("plate", "mjd", "fiberID"))
        if fibre is not np.ma.masked
    ]
    place = make_folder(f"sdss-dr{release}-spectra" if folder is None else folder)
    aligned["spectrum"] = download(files, place, len(chosen), progress)
    return recorded(beside_targets(chosen, aligned), "SDSS", f"DR{release}", query)


def _check(content: bytes) -> None:
    # The redshift is in the third HDU.
    if len(read_fits_reply(content)) < 3:
        raise ValueError("the FITS file is not a whole spectrum")
