"""The user's targets: positions, names or SDSS object IDs."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Column, Row, Table

from ..arrays import Array
from ..errors import ColumnError, OptionError
from ..io import as_table
from ..io.columns import make_column
from ..table_view import Columns
from ..tables import BLANKS, listing, unmask
from .positions import Positions, cell_texts, icrs_degrees, split_position

#: The column that ties a request or a reply to its row of the targets.
ROW = "target_row"

_KEYS = {"position": ("ra", "dec"), "objid": ("objid",), "name": ("name",)}
_ALIASES = {
    "objid": ("objid", "bestobjid", "sdss_objid"),
    "name": ("name", "names", "object", "object_name", "objname", "main_id", "target", "galaxy"),
}
_TABLE_FILE = re.compile(r"(?i)\.(csv|tsv|ecsv|txt|dat|fits?|xml|vot|parquet|npy|gz|bz2)$")


class Targets:
    """A table of targets, and what to look them up by.

    Parameters
    ----------
    kinds
        What the fetcher can use, best first: ``"position"``, ``"objid"``, ``"name"``.
    by
        The user's choice among those.

    Attributes
    ----------
    table
        The user's rows.
    kind
        The kind that is used.
    wanted
        The usable rows: `ROW`, with ``ra`` and ``dec``, ``objid`` or ``name``.
    """

    def __init__(
        self,
        targets: Any,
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
            if (wanted := self._read(kind)) is not None:
                self.kind, self.wanted = kind, wanted
                return
        needed = ", or ".join(" and ".join(_KEYS[kind]) for kind in tried)
        example = {key: f"my_{key}" for key in _KEYS[tried[0]]}
        raise ColumnError(
            f"The targets need the columns {needed}. {listing(self.table)} If yours have other "
            f"names, map them, as in columns={example}."
        )

    def __len__(self) -> int:
        return len(self.table)

    def _read(self, kind: str) -> Table | None:
        if kind == "position":
            if not (positions := Positions(self.columns)).found:
                return None
            place = positions.degrees()
            values, usable = dict(zip(_KEYS[kind], place, strict=True)), np.isfinite(sum(place))
        elif name := next(filter(None, map(self.columns.find, _ALIASES[kind])), None):
            if self.table[name].ndim != 1:
                raise ColumnError(f"The column {name!r} must hold one value in each row.")
            texts = cell_texts(*unmask(self.table[name]))
            values = {kind: texts if kind == "name" else _object_ids(name, texts)}
            usable = values[kind].astype(bool) if kind == "objid" else texts != ""
        else:
            return None
        return Table({ROW: np.arange(len(self)), **values})[usable]


def _object_ids(name: str, texts: Array) -> Array:
    """Give integers, which are safe in a query; 0 where there is none."""
    if rounded := [text for text in texts.tolist() if re.fullmatch(r"[\d.]+[eE]\+\d+", text)]:
        raise ColumnError(
            f"The IDs in {name!r} are floats such as {rounded[0]}, which have lost their last "
            "digits. Read them as integers or text, or give positions."
        )
    whole = (re.fullmatch(r"([0-9]{1,19})(\.0*)?", text) for text in texts.tolist())
    ids = [int(found[1]) if found else 0 for found in whole]
    return np.array([each if each < 2**63 else 0 for each in ids], np.int64)


def _as_table(targets: Any) -> Table:
    from astropy.coordinates import BaseCoordinateFrame, SkyCoord

    if targets is None:
        raise OptionError("Give targets: a SkyCoord, names, or a table of positions or names.")
    is_name = isinstance(targets, str) and not _TABLE_FILE.search(targets)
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
    given = [item.decode() if isinstance(item, bytes) else str(item) for item in items]
    texts = cell_texts(np.array(given, str), np.zeros(len(items), bool))
    present = texts[texts != ""].tolist()
    if present and all(re.fullmatch(r"[0-9]{15,}", text) for text in present):
        ids = _object_ids("objID", texts)
        return Table({"objID": make_column(ids, ids == 0)})
    if present and all(map(split_position, present)):
        return Table(rows=[split_position(t) or ("", "") for t in texts], names=("ra", "dec"))
    return Table({"name": make_column(np.array(given, str), texts == "")})


def _position_table(ra: Array, dec: Array) -> Table:
    return Table({"ra": Column(ra, unit="deg"), "dec": Column(dec, unit="deg")})
