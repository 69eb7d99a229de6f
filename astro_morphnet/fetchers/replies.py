"""Reading replies strictly. Each function raises ValueError with the cause."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from itertools import chain

import numpy as np
from astropy.io import fits
from astropy.table import Table
from requests import Request

from ..arrays import Array
from ..io.columns import make_column, mask_of, with_values
from ..io.files import FITS_SIGNATURE
from ..io.fits import check_whole
from ..io.votable import parse_votable, votable_table, write_votable
from ..sky.targets import ROW
from ..tables import fold_name, unmask
from .service import Service, excerpt

TAP_BATCH = 2000
#: Far above what a batch can give; reaching it is reported as truncation.
TAP_MAX_ROWS = 1_000_000


@dataclass(frozen=True)
class Field:
    """A column that a reply must have, under the name that we give it."""

    name: str
    dtype: type = np.float64
    unit: str | None = None
    description: str | None = None


def conform(reply: Table, fields: Mapping[str, Field]) -> Table:
    """Pick and rename columns, with fixed types so that stacking batches cannot round an ID."""
    by_name = {fold_name(name): name for name in reversed(reply.colnames)}
    table = Table()
    for theirs, field in fields.items():
        name = theirs if theirs in reply.colnames else by_name.get(fold_name(theirs))
        if name is None and reply.colnames:
            raise ValueError(f"it lacks the column {theirs!r}")
        values, mask = unmask(reply[name] if name else [])
        present = values[~mask]
        if len(present) and present.dtype.kind == "f" and np.dtype(field.dtype).kind in "iu":
            raise ValueError(f"its column {theirs!r} does not hold whole numbers")
        present = present.astype(field.dtype)
        values = np.zeros(len(mask), present.dtype)
        values[~mask] = present
        if values.dtype.kind == "f":
            mask = mask | np.isnan(values)
        table[field.name] = make_column(
            values, mask, unit=field.unit, description=field.description
        )
    return table


def mask_rows(table: Table, names: list[str], rows: Array) -> None:
    for name in names:
        table[name] = with_values(table[name], np.asarray(table[name]), mask_of(table[name]) | rows)


def check_among(echoed: Array, sent: Array) -> None:
    if not np.isin(echoed, sent).all():
        raise ValueError("it has rows that were not asked for")


def read_vo_reply(content: bytes) -> tuple[list[str], Table]:
    """Give the names of a VOTable's tables and the first one, if it is whole and has no error."""
    if b"VOTABLE" not in content:
        raise ValueError(f'it says "{excerpt(content)}"')
    document = parse_votable(content)
    elements = chain(document.iter_info(), document.iter_fields_and_params())
    remarks = [(each.name, str(each.value)) for each in elements if hasattr(each, "value")]
    said = dict(remarks)
    statuses = {value for name, value in remarks if name == "QUERY_STATUS"}
    warned = " ".join(value for name, value in remarks if name == "Warning")
    if (
        "OVERFLOW" in statuses
        or re.search("truncated result|pipe error", warned)
        or int(said.get("RECORDS_RETURNED", 0)) < int(said.get("RECORDS_AVAILABLE", 0))
    ):
        raise ValueError("the result was truncated. Ask for fewer rows")
    if "ERROR" in statuses or "Error" in said:
        errors = " ".join(value for name, value in remarks if name == "Error")
        raise ValueError(f'it says "{excerpt(errors.encode() or content)}"')
    tables = list(document.iter_tables())
    table = votable_table(tables[0]) if tables else Table()
    table.meta = {}
    return [each.name or "" for each in tables], table


def read_vo_table(content: bytes) -> Table:
    """Read a reply that has a table even if nothing was found."""
    names, table = read_vo_reply(content)
    if not names:
        raise ValueError("it holds no table")
    return table


def tap_join(
    service: Service, url: str, query: str, wanted: Table, fields: Mapping[str, Field]
) -> Table:
    """Run an ADQL ``query`` that joins to ``wanted`` as TAP_UPLOAD.targets and selects its ROW."""
    fields = {ROW: Field(ROW, np.int64), **fields}
    form = {"REQUEST": "doQuery", "LANG": "ADQL", "QUERY": query, "MAXREC": TAP_MAX_ROWS}
    form["UPLOAD"] = "targets,param:targets"

    def request(batch: Table) -> Request:
        write_votable(batch, upload := BytesIO())
        return Request("POST", f"{url}/sync", data=form, files={"targets": upload.getvalue()})

    def parse(batch: Table, content: bytes) -> Table:
        found = conform(read_vo_table(content), fields)
        check_among(found[ROW], batch[ROW])
        return found

    return service.gather(wanted, request, parse, size=TAP_BATCH, empty=conform(Table(), fields))


def read_fits_reply(content: bytes) -> fits.HDUList:
    """Give the HDUs of a FITS file that is whole."""
    if not content.startswith(FITS_SIGNATURE):
        raise ValueError(f"it is not a FITS file ({excerpt(content)})")
    hdus = fits.open(BytesIO(content), lazy_load_hdus=False)
    check_whole(hdus, len(content))
    return hdus
