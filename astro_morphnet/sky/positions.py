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
from ..quiet import ignoring
from ..table_view import Columns
from ..tables import BLANKS, fold_name, unmask
from ..text import printable

#: Names that need no second opinion, best first.
_PAIRS = (
    *(("ra", "dec"), ("ra", "de"), ("ra", "decl"), ("_raj2000", "_dej2000")),
    *(("raj2000", "dej2000"), ("raj2000", "decj2000"), ("ra_j2000", "dec_j2000")),
    *(("ra_icrs", "de_icrs"), ("_ra.icrs", "_de.icrs"), ("ra_deg", "dec_deg")),
    *(("radeg", "dedeg"), ("radeg", "decdeg"), ("alpha_j2000", "delta_j2000")),
    *(("objra", "objdec"), ("plug_ra", "plug_dec"), ("_ra", "_de"), ("target_ra", "target_dec")),
    ("x_world", "y_world"),
)
#: Any two names that differ only in these words are a position in that frame.
_WORDS = (
    ("icrs", "right_?ascension|r\\.a\\.|ra", ("dec", "de", "decl", "declination", "dec.", "decl.")),
    ("icrs", "alpha(?=.*(2000|1950|sky))", ("delta",)),
    ("galactic", "(?<![a-z])g(al(actic)?)?_?lon(g|gitude)?", ("glat", "gal_lat", "galactic_lat")),
    (
        "galactic",
        "(?<![a-z])(gal_?|(?<=\\.)|^)l(ii)?(?=$|_?deg|_gal)",
        ("b", "bii", "gal_b", "galb"),
    ),
    ("barycentricmeanecliptic", "elon|ecl_lon", ("elat", "ecl_lat")),
    ("supergalactic", "sgl", ("sgb",)),
)
#: The rest of a name may show that it is not where the galaxy is.
_OTHER_THING = re.compile(
    "err|sig|std|var|cov|corr|unc|rms|off|diff|delta|min|max|flag|pm|plate|field|tile|brick|tel"
    "|point|bore|cluster|group|(?<![a-z])(e|d|mu|ref|sn|cl|bcg)(?![a-z])"
)
_UNIT_WORD = re.compile(r"(?<![a-z])(deg(rees?)?|rad(ians?)?|h|hrs?|hours?|d|[hd]ms)$|[hd]ms$")
_SPLIT = ("rah", "ram", "ras", "de-", "ded", "dem", "des")
_IN_ONE = ("coord", "coords", "coordinates", "skycoord", "radec", "ra_dec", "position")
#: Positions of one galaxy from different catalogues agree to this many degrees.
_AGREEMENT = 10 / 3600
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
    """Where a table says that each row is: in a SkyCoord column, or in columns of angles.

    Parameters
    ----------
    columns : Columns
        The table. Its positions are found by type, by name or by UCD.

    Attributes
    ----------
    found : bool
        Whether it has any. Nothing is parsed until a position is asked for.
    names : list of str
        The columns that hold them.

    Examples
    --------
    >>> from astropy.table import Table
    >>> from astro_morphnet.plugin import Columns, Positions
    >>> table = Table({"raMean": ["12:30:00"], "decMean": ["-00:30:00"]})
    >>> np.round(Positions(Columns(table)).at(0), 6).tolist()
    [187.5, -0.5]
    """

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._candidates = _candidates(columns)
        self.found = bool(self._candidates)
        self.names = [name for _, names in self._candidates for name in names]

    def degrees(self) -> tuple[Array, Array]:
        """Give every row's ICRS position, NaN where it is blank or, with a warning, unreadable."""
        ra, dec, unreadable = self._parsed
        if bad := np.flatnonzero(unreadable).tolist():
            names, row = self._candidates[0][1], self._columns.table[bad[0]]
            said = f"{len(bad)} of the positions in {' and '.join(map(repr, names))} cannot be "
            said += f"read, such as {', '.join(repr(str(row[name])) for name in names)}."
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
        """Take each row's first position. Any other, as after a cross-match, must agree."""
        (frame, names), *others = self._candidates
        ra, dec, unreadable = _read(self._columns, frame, names)
        for frame, other in others:
            lon, lat, _ = _read(self._columns, frame, other)
            across = ((lon - ra + 180) % 360 - 180) * np.cos(np.radians(dec))
            if (np.hypot(across, lat - dec) > _AGREEMENT).any():
                raise ColumnError(
                    f"The columns {names} and {other} give different positions. Say which are the "
                    f"galaxy's, as in columns={ {'ra': names[0], 'dec': names[-1]} }."
                )
            blank = np.isnan(ra) & ~unreadable
            ra, dec = np.where(blank, lon, ra), np.where(blank, lat, dec)
        return ra, dec, unreadable


