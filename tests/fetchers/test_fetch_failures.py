"""Every service through every way of failing."""

import socket

import pytest
from archives import PAGE, Reply, recording, session_to
from astropy.table import Table

import astro_morphnet as morphnet
from astro_morphnet.errors import FetchError
from astro_morphnet.fetchers import service, skyserver

PLACE = Table({"ra": [10.0], "dec": [1.0]})
#: The service's name, the call, and a column that is filled if it works.
CALLS = {
    "sdss": ("SDSS", PLACE, {}, "modelMag_r"),
    "cutouts": ("hips2fits", PLACE, {"band": "r", "size": 10}, "image"),
    "vizier": ("VizieR", PLACE, {"catalog": "VII/1"}, "modelMag_r"),
    "simbad": ("SIMBAD", ["Gal A"], {}, "ra"),
    "ned": ("NED", ["m1"], {}, "ra"),
}
FAULTS = {
    "page": (Reply(PAGE), "a web page.*Down, for maintenance"),
    "429": (Reply(b"Slow down", 429), "429"),
    "500": (Reply(PAGE, 500), "500"),
    "dropped": (Reply(fault="drop"), "broke off"),
    "cut": (Reply(b"x" * 5000, fault="cut"), "broke off"),
}
each_source = pytest.mark.parametrize("source", CALLS)


def files_left(tmp_path):
    return [path for path in tmp_path.rglob("*") if path.is_file()]


@each_source
@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_named(
    fetch, server, pauses, tmp_path, source, fault
):
    (name, targets, options, column), (reply, words) = CALLS[source], FAULTS[fault]
    server.script = [reply] * 6
    with pytest.raises(FetchError, match=f"{name}.*{words}") as caught:
        fetch(source, targets, **options)
    assert "\n" not in str(caught.value)
    assert (len(server.requests), [p for p in pauses if p >= 1]) == (4, [1, 3, 9])
    assert not files_left(tmp_path)
    assert fetch(source, targets, **options)[column][0]


@each_source
def test_a_time_out(fetch, server, source):
    name, targets, options, _ = CALLS[source]
    server.script = [Reply(fault="hang")] * 2
    with pytest.raises(FetchError, match=f"{name} did not answer within 0.05 s"):
        fetch(source, targets, timeout=0.05, retries=1, **options)


@each_source
def test_a_reply_that_ends_early_is_not_data(fetch, server, tmp_path, source):
    name, targets, options, _ = CALLS[source]
    fetch(source, targets, **options, **({"folder": "first"} if source == "cutouts" else {}))
    lost = 400 if source == "cutouts" else 30  # more than a FITS file's padding
    server.script = [server.answer(server.requests[0]).body[:-lost]]
    before = files_left(tmp_path)
    with pytest.raises(FetchError, match=f"{name}.*cut short"):
        fetch(source, targets, **options)
    assert files_left(tmp_path) == before


