"""2MASS, WISE and GALEX."""

import numpy as np
import pytest
from astropy.table import Table

import astro_morphnet as morphnet

XSC, WISE, GALEX = "VII/233/xsc", "allwise_p3as_psd", "II/335/galex_ais"


@pytest.fixture
def targets(server, catalogues):
    return server.sky["ra", "dec"][:4]


def test_each_survey_gives_the_whole_galaxys_magnitudes(fetch, catalogues):
    found = fetch("photometry", Table({"ra": [200, 10.1], "dec": [1, 1 + 2 / 3600]}))
    for name, value in {"k_m_ext": 10.95, "w1gmag": 10.9, "nuv_mag": 16.6, "fuv_mag": 17.1}.items():
        assert (found[name].tolist(), found[name].unit) == ([None, value], "mag")
    assert found["w1mpro"].tolist() == [None, None]
    for survey in "2mass", "wise", "galex":
        assert found[f"match_distance_{survey}"][1] == pytest.approx(2)
    assert found.meta["MNSERV"] == "VizieR | IRSA | VizieR"
    assert found.meta["MNREL"] == f"{XSC} | {WISE} | {GALEX}"


@pytest.mark.parametrize("surveys", ["WISE,galex", ["galex", "wise"]])
def test_some_of_the_surveys_by_name(fetch, server, catalogues, surveys):
    found = fetch("photometry", ["Gal A", "Nobody"], surveys=surveys)
    assert (found["w3gmag"].tolist(), found["nuv_mag"].tolist()) == ([7.3, None], [16.6, None])
    assert "k_m_ext" not in found.colnames
    assert len(server.requests) == 3


def test_wises_point_source_fit_is_kept_only_for_a_point_source(fetch, catalogues, targets):
    wise = catalogues[WISE]
    wise["ext_flg"] = [5, 1, 0, 0]
    for name in wise.colnames:
        if name.endswith(("gmag", "gerr")):
            wise[name][1:] = np.ma.masked
    wise["w4gerr"][0] = wise["w4sigmpro"][3] = np.ma.masked  # upper limits
    found = fetch("photometry", targets, surveys="wise")
    assert found["w1gmag"].tolist() == [10.9, None, None, None]
    assert found["w1mpro"].tolist() == [None, None, 12.4, 12.4]
    assert found["w4gmag"].tolist() == [None] * 4
    assert found["w4mpro"].tolist() == [None, None, 6.7, None]


def test_2mass_artefacts_and_negative_fluxes_are_masked(fetch, catalogues, targets):
    catalogues[XSC]["cc"], catalogues[XSC]["J.ext"][3] = ["Z", "z", "a", "0"], 83.2
    found = fetch("photometry", targets, surveys="2mass")
    assert found["k_m_ext"].tolist() == [10.95, None, None, 10.95]
    assert found["j_m_ext"].tolist() == [11.9, None, None, None]


@pytest.mark.parametrize("suffix", ["mag", ""])
def test_galex_pieces_of_large_galaxies_and_non_detections_are_masked(
    fetch, catalogues, targets, suffix
):
    galex = catalogues[GALEX]
    galex["Size"][1], galex["FUVmag"][2:] = 4.2, np.ma.array([-999, 0], mask=[0, 1])
    galex.rename_columns(galex.colnames, [name.replace("mag", suffix) for name in galex.colnames])
    found = fetch("photometry", targets, surveys="galex")
    assert found["nuv_mag"].tolist() == [16.6, None, 16.6, 16.6]
    assert found["fuv_mag"].tolist() == [17.1, None, None, None]


def test_a_column_that_vizier_has_renamed_is_an_error(fetch, catalogues, targets):
    catalogues[XSC].rename_column("K.ext", "Kext")
    with pytest.raises(morphnet.FetchError, match=r"VizieR.*lacks the column 'K.ext'"):
        fetch("photometry", targets)


@pytest.mark.parametrize(
    ("table", "column"), [(XSC, "K.ext"), (XSC, "Sb/a"), (WISE, "w3gmag"), (GALEX, "NUVmag")]
)
def test_classify_reads_what_is_fetched(fetch, catalogues, targets, table, column):
    def features():
        found = morphnet.extract(fetch("photometry", targets[:1]), "catalogue")
        return {name: found[name].tolist() for name in found.colnames if name.startswith("cat_")}

    before = features()
    catalogues[table][column] -= 0.2
    assert features() != before
