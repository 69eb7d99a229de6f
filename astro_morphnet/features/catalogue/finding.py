"""Which columns hold magnitudes and colours, and in which photometric systems."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...errors import ColumnError, OptionError
from ...plugin import Columns, registry
from ...table_view import name_key
from . import names
from .bands import COLOURS
from .plain import Owners, Plain, find_owners
from .reader import Source, source_of
from .sdss import KINDS, NSA_MARKS, OFFSETS, SDSS
from .system import Magnitudes, PhotometricSystem

#: Plain names rank below a survey's own, and in SDSS between the NSA's and the cModel ones.
_PLAIN_RANK = {"sdss": 4.5}
_LAST = 1000.0


class Match(NamedTuple):
    """A name or a column that gives one band of a system, or two for a ready-made colour."""

    rank: tuple[float, int]
    system: str
    magnitudes: Magnitudes
    bands: tuple[str, ...]
    alias: str
    source: Source = Source("")


@dataclass
class Photometry:
    """Columns of one kind in one system, at most one for each band or colour."""

    system: str
    columns: dict[tuple[str, ...], Match] = field(default_factory=dict)

    @property
    def magnitudes(self) -> Magnitudes:
        """The first kind whose names are not plain, if there is one."""
        kinds = [match.magnitudes for match in self.columns.values()]
        return next((kind for kind in kinds if not kind.assumed), kinds[0])

    @property
    def is_colours(self) -> bool:
        return len(next(iter(self.columns))) == 2


@dataclass
class Found:
    """The systems that a table shows, and each one's photometry, best first."""

    systems: dict[str, PhotometricSystem]
    photometry: dict[str, list[Photometry]]
    #: Columns of magnitudes that could not be given to a system.
    unowned: list[str]


@functools.cache
def _index(systems: tuple[tuple[str, PhotometricSystem], ...]) -> dict[str, list[Match]]:
    """List all that each name may be. A plain name has no system, and a mark no bands."""
    matches: list[Match] = []
    anonymous, add = Magnitudes("", ()), matches.append

    for name, system in systems:
        for rank, magnitudes in enumerate(system.magnitudes):
            for (order, pattern), band in itertools.product(
                enumerate(magnitudes.names), [magnitudes.only] if magnitudes.only else system.bands
            ):
                aliases = [pattern.format(spelling) for spelling in system.spellings(band)]
                if system.vectors and pattern.endswith("_{}"):
                    aliases.append(pattern.removesuffix("_{}"))
                for alias in aliases:
                    add(Match((rank, order), name, magnitudes, (band,), alias))
        for mark in system.marks:
            add(Match((0, 0), name, anonymous, (), mark))
        for pair in itertools.combinations(system.bands, 2):
            if tuple(system.bands[band].reference for band in pair) in COLOURS.values():
                add(Match((_LAST, 0), "", anonymous, tuple(map(str.lower, pair)), "{}_{}"))
                for pattern in system.colours:
                    add(Match((_LAST, 0), name, Magnitudes("", ()), pair, pattern.format(*pair)))
        for order, pattern in enumerate(names.PLAIN + names.PLAIN_ABSOLUTE):
            for band in system.bands:
                for spelling in system.spellings(band):
                    add(Match((0, order), "", anonymous, (spelling.lower(),), pattern))
    index: dict[str, list[Match]] = {}
    for match in dict.fromkeys(matches):
        alias = match.alias.format(*match.bands).removeprefix("=")
        index.setdefault(name_key(alias), []).append(match)
    return index


