"""Tables that are not what they seem: each is read rightly, flagged, or refused with the cause."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Column, Table, vstack

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.features.catalogue import CATALOGUE
from astro_morphnet.plugin import Columns

ELLIPTICAL = dict(zip("ugriz", [17.3, 15.45, 14.62, 14.22, 13.93], strict=True))
SDSS_ID = 1237648705116766267


def named(pattern, values=ELLIPTICAL, bands=None):
    return {pattern.format(band): [values[band]] for band in bands or values}


def measure(table, **options):
    return morphnet.extract(Table(table), "catalogue", **options)[0]


def flags(table, **options):
    return Flag(int(morphnet.classify(Table(table), **options)["morph_flags"][0]))


def first_version(table, learnt=(), mapping=None):
    columns = Columns(Table(table), mapping)
    columns.learnt = frozenset(learnt)
    return CATALOGUE.at_version(1).extract(columns)


JOHNSON = dict(zip("UBVRI", [16.5, 15.94, 14.97, 14.37, 13.74], strict=True))
GRIZY = named("{}mag", ELLIPTICAL | {"y": 13.8}, "grizy")


@pytest.mark.parametrize(
    "table",
    [
        named("{}", JOHNSON),
        named("{}", JOHNSON) | {"z": [0.03]},
        named("{}MAG", JOHNSON),
        {name.lower(): values for name, values in named("{}mag", JOHNSON).items()},
    ],
)
def test_johnson_photometry_is_never_read_as_sdss(table):
    row = measure(table, dereddened=True)
    got = [row[name] for name in ("cat_r", "cat_u_g", "cat_g_r", "cat_r_i")]
    np.testing.assert_allclose(got, [14.68, 1.81, 0.83, 0.37], atol=0.04)


@pytest.mark.parametrize("table", [{"B-V": [0.97], "R-I": [0.63]}, named("{}mag", JOHNSON, "BV")])
def test_a_few_johnson_colours_stay_johnsons(table):
    row = measure(table, dereddened=True)
    assert "cat_r_i" not in row.colnames
    assert row["cat_b_v"] == pytest.approx(0.97 - 0.11, abs=1e-4)


@pytest.mark.parametrize(
    ("table", "fitting"),
    [
        (GRIZY, "'ps1'.*'des'.*'hsc'.*'rubin'"),
        (named("{}", ELLIPTICAL | {"y": 13.8}), "'kids'.*'rubin'"),
        (named("mag_{}", bands="grz"), "'sdss'.*'legacy'"),
        ({"Rmag": [14.4], "Imag": [13.7]}, "'johnson'"),
    ],
)
def test_names_that_fit_several_systems_get_a_question(table, fitting):
    with pytest.raises(morphnet.ColumnError, match=f"photometry=.*{fitting}"):
        measure(table)


@pytest.mark.parametrize(
    "others", [{}, {"x": [5.0], "y": [7.0]}, {"l": [10.0], "b": [40.0]}, {"L": [10.0], "B": [40.0]}]
)
def test_plain_ugriz_stays_sdss_beside_coordinates(others):
    row = measure(named("{}") | others, dereddened=True)
    assert row["cat_r_i"] == pytest.approx(0.4, abs=1e-4)
    assert "cat_colour_scatter" not in row.colnames


@pytest.mark.parametrize("others", [{"BPmag": [15.5], "RPmag": [14.2]}, {}])
def test_gaias_g_is_named_and_left_out(others):
    with pytest.warns(morphnet.MorphnetWarning, match="Not used: Gmag"):
        row = measure(named("{}mag", bands="ri") | {"Gmag": [15.0]} | others)
    assert "cat_g_r" not in row.colnames


def test_a_profile_alone_is_not_typed():
    assert Flag.TOO_FEW_INPUTS in flags({"FRACDEV": [0.0]})
    zeros = dict.fromkeys(("redshift", "modelMag_g", "modelMag_r", "fracDeV_r"), (0,))
    assert Flag.TOO_FEW_INPUTS in flags(zeros)
    assert Flag.TOO_FEW_INPUTS not in flags({"fracDeV_r": [0.0], "dered_r": [15.0]})


def test_colours_that_may_be_k_corrected_are_flagged_until_the_user_says():
    table = {"redshift": [0.09], "g_i": [1.2], "elpetro_th50_r": [5.0]}
    with pytest.warns(morphnet.MorphnetWarning, match="rest_frame=True"):
        doubted = morphnet.classify(Table(table))[0]
    observed = morphnet.classify(Table(table), rest_frame=False)[0]
    assert doubted["morph_flags"] & ~observed["morph_flags"] & Flag.OUT_OF_RANGE
    assert doubted["t_type_err"] > 3.15
    assert measure(table, rest_frame=True)["cat_g_i"] == pytest.approx(1.44, abs=0.05)


@pytest.mark.parametrize(
    ("extra", "columns", "cause"),
    [
        ({"R50_kpc": [3.0]}, {"r50": "R50_kpc"}, "an angle.*kpc"),
        ({"size (kpc)": [3.0]}, {"r50": "size (kpc)"}, "an angle.*kpc"),
        ({"ellipticity": [0.2]}, {"axis_ratio": "ellipticity"}, "'ellipticity': 'ellipticity'"),
        ({"g_vega": [15.5]}, {"mag_g": "g_vega"}, "Vega"),
        ({"dered_g": [15.5] * u.def_unit("Vegamag")}, None, "Vega"),
    ],
)
def test_a_name_or_unit_that_shows_another_quantity_is_refused(extra, columns, cause):
    with pytest.raises(morphnet.ColumnError, match=cause):
        measure(named("dered_{}") | extra, columns=columns)


def described(text, bands="griz"):
    columns = {f"{band}mag": Column([ELLIPTICAL[band]], description=text) for band in bands}
    return columns | {"redshift": [0.08]}


def test_descriptions_say_whose_plain_magnitudes_are():
    as_ps1 = measure(described("Kron magnitude from the Pan-STARRS1 filter"))
    assert list(as_ps1) == list(measure(described(""), photometry="ps1"))
    assert not measure(described("SDSS model magnitude"))["feature_flags"] & Flag.ASSUMED_PHOTOMETRY
    assert (
        measure(described("Vega, converted to AB"))["cat_g_r"] == measure(described(""))["cat_g_r"]
    )
    infrared = described("", "gr") | {"Kmag": Column([13.45], description="Ks magnitude (AB)")}
    assert measure(infrared, dereddened=True)["cat_g_k"] == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (described("Vega magnitude"), "Vega"),
        (described("SkyMapper Petrosian magnitude"), "filters are not known"),
        (described("Mean PSF magnitude in Pan-STARRS"), "PSF magnitudes miss"),
        (described("") | {"ba": Column([0.2], description="1 - b/a")}, "ellipticity"),
        (described("") | {"ba": Column([0.2], meta={"ucd": "src.ellipticity"})}, "ellipticity"),
        (described("") | {"R50": Column([3.0], description="Radius in kpc")}, "an angle"),
    ],
)
def test_a_description_that_shows_another_quantity_is_refused(table, cause):
    with pytest.raises(morphnet.ColumnError, match=cause):
        measure(table)


def test_magnitudes_described_as_k_corrected_are_flagged():
    with pytest.warns(morphnet.MorphnetWarning, match="rest_frame=True"):
        assert Flag.OUT_OF_RANGE in flags(described("Rest-frame, K-corrected"))
    assert Flag.OUT_OF_RANGE not in flags(described("Observed, not K-corrected"))


def test_sizes_and_shapes_under_other_conventions():
    table = named("dered_{}") | {"ellip": [0.25], "R50_arcmin": [0.1], "R90_kpc": [9.0]}
    features = CATALOGUE.extract(Columns(Table(table), {"ellipticity": "ellip"}))
    assert features.values["cat_axis_ratio"][0] == 0.75
    assert 10 ** features.values["cat_log_r50"][0] == pytest.approx(6)
    assert "Not used: R90_kpc (sizes must be angles)" in features.notes


def test_negative_extinction_is_a_placeholder():
    row = measure(named("modelMag_{}") | {"extinction_r": [-1.0]})
    assert row["cat_g_r"] == pytest.approx(measure(named("modelMag_{}"))["cat_g_r"])
    assert row["feature_flags"] == Flag.ASSUMED_EXTINCTION | Flag.MISSING_INPUT


@pytest.mark.parametrize(
    ("others", "star"),
    [
        ({"objID": [2], "Type": [6]}, False),
        ({"objID": [SDSS_ID], "type": [6]}, True),
        ({"objID": [str(SDSS_ID)], "TYPE": [6]}, True),
        ({"objID": [SDSS_ID], "type": [6], "photoz": [0.03]}, True),
        ({"objID": [SDSS_ID], "TYPE": [6]}, True),
        ({"objID": [SDSS_ID], "Type": [6], "petroR50_r": [6.0]}, False),
        ({"cl": [6], "mode": [1], "zsp": [0.03]}, True),
        ({"cl": [3]}, False),
        ({"mode": [1], "class": [6]}, True),
    ],
)
def test_a_six_is_a_star_only_as_sdss_means_it(others, star):
    assert (Flag.NOT_A_GALAXY in flags(named("dered_{}", bands="gr") | others)) == star


def test_viziers_mode_and_redshift_warning():
    table = named("{}mag") | {"cl": [3], "zsp": [0.2]}
    assert measure(table | {"f_zsp": [4]})["cat_redshift"] is np.ma.masked
    assert measure(table | {"f_zsp": [16]})["cat_redshift"] == np.float32(0.2)
    assert measure(table | {"mode": [3]})["feature_flags"] & Flag.TOO_FEW_INPUTS
    assert not measure(table | {"mode": [2]})["feature_flags"] & Flag.TOO_FEW_INPUTS


def test_stokes_parameters_are_no_colour():
    table = named("dered_{}", bands="gri") | {"q_r": [0.02], "u_r": [-0.05]}
    assert "cat_u_r" not in measure(table).colnames
    assert not flags(table)


def test_mangas_columns_are_the_nsas():
    nsa = {
        "elpetro_flux": [[5, 9, *(10 ** ((22.5 - m) / 2.5) for m in ELLIPTICAL.values())]],
        "extinction": [[0.2, 0.2, 0.15, 0.11, 0.08, 0.06, 0.04]],
        **{"sersic_n": [4.0], "elpetro_ba": [0.8], "elpetro_th50_r": [5.0], "z": [0.03]},
    }
    manga, plain = measure({f"nsa_{k}": v for k, v in nsa.items()}), measure(nsa)
    features = [name for name in plain.colnames if name.startswith("cat_")]
    assert {"cat_u_g", "cat_nuv_g", "cat_log_size", "cat_log_sersic_n"} <= set(features)
    assert list(manga[features]) == list(plain[features])


def test_a_zero_z_noqso_gives_way_to_z():
    table = named("dered_{}") | {"z": [0.03]}
    assert measure(table | {"z_noqso": [0.0]})["cat_redshift"] == np.float32(0.03)
    assert measure(table | {"z_noqso": [0.05]})["cat_redshift"] == np.float32(0.05)


def test_each_row_of_a_users_own_stack_is_measured_as_it_is_alone():
    parts = [
        Table(named("modelMag_{}") | {"petroR50_r": [5.0], "petroMag_r": [14.7]}),
        Table(named("dered_{}") | {"R50": [4.0], "expAB_r": [0.5]}),
        Table(named("petroMag_{}") | {"deVAB_r": [0.7]}),
        Table(named("{}_cmodel_mag", bands="griz")),
        Table({"g_r": [0.8], "r_i": [0.4]}),
    ]
    together = morphnet.extract(vstack(parts), "catalogue")
    for row, part in zip(together, parts, strict=True):
        alone = measure(part)
        wanted = {name: alone[name] for name in alone.colnames if name.startswith("cat_")}
        got = {
            n: row[n] for n in row.colnames if n.startswith("cat_") and row[n] is not np.ma.masked
        }
        assert got == pytest.approx(wanted, abs=1e-5)


def test_an_absolute_magnitude_in_another_band_does_not_cost_the_type():
    row = measure(named("dered_{}") | {"KMag": [-24.0]})
    assert row["cat_g_k"] is np.ma.masked
    assert row["feature_flags"] & Flag.MISSING_INPUT


def test_models_of_the_first_version_refuse_other_surveys():
    legacy = {"FLUX_G": [600.0], "FLUX_R": [1400.0]}
    for table, mapping in (
        (named("{}", JOHNSON), None),
        (legacy, None),
        (legacy, {"mag_g": "FLUX_G", "mag_r": "FLUX_R"}),
        (GRIZY, None),
    ):
        with pytest.raises(morphnet.ColumnError, match=r"Not used|which survey"):
            first_version(table, mapping=mapping)
    with pytest.warns(morphnet.MorphnetWarning, match="Not used: the photometry of 2MASS"):
        assert "cat_g_k" not in first_version(named("dered_{}") | {"k_m_ext": [11.5]}).values


def test_models_of_the_first_version_are_fed_what_they_learnt():
    table = GRIZY | {"redshift": [1.5], "ebv": [0.0]}
    with pytest.warns(morphnet.MorphnetWarning, match="Not used: ymag"):
        values = first_version(table, learnt=["gmag", "rmag", "imag", "zmag"]).values
    assert values["cat_g_r"][0] == pytest.approx(0.83, abs=1e-5)
    assert values["cat_log_distance"][0] == pytest.approx(np.log10(299792458 / 70 * 1.52))


def test_one_long_cell_does_not_widen_every_row():
    cells = np.array(["15.0"] * 99_999 + ["x" * 100_000], object)
    numbers = Columns(Table({"r": cells})).numbers("r")
    assert (numbers[:-1] == 15).all()
    assert np.isnan(numbers[-1])
