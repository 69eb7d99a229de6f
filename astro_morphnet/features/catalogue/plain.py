"""Whose are the magnitudes with plain names, such as ``gmag``, ``R`` and ``B-V``?

Only names and descriptions decide. Optical bands are SDSS's unless the table says otherwise.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...plugin import Columns
from . import names
from .system import PhotometricSystem

#: The systems that own these bands' plain names, unless ``photometry=`` names another.
_USUAL_OWNERS = {
    **dict.fromkeys(("j", "h", "k", "ks"), "2mass"),
    **dict.fromkeys(("w1", "w2", "w3", "w4"), "wise"),
    **dict.fromkeys(("fuv", "nuv"), "galex"),
}
_OPTICAL = frozenset("ugrizy")


@dataclass(frozen=True)
class Plain:
    """A column with a plain name. ``bands`` are as it writes them: one, or two for a colour."""

    column: str
    bands: tuple[str, ...]
    pattern: str

    @property
    def letters(self) -> set[str]:
        return {band.lower() for band in self.bands}


@dataclass
class Owners:
    """Each plain column's system; the ``doubtful`` ones could be any of the ``candidates``."""

    systems: dict[Plain, str]
    doubtful: list[Plain]
    candidates: list[str]
    #: Those whose descriptions name their system.
    described: set[Plain] = field(default_factory=set)


def find_owners(
    columns: Columns,
    found: Sequence[Plain],
    systems: Mapping[str, PhotometricSystem],
    named: Sequence[str],
    present: Sequence[str],
) -> Owners:
    """``named`` are the systems in ``photometry=``; other columns show the ``present`` ones."""
    found = [plain for plain in found if _is_photometry(columns, plain, found)]
    owners = Owners({}, [], [])
    optical = []
    for plain in found:
        fitting = [name for name in named if plain.letters <= _letters(systems[name])]
        usual = _USUAL_OWNERS.get(plain.bands[0].lower())
        described = [
            name
            for name, system in systems.items()
            if plain.letters <= _letters(system)
            and columns.says(plain.column, system.described_as or re.escape(system.title))
        ]
        if len(described) == 1 and not fitting and not usual:
            owners.systems[plain] = described[0]
            owners.described.add(plain)
        elif _is_johnson(plain, found):
            owners.systems[plain] = "johnson"
        elif _is_gaia(columns, plain, found):
            owners.doubtful.append(plain)
        elif fitting:
            owners.systems[plain] = fitting[0]
        elif columns.says(plain.column, names.UNKNOWN_FILTERS):
            owners.doubtful.append(plain)
        elif usual:
            # The Legacy Surveys' tables have WISE's bands too, on their own scale.
            sharing = [name for name in present if plain.letters <= _letters(systems[name])]
            own = plain.pattern == "mag_{}" and sharing and usual not in present
            owners.systems[plain] = sharing[0] if own else usual
        elif plain.letters <= _OPTICAL:
            optical.append(plain)

    written = {band for plain in optical for band in plain.bands}
    # Beside lower-case ugriz, a capital Y is an infrared camera's.
    if {"u", "Y"} <= written or any(_OPTICAL & _letters(systems[name]) >= {"g"} for name in named):
        owners.doubtful += [plain for plain in optical if "y" in plain.letters]
        optical = [plain for plain in optical if "y" not in plain.letters]
    letters = {letter for plain in optical for letter in plain.letters}
    fitting = [name for name, system in systems.items() if letters <= _letters(system)]
    present = [*present, *(owners.systems[plain] for plain in owners.described)]
    shown = [name for name in fitting if name in present and "g" in _letters(systems[name])]
    unlike_sdss = letters == set("grz") or (len(letters) > 1 and written <= set("URI"))
    if len(shown) == 1:
        owners.systems |= dict.fromkeys(optical, shown[0])
    elif "sdss" in fitting and not unlike_sdss and (not shown or "sdss" in shown):
        owners.systems |= dict.fromkeys(optical, "sdss")
    elif optical:
        owners.doubtful += optical
        owners.candidates = fitting
    return owners


def _letters(system: PhotometricSystem) -> set[str]:
    return {spelling.lower() for band in system.bands for spelling in system.spellings(band)}


def _is_photometry(columns: Columns, plain: Plain, found: Sequence[Plain]) -> bool:
    """Tell bands from the coordinates, velocities and so on that go by the same letters."""
    if plain.column in columns.mapped.values():
        return True
    band = plain.bands[0]
    if len(plain.bands) == 2:
        name = "_".join(plain.bands).lower()
        stokes = band.lower() == "u" and columns.has(f"q{name[1:]}", "u_u")
        return "-" in plain.column or not (
            stokes
            or (name == "r_z" and not columns.has("g_r"))  # VizieR's source of a redshift
            or (name in ("b_i", "b_r", "v_i") and band.islower())
        )
    if plain.pattern != "{}" or len(band) > 1 or band in "ugrizGRIZ":
        return True
    bare = {other.bands[0] for other in found if other.pattern == "{}"}
    if band in "yY":
        return not columns.has("x") and bool(bare & set("gG"))
    if band in "UV" and columns.has("w"):
        return False
    if band in "Bb" and columns.has("l", "a"):
        return False
    company = "JHK" if band in "JHK" else "jhk" if band in "jhk" else "UBVRIG"
    return band in company and len(bare & set(company)) > 1


def _is_johnson(plain: Plain, found: Sequence[Plain]) -> bool:
    """B and V are Johnson's, and beside them so are U, R and I, unless they go with a g."""
    if plain.letters & set("bv"):
        return True
    if not plain.letters <= set("uri") or not any(other.letters & set("bv") for other in found):
        return False
    written = {band for other in found for band in other.bands}
    return not ({"G", "Z"} <= written if plain.bands[0].isupper() else "g" in written)


def _is_gaia(columns: Columns, plain: Plain, found: Sequence[Plain]) -> bool:
    if plain.bands != ("G",):
        return False
    capitals = {
        band for other in found if not _is_johnson(other, found) for band in other.bands
    } & set("URIZ")
    if columns.has(*names.GAIA_MARKS) and "Z" not in capitals:
        return True
    return len(capitals) < (2 if plain.column.endswith("mag") else 1)
