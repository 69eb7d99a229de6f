"""FITS cutouts of any HiPS survey, through hips2fits."""

import functools
import hashlib
import os
import re
import warnings
from collections.abc import Mapping
from io import BytesIO

import astropy.units as u
import numpy as np
from astropy.io import fits
from astropy.stats import mad_std
from astropy.table import Table
from astroquery.hips2fits import conf
from requests import Request, Session

from ..arrays import Array, Progress
from ..errors import MorphnetWarning, OptionError
from ..sky.joining import COUNT, align, beside, recorded
from ..sky.positions import arcseconds
from ..sky.targets import ROW, AngleLike, Targets, TargetsLike
from ..table_view import Columns
from ..tables import column_name
from . import simbad
from .downloads import Download, download
from .replies import read_fits_reply
from .service import Service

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
#: Pan-STARRS's asinh pixels stay below this. Its linear ones have more noise than that alone.
_MOST_ASINH = 20


def fetch(
    targets: TargetsLike,
    *,
    survey: str = "sdss",
    band: str | None = None,
    size: AngleLike | None = None,
    scale: AngleLike | None = None,
    folder: str | os.PathLike[str] = "cutouts",
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    session: Session | None = None,
    progress: Progress,
) -> Table:
    """Download a square FITS image around each target.

    Parameters
    ----------
    targets
        Positions or names, or a table or path that holds them.
    survey
        ``"sdss"``, ``"legacy"``, ``"panstarrs"``, or a HiPS ID such as ``"CDS/P/DSS2/red"``.
    band
        One or more of the survey's bands. By default ``"gri"``, or ``"grz"`` for ``"legacy"``.
    size
        The field's side: one angle, one for each target, or a column's name. By default it is
        the largest of 101 arcsec, 6 ``petroR90_r`` and 2.5 ``simbad_diameter``.
    scale
        A pixel's side, given likewise. By default 0.396 arcsec, or coarser to keep within 512
        pixels.
    folder
        Where to keep the files.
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
        The targets, with each file's path in ``image``.

    Examples
    --------
    An empty list of targets sends no request, and shows the columns.

    >>> morphnet.fetch("cutouts", [], survey="legacy", size="2 arcmin").colnames[-1]
    'image'
    """
    service = Service("hips2fits", timeout, retries, session, progress, interval=0.1)
    layers, bands = _layers(survey, band)
    chosen = Targets(targets, ("position", "name"), columns, by)
    sizes, scales = _per_row(size, chosen, "size"), _per_row(scale, chosen, "scale")
    places = simbad.positions(chosen, service)
    aligned = align(places, len(chosen))
    aligned.remove_columns([COUNT, *(("ra", "dec") if chosen.kind == "position" else ())])
    rows = np.asarray(places[ROW])
    pixels, scales = _geometry(sizes[rows], scales[rows], _usual_sizes(chosen.table, aligned)[rows])

    def get(ra: float, dec: float, side: int, step: float) -> bytes | None:
        form = {"width": side, "height": side, "projection": "TAN", "coordsys": "icrs"}
        form |= {"ra": ra, "dec": dec, "fov": side * step / 3600, "format": "fits"}
        read = functools.partial(_read_plane, side=side)
        sent = (Request("GET", conf.server, params=form | {"hips": each}) for each in layers)
        return _joined([service.ask(request, read) for request in sent], survey, bands)

    # A name holds all that decides the pixels, and none of the user's text.
    tag = f"{survey}-{bands}" if bands else hashlib.sha256(survey.encode()).hexdigest()[:10]
    tag += "-linear" if _is_panstarrs(survey) else ""
    name = "J{:010.6f}{:+010.6f}-{}x{:.4f}-" + f"{tag}.fits"
    cuts = zip(places["ra"].tolist(), places["dec"].tolist(), pixels.tolist(), scales, strict=True)
    files = [
        Download(row, name.format(*cut), functools.partial(get, *cut))
        for row, cut in zip(rows.tolist(), cuts, strict=True)
    ]
    aligned["image"] = download(files, folder, len(chosen), progress)
    saved = filter(None, aligned["image"].tolist() if len(bands) > 1 else [])
    if partial := [path for path in saved if fits.getheader(path).get("BANDS", bands) != bands]:
        warnings.warn(
            f"{len(partial)} of the cutouts lack some of the bands {bands!r}, which the survey "
            f"does not have there. They hold the others. The first is {partial[0]}.",
            MorphnetWarning,
            stacklevel=2,
        )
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


def _per_row(angle: AngleLike | None, targets: Targets, role: str) -> Array:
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


def _read_plane(content: bytes, side: int) -> fits.PrimaryHDU:
    hdu = read_fits_reply(content)[0]
    if hdu.data is None or hdu.data.shape[-2:] != (side, side):
        raise ValueError(f"its image is not {side} pixels square")
    return hdu


def _joined(planes: list[fits.PrimaryHDU], survey: str, bands: str) -> bytes | None:
    """Give one FITS file of the bands that have data, or None beyond the survey's edge."""
    filled = np.array([_filled_pixels(plane.data) for plane in planes])
    # A band that is mostly blank would spoil the others.
    if not len(kept := np.flatnonzero(filled > filled.max() / 2)):
        return None
    images, header = [planes[each].data for each in kept], planes[kept[len(kept) // 2]].header
    if _is_panstarrs(survey) and images[0].ndim == 2:
        images = [_linear_panstarrs(image) for image in images]
        for key in ("BSOFTEN", "BOFFSET", "BUNIT"):
            header.remove(key, ignore_missing=True)
    hdu = fits.PrimaryHDU(np.stack(images) if len(images) > 1 else images[0], header)
    if bands:
        hdu.header.update(SURVEY=survey, BANDS="".join(bands[each] for each in kept))
    hdu.writeto(file := BytesIO(), output_verify="ignore")
    return file.getvalue()


def _filled_pixels(image: Array) -> int:
    if image.ndim == 3 and len(image) == 4:  # a colour survey: red, green, blue and opacity
        image = image[:3] * (image[3] > 0)
    return int(np.count_nonzero(np.nan_to_num(image)))


def _is_panstarrs(survey: str) -> bool:
    return "panstarrs" in survey.lower()


def _linear_panstarrs(image: Array) -> Array:
    """Undo the asinh scaling, which only some of the survey's planes have.

    The constant of that scaling is lost on the way, so each plane is put in units of its noise.
    """
    if np.nanmax(np.abs(image)) < _MOST_ASINH:
        image = 2 * np.sinh(image * (0.4 * np.log(10)))
    # Differences of neighbouring pixels show the noise even where the galaxy fills the field.
    noise = mad_std(np.diff(image), ignore_nan=True) / np.sqrt(2)
    return np.asarray(image / noise if noise > 0 else image, np.float32)
