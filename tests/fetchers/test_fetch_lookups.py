"""SIMBAD, NED and VizieR."""

import re
from io import BytesIO

import numpy as np
import pytest
import pyvo
import requests
from archives import Redirect, recording, session_to
from astropy.coordinates import SkyCoord
from astropy.io import votable
from astropy.table import Table, vstack

import astro_morphnet as morphnet
from astro_morphnet.cli import main
from astro_morphnet.fetchers import vizier


def test_simbad_by_name(fetch, server):
    names = ["Barnard's Gal", "Nobody", " Gal  A", "Twin", "", "Gal C", "x' OR '1'='1\0<", "Gal A"]
    found = fetch("simbad", names)
    assert found["ra"].tolist() == [10.1, None, 10, None, None, 10.2, None, 10]
    assert found["match_count"].tolist() == [1, 0, 1, 2, 0, 1, 0, 1]
    assert found["T_simbad"].tolist() == [-5, None, 5, None, None, None, None, 5]
    assert found["redshift"][[0, 5]].tolist() == [0.02, None]
    assert (found["name"][2], found["simbad_type"][2]) == (" Gal  A", "SAB(rs)c")
    assert server.requests[0].form["QUERY"] == found.meta["MNQUERY"]
    assert "'" not in found.meta["MNQUERY"]


def test_simbad_by_position_prefers_the_galaxy_to_its_supernova(fetch, server):
    found = fetch("simbad", SkyCoord([10.0002, 200], [1, 1], unit="deg"))
    assert found["simbad_name"].tolist() == ["Gal A", None]
    assert found["match_distance"][0] == pytest.approx(0.72, abs=0.001)
    assert found["match_count"].tolist() == [2, 0]
    schema = recording("simbad", "simbad_basic_columns.xml").decode()
    used = re.findall(r"basic\.(\w+)", server.requests[0].form["QUERY"])
    assert used
    assert all(f"<TD>{name}</TD>" in schema for name in used)


def test_ten_thousand_names(fetch, server):
    found = fetch("simbad", ["Gal A", "Nobody", "Gal C", "None such"] * 2500)
    assert found["ra"].tolist() == [10, None, 10.2, None] * 2500
    assert len(server.requests) == 5


@pytest.mark.parametrize("names", [[], ["Nobody"]])
@pytest.mark.parametrize("source", ["simbad", "ned", "sdss", "sdss-spectra", "cutouts", "vizier"])
def test_names_that_nobody_knows(fetch, source, names):
    found = fetch(source, names, **({"catalog": "VII/1"} if source == "vizier" else {}))
    assert found["name"].tolist() == names
    for name in set(found.colnames) - {"name", "match_count"}:
        assert found[name].tolist() == [None] * len(names)


def test_from_names_to_types_beside_the_literatures(fetch, server):
    labelled = fetch("simbad", ["Gal A", "Nobody", "Barnard's Gal"])
    with pytest.warns(morphnet.MorphnetWarning, match="redshift"):
        found = fetch("sdss", labelled)
    assert found["objID"].tolist() == fetch("sdss", labelled["name"])["objID"].tolist()
    assert found["objID"].tolist() == [server.sky["objID"][0], None, server.sky["objID"][1]]
    assert found.meta["MNSERV"] == "SIMBAD | SDSS"
    assert morphnet.evaluate(None, found, "T_simbad").metrics["n"] == 2


def test_ned(fetch, server, pauses):
    server.script = [None, None, recording("ipac/ned", "query_near_name.xml")]
    found = fetch("ned", ["a&RADIUS=9", "m1", "crowd"])
    assert found["ned_name"].tolist() == [None, "Crab Pulsar", None]
    assert found["match_count"].tolist() == [0, 1, 7]
    assert (found["ra"][1], found["dec"][1]) == (83.633107, 22.014486)
    assert server.requests[0].form == {"TARGET": "a&RADIUS=9", "RADIUS": "0"}
    assert pauses == [1, 1]


def test_names_on_the_command_line(server, monkeypatch):
    monkeypatch.setattr(requests.Session, "get_adapter", lambda *_, **__: Redirect(server.url))
    assert main(["fetch", "simbad", "--names", "Gal C", "Gal A", "-o", "out.csv"]) == 0
    assert morphnet.read("out.csv")["ra"].tolist() == [10.2, 10]


