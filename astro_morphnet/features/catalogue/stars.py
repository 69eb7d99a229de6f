"""Telling stars and quasars from galaxies, by whatever evidence a table has."""

from collections.abc import Iterable, Mapping

import numpy as np

from ...arrays import Array
from ...plugin import Columns
from ...tables import fold_name
from . import names
from .quantities import formula_columns
from .reader import Reader
from .system import PhotometricSystem

#: SDSS's own line between stars and galaxies, in PSF minus model magnitude.
POINT_SOURCE_EXCESS = 0.145
#: SDSS calls bright Seyfert nuclei QSO; this near, the host is still a resolved galaxy.
SEYFERT_REDSHIFT = 0.1
#: Stars of the Milky Way move more slowly than this, and so do a few galaxies in Virgo.
STELLAR_REDSHIFT = 0.001
#: No star has a half-light radius this large, in arcsec.
RESOLVED_RADIUS = 1.5
_ISOPHOTES = ("d25", "r26", "k20_radius", "irac_radius")
_SDSS_STAR = 6
#: Every objID of every SDSS data release is above this.
_LOWEST_OBJID = 5e17

#: The colours of F to K stars against g - r, and how near to them a star lies.
STELLAR_G_R = (0.3, 0.45, 0.75, 1.0)
STELLAR_LOCUS = {
    "cat_u_g": ((0.98, 1.15, 1.70, 2.18), 0.25),
    "cat_r_i": ((0.10, 0.16, 0.28, 0.39), 0.045),
    "cat_i_z": ((0.00, 0.04, 0.14, 0.21), 0.045),
}


def point_sources(
    columns: Columns, systems: Iterable[PhotometricSystem], values: Mapping[str, Array]
) -> Array:
    """Mark the stars and quasars; ``values`` holds both quantities and features."""
    absent = np.full(len(columns), np.nan, np.float32)

    def value(name: str) -> Array:
        return values.get(name, absent)

    def labelled(aliases: Iterable[str], word: str, code: int | None = None) -> Array:
        rows = np.zeros(len(columns), bool)
        for name in (name for alias in aliases for name in columns.all(fold_name(alias))):
            if columns.table[name].ndim == 1:
                rows |= columns.equals(name, word, code)
        return rows

    worded = names.OBJECT_CODES + names.SPECTRAL_CLASSES + names.COMMON_CLASSES
    redshift = value("redshift")
    found = labelled(worded, "star") | labelled(names.OBJECT_CODES, "star", _SDSS_STAR)
    found |= labelled(worded, "qso") & ~(redshift < SEYFERT_REDSHIFT)
    for name in (name for alias in names.COMMON_CLASSES for name in columns.all(alias)):
        if columns.table[name].ndim == 1:
            rows = np.flatnonzero(columns.equals(name, "star", _SDSS_STAR))
            found[rows] |= _is_sdss_code(columns, name, rows, value("cat_log_r50")[rows])
    for test, *rest in (rule for system in systems for rule in system.stars):
        if isinstance(test, str):
            for word in rest:
                found |= labelled([test], word)
        elif sources := formula_columns(columns, (test, *rest)):
            found |= test(*map(Reader(columns).numbers, sources))
    found |= value("psf_minus_model_r") < POINT_SOURCE_EXCESS
    found |= value("lnl_star") > np.maximum(value("lnl_dev"), value("lnl_exp"))

    unproven = ~(value("cat_log_r50") > np.log10(RESOLVED_RADIUS))
    for name in values.keys() & _ISOPHOTES:  # only catalogues of galaxies have these
        unproven &= np.isnan(values[name])
    found |= unproven & (np.abs(redshift) < STELLAR_REDSHIFT)
    # Colour is the weakest evidence, so it counts only where there is no other.
    rows = np.flatnonzero(unproven & np.isnan(redshift) & np.isnan(value("psf_minus_model_r")))
    for name, (locus, width) in STELLAR_LOCUS.items():
        expected = np.interp(value("cat_g_r")[rows], STELLAR_G_R, locus, np.nan, np.nan)
        rows = rows[np.abs(value(name)[rows] - expected) < width]
    found[rows] = True
    return found


def _is_sdss_code(columns: Columns, name: str, rows: Array, log_r50: Array) -> Array | bool:
    """Under so common a name as "type", a 6 may be a T of 6, and not SDSS's code for a star."""
    ids = columns.find("objid")
    if name.islower() and (ids or columns.has("mode", *names.VIZIER_SDSS)):
        return True  # as SkyServer and VizieR spell it
    if ids is None:
        return False
    large = log_r50 > np.log10(2 * RESOLVED_RADIUS)
    return (columns.numbers(ids, dtype=float, rows=rows) > _LOWEST_OBJID) & ~large


def blends(columns: Columns) -> Array | bool:
    """Mark the rows that SDSS's ``mode`` says are a blend's parent, or outside its field."""
    if (name := columns.find("mode")) and columns.has("objid", *names.VIZIER_SDSS):
        return columns.equals(name, "family", 3) | columns.equals(name, "outside", 4)
    return False
