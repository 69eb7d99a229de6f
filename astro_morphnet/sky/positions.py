"""Positions and angles, as users write them. astropy.coordinates loads only if it is needed."""

import functools
import re
import warnings
from typing import Any

import astropy.units as u
import numpy as np
from astropy.utils.exceptions import AstropyWarning

from ..arrays import Array
from ..errors import ColumnError, MorphnetWarning, OptionError
from ..io.columns import decode
from ..table_view import Columns
from ..tables import BLANKS, unmask

_PAIRS = (
    *(("ra", "dec"), ("ra", "de"), ("ra", "decl"), ("_raj2000", "_dej2000")),
    *(("raj2000", "dej2000"), ("raj2000", "decj2000"), ("ra_j2000", "dec_j2000")),
    *(("ra_icrs", "de_icrs"), ("_ra.icrs", "_de.icrs"), ("ra_deg", "dec_deg")),
    *(("radeg", "dedeg"), ("radeg", "decdeg"), ("alpha_j2000", "delta_j2000")),
    *(("objra", "objdec"), ("plug_ra", "plug_dec"), ("_ra", "_de"), ("glon", "glat")),
)
_CURE = "Give degrees, or sexagesimal with RA in hours"
_TRIPLE = r"\d+[\s:hd]+\d+[\s:m]+[\d.]+s?"
#: A whole position in one text: decimal degrees, or sexagesimal.
_WRITTEN = re.compile(
    rf"({_TRIPLE}|\d+\.\d+)(?:[\s,]+|(?=[-+]))([-+]?(?:{_TRIPLE}|\d+\.\d+))", re.ASCII
)


def split_position(text: str) -> tuple[str, ...] | None:
    """Give the two parts of ``"12:30:49.4 +12:23:28"`` or ``"187.7, 12.39"``; None for a name."""
    found = _WRITTEN.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    return found.groups() if found else None


def icrs_degrees(coordinates: Any) -> tuple[Array, Array]:
    """Give RA and Dec for a SkyCoord in any frame; NaN where it is masked."""
    try:
        place = coordinates.icrs.represent_as("unitspherical")
    except Exception as error:  # each frame has its own complaint
        raise OptionError(f"The targets cannot be converted to ICRS: {error}") from error
    ra, dec = (unmask(angle.degree) for angle in (place.lon, place.lat))
    blank = ra[1] | dec[1]
    return np.where(blank, np.nan, ra[0]).ravel(), np.where(blank, np.nan, dec[0]).ravel()


class Positions:
    """Where a table says that each row is: in a SkyCoord column, or in a pair of angles.

    Attributes
    ----------
    found
        Whether it has either. Nothing is parsed until a position is asked for.
    """

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        coordinates = (c for c in columns.table.itercols() if hasattr(c, "transform_to"))
        self._coordinates = None if columns.is_mapped("ra") else next(coordinates, None)
        self._names: tuple[str, ...] = ()
        for pair in _PAIRS if self._coordinates is None else ():
            if (first := columns.find(pair[0])) and (second := columns.find(pair[1])):
                self._names, self._galactic = (first, second), pair[0] == "glon"
                break
        self.found = bool(self._names) or self._coordinates is not None

    def degrees(self) -> tuple[Array, Array]:
        """Give every row's ICRS position, NaN where it is blank or, with a warning, unreadable."""
        ra, dec, unreadable = self._parsed
        if bad := np.flatnonzero(unreadable).tolist():
            (first, second), row = self._names, self._columns.table[bad[0]]
            said = f"{len(bad)} of the positions in {first!r} and {second!r} cannot be read,"
            said += f" such as {str(row[first])!r}, {str(row[second])!r}."
            if len(bad) > np.isfinite(ra).sum():
                raise ColumnError(f"{said} {_CURE}.")
            warnings.warn(f"{said} Their rows are masked.", MorphnetWarning, stacklevel=2)
        return ra, dec

    def at(self, row: int) -> tuple[float, float] | None:
        """Give one row's ICRS position; None if it is blank, and ValueError if unreadable."""
        ra, dec, unreadable = self._parsed
        if unreadable[row]:
            raise ValueError(f"the row's position cannot be read. {_CURE}")
        return None if np.isnan(ra[row]) else (float(ra[row]), float(dec[row]))

    @functools.cached_property
    def _parsed(self) -> tuple[Array, Array, Array]:
        if self._coordinates is not None:
            return *icrs_degrees(self._coordinates), np.zeros(len(self._columns), bool)
        lon, lon_given = _degrees(self._columns, self._names[0], hours=not self._galactic)
        lat, lat_given = _degrees(self._columns, self._names[1], hours=False)
        usable = (lon >= -180) & (lon <= 360) & (np.abs(lat) <= 90)
        lon, lat = np.where(usable, lon % 360, np.nan), np.where(usable, lat, np.nan)
        if self._galactic:
            from astropy.coordinates import SkyCoord

            lon, lat = icrs_degrees(SkyCoord(lon, lat, unit="deg", frame="galactic"))
        return lon, lat, lon_given & lat_given & ~usable