@pytest.mark.parametrize("source", [*CALLS, "sdss-spectra"])
def test_offline_is_one_line_without_retries(server, pauses, source):
    name, targets, options, _ = CALLS.get(source, CALLS["sdss"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        session = session_to(f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(FetchError, match=f"^Cannot reach {name}. Check your network[^\n]*$"):
            morphnet.fetch(source, targets, session=session, **options)
    assert not pauses


def test_offline_with_no_name_server(fetch, pauses, monkeypatch):
    def fail(*arguments):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    with pytest.raises(FetchError, match="Cannot reach SDSS"):
        fetch("sdss", PLACE)
    assert not pauses


@pytest.mark.parametrize(
    ("source", "body", "words"),
    [
        ("sdss", b"#Table1\nerror_message\nIncorrect syntax\n", "Incorrect syntax"),
        ("sdss", b'{"ErrorCode":500,"Message":"Bad"}\n', "Bad"),
        ("sdss", b"ERROR: Timeout expired\n", "Timeout expired"),
        ("sdss", b"Service unavailable\n", "Service unavailable"),
        ("sdss", b"", "unusable"),
        ("sdss", b"Unavailable\n", "lacks the column"),
        ("sdss", recording("sdss", "xid_im.txt"), "lacks the column 'name'"),
        ("vizier", recording("vizier", "kang2010.xml"), "from J/ApJ/706/83/ysos, not VII/1"),
        ("vizier", recording("vizier", "viz.xml"), "truncated"),
        ("simbad", recording("simbad", "simbad_linked_to_basic.xml"), "lacks the column"),
        ("simbad", b'<VOTABLE><INFO name="QUERY_STATUS" value="OVERFLOW"/></VOTABLE>', "truncated"),
        ("simbad", b"<VOTABLE/>", "no table"),
        ("ned", recording("ipac/ned", "error.xml"), "valid search radius"),
        ("ned", recording("ipac/ned", "query_diameters.xml"), "lacks the column"),
        (
            "ned",
            recording("ipac/ned", "query_object.xml").replace(
                b'AVAILABLE" datatype="int" value="1', b'AVAILABLE" datatype="int" value="2'
            ),
            "truncated",
        ),
        ("cutouts", b'{"title": "Unknown HiPS"}', "Unknown HiPS"),
        ("cutouts", recording("sdss", "emptyfile.fits"), "pixels square"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_reply_with_status_200(fetch, server, source, body, words):
    name, targets, options, _ = CALLS[source]
    server.script = [body]
    with pytest.raises(FetchError, match=f"{name}.*{words}"):
        fetch(source, targets, **options)


def test_a_refusal_is_not_retried_and_a_requested_wait_is_kept(fetch, server, pauses):
    server.script = [Reply(b"No", 403)]
    with pytest.raises(FetchError, match="403"):
        fetch("sdss", PLACE)
    assert len(server.requests) == 1
    server.script = [
        Reply(b"", 429, [("Retry-After", "30")]),
        Reply(b"", 503, [("Retry-After", "99999")]),
        b'#Table1\nerror_message\n"ERROR: Maximum 60 queries allowed per minute."\n',
    ]
    fetch("sdss", PLACE)
    assert pauses[-3:] == [30, 120, 60]


def test_limits_on_a_replys_size(fetch, server, places, monkeypatch):
    monkeypatch.setattr(skyserver, "MAX_ROWS", 3)
    with pytest.raises(FetchError, match=r"SDSS.*truncated at 3 rows"):
        fetch("sdss", places)
    monkeypatch.setattr(service, "MAX_REPLY_BYTES", 100)
    with pytest.raises(FetchError, match="Ask for less"):
        fetch("sdss", places)


@pytest.mark.parametrize(("kept_seconds", "repeated"), [(3600, 2), (-1, 4)])
def test_batches_resume_for_a_while(fetch, server, tmp_path, monkeypatch, kept_seconds, repeated):
    monkeypatch.setattr(skyserver, "POSITION_BATCH", 3)
    monkeypatch.setattr(service, "KEPT_SECONDS", kept_seconds)
    server.script = [None, None, PAGE]
    with pytest.raises(FetchError):
        fetch("sdss", server.sky["ra", "dec"], retries=0)
    assert [path.read_bytes()[:7] for path in files_left(tmp_path)] == [b"#Table1"] * 2
    server.requests.clear()
    assert list(fetch("sdss", server.sky["ra", "dec"])["objID"]) == list(server.sky["objID"])
    assert len(server.requests) == repeated
    assert not files_left(tmp_path)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("sdss", {"colour": 1}, "'colour'"),
        ("sdss", {"timeout": "long"}, "timeout"),
        ("sdss", {"retries": -1}, "retries"),
        ("sdss", {"release": "17/../x"}, "release"),
        ("sdss", {"radius": "4 arcmin"}, "at most 180"),
        ("sdss", {"radius": "3 kg"}, "angle"),
        ("sdss", {"sql": "SELECT 1"}, "exactly one"),
        ("sdss", {"columns": {"redshift": "ra"}}, "not 'redshift'"),
        ("sdss", {"by": "colour"}, "by must be"),
        ("vizier", {}, "catalog"),
        ("vizier", {"catalog": "VII/1\n-out.max=5"}, "VizieR ID"),
        ("photometry", {"surveys": ["wise", "iras"]}, "among 2mass, wise, galex"),
        ("cutouts", {"survey": "hubble"}, "survey must be"),
        ("cutouts", {"band": "../x"}, "band must be"),
        ("cutouts", {"size": [1, 2]}, "one for each target"),
        ("cutouts", {"size": "1 deg", "scale": 0.1}, "16 to 4096"),
    ],
)
def test_a_bad_option_is_refused_before_any_request(fetch, server, source, options, words):
    with pytest.raises(morphnet.OptionError, match=words):
        fetch(source, PLACE, **options)
    assert not server.requests


def test_viziers_recorded_outage_is_retried(fetch, server):
    server.script = [recording("vizier", "no_server_error.xml")] * 6
    with pytest.raises(FetchError, match=r"VizieR.*not currently reachable"):
        fetch("vizier", PLACE, catalog="VII/1")
    assert len(server.requests) == 4
    assert fetch("vizier", PLACE, catalog="VII/1")["match_count"][0] == 1


def sql_errors(message):
    """The forms in which SkyServer's source passes on its database's message."""
    as_json = f'{{"ErrorCode":500,"Error Message":"Failed to execute a query: {message}"}}'.encode()
    page = f"<html><h2>SDSS error message</h2>SQL returned the following error: <br>{message}"
    text = f"ERROR\n\nSQL returned the following error message:\n{message}\n"
    return [Reply(as_json, 500), Reply(as_json), Reply(page.encode()), Reply(text.encode())]


@pytest.mark.parametrize("form", range(4))
@pytest.mark.parametrize(
    ("message", "requests"),
    [
        ("Incorrect syntax near 'FORM'.", 1),
        ("Divide by zero error encountered.", 1),
        ("Execution Timeout Expired.", 1),
        ("A network-related or instance-specific error occurred.", 4),
    ],
)
def test_skyservers_outage_is_retried_and_a_mistake_in_sql_is_not(
    fetch, server, form, message, requests
):
    server.script = [sql_errors(message)[form]] * 4
    with pytest.raises(FetchError, match=f"SDSS.*{message}"):
        fetch("sdss", sql="SELECT z FORM SpecObj")
    assert len(server.requests) == requests


def test_the_users_slow_query_is_sent_once(fetch, server):
    server.script = [Reply(fault="hang")] * 4
    with pytest.raises(FetchError, match="did not answer"):
        fetch("sdss", sql="SELECT * FROM PhotoObjAll", timeout=0.2)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("source", "targets", "options", "unused"),
    [
        ("sdss", PLACE, {"plates": (266, 267)}, "plates="),
        ("sdss", [1237648704585662641], {"radius": 9}, "radius="),
        ("sdss", None, {"sample": "ball", "radius": 9, "by": "name"}, "radius=, by="),
        ("vizier", None, {"catalog": "VII/1", "radius": 9}, "radius="),
        ("simbad", ["Gal A"], {"radius": 9}, "radius="),
    ],
)
def test_an_option_that_has_no_effect_is_named(fetch, source, targets, options, unused):
    with pytest.warns(morphnet.MorphnetWarning, match=f"no use is made of {unused}"):
        fetch(source, targets, **options)
