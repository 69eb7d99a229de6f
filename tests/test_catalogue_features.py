import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import QTable, Table

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.features.catalogue.derived import luminosity_distance

MAGS = dict(zip("ugriz", [17.9, 16.1, 15.3, 14.9, 14.6], strict=True))
DUST = dict(zip("ugriz", [0.5155, 0.3793, 0.2751, 0.2086, 0.1479], strict=True))
CLEAN = {band: MAGS[band] - DUST[band] for band in MAGS}


def named(pattern, values):
    return {pattern.format(band): [value] for band, value in values.items()}


def flux(mags):
    return 10 ** ((22.5 - np.array(list(mags.values()))) / 2.5)


def measure(table, features="catalogue", **options):
    return morphnet.extract(Table(table), features, **options)[0]


EXTINCTION = named("extinction_{}", DUST)


@pytest.mark.parametrize(
    "table",
    [
        named("modelMag_{}", MAGS) | EXTINCTION,
        named("MODELMAG_{}", MAGS) | {"extinction_r": [DUST["r"]]},
        named("dered_{}", CLEAN) | EXTINCTION,
        named("dered_{}", CLEAN),
        named("{}mag", MAGS) | {"E(B-V)": [0.1]},
        named("{}", MAGS) | EXTINCTION,
        {name.upper(): value for name, value in (named("{}", MAGS) | EXTINCTION).items()},
        {"MODELFLUX": [flux(MAGS)], "EXTINCTION": [list(DUST.values())]},
        {"modelFlux": [flux(MAGS)] * u.Unit("3.631 uJy")} | EXTINCTION,
        {f"mag_{b}": [MAGS[b]] * u.ABmag for b in MAGS} | EXTINCTION,
        {f"mag_{b}": ([MAGS[b]] * u.ABmag).to(u.mJy) for b in MAGS} | EXTINCTION,
        named("modelMag_{}", {band: str(mag) for band, mag in MAGS.items()}) | EXTINCTION,
    ],
)
def test_every_spelling_gives_the_same_photometry(table):
    row = morphnet.extract(QTable(table), "catalogue")[0]
    got = [row[name] for name in ("cat_u_g", "cat_g_r", "cat_r_i", "cat_i_z", "cat_r")]
    np.testing.assert_allclose(got, [*-np.diff(list(CLEAN.values())), CLEAN["r"]], atol=1e-3)


@pytest.mark.parametrize(
    "radii",
    [
        {"petroR50_r": [3.96], "petroR90_r": [11.88]},
        {"PETROTH50": [3.96], "PETROTH90": [11.88]},
        {"PETROR50": [[1, 1, 10, 1, 1]], "PETROR90": [[1, 1, 30, 1, 1]]},
        {"R50": [0.066] * u.arcmin, "R90": [30] * u.pix},
        {"petroR50_i": [3.96], "R90_over_R50": [3.0]},
    ],
)
def test_radii_become_arcseconds(radii):
    row = measure(radii)
    assert 10 ** row["cat_log_r50"] == pytest.approx(3.96, rel=1e-4)
    assert row["cat_r50_over_r90"] == pytest.approx(1 / 3, rel=1e-4)


def test_a_radius_in_kpc_is_refused():
    with pytest.raises(morphnet.ColumnError, match=r"'R50'.*kpc"):
        measure(named("dered_{}", CLEAN) | {"R50": [3] * u.kpc})


@pytest.mark.parametrize("sentinel", [-9999, -999, 99.99, 99, 0, np.nan, np.inf, "null"])
def test_sentinels_are_missing_not_colours(sentinel):
    row = measure(named("dered_{}", CLEAN) | {"dered_u": [sentinel], "dered_g": [sentinel]})
    assert row["cat_u_g"] is np.ma.masked
    assert row["cat_r_i"] == pytest.approx(CLEAN["r"] - CLEAN["i"], abs=1e-4)
    assert row["feature_flags"] == Flag.MISSING_INPUT


def test_a_column_of_text_is_an_error():
    with pytest.raises(morphnet.ColumnError, match="'16,1'"):
        measure(named("dered_{}", CLEAN) | {"dered_g": ["16,1"]})


def test_z_is_resolved_by_the_other_names():
    assert measure(named("modelMag_{}", MAGS) | {"z": [0.03]})["cat_redshift"] == np.float32(0.03)
    assert "cat_redshift" not in measure(named("{}", MAGS)).colnames
    both = measure(named("{}", MAGS) | {"cz": [8993.8]})
    assert both["cat_redshift"] == pytest.approx(0.03, rel=1e-4)
    assert "cat_i_z" in both.colnames