def _degrees(columns: Columns, name: str, *, hours: bool) -> tuple[Array, Array]:
    """Give the values, and which cells are not blank."""
    values, mask = unmask(columns.table[name])
    if values.ndim != 1:
        raise ColumnError(f"The column {name!r} must hold one angle in each row.")
    unit = columns.unit(name)
    unit = u.hourangle if unit == u.hour else u.deg if str(unit).lower()[:3] == "deg" else unit
    is_angle = unit is not None and unit.is_equivalent(u.deg)
    if values.dtype.kind in "OSUT":
        texts = cell_texts(values, mask)
        units = (unit, unit) if is_angle else (u.deg, u.hourangle if hours else u.deg)
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):  # 60 seconds
            degrees = [_parse(text, *units) for text in texts]
        return np.array(degrees, float), texts != ""
    if unit is not None and not is_angle:
        raise ColumnError(f"The column {name!r} should be an angle, but its unit is '{unit}'.")
    numbers = columns.numbers(name, dtype=np.float64)
    numbers[~mask & (values == 99.99)] = 99.99  # a sentinel for magnitudes, but a real RA
    return numbers * (unit.to(u.deg) if is_angle else 1), ~np.isnan(numbers)


def cell_texts(values: Array, mask: Array) -> Array:
    """Give each cell as one line of printable text; "" where it is blank."""
    cells = (decode(values) if values.dtype.kind == "S" else values).tolist()
    lines = ("".join(c if c.isprintable() else " " for c in str(cell)) for cell in cells)
    texts = np.array([" ".join(line.split()) for line in lines], str)
    return np.where(mask | np.isin(np.strings.lower(texts), list(BLANKS)), "", texts)


def _parse(text: str, plain: Any, sexagesimal: Any) -> float:
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(plain.to(u.deg, float(text)))
    from astropy.coordinates import Angle

    try:
        # The unit counts only where the text names none, as 12h30m and 187d42m do.
        return float(Angle(text, unit=sexagesimal).degree) if text else np.nan
    except ValueError:
        return np.nan


def arcseconds(angle: Any, role: str) -> Array:
    """Read an option that is an angle: arcsec, a Quantity, or text such as ``"5 arcmin"``."""
    try:
        if isinstance(angle, np.ma.MaskedArray):
            unit = getattr(angle, "unit", None)
            angle = u.Quantity(np.ma.filled(angle.astype(float), np.nan), unit or u.arcsec)
        angle = u.Quantity(angle)
        angle = angle * u.arcsec if angle.unit == u.one else angle
        return np.asarray(angle.to_value(u.arcsec), float)
    except (TypeError, ValueError):
        raise OptionError(f"{role} must be an angle, such as 30 (arcsec) or '2 arcmin'.") from None


def search_radius(radius: Any, most: float) -> float:
    """Give one radius in arcsec."""
    value = arcseconds(radius, "radius")
    if value.ndim or not 0 < value <= most:
        raise OptionError(f"radius must be one angle, above 0 and at most {most:g} arcsec.")
    return float(value)
