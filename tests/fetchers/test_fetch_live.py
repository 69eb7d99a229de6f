"""Against the real archives: ``pytest --live -m remote_data``."""

import pytest
from astropy.coordinates import SkyCoord

import astro_morphnet as morphnet

pytestmark = pytest.mark.remote_data

#: The galaxy in astroquery's recorded SDSS reply, and a place that SDSS never saw.
PLACES = SkyCoord([2.02344596, 30], [14.83982375, -80], unit="deg")
OBJECT_ID = 1237652943176138868


def test_sdss():
    typed = morphnet.classify(morphnet.fetch("sdss", PLACES))
    assert typed["objID"].tolist() == [OBJECT_ID, None]
    assert typed["t_type"].mask.tolist() == [False, True]
    assert morphnet.fetch("sdss", [OBJECT_ID])["redshift"][0] == pytest.approx(0.0456, abs=0.001)
    assert OBJECT_ID in morphnet.fetch("sdss", cone=PLACES[0], radius=30)["objID"]
    assert len(morphnet.fetch("sdss", sql="SELECT TOP 3 z FROM SpecObj")) == 3
    assert len(morphnet.fetch("sdss", sample="ball", plates=(266, 267))) > 100


@pytest.mark.parametrize("source", ["cutouts", "sdss-spectra"])
def test_files(source, tmp_path):
    typed = morphnet.classify(morphnet.fetch(source, PLACES, folder=tmp_path))
    assert typed["t_type"].mask.tolist() == [False, True]


@pytest.mark.parametrize("source", ["simbad", "ned"])
def test_names(source):
    found = morphnet.fetch(source, ["NGC 4321", "no such object"])
    assert found["ra"].tolist() == [pytest.approx(185.729, abs=0.01), None]


def test_simbad_by_position():
    assert morphnet.fetch("simbad", ["185.7287 +15.8223"])["simbad_type"][0].startswith("S")


def test_vizier():
    assert len(morphnet.fetch("vizier", catalog="VII/192/arpord")) == 338
    found = morphnet.fetch("vizier", ["NGC 4321"], catalog="VII/155/rc3", radius=60)
    assert found["match_count"][0] == 1


def test_photometry():
    (row,) = morphnet.fetch("photometry", PLACES[:1])
    assert all(9 < row[name] < 22 for name in ("k_m_ext", "w1gmag", "nuv_mag"))