def find_photometry(
    columns: Columns,
    *,
    photometry: str | Sequence[str] | None,
    z_is_band: bool,
    rest_frame: bool,
    sdss_only: bool,
) -> Found:
    """Sort a table's magnitudes and colours by system and kind.

    With ``sdss_only``, columns that the model learnt from are SDSS's, whatever their names say.
    """
    systems = dict(registry.working("photometry"))
    index = _index(tuple(systems.items()))
    named, kind = _parse_option(photometry, systems)
    order = {name: place for place, name in enumerate(systems)}
    entries = sorted(
        (match for key in columns.name_keys for match in index.get(key, ())),
        key=lambda match: (match.system not in named, order.get(match.system, 0), match.rank),
    )
    marked = [m.system for m in entries if m.system and not m.bands and columns.has(m.alias)]

    def applies(match: Match) -> bool:
        magnitudes = match.magnitudes
        return (
            bool(match.system and match.bands)
            and (rest_frame or not magnitudes.absolute)
            and (not magnitudes.plain or match.system in (*named, *marked))
            and (not magnitudes.beside or columns.has(*magnitudes.beside))
            and not columns.has(*magnitudes.unless)
        )

    def by_own_name(match: Match) -> Match:
        """A column that the user has named comes first, and keeps what its own name implies."""
        if match.source.column not in columns.mapped.values():
            return match
        wanted = [systems[match.system].bands[band].reference for band in match.bands]
        for own in filter(applies, index.get(name_key(match.source.column), ())):
            if (
                [systems[own.system].bands[band].reference for band in own.bands] == wanted
                and (own.system == match.system or not (sdss_only or named or "." in match.alias))
                and own.magnitudes.kind != "PSF"
                and not own.magnitudes.assumed
            ):
                magnitudes = replace(own.magnitudes, total=True)
                if match.system == "sdss" == own.system:
                    magnitudes = replace(magnitudes, kind=match.magnitudes.kind)
                match = match._replace(system=own.system, magnitudes=magnitudes, bands=own.bands)
                break
        return match._replace(rank=(-1, 0))

    matches: dict[Source, Match] = {}
    for match in filter(applies, entries):
        if (source := _source(columns, match, systems[match.system])) and source not in matches:
            matches[source] = match._replace(source=source)
    claimed = {source.column for source in matches}
    present = list(dict.fromkeys([*marked, *(match.system for match in matches.values())]))

    plain = [
        each
        for each in _plain_columns(columns, entries, z_is_band=z_is_band, rest_frame=rest_frame)
        if each.column not in claimed
    ]
    owners = find_owners(columns, plain, systems, named, present)
    if sdss_only:
        _as_learnt(columns, owners, plain, index)
    for each, name in owners.systems.items():
        system = systems[name]
        sure = name in (*named, *marked) or each in owners.described
        magnitudes = _plain_magnitudes(columns, name, each, sure=sure)
        if (
            name not in named
            and "g" in system.bands
            and columns.casts_doubt(each.column, r"\bpsf\b")
        ):
            magnitudes = Magnitudes("PSF", ())
        bands = tuple(_band(system, written) for written in each.bands)
        place = _PLAIN_RANK.get(name, _LAST / 2) if len(bands) == 1 else _LAST
        rank = (place, (*names.PLAIN, each.pattern).index(each.pattern))
        matches[Source(each.column)] = Match(rank, name, magnitudes, bands, "", Source(each.column))
    others = [*_plain_vector(columns, systems, named), *_mapped_bands(columns, systems, matches)]
    final = [by_own_name(match) for match in (*matches.values(), *others)]
    if kind:
        final = [_as_kind(match, kind) if match.system == "sdss" else match for match in final]

    grouped = {
        name: _grouped([match for match in final if match.system == name], kind)
        for name in systems
        if name in (*marked, *(match.system for match in final))
    }
    if absent := [name for name in named if name != "sdss" and not grouped.get(name)]:
        title, band = systems[absent[0]].title, next(iter(systems[absent[0]].bands))
        raise OptionError(
            f"photometry={absent[0]!r}, but the table has no magnitudes that could be those of "
            f"{title}. Name them, as in columns={{'{absent[0]}.{band}': 'my_column'}}."
        )
    optical = [each for some in grouped.values() for each in some if ("g",) in each.columns]
    if owners.candidates and not optical:
        _ask(owners, systems)
    unowned = [each.column for each in owners.doubtful]
    shown = {name: _with_full_bands(systems[name], some) for name, some in grouped.items()}
    return Found(shown, grouped, unowned)


