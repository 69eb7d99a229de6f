"""SkyServer, which serves SDSS's catalogues: requests and replies."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from astropy.table import Table, unique
from astroquery.sdss import SDSSClass, conf
from requests import Request

from ..config import conf as settings
from ..errors import FetchError, OptionError
from ..io.delimited import read_delimited
from ..sky.joining import COUNT, add_distance, align, beside
from ..sky.positions import search_radius
from ..sky.targets import ROW, AngleLike, Targets, warn_unused
from . import simbad
from .replies import Field, check_among, conform, mask_rows
from .service import BusyError, Service, excerpt

#: The server stops here, and does not say so.
MAX_ROWS = 500_000
POSITION_BATCH = 500
#: IDs travel in the address, whose query string may have 2,048 characters.
ID_BATCH = 40
#: It allows 60 queries a minute.
INTERVAL = 1.05
#: The server's words for a query that is wrong or too slow, and for one that met an outage.
_MISTAKE = (
    rb"SQL returned the following error|Failed to execute a query|Incorrect syntax"
    rb"|Invalid (column|object) name|Timeout expired"
)
_OUTAGE = rb"network-related|transport-level|deadlock|Cannot open database|from the pool"

#: An object's best spectrum, if it has one.
WITH_SPECTRUM = "LEFT JOIN SpecObjAll AS s ON s.bestObjID = p.objID AND s.sciencePrimary = 1"
IDENTITY = {
    "p.objID": Field("objID", np.int64),
    "p.ra": Field("ra", unit="deg"),
    "p.dec": Field("dec", unit="deg"),
    # From DR13 on, these may pass 2**63.
    "s.specObjID": Field("specObjID", np.uint64),
    "s.zWarning": Field("zWarning", np.int32),
}


class SkyServer:
    """Selects ``fields``, whose keys are columns of PhotoObjAll (p) and SpecObjAll (s)."""

    def __init__(self, fields: Mapping[str, Field], release: int | None, service: Service) -> None:
        release = settings.sdss_release if release is None else release
        # Before DR12 the server had other forms, and before DR8 other columns and IDs.
        if not (isinstance(release, int | np.integer) and release >= 12):
            raise OptionError(f"release must be a number from 12 up, not {release!r}.")
        self.release = release
        self.service = replace(service, interval=INTERVAL, diagnose=_diagnose)
        # The server finds the start of a cross-match's columns by this line break.
        self.select = f"SELECT\r\n{', '.join(fields)}"
        self.fields = {name.partition(".")[2]: field for name, field in fields.items()}
        self.empty = conform(Table(), self.fields)

    def sql(self, query: str) -> Request:
        form = SDSSClass().query_sql_async(query, data_release=self.release, get_query_payload=True)
        return Request("GET", self._url(SDSSClass.QUERY_URL_SUFFIX_DR_NEW), params=form)

    def _url(self, suffix: str) -> str:
        return f"{conf.skyserver_baseurl}{suffix.format(dr=self.release)}"

    def read(self, content: bytes) -> Table:
        return conform(read_reply(content), self.fields)

    def match(self, targets: Targets, radius: AngleLike | None) -> tuple[Table, str]:
        """Give one row for each target, and the query."""
        arcseconds = search_radius(3 if radius is None else radius, 180)
        if targets.kind == "objid":
            warn_unused("by='objid'", radius=radius)
            found, query = self._by_id(targets.wanted)
        else:
            places = simbad.positions(targets, self.service)
            found, query = self._by_position(places, arcseconds)
        aligned = align(found, len(targets))
        aligned.remove_column(COUNT)  # the server gives only the nearest
        return aligned, query

    def _by_id(self, wanted: Table) -> tuple[Table, str]:
        query = f"{self.select} FROM PhotoObjAll AS p {WITH_SPECTRUM} WHERE p.objID IN "

        def request(batch: Table) -> Request:
            return self.sql(f"{query}({','.join(map(str, batch['objid'].tolist()))})")

        def parse(batch: Table, content: bytes) -> Table:
            found = self.read(content)
            check_among(found["objID"], batch["objid"])
            return found

        ids = Table({"objid": np.unique(wanted["objid"])})
        found = self.service.gather(ids, request, parse, size=ID_BATCH, empty=self.empty)
        found = _best_spectrum(found, ["objID"])
        known = wanted[np.isin(wanted["objid"], found["objID"])]
        found = found[np.searchsorted(found["objID"], known["objid"])]
        found[ROW] = known[ROW]
        return found, f"{query}(...)"

    def _by_position(self, wanted: Table, arcseconds: float) -> tuple[Table, str]:
        sql = f"{self.select} FROM #upload u JOIN #x x ON x.up_id = u.up_id "
        sql += f"JOIN PhotoObjAll AS p ON p.objID = x.objID {WITH_SPECTRUM} ORDER BY x.up_id"
        fields = {"name": Field(ROW, str)} | self.fields
        # query_crossid's form. Its own SQL would drop every object that has no spectrum.
        form = {"format": "csv", "uquery": sql, "searchtool": "CrossID", "firstcol": 1}
        form |= {"radius": arcseconds / 60, "photoScope": "nearPrim"}
        form |= {"photoUpType": "ra-dec", "searchType": "photo"}

        def request(batch: Table) -> Request:
            lines = [
                f"obj_{n} {ra:.8f} {dec:.8f}" for n, ra, dec in batch.iterrows(ROW, "ra", "dec")
            ]
            files = {"upload": ("astroquery", "name ra dec \n" + " \n ".join(lines))}
            return Request("POST", self._url(SDSSClass.XID_URL_SUFFIX_NEW), data=form, files=files)

        def parse(batch: Table, content: bytes) -> Table:
            found = conform(read_reply(content), fields)
            check_among(found[ROW], np.array([f"obj_{row}" for row in batch[ROW].tolist()]))
            return found

        query = f"{sql} (nearest primary object within {arcseconds:g} arcsec)"
        empty = conform(Table(), fields)
        found = self.service.gather(wanted, request, parse, size=POSITION_BATCH, empty=empty)
        found = _best_spectrum(found, [ROW, "objID"])
        found[ROW] = np.array([name.removeprefix("obj_") for name in found[ROW].tolist()], int)
        add_distance(found, wanted)
        return found, query


def beside_targets(targets: Targets, aligned: Table) -> Table:
    # Beside objID, classify takes a 6 under "type" for SDSS's star; the user's may be an Scd.
    avoid = ["objID"] if targets.columns.has("type", "class") else []
    return beside(targets.table, aligned, "sdss", avoid)


def _best_spectrum(found: Table, keys: list[str]) -> Table:
    """Sort by ``keys`` and keep one row for each, without a warning on its redshift if any."""
    if not len(found):
        return found
    return unique(found[np.argsort(np.asarray(found["zWarning"]), kind="stable")], keys)


def _diagnose(content: bytes) -> None:
    """Tell an outage from a mistake in the SQL. Either may come with status 200 or 500."""
    if b"queries allowed per minute" in content:
        raise BusyError("SDSS allows 60 queries a minute from each address. Try again later.", 60)
    if re.search(_OUTAGE, content):
        raise BusyError(f"SDSS's database is down ({excerpt(content)}). Try again later.")
    if mistake := re.search(_MISTAKE, content):
        said = excerpt(content[mistake.start() :])
        raise FetchError(f"SDSS could not run the query ({said}). Mend it, or ask for less.")


def read_reply(content: bytes) -> Table:
    """Read SkyServer's CSV, with its marks for missing values masked."""
    start = content[:2000]
    body = re.sub(rb"\A(\xef\xbb\xbf)?#Table1\s*", b"", content)
    if body.startswith(b"No objects have been found") or (content and not body):
        return Table()
    # Its errors come as text, as JSON, or as a table with the column error_message.
    is_sentence = b" " in start and b"\n" not in content.strip()
    has_header = re.match(rb'[\w"][^\n:<{]*\n', body) and not is_sentence
    if not has_header or re.search(rb"(?i)error_?message|SQL returned|allowed per minute", start):
        _diagnose(start)
        raise ValueError(f'it says "{excerpt(content)}"')
    if not body.endswith(b"\n"):
        raise ValueError("it is cut short. Try again")
    table = read_delimited(body)
    if len(table) >= MAX_ROWS:
        raise ValueError(f"it was truncated at {MAX_ROWS:,} rows. Ask for the rows in parts")
    for column in list(table.itercols()):
        if column.dtype.kind in "if":
            values = np.asarray(column)
            missing = (values == -9999) | ((values == -1000) & ("err" in column.name.lower()))
            mask_rows(table, [column.name], missing)
    return table