def test_a_whole_vizier_catalogue_has_every_row_and_column(fetch, server):
    server.sky = server.make_sky(120)
    found = fetch("vizier", catalog="VII/1")
    assert found["objID"].tolist() == server.sky["objID"].tolist()
    assert "modelMag_r" in found.colnames
    server.script = [recording("vizier", "kang2010.xml")]
    found = fetch("vizier", catalog="J/ApJ/706/83")
    assert (len(found), found["[3.6]"].unit, found.meta["MNREL"]) == (50, "mag", "J/ApJ/706/83")


def test_vizier_matches_across_batches(fetch, server, monkeypatch):
    monkeypatch.setattr(vizier, "BATCH", 2)
    sky = server.sky = vstack([server.sky[:1], server.sky])
    sky["objID"][0], sky["dec"][0] = 7, 1 + 3 / 3600
    targets = Table({"ra": [200, 201, 10.5, np.nan, 10.0, 10.1], "dec": [1 + 1 / 3600] * 6})
    found = fetch("vizier", targets, catalog="VII/1/galaxies")
    assert found["objID"].tolist() == [None, None, sky["objID"][6], None, *sky["objID"][1:3]]
    assert found["match_count"].tolist() == [0, 0, 1, 0, 2, 1]
    np.testing.assert_allclose(found["match_distance"].compressed(), 1, atol=1e-3)


def test_a_vizier_catalogue_of_several_tables_or_none(fetch, server):
    whole = recording("vizier", "kang2010.xml")
    server.script = [
        whole.replace(b"</RESOURCE>", b'<TABLE name="J/ApJ/706/83/notes"/></RESOURCE>'),
        b"<VOTABLE/>",
    ]
    with pytest.raises(morphnet.OptionError, match="83/ysos, J/ApJ/706/83/notes"):
        fetch("vizier", catalog="J/ApJ/706/83")
    with pytest.raises(morphnet.MorphnetError, match=r"VizieR.*no table"):
        fetch("vizier", catalog="J/ApJ/706/83")


def test_a_recorded_vizier_match_is_measured_from_its_positions(fetch, server):
    server.script = [recorded := recording("vizier", "afgl2591_iram.xml")]
    place = SkyCoord(307.353875, 40.188583, unit="deg")  # what the recording asked about
    (row,) = fetch("vizier", place, catalog="B/iram/pdbi", radius="5 arcmin")
    rows = votable.parse_single_table(BytesIO(recorded), verify="ignore").to_table()
    distances = place.separation(SkyCoord(rows["_RAJ2000"], rows["_DEJ2000"])).arcsec
    assert row["match_count"] == len(rows) > 1
    assert row["match_distance"] == pytest.approx(distances.min())
    assert row["_RAJ2000"] == rows["_RAJ2000"][distances.argmin()]


def test_sdss_in_vizier_gives_the_primary_detection(fetch, server):
    rows = [(10, 1, 2, 11, np.nan), (10, 1.0001, 1, 12, 0.03), (20, 1, 2, 13, np.nan)]
    names = ("ra", "dec", "mode", "objID", "zsp")
    server.catalogues["V/154/sdss16"] = Table(
        rows=rows, names=names, dtype=["f8", "f8", "u1", "i8", "f8"]
    )
    found = fetch("vizier", SkyCoord([10, 20], [1, 1], unit="deg"), catalog="V/154/sdss16")
    assert (found["objID"].tolist(), found["zsp"].tolist()) == ([12, 13], [0.03, None])
    assert found["match_count"].tolist() == [1, 1]


def test_our_tap_request_is_pyvos(fetch, server):
    fetch("simbad", ["Gal A"])
    (ours,) = server.requests
    with session_to(server.url) as session:
        tap = pyvo.dal.TAPService(f"{server.url}/simbad/sim-tap", session=session)
        upload = {"targets": BytesIO(ours.form["targets"].encode())}
        tap.create_query(ours.form["QUERY"], maxrec=1_000_000, uploads=upload).submit().close()
    assert (server.requests[1].path, server.requests[1].form) == (ours.path, ours.form)