def _with_full_bands(system: PhotometricSystem, groups: Sequence[Photometry]) -> PhotometricSystem:
    if system.full_bands and groups and not (groups[0].is_colours or groups[0].magnitudes.names):
        return replace(system, bands=system.full_bands) if len(groups[0].columns) > 2 else system
    return system


def _parse_option(
    photometry: str | Sequence[str] | None, systems: Mapping[str, PhotometricSystem]
) -> tuple[list[str], str | None]:
    """Give the systems that ``photometry=`` names, and the kind of SDSS magnitude if it is one."""
    given = photometry if isinstance(photometry, list | tuple) else str(photometry).split(",")
    chosen = [] if photometry is None else [str(name).strip().lower() for name in given]
    if not set(chosen) <= {*systems, *OFFSETS}:
        choices = ", ".join([*systems, *OFFSETS])
        raise OptionError(f"photometry must be one of {choices}; not {photometry!r}.")
    kind = next((name for name in chosen if name in OFFSETS), None)
    return ["sdss" if name in OFFSETS else name for name in chosen], kind


def _source(columns: Columns, match: Match, system: PhotometricSystem) -> Source | None:
    if (name := columns.find(match.alias)) is None:
        return None
    band, length = match.bands[0], columns.table[name].shape[1:]
    is_stem = any(pattern == f"{match.alias}_{{}}" for pattern in match.magnitudes.names)
    if is_stem and (not length or (system is not SDSS and length != (len(system.vectors[-1]),))):
        return None
    return source_of(columns, name, band, system.vectors)


def _plain_columns(
    columns: Columns, entries: Sequence[Match], *, z_is_band: bool, rest_frame: bool
) -> Iterator[Plain]:
    for match in entries:
        alias = match.alias.format(*match.bands)
        if match.system or (alias == "z" and not z_is_band):
            continue
        if match.alias in names.PLAIN_ABSOLUTE and not rest_frame:
            continue
        for column in columns.all(alias):
            if columns.table[column].ndim > 1:
                continue
            bands = match.bands
            if column not in columns.mapped.values():
                bands = _as_written(column, match.alias, bands)
            yield Plain(column, bands, match.alias)


def _as_written(column: str, pattern: str, bands: tuple[str, ...]) -> tuple[str, ...]:
    """Give the bands in the letter case that a column's name has."""
    spelt = pattern.replace("_", "").format(*(f"({re.escape(band)})" for band in bands))
    written = re.match(spelt, re.sub(r"[\s_-]", "", column), re.IGNORECASE)
    return written.groups() if written else bands


def _band(system: PhotometricSystem, written: str) -> str:
    """Name the band that is written so, or give "" if the system has none."""
    spelt = {each.lower(): band for band in system.bands for each in system.spellings(band)}
    return spelt.get(written.lower(), "")


def _plain_magnitudes(columns: Columns, system: str, plain: Plain, *, sure: bool) -> Magnitudes:
    absolute = plain.pattern in names.PLAIN_ABSOLUTE
    if system != "sdss":
        return Magnitudes("", (), absolute=absolute, assumed=not sure and system != "johnson")
    kind = "nsa" if columns.has(*NSA_MARKS) else "model"
    assumed = not sure and kind == "model"
    return Magnitudes(KINDS[kind], (), offsets=OFFSETS[kind], absolute=absolute, assumed=assumed)


def _plain_vector(
    columns: Columns, systems: Mapping[str, PhotometricSystem], named: Sequence[str]
) -> Iterator[Match]:
    """A vector ``mag`` holds the bands of the system that is named, or else SDSS's."""
    if (column := columns.find("mag")) and columns.table[column].ndim > 1:
        name = named[0] if named else "sdss"
        system = systems[name]
        magnitudes = _plain_magnitudes(columns, name, Plain(column, (), ""), sure=bool(named))
        for band in system.bands:
            if source := source_of(columns, column, band, [list(system.bands), *system.vectors]):
                yield Match((_PLAIN_RANK["sdss"], 0), name, magnitudes, (band,), "", source)


