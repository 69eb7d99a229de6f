"""A loopback server that plays the archives, from a table of sky and astroquery's recordings."""

import email
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import astroquery
import numpy as np
import requests
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.io.votable.exceptions import VOWarning
from astropy.table import Table
from scipy.spatial import KDTree

from astro_morphnet.quiet import ignoring

ASTROQUERY = Path(astroquery.__file__).parent
PAGE = b"<!DOCTYPE html><html><style>p {}</style><body><p>Down, for maintenance</p></body></html>\n"
#: Name, position, redshift, diameter in arcmin and type. Invented, like the names.
OBJECTS = [
    ("Gal A", 10.0, 1.0, 0.03, 0.5, "SAB(rs)c"),
    ("Barnard's Gal", 10.1, 1.0, 0.02, 4.0, "E3"),
    ("Gal C", 10.2, 1.0, np.nan, np.nan, "3"),
    ("SN in A", 10.0002, 1.0, np.nan, np.nan, ""),
    ("Twin", 50.0, 2.0, 0.01, 1.0, "Sa"),
    ("Twin", 60.0, 2.0, 0.01, 1.0, "Sb"),
]


def recording(service, name):
    return (ASTROQUERY / service / "tests" / "data" / name).read_bytes()


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    #: "hang", "drop" before the headers, or "cut" half way through the body.
    fault: str = ""


@dataclass
class Request:
    path: str
    query_string: str
    form: dict
    body: bytes


def as_votable(table, name="result"):
    with ignoring(VOWarning):  # a name such as Sb/a cannot be an ID too
        document, file = votable.from_table(table), BytesIO()
    document.get_first_table().name = name
    votable.writeto(document, file)
    return file.getvalue()


def near(table, ra, dec, arcsec):
    """For each position, the rows within reach, in the table's order."""
    there, here = (
        SkyCoord(np.array(a, float), np.array(d, float), unit="deg").cartesian.xyz.value.T
        for a, d in ((table["ra"], table["dec"]), (ra, dec))
    )
    found = KDTree(there).query_ball_point(here, np.radians(arcsec / 3600), return_sorted=True)
    return [
        [(row, np.degrees(np.linalg.norm(there[row] - place)) * 3600) for row in rows]
        for rows, place in zip(found, here, strict=True)
    ]