def _candidates(columns: Columns) -> list[tuple[str, tuple[str, ...]]]:
    """Give the frame and the columns of each position of the surest kind that the table has."""
    table = columns.table
    mapped = [columns.mapped[key] for key in ("ra", "dec") if columns.is_mapped(key)]
    for name in mapped or table.colnames:
        if hasattr(table[name], "transform_to"):
            return [("icrs", (name,))]
    for pair in _PAIRS:
        if (first := columns.find(pair[0])) and (second := columns.find(pair[1])):
            return [(_frame(first), (first, second))]
    if mapped:
        raise OptionError("columns must name both ra and dec, or neither.")
    by_ucd = {
        str((getattr(column, "meta", None) or {}).get("ucd", "")).removesuffix(";meta.main"): name
        for name, column in reversed(table.columns.items())
    }
    if {"pos.eq.ra", "pos.eq.dec"} <= by_ucd.keys():
        return [("icrs", (by_ucd["pos.eq.ra"], by_ucd["pos.eq.dec"]))]
    lower = {name.lower(): name for name in table.colnames}
    if set(_SPLIT) <= lower.keys():
        return [("icrs", tuple(lower[key] for key in _SPLIT))]
    # A unit may end one name of a pair and not the other, as in ra_hours and dec_deg.
    plain = {name: fold_name(re.sub(r"\s*[(\[].*", "", name)) for name in table.colnames}
    stems = {_UNIT_WORD.sub("", text).rstrip("_"): name for name, text in reversed(plain.items())}
    for frame, longitude, latitudes in _WORDS:
        found: list[tuple[str, tuple[str, ...]]] = []
        for stem, name in reversed(stems.items()):
            for word in re.finditer(longitude, stem):
                before, after = stem[: word.start()], stem[word.end() :]
                partners = (stems.get(before + each + after) for each in latitudes)
                partner = next(filter(None, partners), None)
                # L and B are a luminosity and a magnitude.
                if partner and name != "L" and not _OTHER_THING.search(f"{before} {after}"):
                    found.append((_frame(name, frame), (name, partner)))
        if found := [each for each in found if _may_be_angles(columns, each[1])]:
            return [each for each in found if each[0] == "icrs"] or found
    texts = [n for n in table.colnames if fold_name(n) in _IN_ONE and table[n].dtype.kind in "OSUT"]
    return [("icrs", (name,)) for name in texts[:1]]


def _frame(name: str, frame: str = "icrs") -> str:
    return "fk4" if "1950" in name else frame


def _may_be_angles(columns: Columns, names: tuple[str, ...]) -> bool:
    units = (columns.unit(name) for name in names)
    is_offset = any(unit in (u.arcsec, u.arcmin, u.mas, u.mas / u.yr, u.mag) for unit in units)
    return not is_offset and all(len(columns.table[name].shape) == 1 for name in names)