def _mapped_bands(
    columns: Columns, systems: Mapping[str, PhotometricSystem], found: Mapping[Source, Match]
) -> Iterator[Match]:
    """Read keys such as ``wise.W1``. Such a band joins those of its system that have names."""
    for key, column in columns.mapped.items():
        name, _, written = key.partition(".")
        if name not in systems or not written or not columns.is_mapped(key):
            continue
        if not (band := _band(systems[name], written)):
            bands = ", ".join(systems[name].bands)
            raise OptionError(f"columns names {key!r}, but the bands of {name} are {bands}.")
        kinds = (m.magnitudes for m in found.values() if m.system == name and m.magnitudes.total)
        kind = next((each.kind for each in kinds if each.kind != "PSF"), "")
        if source := source_of(columns, column, band, systems[name].vectors):
            yield Match((-1, 0), name, Magnitudes(kind, ()), (band,), key, source)


def _as_learnt(
    columns: Columns, owners: Owners, plain: Sequence[Plain], index: Mapping[str, list[Match]]
) -> None:
    """Give SDSS the columns that a model learnt as such, and no other survey's, even if mapped."""
    for each in plain:
        own = {match.system for match in index.get(name_key(each.column), ()) if match.bands}
        if each.column in columns.learnt and each.letters <= set(SDSS.bands):
            owners.systems[each], owners.candidates = "sdss", []
        elif own and not own & {"sdss", ""} and each in owners.systems:
            del owners.systems[each]
            owners.doubtful.append(each)
    owners.doubtful = [each for each in owners.doubtful if each not in owners.systems]


def _as_kind(match: Match, kind: str) -> Match:
    """Take SDSS magnitudes to be of the kind that ``photometry=`` says."""
    old = match.magnitudes
    if old.kind == "PSF" or old.absolute:
        return match
    new = replace(old, offsets=OFFSETS[kind], assumed=False)
    if old.kind != KINDS["petro"]:
        new = replace(new, kind=KINDS["model" if kind == "petro" else kind])
    return match._replace(magnitudes=new)


def _grouped(matches: Sequence[Match], preferred: str | None) -> list[Photometry]:
    """Give each kind's best column for each band, then its second best, and so on."""
    kinds: dict[tuple[str, bool, int], list[Photometry]] = {}
    for match in sorted(matches, key=lambda match: match.rank):
        key = match.magnitudes.kind, match.magnitudes.absolute, len(match.bands)
        layers = kinds.setdefault(key, [])
        if all(match.bands in layer.columns for layer in layers):
            layers.append(Photometry(match.system))
        next(each for each in layers if match.bands not in each.columns).columns[match.bands] = (
            match
        )
    groups = sorted(
        (layer for layers in kinds.values() for layer in layers),
        key=lambda each: (each.magnitudes.kind == "PSF", each.is_colours),
    )
    best = groups[:1]
    for other in groups[1:]:
        kind, count = other.magnitudes, len(best[0].columns)
        if kind.kind == "PSF" or other.is_colours or kind.total != best[0].magnitudes.total:
            continue
        # The first kind has the better colours, which are worth the loss of one band.
        if len(other.columns) > count + (count > 2) or (
            preferred == "petro" and kind.kind == KINDS["petro"] != best[0].magnitudes.kind
        ):
            best = [other]
    return best + [each for each in groups if each is not best[0]]


def _ask(owners: Owners, systems: Mapping[str, PhotometricSystem]) -> None:
    columns = ", ".join(each.column for each in owners.doubtful)
    choices = ", ".join(f"{name!r} ({systems[name].title})" for name in owners.candidates)
    raise ColumnError(
        f"The columns {columns} do not say which survey's filters they are, and the type depends "
        f"on it. Say which, as in photometry={owners.candidates[0]!r}. They fit {choices}."
    )