class Archives(ThreadingHTTPServer):
    """``script`` holds replies to give first; None there stands for the proper one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sky, self.files, self.script, self.requests = None, {}, [], []
        #: Other tables than the sky, by their VizieR or IRSA ID, and what to do to a HiPS's image.
        self.catalogues, self.surveys = {}, {}
        self.finished = threading.Event()

    def server_bind(self):
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def answer(self, request):
        self.requests.append(request)
        if self.script and (scripted := self.script.pop(0)) is not None:
            return scripted if isinstance(scripted, Reply) else Reply(scripted)
        for word, service in {
            "X_Results": self.cross_match,
            "x_results": self.sql,
            "/sas/": self.spectrum,
            "sim-tap": self.simbad,
            "/TAP/": self.irsa,
            "viz-bin": self.vizier,
            "NED::API": self.ned,
            "hips2fits": self.cutout,
        }.items():
            if word in request.path:
                reply = service(request)
                return reply if isinstance(reply, Reply) else Reply(reply)
        return Reply(PAGE, 404)

    def csv(self, sql, rows, names=None):
        wanted = re.findall(r"\b([ps])\.(\w+)", sql.partition("FROM")[0])
        header, columns = [name for _, name in wanted], []
        for table, name in wanted:
            blank = "" if table == "s" else "-9999"
            cells = (
                self.sky[name][rows].tolist() if name in self.sky.columns else [None] * len(rows)
            )
            columns.append([blank if cell is None else str(cell) for cell in cells])
        if names is not None:
            header, columns = ["name", *header], [names, *columns]
        lines = ["#Table1", ",".join(header), *map(",".join, zip(*columns, strict=True)), ""]
        return "\n".join(lines).encode()

    def cross_match(self, request):
        names, ra, dec = zip(*map(str.split, request.form["upload"].splitlines()[1:]), strict=True)
        if len(names) > 1000:
            return Reply(PAGE, 500)
        matches = near(self.sky, ra, dec, float(request.form["radius"]) * 60)
        pairs = [(name, row) for name, rows in zip(names, matches, strict=True) for row, _ in rows]
        return self.csv(request.form["uquery"], [p[1] for p in pairs], [p[0] for p in pairs])

    def sql(self, request):
        sql = request.form["cmd"]
        if len(request.query_string) > 2048:
            return Reply(PAGE, 404)
        if ids := re.search(r"objID IN \((.*)\)", sql):
            rows = np.flatnonzero(np.isin(self.sky["objID"], list(map(int, ids[1].split(",")))))
        elif cone := re.search(r"fGetNearbyObjEq\((.*?), (.*?), (.*?)\)", sql):
            rows = [row for row, _ in near(self.sky, [cone[1]], [cone[2]], float(cone[3]) * 60)[0]]
        else:
            first, last = map(int, re.search(r"plate BETWEEN (\d+) AND (\d+)", sql).groups())
            plates = np.ma.filled(self.sky["plate"], 0)
            rows = np.flatnonzero((plates >= first) & (plates <= last))
        return self.csv(sql, rows)

    def spectrum(self, request):
        return self.files.get(request.path.rpartition("/")[2], Reply(PAGE, 404))

    def simbad(self, request):
        names = ("main_id", "ra", "dec", "rvz_redshift", "galdim_majaxis", "morph_type")
        known = Table(rows=OBJECTS, names=names)
        known["otype"], known["morph_qual"], known["morph_bibcode"] = "G", "C", "2000Test"
        upload = votable.parse_single_table(BytesIO(request.form["targets"].encode())).to_table()
        if circle := re.search(r"t\.dec, ([\d.]+)\)", request.form["QUERY"]):
            matches = near(known, upload["ra"], upload["dec"], float(circle[1]) * 3600)
            matches = [[row for row, _ in rows] for rows in matches]
        else:
            matches = [np.flatnonzero(known["main_id"] == name) for name in upload["name"].tolist()]
        reply = known[np.concatenate(matches).astype(int)]
        reply["target_row"] = np.repeat(upload["target_row"], list(map(len, matches)))
        return as_votable(reply[::-1])

    def irsa(self, request):
        selected, name = re.search(r"target_row, (.*) FROM (\w+)", request.form["QUERY"]).groups()
        degrees = float(re.search(r"dec0, ([\d.]+)\)", request.form["QUERY"])[1])
        upload = votable.parse_single_table(BytesIO(request.form["targets"].encode())).to_table()
        matches = near(self.catalogues[name], upload["ra0"], upload["dec0"], degrees * 3600)
        reply = self.catalogues[name][selected.split(", ")][[r for m in matches for r, _ in m]]
        reply["target_row"] = np.repeat(upload["target_row"], list(map(len, matches)))
        return as_votable(reply)

    def vizier(self, request):
        lines = request.body.decode().splitlines()
        asked = dict(line.partition("=")[::2] for line in lines if line.startswith("-"))
        reply = self.sky["objID", "ra", "dec", *(["modelMag_r"] if "-out.all" in asked else [])]
        name = asked["-source"] if asked["-source"] in self.catalogues else "VII/1/galaxies"
        reply = self.catalogues.get(name, reply).copy()
        added = {"_RAJ2000": reply["ra"], "_DEJ2000": reply["dec"]}
        if places := [p.groups() for x in lines if (p := re.fullmatch(r"([\d.]+)([-+][\d.]+)", x))]:
            matches = near(reply, *zip(*places, strict=True), float(asked["-c.rs"]))
            found = [(q, *match) for q, rows in enumerate(matches, start=1) for match in rows]
            reply = reply[[row for _, row, _ in found]]
            added = {"_RAJ2000": reply["ra"], "_DEJ2000": reply["dec"]}
            # The real _r has no unit either.
            added |= {"_q": [f[0] for f in found], "_r": [f[2] for f in found]}
        reply.update({key: added[key] for key in asked["-out.add"].split(",")})
        limit = None if asked["-out.max"] == "unlimited" else int(asked["-out.max"])
        return as_votable(reply[:limit], name)

    def ned(self, request):
        if request.form["TARGET"] == "m1":
            return recording("ipac/ned", "query_object.xml")
        return recording("ipac/ned", "error.xml").replace(
            b"Please provide a valid search radius", b"Failed to resolve input object name"
        )

    def cutout(self, request):
        form, file = request.form, BytesIO()
        side, ra, dec = int(form["width"]), float(form["ra"]), float(form["dec"])
        step, random = float(form["fov"]) / side, np.random.default_rng(0)
        y, x = np.indices((side, side)) - (side - 1) / 2
        image = ord(form["hips"][-1]) * np.exp(-np.hypot(x, 1.5 * y) / (side / 25))
        image = image + random.normal(0, 0.3, image.shape) if dec > -30 else image * np.nan
        header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": ra, "CRVAL2": dec}
        header |= {"CRPIX1": side / 2, "CRPIX2": side / 2, "CDELT1": -step, "CDELT2": step}
        image = self.surveys.get(form["hips"], lambda same: same)(image.astype("f4"))
        fits.PrimaryHDU(image, fits.Header(header)).writeto(file)
        return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, kind = urlsplit(self.path), self.headers.get("Content-Type", "")
        body, form = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
        if kind.startswith("multipart"):
            message = email.message_from_bytes(f"Content-Type: {kind}\n\n".encode() + body)
            for part in message.get_payload():
                name = part.get_param("name", header="content-disposition")
                form[name] = part.get_payload(decode=True).decode()
        form |= dict(parse_qsl(url.query))
        reply = self.server.answer(Request(url.path, url.query, form, body))
        if reply.fault == "hang":
            self.server.finished.wait()
        if reply.fault in ("hang", "drop"):
            return
        self.send_response(reply.status)
        for header in (("Content-Length", len(reply.body)), *reply.headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body[: len(reply.body) // 2] if reply.fault else reply.body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Redirect(requests.adapters.HTTPAdapter):
    """Sends every request to one loopback address, whichever host it names."""

    def __init__(self, url):
        super().__init__()
        self.url = url

    def send(self, request, **options):
        request.url = self.url + request.path_url
        return super().send(request, **options)


def session_to(url):
    session = requests.Session()
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, Redirect(url))
    return session
