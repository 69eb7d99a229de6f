"""Real survey files. The shipped models have seen the labelled ones, so their accuracy is read
from the out-of-fold scores that the recipe recorded."""

import warnings

import numpy as np
import pytest
from astropy.table import Table

import astro_morphnet as morphnet

MODEL_MAGS = [f"modelMag_{band}" for band in "ugriz"]


@pytest.fixture
def formats(shared_data):
    return shared_data / "formats" / "tables"


def recorded(model):
    scores = morphnet.load_model(model).card["scores"]
    return {title.removesuffix(" (out of fold)"): values for title, values in scores.items()}


def test_the_recorded_scores_meet_the_targets():
    scores = recorded("catalogue")
    assert scores["reference sample"]["rms"] < 1.755
    for sample in "reference sample", "reference sample, colours alone":
        assert 0.64 <= scores[sample]["coverage"] <= 0.76
        assert scores[sample]["untyped"] < 0.01
    assert scores["recall, NSA and Virgo"]["Irr"] >= 0.7
    assert abs(scores["late types, NSA and Virgo"]["Sd-Im mean error"]) < 1
    zoo = scores["Galaxy Zoo"]
    for kind in "spirals", "ellipticals":
        assert zoo[kind] >= 0.9
        assert zoo[f"{kind}, z > 0.1"] >= 0.85
        assert zoo[f"{kind}, z > 0.1, redshift not given"] >= 0.8
    assert zoo["face-on spirals"] >= 0.8
    assert scores["early fraction at fixed luminosity"]["drift"] < 0.1


@pytest.mark.parametrize(
    ("sample", "rms"),
    [
        ("Legacy Surveys", 2.30),
        ("2MRS", 2.29),
        ("WISE with GALEX", 1.82),
        ("S4G", 1.78),
        ("OpenNGC", 2.60),
        ("Legacy Surveys, joined", 1.76),  # the aim is 1.75
        ("S4G, joined", 1.55),
        ("everything, with SDSS", 1.47),  # the aim is 1.45
    ],
)
def test_other_surveys_are_typed_better_than_by_boosting_on_each(sample, rms):
    scores = recorded("catalogue")[sample]
    assert scores["rms"] <= rms
    assert 0.62 <= scores["coverage"] <= 0.76
    assert scores["untyped"] < 0.05


def test_a_galaxy_has_the_same_mean_type_in_any_system():
    scores = recorded("catalogue")
    differences = scores["same galaxies, difference in mean T"]
    assert len(differences) == 15
    assert max(map(abs, differences.values())) < 0.3
    assert abs(scores["simulated ps1, by Tonry's relations"]["mean T less SDSS's"]) < 0.3
    for system in "legacy", "ps1", "des", "hsc", "rubin":
        assert 0.62 <= scores[f"simulated {system}"]["coverage"] <= 0.76
    for system in "legacy", "des", "hsc", "rubin":  # Pan-STARRS's terms are not the templates'
        assert abs(scores[f"simulated {system}"]["mean T less SDSS's"]) < 0.3
    fractions = scores["K-corrected colours, MaNGA at z > 0.06"]
    assert max(abs(value - fractions["experts"]) for value in fractions.values()) < 0.1


@pytest.mark.parametrize("model", ["catalogue", "structure"])
@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("legacy_sga", "Legacy Surveys"),
        ("2mrs", "2MRS"),
        ("wise_galex", "WISE with GALEX"),
        ("s4g", "S4G"),
        ("openngc", "OpenNGC"),
    ],
)
def test_todays_code_reads_the_surveys_as_the_recipe_did(shared_data, model, name, sample):
    table = morphnet.read(shared_data / "surveys" / f"{name}.csv.gz")
    table = table[np.isin(table["T_source"], ["nair", "efigi"])]
    with pytest.warns(morphnet.MorphnetWarning, match="trained on"):
        result = morphnet.evaluate(model, table, "T")
    assert result.training_rows > 0.95 * len(table)
    assert result.metrics["rms"] < recorded(model)[sample]["rms"] + 0.03


def test_structure_is_free_of_colour(shared_data):
    table = morphnet.read(shared_data / "surveys" / "legacy_sga.csv.gz")[:200]
    before = morphnet.classify(table, "structure")["t_type"]
    table["zmagSB26"] -= 0.5
    table["k_m_ext"] = 9.0
    np.testing.assert_array_equal(morphnet.classify(table, "structure")["t_type"], before)


def test_the_legacy_sweeps_stars_and_faint_sources_get_no_type(shared_data):
    typed = morphnet.classify(shared_data / "surveys" / "legacy_sweep-320m005-330p000.fits")
    star = np.char.strip(np.array(typed["TYPE"], str)) == "PSF"
    assert list(typed["morph_flags"] & morphnet.Flag.NOT_A_GALAXY > 0) == list(star)
    faint = 22.5 - 2.5 * np.log10(typed["FLUX_R"]) > 19.2
    assert typed["t_type"].mask[star | faint].all()
    assert (typed["morph_flags"][~(star | faint)] & morphnet.Flag.OUT_OF_RANGE).all()