@pytest.mark.parametrize(
    "others", [{"g": [16.1], "r": [15.3]}, {"g": [16.1], "r": [15.3], "i": [14.9], "zErr": [1e-5]}]
)
def test_an_ambiguous_z_is_asked_about(others):
    table = others | {"z": [0.03]}
    with pytest.raises(morphnet.ColumnError, match="redshift or the z magnitude"):
        measure(table)
    assert measure(table, columns={"redshift": "z"})["cat_redshift"] == np.float32(0.03)
    as_band = measure(table, columns={"mag_z": "z"}, photometry="sdss")
    assert "cat_redshift" not in as_band.colnames


def test_a_mapped_column_beats_an_alias():
    table = named("dered_{}", CLEAN) | {
        "redshift": [0.1],
        "mine": [0.02],
        "petroR50_r": [9],
        "size": [3],
    }
    row = measure(table, columns={"redshift": "mine", "r50": "size"})
    assert (row["cat_redshift"], 10 ** row["cat_log_r50"]) == pytest.approx((0.02, 3))


@pytest.mark.parametrize(
    ("columns", "error"),
    [({"redshfit": "dered_r"}, morphnet.OptionError), ({"redshift": "nope"}, morphnet.ColumnError)],
)
def test_a_mistyped_mapping_is_an_error(columns, error):
    with pytest.raises(error, match=r"redshfit|nope"):
        measure(named("dered_{}", CLEAN), columns=columns)


def test_vizier_petrosian_and_psf_magnitudes_differ_by_case():
    row = measure(named("{}mag", MAGS) | {"rPmag": [15.4], "rpmag": [17.3]})
    assert (row["cat_petro_minus_model"], row["cat_psf_minus_model"]) == pytest.approx(
        (0.1, 2), abs=1e-4
    )


def test_assumptions_are_flagged_until_the_user_settles_them():
    plain = named("{}", CLEAN)
    assert measure(plain)["feature_flags"] == Flag.ASSUMED_PHOTOMETRY | Flag.ASSUMED_EXTINCTION
    model = measure(plain, photometry="model", dereddened=True)
    assert model["feature_flags"] == 0
    nsa = measure({"NMGY": [[1, 1, *flux(CLEAN)]]})
    assert nsa["feature_flags"] == 0
    assert nsa["cat_u_g"] - model["cat_u_g"] == pytest.approx(0.13, abs=1e-3)
    assert measure(plain, photometry="nsa", dereddened=True)["cat_u_g"] == pytest.approx(
        nsa["cat_u_g"], abs=1e-4
    )
    with pytest.raises(morphnet.OptionError, match="photometry"):
        measure(plain, photometry="dss")


def test_balls_eight_inputs():
    table = named("dered_{}", CLEAN) | {"petroR50_r": [2], "petroR90_r": [5]}
    row = measure(table | {"lnLDeV_r": [-999999.0], "lnLExp_r": [0.0]}, "ball")
    values = [row[name] for name in row.colnames if name.startswith("cat_")]
    assert len(values) == 8
    assert values[:3] == pytest.approx([0.4, 6, 0])


def test_no_usable_columns_lists_what_was_sought():
    with pytest.raises(morphnet.NoInputsError, match=r"modelMag_g.*petroR50_r.*It has: ra, r\."):
        measure({"ra": [1.0], "r": [15.0]})


def test_distances_agree_with_astropy():
    redshift = np.geomspace(0.004, 10, 50, dtype=np.float32)
    exact = FlatLambdaCDM(70, 0.3).luminosity_distance(redshift).to_value(u.kpc)
    np.testing.assert_allclose(luminosity_distance(redshift), exact, rtol=0.0005)


@pytest.mark.parametrize("placeholder", [0, -1, -99])
def test_a_placeholder_redshift_is_no_distance(placeholder):
    row = measure(named("dered_{}", CLEAN) | {"redshift": [placeholder]})
    assert row["cat_absolute_r"] is np.ma.masked
    assert row["feature_flags"] == Flag.MISSING_INPUT


def test_z_is_the_redshift_where_the_band_has_another_name():
    table = named("{}", MAGS) | {"zmag": [MAGS["z"]], "z": [0.03]}
    assert measure(table)["cat_redshift"] == np.float32(0.03)


def test_johnson_bands_are_not_sdss_bands():
    johnson = named("{}mag", dict.fromkeys("UBVRI", 12.0))
    assert measure(johnson, dereddened=True)["cat_r_i"] < -0.1
    both = measure(johnson | named("{}mag", MAGS), dereddened=True)
    assert both["cat_r"] == np.float32(MAGS["r"])


def test_a_mapped_column_keeps_what_its_name_implies():
    table = named("dered_{}", CLEAN)
    mapped = measure(table, columns={f"mag_{band}": f"dered_{band}" for band in CLEAN})
    assert list(mapped) == list(measure(table))


def test_a_remark_in_a_cell_costs_only_that_value():
    assert measure(named("dered_{}", CLEAN) | {"dered_u": ["saturated"]})["cat_u_g"] is np.ma.masked
