"""Finding one quantity in a table and bringing it to our units."""

import functools
from dataclasses import dataclass, field

import astropy.units as u
import numpy as np

from ...arrays import Array
from ...errors import ColumnError
from ...flags import Flag
from ...plugin import Columns
from ...table_view import name_key
from . import names
from .redshift import as_redshift

_MAGNITUDE_NAMES = ("mag", "mags", "abmag", "ab", "ab mag")
_NANOMAGGY_NAMES = ("nmgy", "nanomaggy", "nanomaggies", "nmaggy")
_JANSKY_PER_NANOMAGGY = 3.631e-6


@dataclass(frozen=True)
class Source:
    """A column, or one band of a vector column."""

    column: str
    element: int | None = None


@dataclass
class Quantities:
    """Measurements under our own names, with the columns that they came from."""

    values: dict[str, Array] = field(default_factory=dict)
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: `Flag` bits: one value for all rows, or one for each.
    flags: Array | int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, values: Array, *sources: Source) -> None:
        self.values[name] = values
        self.sources[name] = tuple(source.column for source in sources)

    def flag(self, flag: Flag, rows: Array | bool) -> None:
        self.flags = self.flags | np.asarray(rows) * np.int32(flag)


@functools.cache
def _candidates(patterns: tuple[str, ...], bands: str) -> list[tuple[str, str, bool]]:
    """List each name to look for, with its band and whether it leaves the band out."""
    candidates = []
    for band in bands:
        for pattern in patterns:
            candidates.append((pattern.format(band), band, False))
            if pattern.endswith("_{}"):
                candidates.append((pattern.removesuffix("_{}"), band, True))
    return candidates


class Reader:
    """Reads quantities, and notes the rows in which any was missing."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.missing = np.zeros(len(columns), bool)

    def locate(self, patterns: tuple[str, ...], bands: str, bare: bool = False) -> Source | None:
        """Find the first pattern in the first band that has one.

        With ``bare``, a name without its band (``PETROTH50``) counts as the first band.
        """
        candidates = _candidates(patterns, bands)
        if self.columns.mapped:
            # A column that the user has named comes before any that an alias finds.
            candidates = sorted(candidates, key=lambda each: not self.columns.is_mapped(each[0]))
        for alias, band, stem in candidates:
            if (name := self.columns.find(alias)) is None:
                continue
            shape = self.columns.table[name].shape[1:]
            if len(shape) == 1 and shape[0] in names.VECTOR_BANDS:
                return Source(name, names.VECTOR_BANDS[shape[0]].index(band))
            if shape:
                raise ColumnError(
                    f"The column {name!r} holds arrays of shape {shape}; it needs one value per "
                    "row, or one per band of ugriz or FNugriz."
                )
            if bare or not stem:
                return Source(name)
        return None

    def numbers(self, source: Source, *, positive: bool = False) -> Array:
        values = self.columns.numbers(source.column, source.element)
        if positive:
            values[values <= 0] = np.nan
        self.missing |= np.isnan(values)
        return values

    def magnitude(self, source: Source, *, nanomaggies: bool) -> Array:
        unit = self.columns.unit(source.column)
        in_magnitudes = isinstance(unit, u.MagUnit) or str(unit).lower() in _MAGNITUDE_NAMES
        if not in_magnitudes and (unit is not None or nanomaggies):
            flux = self.numbers(source, positive=True)
            if unit is not None and str(unit).lower() not in _NANOMAGGY_NAMES:
                flux *= self._factor(source, u.Jy, "a magnitude or a flux") / _JANSKY_PER_NANOMAGGY
            return 22.5 - 2.5 * np.log10(flux)
        values = self.numbers(source)
        return self.without(values, (values == 0) | (np.abs(values) >= 99))

    def arcseconds(self, source: Source) -> Array:
        unit = self.columns.unit(source.column)
        pixel_vector = source.element is not None and name_key(source.column) in names.PIXEL_VECTORS
        factor = 1.0
        if str(unit).lower() in ("pix", "pixel", "pixels") or (unit is None and pixel_vector):
            factor = names.ARCSEC_PER_PIXEL
        elif unit is not None:
            factor = self._factor(source, u.arcsec, "an angle")
        return self.numbers(source, positive=True) * factor

    def redshift(self, source: Source, *, velocity: bool = False) -> Array:
        values = as_redshift(self.columns, source.column, self.numbers(source), velocity=velocity)
        return self.without(values, (values == 0) | (values <= -1))

    def without(self, values: Array, placeholders: Array) -> Array:
        self.missing |= placeholders
        values[placeholders] = np.nan
        return values

    def _factor(self, source: Source, target: u.UnitBase, meaning: str) -> float:
        unit = self.columns.unit(source.column)
        try:
            return float(unit.to(target))
        except (u.UnitsError, ValueError):
            raise ColumnError(
                f"The column {source.column!r} should be {meaning}, but its unit is '{unit}'. "
                "Convert it, or rename it if it means something else."
            ) from None