def test_pan_starrs_filters_give_sdss_types(reference):
    """The relations are Tonry et al.'s (2012)."""
    sdss = {band: reference[f"modelMag_{band}"] for band in "griz"}
    terms = {"g": (-0.012, -0.139), "r": (0, -0.007), "i": (0.004, -0.014), "z": (-0.013, 0.039)}
    ps1 = {band: sdss[band] + a + b * (sdss["g"] - sdss["r"]) for band, (a, b) in terms.items()}
    rest = {name: reference[name] for name in ("redshift", "extinction_r")}
    ours, theirs = (
        morphnet.classify(Table({f"{b}mag": m for b, m in bands.items()} | rest), photometry=system)
        for bands, system in ((sdss, "sdss"), (ps1, "ps1"))
    )
    assert abs(np.ma.mean(theirs["t_type"] - ours["t_type"])) < 0.3
    assert theirs["t_type_err"].mean() > ours["t_type_err"].mean()


def test_k_corrected_colours_give_the_experts_early_fraction(shared_data):
    table = morphnet.read(shared_data / "catalogues" / "manga_expert.csv.gz")
    table = table["redshift", "g_i", "ba", "elpetro_th50_r", "T"][table["redshift"] > 0.08]
    typed = morphnet.classify(table, rest_frame=True)
    assert (typed["p_E"] + typed["p_S0"]).mean() == pytest.approx(
        np.mean(table["T"] < 0.5), abs=0.1
    )


def test_the_shipped_network_costs_less_than_five_small_ones():
    backend = morphnet.load_model("catalogue").backend
    small = (backend.network.inputs + 1) * 48 + 49 * 48 + 49 * 17
    assert backend.parameters.size <= 5 * small


def test_todays_code_reads_the_training_rows_as_the_recipe_did(reference):
    with pytest.warns(morphnet.MorphnetWarning, match="trained on"):
        result = morphnet.evaluate("catalogue", reference, "T")
    assert result.training_rows > 0.95 * len(reference)
    assert result.metrics["rms"] < recorded("catalogue")["reference sample"]["rms"]


def test_removing_a_column_does_not_shift_the_mean_type(reference):
    whole = morphnet.classify(reference)["t_type"]
    for name in "redshift", "axis_ratio", "petroMag_r", "lnLDeV_r", "petroR50_r", *MODEL_MAGS:
        fewer = reference[[other for other in reference.colnames if other != name]]
        moved = morphnet.classify(fewer)["t_type"] - whole
        assert abs(moved[~np.ma.getmaskarray(reference[name])].mean()) < 0.25, name


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("nsa_vectors.fits", 0.9, 1),
        ("sdss_photo_vectors.fits", 0.6, 0.95),
        ("commented_header.txt", 0.95, 0.995),
        ("zoo_colours.npy", 0.95, 1),
        ("skyserver_sql.csv", 0.3, 0.55),
        ("skyserver_crossid.csv", 0.005, 0.06),
    ],
)
def test_files_as_users_get_them(formats, name, least, most):
    assert least <= 1 - morphnet.classify(formats / name)["t_type"].mask.mean() <= most


def test_a_skyserver_export_through_plain_astropy(formats):
    typed = morphnet.classify(Table.read(formats / "skyserver_sql.csv"))
    assert typed["t_type"].mask[typed["z"] > 0.33].all()
    assert (
        typed["t_type"]
        .mask[(typed["z"] > 0.01) & (typed["z"] < 0.15) & (typed["modelMag_r"] < 17.7)]
        .mean()
        < 0.03
    )


def test_galaxies_that_no_model_trained_on(formats):
    typed = morphnet.classify(formats / "zoo_colours.npy")
    early = (typed["p_E"] + typed["p_S0"]).filled(np.nan)
    assert np.mean(early[typed["class"] == "spiral"] < 0.5) > 0.9
    assert np.mean(early[typed["class"] == "elliptical"] >= 0.5) > 0.85


def test_a_table_without_photometry_says_what_it_lacks(formats):
    with pytest.raises(morphnet.NoInputsError, match="Looked for"):
        morphnet.classify(formats / "cds" / "tablea1.dat")


def test_default_training_beats_scikit_learn(shared_data):
    from sklearn import ensemble, impute, model_selection, neural_network, pipeline, preprocessing

    table = morphnet.read(shared_data / "catalogues" / "manga_expert.csv.gz")
    names = [*table.colnames[5:-1], "redshift"]
    ours = morphnet.cross_validate(table, "T", features=names, folds="fold").metrics
    assert ours["untyped"] < 0.002
    x = np.column_stack([np.where(table[name] <= -999, np.nan, table[name]) for name in names])
    for peer in (
        ensemble.HistGradientBoostingRegressor(random_state=0),
        ensemble.GradientBoostingRegressor(random_state=0),
        neural_network.MLPRegressor(random_state=0),
    ):
        steps = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), peer)
        split = model_selection.PredefinedSplit(table["fold"])
        with warnings.catch_warnings(action="ignore"):  # its default stops before converging
            t = model_selection.cross_val_predict(steps, x, table["T"], cv=split)
        assert ours["rms"] < np.sqrt(np.mean((t - table["T"]) ** 2))


def test_a_surveys_early_fraction_does_not_depend_on_the_columns_given(shared_data):
    zoo = morphnet.read(shared_data / "catalogues" / "zoo_votes.csv")
    magnitudes = [f"mag_{band}" for band in "ugriz"]
    choices = (
        zoo.colnames,
        [*magnitudes, "redshift"],
        [*magnitudes, "deVRad_r", "expRad_r", "expAB_r"],
    )
    early = [
        morphnet.type_fractions(morphnet.classify(zoo[names]))["fraction"][:2].sum()
        for names in choices
    ]
    assert np.ptp(early) < 0.08
