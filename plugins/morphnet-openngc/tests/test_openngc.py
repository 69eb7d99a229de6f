import astro_morphnet as morphnet
import numpy as np
import pytest
from astro_morphnet.cli import main
from astro_morphnet.testing import check_fetcher
from astropy.coordinates import SkyCoord
from astropy.table import Table

FEATURES = ["B_V", "B_K", "J_H", "J_K", "mu_B", "mag_B", "flattening", "redshift"]
PLACES = Table({"ra": [187.7059, 10.0, 202.4696], "dec": [12.3911, -89.0, 47.1952]})


@pytest.mark.parametrize("targets", [None, Table({"name": ["M87", "Nobody", "M51"]}), PLACES])
def test_the_contract(targets):
    check_fetcher("openngc", targets)


def test_the_whole_catalogue_can_be_learnt():
    galaxies = morphnet.fetch("openngc")
    assert len(set(galaxies["name"])) == len(galaxies) > 10_000
    assert galaxies["T_openngc"].count() > 10_000
    assert "CC-BY-SA-4.0" in galaxies.meta["OPENNGC"]
    scores = morphnet.cross_validate(galaxies, "T_openngc", features=FEATURES, backend="linear")
    assert scores.metrics["correlation"] > 0.5


def test_letters_mean_what_they_do_in_hyperleda():
    types = dict(morphnet.fetch("openngc").filled().iterrows("openngc_type", "T_openngc"))
    assert [types[letters] for letters in ("Sb", "SABb", "Scd", "Sd")] == [3, 3.5, 7, 8]


def test_a_fetched_table_is_the_callers_own():
    morphnet.fetch("openngc")["mag_B"][:] = 0
    assert morphnet.fetch("openngc")["mag_B"].min() > 0


def test_names():
    names = {
        **dict.fromkeys(["M51", "messier 051", "ngc5194", "NGC-5194", "UGC 8493"], "NGC5194"),
        **dict.fromkeys(["LEDA 47404", "Whirlpool galaxy", "MCG+08-25-012"], "NGC5194"),
        **{"NGC 4443": "NGC4461", "M102": "NGC5457", "M101": "NGC5457", "ic 10": "IC0010"},
        **dict.fromkeys(["M42", "NGC 51 94", "NGC", "M", "", "' OR 1=1 --", "Antennae Galaxies"]),
    }
    assert morphnet.fetch("openngc", list(names))["openngc_name"].tolist() == [*names.values()]


def test_every_galaxy_is_found_by_its_own_name():
    names = morphnet.fetch("openngc")["name"].tolist()
    assert morphnet.fetch("openngc", names)["openngc_name"].tolist() == names


def test_positions():
    found = morphnet.fetch("openngc", SkyCoord(PLACES["ra"], PLACES["dec"], unit="deg").galactic)
    assert found["name"].tolist() == ["NGC4486", None, "NGC5194"]
    assert found["T_openngc"].tolist() == [-5, None, 3.5]
    wide = morphnet.fetch("openngc", PLACES, radius="5 arcmin")[2]
    assert (wide["name"], wide["match_count"] > 1) == ("NGC5194", True)
    with pytest.raises(morphnet.OptionError, match="at most 600"):
        morphnet.fetch("openngc", PLACES, radius="1 deg")


def test_its_bands_are_typed_as_their_own_and_not_as_sdss_bands():
    typed = morphnet.classify(morphnet.fetch("openngc"))
    assert "Johnson-Cousins" in typed.meta["MNRECORD"] and "SDSS" not in typed.meta["MNRECORD"]
    assert abs(np.nanmean((typed["t_type"] - typed["T_openngc"]).filled(np.nan))) < 0.5
    mine = Table({"name": ["M87", "M51"], "redshift": [0.02, 0.03], "expAB_r": [0.4, 0.5]})
    for band, magnitude in zip("UGRIZ", [17.6, 15.8, 15.0, 14.6, 14.3], strict=True):
        mine[f"{band}mag"] = magnitude
    with pytest.warns(morphnet.MorphnetWarning, match="redshift"):
        joined = morphnet.fetch("openngc", mine)
    alone, beside = (morphnet.extract(table, "catalogue") for table in (mine, joined))
    assert beside["cat_g_r"].tolist() == pytest.approx(alone["cat_g_r"].tolist())
    assert "cat_j_k" in beside.colnames and "cat_j_k" not in alone.colnames


def test_the_command(tmp_path):
    output = tmp_path / "two.csv"
    assert main(["fetch", "openngc", "--names", "M51", "NGC 4486", "-o", str(output)]) == 0
    assert morphnet.read(output)["openngc_type"].tolist() == ["SABb", "E"]
