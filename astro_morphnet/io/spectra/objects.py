"""Spectra from specutils objects, tables of pixels and bare arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from ...arrays import Array
from .headers import frame_facts, header_facts, is_sdss, stated_frame
from .names import choose_columns
from .pixels import SpectrumData, from_columns


def from_object(given: Any) -> SpectrumData:
    """Take a specutils Spectrum, any table of pixels, or rows of wavelength, flux and ivar."""
    if hasattr(given, "spectral_axis") and hasattr(given, "uncertainty"):
        return _from_specutils(given)
    if isinstance(given, np.ndarray) and given.dtype.names:
        given = Table(given, copy=False)
    if hasattr(given, "items"):
        return from_table(given)
    rows: Any = given if isinstance(given, list | tuple) else np.asanyarray(given)
    if (
        not hasattr(given, "__len__")
        or np.ndim(rows[0]) != 1
        or min(len(rows), len(rows[0])) not in (2, 3)
    ):
        raise ValueError(f"its shape is {np.shape(rows)}. Add a wavelength column")
    rows = rows if len(rows) <= 3 else np.ma.asarray(rows).T
    return from_table(dict(zip(("wavelength", "flux", "ivar"), rows, strict=False)))


def from_table(table: Any, units: Mapping[str, Any] | None = None, **facts: Any) -> SpectrumData:
    """Take a Table, DataFrame or dict of pixels, with what its metadata says."""
    columns = {str(name): column for name, column in table.items()}
    meta = _upper_keys(getattr(table, "meta", {}))
    facts = stated_frame("\n".join(map(str, meta.get("COMMENTS", ())))) | facts | header_facts(meta)
    if axis := choose_columns(tuple(columns)).get("axis"):
        facts |= column_frame(columns[axis], {})
    own = {name: column.unit for name, column in columns.items() if hasattr(column, "unit")}
    units = {**(units or {}), **own}
    return from_columns(columns, units, **facts)


def column_frame(column: Any, meta: Mapping[Any, Any]) -> dict[str, Any]:
    """Give the frame of a column of wavelengths, by its description, its UCD or its table."""
    info = column.info if hasattr(column, "unit") else None
    described = f"{info.description}\n{(info.meta or {}).get('ucd')}" if info else ""
    return frame_facts(_upper_keys(meta)) | stated_frame(described)


def _upper_keys(meta: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).upper(): value for key, value in meta.items()}


def _from_specutils(given: Any) -> SpectrumData:
    header = _upper_keys(given.meta) | _upper_keys(given.meta.get("header") or {})
    facts = header_facts(header)
    facts |= stated_frame(" ".join(map(str, given.wcs.world_axis_physical_types)))
    if redshift := float(given.redshift):  # specutils gives 0 for "unknown"
        facts["redshift"] = redshift
    columns = {"wavelength": given.spectral_axis.value, "flux": given.data}
    units = {"wavelength": given.spectral_axis.unit, "flux": given.unit}
    if (noise := given.uncertainty) is not None:
        if noise.uncertainty_type not in ("std", "var", "ivar"):
            raise ValueError("its uncertainty is of no known kind. Make it a StdDevUncertainty")
        columns[noise.uncertainty_type], units[noise.uncertainty_type] = noise.array, noise.unit
    if given.mask is not None:
        bad = np.broadcast_to(given.mask, given.data.shape) != 0
        if is_sdss(header) and bad.any():
            bad = _sdss_bad_pixels(bad, given)
        columns["flux"] = np.where(bad, np.nan, columns["flux"])
    return from_columns(columns, units, **facts)


def _sdss_bad_pixels(masked: Array, given: Any) -> Array:
    """Tell a user's mask from specutils', which holds every pixel with any of SDSS's warnings.

    Those pixels are good, and may be half of a spectrum. So a masked pixel is dropped only if it
    is 5 sigma from its unmasked neighbours, and is not in a stretch too long to judge by them.
    """
    from astropy.nddata import StdDevUncertainty

    if given.uncertainty is None or masked.all():
        return masked
    flux, kept, pixels = given.data, np.flatnonzero(~masked), np.arange(len(masked))
    error = given.uncertainty.represent_as(StdDevUncertainty).array
    stretch = np.diff(np.r_[-1, kept, len(masked)])[kept.searchsorted(pixels)]
    return (
        masked & (stretch < 200) & (np.abs(flux - np.interp(pixels, kept, flux[kept])) > 5 * error)
    )
