"""The user's targets: positions, names or SDSS object IDs."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Column, Row, Table
from astropy.units import Quantity

from ..arrays import Array
from ..errors import ColumnError, MorphnetWarning, OptionError
from ..io import as_table
from ..io.columns import make_column
from ..table_view import Columns
from ..tables import BLANKS, as_text, listing, unmask
from .positions import Positions, cell_texts, icrs_degrees, split_position

#: A SkyCoord counts as an iterable.
TargetsLike: TypeAlias = Table | str | int | os.PathLike[str] | Iterable[Any]
#: A number of arcsec, a Quantity, or text such as ``"5 arcmin"``.
AngleLike: TypeAlias = float | str | Quantity | Sequence[float]

#: The column that ties a request or a reply to its row of the targets.
ROW = "target_row"

_KEYS = {"position": ("ra", "dec"), "objid": ("objid",), "name": ("name",)}
_ALIASES = {
    "objid": ("objid", "bestobjid", "sdss_objid"),
    "name": ("name", "names", "object", "object_name", "objname", "main_id", "target", "galaxy"),
}
_TABLE_FILE = re.compile(r"(?i)\.(csv|tsv|ecsv|txt|dat|fits?|xml|vot|parquet|npy|gz|bz2)$")
_LONG_ID = re.compile(r"[0-9]{15,}")


class Targets:
    """A table of targets, and what to look them up by.

    Parameters
    ----------
    targets
        A SkyCoord; a list of names, SDSS object IDs or written positions; or a table or its path.
    kinds
        What the fetcher can use, best first: ``"position"``, ``"objid"``, ``"name"``.
    columns
        The user's names for ``ra``, ``dec``, ``objid`` or ``name``.
    by
        The user's choice among the kinds.

    Attributes
    ----------
    table
        The user's rows.
    kind
        The kind that is used.
    wanted
        The usable rows: `ROW`, with ``ra`` and ``dec``, ``objid`` or ``name``.

    Examples
    --------
    >>> chosen = Targets(["12:30:00 +12:15:00", ""], ("position", "name"))
    >>> chosen.kind, len(chosen), chosen.wanted["dec"].tolist()
    ('position', 2, [12.25])
    """

    def __init__(
        self,
        targets: TargetsLike,
        kinds: tuple[str, ...],
        columns: Mapping[str, str] | None = None,
        by: str | None = None,
    ) -> None:
        if by not in (None, *kinds):
            raise OptionError(f"by must be one of {kinds}, not {by!r}.")
        self.table = _as_table(targets)
        self.columns = Columns(self.table, columns)
        keys = [key for kind in kinds for key in _KEYS[kind]]
        if unknown := self.columns.mapped.keys() - set(keys):
            raise OptionError(f"columns may name {', '.join(keys)}, but not {min(unknown)!r}.")
        mapped = tuple(kind for kind in kinds if self.columns.mapped.keys() & set(_KEYS[kind]))
        tried = (by,) if by else mapped or kinds
        for kind in tried:
            if (wanted := _read(self.columns, kind)) is not None:
                self.kind, self.wanted = kind, wanted
                self._warn_of_unused_rows([] if by else [k for k in tried if k != kind])
                return
        needed = ", or ".join(" and ".join(_KEYS[kind]) for kind in tried)
        example = {key: f"my_{key}" for key in _KEYS[tried[0]]}
        raise ColumnError(
            f"The targets need the columns {needed}. {listing(self.table)} If yours have other "
            f"names, map them, as in columns={example}."
        )

    def __len__(self) -> int:
        return len(self.table)

    def _warn_of_unused_rows(self, other_kinds: list[str]) -> None:
        """One kind serves every row, so say if a row lacks it and has another."""
        lacking = np.setdiff1d(np.arange(len(self)), self.wanted[ROW])
        # In an earlier fetch's result, such rows are the ones that were not found.
        is_result = "MNSERV" in self.table.meta or "match_count" in self.table.colnames
        for kind in other_kinds if len(lacking) and not is_result else ():
            with suppress(ColumnError):  # a column that was never meant for this
                if other := _read(Columns(self.table[lacking]), kind):
                    _warn(
                        f"{len(other)} of the targets have no usable {self.kind}, so their rows "
                        f"are masked. Fetch those with by={kind!r}."
                    )
                    return


def warn_unused(way: str, **options: object) -> None:
    """Say which of the options that were given have no meaning for this ``way`` of fetching."""
    if given := [f"{name}=" for name, value in options.items() if value is not None]:
        _warn(f"With {way}, no use is made of {', '.join(given)}.")


def _warn(message: str) -> None:
    warnings.warn(message, MorphnetWarning, stacklevel=3)


def _read(columns: Columns, kind: str) -> Table | None:
    """Give the usable rows, or None if no column is of this kind."""
    if kind == "position":
        if not (positions := Positions(columns)).found:
            return None
        place = positions.degrees()
        values, usable = dict(zip(_KEYS[kind], place, strict=True)), np.isfinite(sum(place))
    elif name := next(filter(None, map(columns.find, _ALIASES[kind])), None):
        if columns.table[name].ndim != 1:
            raise ColumnError(f"The column {name!r} must hold one value in each row.")
        texts = cell_texts(*unmask(columns.table[name]))
        values = {kind: texts if kind == "name" else _object_ids(name, texts)}
        usable = values[kind].astype(bool) if kind == "objid" else texts != ""
    else:
        return None
    return Table({ROW: np.arange(len(columns)), **values})[usable]


def _object_ids(name: str, texts: Array) -> Array:
    """Give integers, which are safe in a query; 0 where there is none."""
    if rounded := [text for text in texts.tolist() if re.fullmatch(r"[\d.]+[eE]\+\d+", text)]:
        raise ColumnError(
            f"The IDs in {name!r} are floats such as {rounded[0]}, which have lost their last "
            "digits. Read them as integers or text, or give positions."
        )
    whole = (re.fullmatch(r"([0-9]{1,19})(\.0*)?", text) for text in texts.tolist())
    numbers = (int(found[1]) if found else 0 for found in whole)
    ids = np.array([each if each < 2**63 else 0 for each in numbers], np.int64)
    # Catalogues write 0 or a negative number for an object that has no ID.
    if bad := [text for text in texts[ids == 0].tolist() if not re.fullmatch(r"|0[.0]*|-.*", text)]:
        _warn(
            f"{len(bad)} of the values in {name!r} are not SDSS object IDs, such as {bad[0]!r}. "
            "Their rows are masked."
        )
    return ids


def _as_table(targets: Any) -> Table:
    from astropy.coordinates import BaseCoordinateFrame, SkyCoord

    if targets is None:
        raise OptionError("Give targets: a SkyCoord, names, or a table of positions or names.")
    is_name = isinstance(targets, str) and not (
        _TABLE_FILE.search(targets) or ("." in targets and os.path.isfile(targets))  # noqa: PTH113
    )
    if is_name or isinstance(targets, int | np.integer):
        targets = [targets]
    if isinstance(targets, SkyCoord | BaseCoordinateFrame):
        return _position_table(*icrs_degrees(SkyCoord(targets)))
    if isinstance(targets, Row) or (isinstance(targets, np.ndarray) and targets.dtype.names):
        return Table(targets)
    if isinstance(targets, str | os.PathLike | Table) or hasattr(targets, "columns"):
        return as_table(targets)
    if isinstance(targets, Mapping) or not np.iterable(targets):
        raise OptionError(f"targets cannot be a {type(targets).__name__}. Give a Table.")
    return _from_items(list(targets))


def _from_items(items: list[Any]) -> Table:
    if items and all(hasattr(item, "transform_to") for item in items):
        return _position_table(*np.hstack([icrs_degrees(item) for item in items]))
    items = ["" if str(item).lower() in BLANKS else item for item in items]
    if not all(isinstance(item, str | bytes | int | np.integer) for item in items):
        raise OptionError(
            "A list of targets must hold names, or IDs as integers or text. Give positions as a "
            "SkyCoord, or as a table with ra and dec."
        )
    given = [as_text(item) if isinstance(item, bytes) else str(item) for item in items]
    texts = cell_texts(np.array(given, str), np.zeros(len(items), bool))
    kinds = {
        "IDs" if _LONG_ID.fullmatch(text) else "positions" if split_position(text) else "names"
        for text in texts[texts != ""].tolist()
    }
    if len(kinds) > 1:
        raise OptionError(f"The targets mix {' and '.join(sorted(kinds))}. Fetch each kind apart.")
    if kinds == {"IDs"}:
        ids = _object_ids("objID", texts)
        return Table({"objID": make_column(ids, ids == 0)})
    if kinds == {"positions"}:
        return Table(rows=[split_position(t) or ("", "") for t in texts], names=("ra", "dec"))
    return Table({"name": make_column(np.array(given, str), texts == "")})


def _position_table(ra: Array, dec: Array) -> Table:
    return Table({"ra": Column(ra, unit="deg"), "dec": Column(dec, unit="deg")})
