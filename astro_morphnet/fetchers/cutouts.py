"""FITS cutouts of any HiPS survey, through hips2fits."""

import functools
import hashlib
import os
import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io import fits
from astropy.table import Table
from astroquery.hips2fits import conf, hips2fitsClass

from ..arrays import Array, Progress
from ..errors import OptionError
from ..plugin import Columns
from ..sky.joining import COUNT, align, beside, recorded
from ..sky.positions import arcseconds
from ..sky.targets import ROW, Targets
from ..tables import column_name
from . import simbad
from .downloads import Download, download, make_folder
from .replies import read_fits_reply
from .service import Connection, Service

#: Each survey's HiPS ID, less the band, and its bands from blue to red.
SURVEYS = {
    "sdss": ("CDS/P/SDSS9", "ugriz"),
    "legacy": ("CDS/P/DESI-Legacy-Surveys/DR10", "griz"),
    "panstarrs": ("CDS/P/PanSTARRS/DR1", "grizy"),
}
#: SDSS's pixels, in arcsec.
SCALE = 0.396
LEAST_FIELD = 256 * SCALE
#: The field over each column that tells a galaxy's size, with that column's usual unit.
FIELD_RATIOS = {"petroR90_r": (6, u.arcsec), "simbad_diameter": (2.5, u.arcmin)}
#: A wider field gets coarser pixels, unless the scale is given.
USUAL_PIXELS = 512
PIXEL_LIMITS = (16, 4096)


def fetch(
    targets: Any,
    *,
    survey: str = "sdss",
    band: str | None = None,
    size: Any = None,
    scale: Any = None,
    folder: str | os.PathLike[str] = "cutouts",
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress,
    **options: Any,
) -> Table:
    """Download a square around each target into ``folder``, and name it in ``image``.

    ``size``, the field's side, and ``scale``, a pixel's, may each be one angle, one for each
    target, or a column's name.
    """
    connection, (layers, bands) = Connection.from_options(options), _layers(survey, band)
    chosen = Targets(targets, ("position", "name"), columns, by)
    sizes, scales = _per_row(size, chosen, "size"), _per_row(scale, chosen, "scale")
    places = simbad.positions(chosen, connection, progress)
    aligned = align(places, len(chosen))
    aligned.remove_columns([COUNT, *(("ra", "dec") if chosen.kind == "position" else ())])
    rows = np.asarray(places[ROW])
    pixels, scales = _geometry(sizes[rows], scales[rows], _usual_sizes(chosen.table, aligned)[rows])

    client = hips2fitsClass()
    client.server = conf.server
    service = Service("hips2fits", client, connection, interval=0.1)

    def get(ra: float, dec: float, side: int, step: float) -> bytes | None:
        request: dict[str, Any] = {
            "width": side,
            "height": side,
            "projection": "TAN",
            "coordsys": "icrs",
        }
        request |= {"ra": ra * u.deg, "dec": dec * u.deg, "fov": side * step * u.arcsec}
        request |= {"rotation_angle": 0 * u.deg, "format": "fits"}
        # query_async has no defaults for these, which matter only to JPEG and PNG.
        request |= {"min_cut": 0.5, "max_cut": 99.5, "stretch": "linear", "cmap": "Greys_r"}
        read = functools.partial(_read_plane, side=side)
        sends = (functools.partial(client.query_async, hips=each, **request) for each in layers)
        return _joined([service.ask(send, read)[0] for send in sends], survey, bands)

    # A name holds all that decides the pixels, and none of the user's text.
    tag = f"{survey}-{bands}" if bands else hashlib.sha256(survey.encode()).hexdigest()[:10]
    name = "J{:010.6f}{:+010.6f}-{}x{:.4f}-" + f"{tag}.fits"
    cuts = zip(places["ra"].tolist(), places["dec"].tolist(), pixels.tolist(), scales, strict=True)
    files = [
        Download(row, name.format(*cut), functools.partial(get, *cut))
        for row, cut in zip(rows.tolist(), cuts, strict=True)
    ]
    aligned["image"] = download(files, make_folder(folder), len(chosen), progress)
    table = beside(chosen.table, aligned, "cutouts")
    return recorded(table, "hips2fits", ", ".join(layers), "FITS cutouts, TAN, north up")