def _read(columns: Columns, frame: str, names: tuple[str, ...]) -> tuple[Array, Array, Array]:
    """Give ICRS degrees, and which rows have a position that cannot be read."""
    if hasattr(first := columns.table[names[0]], "transform_to"):
        return *icrs_degrees(first), np.zeros(len(columns), bool)
    hours = frame in ("icrs", "fk4")
    if len(names) == 2:
        lon, lon_given = _degrees(columns, names[0], hours=hours)
        lat, lat_given = _degrees(columns, names[1], hours=False)
        given = lon_given & lat_given
    else:
        cells = zip(*(cell_texts(*unmask(columns.table[name])) for name in names), strict=True)
        if len(names) > 1:  # a sign of "-" reads as a blank
            signs = np.where(np.ma.filled(columns.table[names[3]], "").astype(str) == "-", "-", "+")
            texts = [
                "{0}:{1}:{2} {sign}{4}:{5}:{6}".format(*row, sign=sign) if row[0] else ""
                for row, sign in zip(cells, signs, strict=True)
            ]
        else:
            texts = [row[0] for row in cells]
        pairs = [split_position(text) or ("", "") for text in texts]
        lon = np.array([_parse(pair[0], u.deg, u.hourangle) for pair in pairs], float)
        lat = np.array([_parse(pair[1], u.deg, u.deg) for pair in pairs], float)
        given = np.array(texts, str) != ""
    usable = (lon >= -180) & (lon <= 360) & (np.abs(lat) <= 90)
    lon, lat = np.where(usable, lon % 360, np.nan), np.where(usable, lat, np.nan)
    if frame != "icrs":
        from astropy.coordinates import SkyCoord

        lon, lat = icrs_degrees(SkyCoord(lon, lat, unit="deg", frame=frame))
    return lon, lat, given & ~usable


def _degrees(columns: Columns, name: str, *, hours: bool) -> tuple[Array, Array]:
    """Give the values, and which cells are not blank."""
    values, mask = unmask(columns.table[name])
    if values.ndim != 1:
        raise ColumnError(f"The column {name!r} must hold one angle in each row.")
    unit = columns.unit(name)
    if unit is None and (word := re.search(r"[_ (](rad|h|hr|hour)(ian)?s?\)?$", name.lower())):
        unit = u.rad if word[1] == "rad" else u.hourangle
    unit = u.hourangle if unit == u.hour else u.deg if str(unit).lower()[:3] == "deg" else unit
    is_angle = unit is not None and unit.is_equivalent(u.deg)
    if values.dtype.kind in "OSUT":
        texts = cell_texts(values, mask)
        units = (unit, unit) if is_angle else (u.deg, u.hourangle if hours else u.deg)
        return np.array([_parse(text, *units) for text in texts], float), texts != ""
    if unit is not None and not is_angle:
        raise ColumnError(f"The column {name!r} should be an angle, but its unit is '{unit}'.")
    numbers = columns.numbers(name, dtype=np.float64)
    numbers[~mask & (values == 99.99)] = 99.99  # a sentinel for magnitudes, but a real RA
    return numbers * (unit.to(u.deg) if is_angle else 1), ~np.isnan(numbers)


def cell_texts(values: Array, mask: Array) -> Array:
    """Give each cell as one line of printable text; "" where it is blank."""
    cells = (decode(values) if values.dtype.kind == "S" else values).tolist()
    texts = np.array([" ".join(printable(str(cell)).split()) for cell in cells], str)
    return np.where(mask | np.isin(np.strings.lower(texts), list(BLANKS)), "", texts)


def _parse(text: str, plain: Any, sexagesimal: Any) -> float:
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(plain.to(u.deg, float(text)))
    from astropy.coordinates import Angle

    try:
        # The unit counts only where the text names none, as 12h30m and 187d42m do.
        with ignoring(AstropyWarning):  # that 60 seconds are a minute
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
    """Read a user's search radius.

    Parameters
    ----------
    radius
        Arcsec, a Quantity, or text such as ``"5 arcmin"``.
    most
        The largest that is allowed, in arcsec.

    Returns
    -------
    float
        The radius in arcsec.

    Examples
    --------
    >>> search_radius("0.5 arcmin", most=60)
    30.0
    """
    value = arcseconds(radius, "radius")
    if value.ndim or not 0 < value <= most:
        raise OptionError(f"radius must be one angle, above 0 and at most {most:g} arcsec.")
    return float(value)
