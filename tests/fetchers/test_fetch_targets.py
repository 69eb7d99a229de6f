import astropy.units as u
import numpy as np
import pandas
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import QTable, Table

import astro_morphnet as morphnet
from astro_morphnet.plugin import Targets

KINDS = ("position", "objid", "name")
PLACES = SkyCoord([187.5, 99.99], [-0.5, 12.25], unit="deg")
RA, DEC = PLACES.ra, PLACES.dec
FORMS = {
    "icrs": PLACES,
    "galactic": PLACES.galactic,
    "fk4 frame": PLACES.fk4.frame,
    "list": [PLACES[0], PLACES[1].galactic],
    "texts": ["12:30:00 -00:30:00", "99.99, 12.25"],
    "mixin": Table({"where": PLACES.galactic}),
    "degrees": Table({"RA": RA.deg, "Dec": DEC.deg}),
    "pandas": Table({"ra": RA.deg, "dec": DEC.deg}).to_pandas(),
    "records": Table({"ra": RA.deg, "dec": DEC.deg}).as_array(),
    "sexagesimal degrees": Table(
        {"ra": ["187:30:00", "99:59:24"], "dec": DEC}, units={"ra": "deg"}
    ),
    "units": QTable({"ra": RA.hour * u.hour, "dec": DEC.rad * u.rad}),
    "colons": Table(
        {"ra": ["12:30:00", "06:39:57.6"], "dec": ["\N{MINUS SIGN}00:30:00", "+12:15"]}
    ),
    "vizier": Table({"RAJ2000": [b"12 30 00", b"06 39 57.6"], "DEJ2000": ["-00 30.0", "+12 15.0"]}),
    "letters": Table({"ra": ["187d30m", "6h39m57.6s"], "dec": ["-0d30m", "12.25"]}),
    "glon": Table({"GLON": PLACES.galactic.l.deg, "GLAT": PLACES.galactic.b.deg}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_positions(form):
    wanted = Targets(FORMS[form], KINDS).wanted
    np.testing.assert_allclose([wanted["ra"], wanted["dec"]], [RA.deg, DEC.deg], atol=1e-7)


@pytest.mark.parametrize(
    ("targets", "kind", "usable"),
    [
        ("M 51", "name", 1),
        (["3C 273", "", None, "2MASX J12345678+1234567"], "name", 2),
        ([], "name", 0),
        (pandas.Series([1237648704585662641, None], dtype="Int64"), "objid", 1),
        (Table({"objID": ["1237648704585662641.0"]}), "objid", 1),
        (1237648704585662641, "objid", 1),
        (["1237648704585662641", ""], "objid", 1),
        (Table({"Name": ["a"], "objID": [5]}), "objid", 1),
        (Table({"Name": ["a"], "ra": [5], "dec": [5]})[0], "position", 1),
    ],
)
def test_what_targets_are_looked_up_by(targets, kind, usable):
    chosen = Targets(targets, KINDS)
    assert (chosen.kind, len(chosen.wanted)) == (kind, usable)


def test_a_mapped_column_decides(tmp_path):
    (tmp_path / "t.csv").write_text("ra,dec,id\n1,2,NGC 1\n")
    chosen = Targets(str(tmp_path / "t.csv"), KINDS, {"name": "id"})
    assert chosen.wanted["name"].tolist() == ["NGC 1"]


def test_a_bad_position_costs_its_own_row():
    table = Table({"ra": ["1.5", "25:00:00", "2", "", "3", "4"], "dec": [0, 0, 95, 0, 0, 0]})
    with pytest.warns(morphnet.MorphnetWarning, match="2 of the positions.*25:00:00"):
        assert Targets(table, KINDS).wanted["target_row"].tolist() == [0, 4, 5]


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        (None, "Give targets"),
        ((187.5, 12.0), "SkyCoord"),
        ([(187.5, 12.0)], "SkyCoord"),
        (["M 51", "187.7 12.39"], "mix names and positions"),
        (["M 51", 1237648704585662641], "mix IDs and names"),
        ({"ra": [1]}, "Give a Table"),
        ("absent.csv", "absent.csv"),
        (Table({"x": [1]}), "need the columns ra and dec, or objid, or name"),
        (Table({"ra": ["187:30:00"], "dec": ["1:00:00"]}), "RA in hours"),
        (Table({"ra": [1] * u.kg, "dec": [1]}), "should be an angle"),
        (SkyCoord(1, 2, unit="deg", frame="altaz"), "ICRS"),
    ],
)
def test_unusable_targets(targets, words):
    with pytest.raises(morphnet.MorphnetError, match=words):
        Targets(targets, KINDS)


def test_a_name_in_a_row_without_a_position_is_not_passed_over_in_silence():
    table = Table({"ra": [1, np.nan, np.nan], "dec": [1.0] * 3, "name": ["a", "M 51", ""]})
    with pytest.warns(morphnet.MorphnetWarning, match="1 of the targets.*by='name'"):
        Targets(table, KINDS)
    assert len(Targets(table, KINDS, by="position").wanted) == 1


def test_a_file_of_any_suffix_is_not_a_name(tmp_path):
    (tmp_path / "targets.list").write_text("ra,dec\n1,2\n")
    assert Targets(str(tmp_path / "targets.list"), KINDS).wanted["dec"].tolist() == [2]