def _layers(survey: str, band: str | None) -> tuple[list[str], str]:
    """Give the HiPS IDs to ask for, and their bands from blue to red."""
    if isinstance(survey, str) and re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", survey, re.ASCII):
        if band is not None:
            raise OptionError(f"The HiPS ID {survey} names its own band. Leave band out.")
        return [survey], ""
    if not (isinstance(survey, str) and survey in SURVEYS):
        raise OptionError(
            f"survey must be {', '.join(SURVEYS)} or a HiPS ID such as 'CDS/P/DSS2/red', "
            f"not {survey!r}."
        )
    stem, offered = SURVEYS[survey]
    # The Legacy Surveys' i covers only part of their sky.
    usual = "grz" if survey == "legacy" else "gri"
    # Letters alone, so that "g,r" and ["g", "r"] serve too.
    asked = re.findall(r"\w", usual if band is None else str(band))
    bands = "".join(each for each in offered if each in asked)
    if len(bands) != len(asked) or not bands:
        raise OptionError(f"band must be one or more of {offered!r}, as in 'r', not {band!r}.")
    return [f"{stem}/{each}" for each in bands], bands


def _per_row(angle: Any, targets: Targets, role: str) -> Array:
    """Give arcsec for each target; NaN leaves the choice to us."""
    if isinstance(angle, str) and not re.match(r"\.?\d", angle):
        name = column_name(targets.table, angle, role)
        angle = targets.columns.numbers(name, dtype=float) * (targets.columns.unit(name) or u.one)
    values = arcseconds(np.nan if angle is None else angle, role)
    if values.shape not in ((), (len(targets),)) or (not values.ndim and values <= 0):
        raise OptionError(f"{role} must be one positive angle, or one for each target.")
    return np.broadcast_to(np.where((values > 0) & (values < np.inf), values, np.nan), len(targets))


def _usual_sizes(targets: Table, resolved: Table) -> Array:
    sizes = np.full(len(targets), LEAST_FIELD)
    for view in map(Columns, (targets, resolved)):
        for alias, (ratio, unit) in FIELD_RATIOS.items():
            if (name := view.find(alias)) and (view.unit(name) or unit).is_equivalent(unit):
                extent = view.numbers(name, dtype=float) * (view.unit(name) or unit).to(u.arcsec)
                sizes = np.fmax(sizes, ratio * extent)
    return sizes


def _geometry(sizes: Array, scales: Array, usual_sizes: Array) -> tuple[Array, Array]:
    """Give each cutout's side in pixels, and its scale."""
    sizes = np.where(np.isnan(sizes), usual_sizes, sizes)
    least, most = PIXEL_LIMITS
    usual_scales = np.clip(SCALE, sizes / USUAL_PIXELS, sizes / least)
    scales = np.maximum(np.where(np.isnan(scales), usual_scales, scales).round(4), 1e-4)
    pixels = np.rint(sizes / scales)
    if len(bad := pixels[(pixels < least) | (pixels > most)]):
        raise OptionError(
            f"size over scale must be {least} to {most} pixels, not {bad[0]:.0f}. Both are in "
            "arcsec unless they have a unit."
        )
    return pixels.astype(int), scales


def _read_plane(content: bytes, side: int) -> Any:
    hdu = read_fits_reply(content)[0]
    if hdu.data is None or hdu.data.shape[-2:] != (side, side):
        raise ValueError(f"its image is not {side} pixels square")
    return hdu


def _joined(planes: list[Any], survey: str, bands: str) -> bytes | None:
    """Give one FITS file of the bands, or None beyond the survey's edge, where all are blank."""
    if not any(np.nan_to_num(plane.data).any() for plane in planes):
        return None
    data = np.stack([plane.data for plane in planes]) if len(planes) > 1 else planes[0].data
    hdu, file = fits.PrimaryHDU(data, planes[len(planes) // 2].header), BytesIO()
    if bands:
        hdu.header.update(SURVEY=survey, BANDS=bands)
    hdu.writeto(file, output_verify="ignore")
    return file.getvalue()
